"""The jobs, their contenders, the settings that each may try, and the targets."""

from dataclasses import dataclass, field, replace
from itertools import product

from corpus import SHARD_MEGABYTES

OURS, RELEASE = "with_utterset", "with_release"
LAST_RELEASE = "The last release"


def grid(**choices: tuple) -> list[dict]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


@dataclass(frozen=True)
class Contender:
    label: str
    module: str
    function: str
    layout: str | None
    """What the module's `write` must have made. None if the job is to make it."""
    settings: list[dict] = field(default_factory=lambda: [{}])
    target: float | None = None
    """The least that our speed may be, as a multiple of this contender's."""
    imports: tuple[str, ...] = ()
    """What it would otherwise import on the clock."""
    checked: bool = True


@dataclass(frozen=True)
class Job:
    title: str
    content: str
    contenders: list[Contender]
    """We come first."""
    one_pass: bool = False
    """Times opening the data and its first epoch."""
    cold: bool = False
    in_bucket: bool = False

    @property
    def unit(self) -> str:
        return "pairs" if self.content == "text" else "audio seconds"


def _ours(function: str, layout: str, *imports: str) -> Contender:
    return Contender("utterset", OURS, function, layout, imports=("tensorflow", *imports))


_BUCKETS = grid(buckets=(False, True))
_MAPS = grid(buckets=(False, True), late=(False, True))
_BY_EXAMPLE = grid(buckets=(False, True), late=(False,))
_LHOTSE = [
    *grid(workers=(0, 2), threads=(0,), buckets=(8, 30)),
    {"workers": 0, "threads": 2, "buckets": 8},
]
_ACCESS = grid(access=("random", "grouped", "iterable"), workers=(0, 2))
_GRAIN = [
    *grid(threads=(0, 2, 4, 16), workers=(0,)),
    {"threads": 2, "workers": 0, "together": True},
    {"threads": 0, "workers": 2},
]

_AUDIO = [
    _ours("audio", "audio"),
    Contender("T2T's layout", "with_t2t", "audio", "audio", _BUCKETS, 20),
    Contender("TFDS", "with_tfds", "audio", "audio", _MAPS, 20),
    Contender("TFDS, raw PCM", "with_tfds", "audio", "pcm", _MAPS),
    Contender("Lhotse", "with_lhotse", "audio", "audio", _LHOTSE, 10),
    Contender("datasets", "with_datasets", "audio", "audio", _ACCESS, 4),
    Contender("Grain", "with_grain", "audio", "audio", _GRAIN, 1.5),
]
_NUMPY = [
    Contender("utterset", OURS, "audio", "audio", [{"numpy": True}]),
    Contender(
        "The limit", "with_limit", "audio", "audio", grid(whole=(False, True)), 0.5, checked=False
    ),
]
_TEXT = [
    _ours("text", "text"),
    Contender("SeqIO", "with_seqio", "text", "text", _MAPS, 25),
    Contender("SeqIO, mapped by example", "with_seqio", "text", "text", _BY_EXAMPLE),
    Contender("datasets", "with_datasets", "text", "text", _ACCESS, 4),
]
_LOG_MEL = [
    _ours("log_mel", "audio", "scipy.fft"),
    Contender("Lhotse", "with_lhotse", "log_mel", "audio", _LHOTSE, 2),
]
_AUGMENTED = [
    _ours("augmented", "audio", "scipy.fft"),
    Contender("Lhotse", "with_lhotse", "augmented", "audio", _LHOTSE),
]
_HOOKED = [
    _ours("inverted", "inverted"),
    replace(_AUDIO[1], settings=grid(buckets=(False, True), invert=(True,)), target=None),
]


_SIZES = {"megabytes": SHARD_MEGABYTES, "workers": (0, 2, 4)}
_BUCKET = Job(
    "Audio from a bucket, 30 ms away: opening and one pass",
    "waveform",
    [
        Contender("utterset", OURS, "bucket", "audio"),
        Contender(
            "utterset, with little merging", OURS, "bucket", "audio", grid(ahead_megabytes=(20,))
        ),
        Contender("litdata", "with_litdata", "bucket", "audio", grid(**_SIZES, ahead=(2, 16)), 1),
        Contender(
            "WebDataset",
            "with_webdataset",
            "bucket",
            "audio",
            grid(**_SIZES, reader=("curl", "obstore")),
            1,
        ),
    ],
    one_pass=True,
    in_bucket=True,
)
RANKS, MOST_FETCHED = 8, 1.2
"""Each of so many ranks may fetch this much of the stored audio that it serves."""


def _preparing(kind: str, target: float) -> Job:
    """Shar may keep WAV files as they are. If it keeps FLAC, it has left the decoding for later."""

    def shar(label: str, stored: tuple[str, ...], target: float | None) -> Contender:
        settings = grid(kind=(kind,), stored=stored, workers=(1, 2), readers=(1, 2))
        return Contender(label, "with_lhotse", "prepare", None, settings, target)

    contenders = [Contender("utterset", OURS, "prepare", None, [{"kind": kind}])]
    if kind == "wav":
        contenders.append(shar("Lhotse Shar", ("wav", "original"), target))
    else:
        contenders += [shar("Lhotse Shar", ("wav",), target)]
        contenders += [shar("Lhotse Shar, left as FLAC", ("original",), None)]
    return Job(f"Preparing {kind.upper()}", "waveform", contenders)


def _beside_release(job: Job, target: float = 0.91) -> Job:
    """No job may take more than a tenth longer than it did in the last release."""
    ours, *peers = job.contenders
    release = replace(ours, label=LAST_RELEASE, module=RELEASE, target=target)
    return replace(job, contenders=[ours, release, *peers])


_JOBS = {
    "audio": Job("Audio to float32 tf.data batches", "waveform", _AUDIO),
    "numpy": Job("Audio to float32 NumPy batches", "waveform", _NUMPY),
    "text": Job("Text pairs to tf.data batches", "text", _TEXT),
    "log_mel": Job("Log-mel, 80 bins", "log_mel", _LOG_MEL),
    "prepare_wav": _preparing("wav", 4),
    "prepare_flac": _preparing("flac", 2.5),
    "cold": Job(
        "Audio from a cold page cache: opening and one pass",
        "waveform",
        [
            _AUDIO[0],
            replace(_NUMPY[0], label="utterset, through NumPy"),
            *(replace(contender, target=None) for contender in _AUDIO[1:]),
        ],
        one_pass=True,
        cold=True,
    ),
    "augmented": Job("Speed, gain, log-mel and SpecAugment", "augmented", _AUGMENTED),
    "hook": Job("Audio with a preprocess_example of one's own", "inverted", _HOOKED),
}
JOBS = {name: _beside_release(job) for name, job in _JOBS.items()}
# The first epoch checks each block's checksum, and may take a quarter longer for that.
JOBS |= {
    f"first_{name}": _beside_release(Job(f"{title}: opening and the first epoch", *rest, True), 0.8)
    for name, title, *rest in (
        ("audio", "Audio to NumPy", "waveform", _NUMPY[:1]),
        ("text", "Text to tf.data", "text", _TEXT[:1]),
    )
}
JOBS["bucket"] = _BUCKET
