"""Values and transforms that change with time."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vitriol.core.errors import VitriolError, check_range, check_vector, unknown
from vitriol.core.maths import shifted_by
from vitriol.core.record import record

EASES = ("linear", "smooth", "step")


@record("track")
@dataclass(frozen=True)
class Track:
    """An animation curve: a number or vector keyed by time in seconds, as in `Track({0: 1.0, 2.5: 0.0})`.

    It holds its first and last value outside its keys. `ease` is "linear", "smooth" (at rest on each key) or "step".
    """

    keys: Mapping[float, Any]
    ease: str = "linear"

    def __post_init__(self) -> None:
        if self.ease not in EASES:
            raise unknown("ease", self.ease, EASES)
        try:
            times = np.array(sorted(self.keys), np.float64)
            values = np.array([self.keys[time] for time in sorted(self.keys)], np.float64)
        except (TypeError, ValueError):
            times = values = np.zeros(0)
        if not (len(times) and np.isfinite(times).all() and np.isfinite(values).all()):
            raise VitriolError(f"A track has the keys {self.keys!r}; map times to finite values of one size.")

    def at(self, time: float) -> Any:
        """Return the value at `time`: a float, or a float64 array."""
        times = sorted(self.keys)
        passed = bisect.bisect_right(times, time)
        before, after = times[max(passed - 1, 0)], times[min(passed, len(times) - 1)]
        share = 0.0 if after == before or self.ease == "step" else (time - before) / (after - before)
        if self.ease == "smooth":
            share = share * share * (3 - 2 * share)
        first, last = np.asarray(self.keys[before], np.float64), np.asarray(self.keys[after], np.float64)
        value = first + share * (last - first) + 0.0  # A later key must not decide the sign of a zero.
        return float(value) if value.ndim == 0 else value


Number: TypeAlias = float | Track
Vector: TypeAlias = Sequence[float] | np.ndarray | Track


def number_at(value: Number, time: float) -> float:
    return float(value.at(time) if isinstance(value, Track) else value)


def vector_at(value: Vector, time: float) -> np.ndarray:
    return np.asarray(value.at(time) if isinstance(value, Track) else value, np.float64)


def keyed_values(value: Any) -> list[Any]:
    """Return a track's keyed values, or a constant as the only one."""
    return list(value.keys.values()) if isinstance(value, Track) else [value]


def mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to a constant, or to each key of a track."""
    if isinstance(value, Track):
        return Track({time: function(key) for time, key in value.keys.items()}, value.ease)
    return function(value)


def scaled(value: Number, factor: float) -> Number:
    """Return a constant or a track times a factor."""
    return mapped(value, lambda key: key * factor)


def check_number(name: str, value: Number, low: float = -np.inf, high: float = np.inf) -> None:
    """Refuse a constant, or any key of a track, that is out of range."""
    for key in keyed_values(value):
        if not isinstance(key, int | float | np.number):
            raise VitriolError(f"{name} is {key!r}; give a number, or a Track of numbers.")
        check_range(name, float(key), low, high)


def check_vectors(name: str, value: Vector) -> None:
    """Refuse a constant, or any key of a track, that is not three finite numbers."""
    for key in keyed_values(value):
        check_vector(name, key)


@record("motion")
@dataclass(frozen=True)
class Motion:
    """A rigid transform track: turn by `rotate` degrees about X, then Y, then Z through `pivot`, and `translate`.

    Lengths are in metres. `translate` and `rotate` can each be a `Track`.
    """

    translate: Vector = (0.0, 0.0, 0.0)
    rotate: Vector = (0.0, 0.0, 0.0)
    pivot: Sequence[float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        for name in ("translate", "rotate", "pivot"):
            check_vectors(f"Motion's {name}", getattr(self, name))

    def at(self, time: float) -> np.ndarray:
        """Return the 4×4 transform at `time`, acting on column vectors."""
        matrix = np.eye(4)
        for axis, angle in enumerate(np.radians(vector_at(self.rotate, time))):
            a, b = (axis + 1) % 3, (axis + 2) % 3
            turn = np.eye(4)
            turn[[a, a, b, b], [a, b, a, b]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
            matrix = turn @ matrix
        matrix[:3, 3] = vector_at(self.translate, time) + self.pivot - matrix[:3, :3] @ self.pivot
        return matrix


def translation(offset: np.ndarray) -> np.ndarray:
    """Return the 4×4 transform that moves points by `offset`."""
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 4×4 transform to (n, 3) points."""
    if np.size(points) > 3000 and matrix[:3, :3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]:
        return shifted_by(points, matrix[:3, 3])
    return points @ matrix[:3, :3].T + matrix[:3, 3]
