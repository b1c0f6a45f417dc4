"""The built-in metrics. Each has only the hooks of `Metric`, as a plug-in has."""

from utterset.scoring.metrics import accuracy, bleu, chrf, error_rates, evalb  # noqa: F401
