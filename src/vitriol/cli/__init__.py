"""Internal: the command line."""

from vitriol.cli.commands import main

__all__ = ["main"]
