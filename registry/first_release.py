"""The names that release 1.0.0 had. These lists never grow."""

NAMES = {
    "format": frozenset({"plain", "encoder_decoder", "decoder_only", "ctc", "nemo", "keras"}),
}
