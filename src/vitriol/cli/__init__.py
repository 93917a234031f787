"""Internal: the command line."""

from vitriol.cli import clock as clock
from vitriol.cli.commands import main

__all__ = ["main"]
