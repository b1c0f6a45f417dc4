"""Tensor2Tensor's names for splits and for symbol spaces."""

from utterset.errors import ConfigError, suggestion


class DatasetSplit:
    """`EVAL` is the split that files and commands call `dev`."""

    TRAIN = "train"
    EVAL = "eval"
    TEST = "test"


class SpaceID:
    """Which language or kind of data a side of a problem is in."""

    GENERIC = 0
    IMAGE_LABEL = 1
    EN_CHR = 2
    EN_TOK = 3
    EN_BPE_TOK = 4
    FR_CHR = 5
    FR_TOK = 6
    DE_CHR = 7
    DE_TOK = 8
    DE_BPE_TOK = 9
    DIGIT_0 = 10
    DIGIT_1 = 11
    AUDIO_WAV = 12
    AUDIO_SPECTRAL = 13
    PARSE_CHR = 14
    PARSE_TOK = 15
    ZH_TOK = 16
    ICE_CHAR = 17
    ICE_TOK = 18
    ICE_PARSE_TOK = 19
    MK_TOK = 20
    CS_TOK = 21
    CS_CHR = 22
    DNA = 23
    REAL = 24
    IMAGE = 25
    PEPTIDE = 26
    PY_TOK = 27
    CPP_TOK = 28
    STROKES = 29
    PICKLED_PYTHON = 30


_SPLITS = {"train": "train", "dev": "dev", "eval": "dev", "infer": "dev", "test": "test"}


def split_name(mode_or_split: str) -> str:
    """`train`, `dev` or `test`."""
    if mode_or_split not in _SPLITS:
        offer = suggestion(str(mode_or_split), _SPLITS)
        raise ConfigError(f"There is no mode or split named {mode_or_split!r}. {offer}")
    return _SPLITS[mode_or_split]


def mode_name(mode_or_split: str) -> str:
    """`train`, `eval` or `infer`. Naming the dev or test split means evaluating on it."""
    split_name(mode_or_split)
    return mode_or_split if mode_or_split in ("train", "infer") else "eval"
