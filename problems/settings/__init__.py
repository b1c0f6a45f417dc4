"""Declares a problem's settings, which become its gin names.

A setting's value is the first of these that exists: one given to the object, in Python or by
gin; the one that its data was prepared with; the class's own. A subclass changes the last with a
plain attribute or a property, as it would in Tensor2Tensor. The arguments of a subclass's
`__init__` are settings too. A binding under `train/`, `eval/` or `infer/` comes before gin's others
in that mode.
"""

from utterset.problems.settings.declaring import count, of_type, one_of, setting

__all__ = ["count", "of_type", "one_of", "setting"]
