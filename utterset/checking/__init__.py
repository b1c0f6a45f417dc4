"""What `Problem.check` finds in prepared data that would spoil a training run."""

from utterset.checking.findings import CheckReport, Finding, Instance

__all__ = ["CheckReport", "Finding", "Instance"]
