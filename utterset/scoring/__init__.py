"""The field's standard scores, on lists of texts. `Problem.score` finds the references for you."""

from utterset.scoring.rebuilding import RebuiltTree, rebuild_tree
from utterset.scoring.report import Scores
from utterset.scoring.totals import score

__all__ = ["RebuiltTree", "Scores", "rebuild_tree", "score"]
