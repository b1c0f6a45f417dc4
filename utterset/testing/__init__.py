"""For your own tests: a check of a problem, and made-up corpora in the licensed ones' layouts."""

from utterset.testing.format_check import check_format
from utterset.testing.metric_check import check_metric
from utterset.testing.problem_check import check_problem
from utterset.testing.timit import write_timit
from utterset.testing.treebank import write_treebank

__all__ = ["check_format", "check_metric", "check_problem", "write_timit", "write_treebank"]
