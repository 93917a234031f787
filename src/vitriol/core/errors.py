"""Errors that a user can mend, and the checks that raise them."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

LARGEST = 1e30
"""The bound on a quantity that grows with a scene's size, and so has no natural one. Kernels' float32 holds it."""


class VitriolError(Exception):
    """Bad input. The message names the file or parameter at fault and the remedy."""


class VitriolWarning(UserWarning):
    """Something was assumed, limited or left out, and the work goes on."""


class Assumption(UserWarning):
    """A choice that was left to the engine. Nothing is wrong, so a run says it once and counts no warning."""


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """Return a sentence, after a space, that offers the known name nearest to a mistyped one; or nothing."""
    nearest = difflib.get_close_matches(name, sorted(known), n=1, cutoff=cutoff)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def unknown(kind: str, name: str, known: Iterable[str]) -> VitriolError:
    """Return the error for a mistyped name, which suggests the nearest known one."""
    names = sorted(known)
    choices = f" Choose from: {', '.join(names)}." if names else " There are none."
    return VitriolError(f"Unknown {kind} '{name}'.{suggestion(name, names)}{choices}")


def _check_real(name: str, value: Any) -> None:
    if not hasattr(value, "__float__") or np.ndim(value):
        raise VitriolError(f"{name} is a {type(value).__name__}; give one number.")


def check_range(name: str, value: float, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse a number outside `low` to `high`, both included, or NaN."""
    _check_real(name, value)
    if not low <= value <= high:
        wanted = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise VitriolError(f"{name} is {value:g}; make it {'a number' if low == -high == -math.inf else wanted}.")


def check_positive(name: str, value: float) -> None:
    """Refuse a number that is not finite and above zero."""
    _check_real(name, value)
    if not 0 < value < math.inf:
        raise VitriolError(f"{name} is {value:g}; make it a finite number above 0.")


def check_whole(name: str, value: Any, low: int, high: int) -> int:
    """Return a whole number from `low` to `high`, both included, or refuse it."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise VitriolError(f"{name} is {value!r}; make it a whole number from {low:,} to {high:,}.")
    return int(value)


def check_vector(name: str, value: Any) -> np.ndarray:
    """Return three finite numbers as a float64 array, or refuse them."""
    try:
        vector = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        vector = np.zeros(0)
    if vector.shape != (3,) or not np.isfinite(vector).all():
        raise VitriolError(f"{name} is {value!r}; give three finite numbers, as (x, y, z).")
    return vector
