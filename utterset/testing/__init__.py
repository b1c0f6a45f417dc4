"""For your own tests: a check of each kind of plug-in, and made-up corpora in licensed layouts."""

from utterset.testing.feature_check import check_feature
from utterset.testing.format_check import check_format
from utterset.testing.metric_check import check_metric
from utterset.testing.problem_check import check_problem
from utterset.testing.timit import write_timit
from utterset.testing.transform_check import check_transform
from utterset.testing.treebank import write_treebank

__all__ = [
    "check_feature",
    "check_format",
    "check_metric",
    "check_problem",
    "check_transform",
    "write_timit",
    "write_treebank",
]
