"""The built-in metrics. Each has only the hooks of `Metric`, as a plug-in has."""

from utterset.scoring.metrics import (  # noqa: F401
    accuracy,
    bleu,
    chrf,
    error_rates,
    evalb,
    micro_f1,
    regression,
    tag_accuracy,
)
