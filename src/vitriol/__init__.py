"""Vitriol: film effects in which liquids destroy things.

The names in `__all__` are the public API. Every module and subpackage is internal. Units are SI, and Y is up.
"""

import functools
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vitriol._api import *  # noqa: F403
else:
    # Each name is imported when it is first used, so that a shot waits only for the part of the engine that it needs.

    @functools.cache
    def _homes() -> dict[str, str]:
        """Return the module of each public name, from the text of `_api`."""
        import ast
        import pkgutil

        lines = ast.parse(pkgutil.get_data(__name__, "_api.py")).body
        return {each.name: line.module for line in lines if isinstance(line, ast.ImportFrom) for each in line.names}

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return sorted(_homes())
        if name.startswith("_"):
            raise AttributeError(f"module 'vitriol' has no attribute '{name}'")
        if name not in _homes():
            from vitriol.core.errors import suggestion

            raise AttributeError(f"module 'vitriol' has no attribute '{name}'.{suggestion(name, _homes())}")
        globals()[name] = getattr(importlib.import_module(_homes()[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
