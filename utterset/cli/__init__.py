"""The `utterset` command."""

from utterset.cli.main import main

__all__ = ["main"]
