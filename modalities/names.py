"""The names of modalities, in Tensor2Tensor's two spellings, and of symbol spaces."""


class ModalityType:
    """The flat names of 2020. Those of 2017 are `registry.Modalities`."""

    AUDIO = "audio"
    AUDIO_SPECTRAL = "audio_spectral"
    CLASS_LABEL = "class_label"
    CTC_SYMBOL = "ctc_symbol"
    GENERIC_L2_LOSS = "generic_l2"
    IDENTITY = "identity"
    IDENTITY_SYMBOL = "identity_symbol"
    IMAGE = "image"
    IMAGE_CHANNEL_BOTTOM_IDENTITY = "image_channel_bottom_identity"
    IMAGE_CHANNEL_COMPRESS = "image_channel_compress"
    IMAGE_CHANNEL_EMBEDDINGS_BOTTOM = "image_channel_embeddings_bottom"
    MULTI_LABEL = "multi_label"
    ONE_HOT_CLASS_LABEL = "one_hot_class_label"
    REAL = "real"
    REAL_L2_LOSS = "real_l2"
    REAL_LOG_POISSON_LOSS = "real_log_poisson"
    SIGMOID_CLASS_LABEL = "sigmoid_class_label"
    SIGMOID_MAX_POOLING_CLASS_LABEL = "sigmoid_max_pooling_class_label"
    SOFTMAX_AVERAGE_POOLING_CLASS_LABEL = "softmax_average_pooling_class_label"
    SOFTMAX_LAST_TIMESTEP_CLASS_LABEL = "softmax_last_timestep_class_label"
    SOFTMAX_MAX_POOLING_CLASS_LABEL = "softmax_max_pooling_class_label"
    SPEECH_RECOGNITION = "speech_recognition"
    SYMBOL = "symbol"
    SYMBOL_ONE_HOT = "symbol_one_hot"
    SYMBOL_WEIGHTS_ALL = "symbol_weights_all"
    VIDEO = "video"
    VIDEO_BITWISE = "video_bitwise"
    VIDEO_IDENTITY = "video_identity"
    VIDEO_L1 = "video_l1"
    VIDEO_L1_RAW = "video_l1_raw"
    VIDEO_L2 = "video_l2"
    VIDEO_L2_RAW = "video_l2_raw"
    VIDEO_PIXEL_NOISE = "video_pixel_noise"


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


TREE_SPACES = (SpaceID.PARSE_TOK, SpaceID.PARSE_CHR, SpaceID.ICE_PARSE_TOK)

_RENAMED = {
    "audio:audio_spectral_modality": ModalityType.AUDIO_SPECTRAL,
    "audio:speech_recognition_modality": ModalityType.SPEECH_RECOGNITION,
    "class_label:multi_label": ModalityType.MULTI_LABEL,
    "class_label:onehot": ModalityType.ONE_HOT_CLASS_LABEL,
    "class_label:sigmoid": ModalityType.SIGMOID_CLASS_LABEL,
    "generic": ModalityType.IDENTITY,
    "generic:l2_loss": ModalityType.GENERIC_L2_LOSS,
    "real:l2_loss": ModalityType.REAL_L2_LOSS,
    "real:log_poisson_loss": ModalityType.REAL_LOG_POISSON_LOSS,
    "symbol:ctc": ModalityType.CTC_SYMBOL,
    "symbol:identity": ModalityType.IDENTITY_SYMBOL,
    "symbol:one_hot": ModalityType.SYMBOL_ONE_HOT,
    "symbol:weights_all": ModalityType.SYMBOL_WEIGHTS_ALL,
}


def flat_name(name: str) -> str:
    """The 2020 name for a `kind:variant` of 2017. One with no counterpart stays as it is."""
    name = name.removesuffix(":default")
    return _RENAMED.get(name, ModalityType.IDENTITY if name.endswith(":identity") else name)
