"""Vitriol: film effects in which liquids destroy things.

The names in `__all__` are the public API. Every module and subpackage is internal. Units are SI, and Y is up.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vitriol._api import *  # noqa: F403
else:
    # The engine takes a second to import, which `vitriol --help` must not wait for.

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            api = importlib.import_module("vitriol._api")
            globals().update({each: getattr(api, each) for each in api.__all__}, __all__=api.__all__)
        if name not in globals():
            raise AttributeError(f"module 'vitriol' has no attribute '{name}'")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
