"""What a comparison gives at one resolution: figures with their targets, and curves beside their references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import vitriol as vt

GRAVITY = 9.81


@dataclass(frozen=True)
class Figure:
    """A measured number, the range that it should lie in, and the format in which it is printed."""

    name: str
    value: float
    least: float
    most: float
    style: str = "+.1%"

    @classmethod
    def worst_error(
        cls, name: str, ours: ArrayLike, reference: ArrayLike, limit: float, style: str = "+.1%"
    ) -> "Figure":
        """Return the largest relative error, with its sign."""
        errors = np.ravel(np.divide(ours, reference) - 1)
        return cls(name, float(errors[np.abs(errors).argmax()]), -limit, limit, style)

    @property
    def met(self) -> bool:
        return self.least <= self.value <= self.most

    @property
    def target(self) -> str:
        least, most = (f"{100 * end:g}%" if self.style.endswith("%") else f"{end:g}" for end in (self.least, self.most))
        return most if least == most else f"±{most}" if self.least == -self.most else f"{least} to {most}"


@dataclass(frozen=True)
class Curve:
    """Values to plot. Measurements are drawn as dots."""

    name: str
    x: np.ndarray
    y: np.ndarray
    measured: bool = False


@dataclass(frozen=True)
class Plot:
    """Our curves over a reference, which has a band of `limit` times its value on each side."""

    title: str
    x_label: str
    y_label: str
    ours: Sequence[Curve]
    reference: Curve
    limit: float = 0.0


@dataclass(frozen=True)
class Result:
    figures: Sequence[Figure]
    plots: Sequence[Plot]

    @property
    def missed(self) -> list[Figure]:
        return [figure for figure in self.figures if not figure.met]


def watch(simulation: vt.Simulation, times: np.ndarray, measure: Callable[[], ArrayLike]) -> np.ndarray:
    """Return what `measure` gives at each of some times, in seconds. A run that warns is no evidence, and stops."""
    found = []
    for time in times:
        if notes := simulation.advance(time - simulation.world.time).notes:
            raise vt.VitriolError(f"The comparison stopped at {time:.3g} s. {notes[0]}")
        found.append(measure())
    return np.array(found, float)
