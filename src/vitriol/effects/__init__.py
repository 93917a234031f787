"""Whole effects on a scene of your own: `from vitriol import effects as fx`. The names in `__all__` are public."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vitriol.effects._api import *  # noqa: F403
else:
    from vitriol.core.lazy_api import public as _public

    __getattr__ = functools.partial(_public, __name__)
    __dir__ = functools.partial(_public, __name__, "__all__")
