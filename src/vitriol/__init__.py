"""Vitriol: film effects in which liquids destroy things.

The names in `__all__`, and those in `vitriol.effects`, are the public API. Every other module and subpackage is
internal. Units are SI, and Y is up.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vitriol._api import *  # noqa: F403
else:
    from vitriol.core.lazy_api import public as _public

    __getattr__ = functools.partial(_public, __name__)
    __dir__ = functools.partial(_public, __name__, "__all__")
