"""Signals: numbers and colours that vary over a surface and with time, for materials and masks."""

import dataclasses
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vitriol.core.compute.kernels import Floats, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.record import encode, record
from vitriol.core.tracks import EASES, Track, check_number, keyed_values
from vitriol.numerics.simd.lane_maths import vclamp, vmax
from vitriol.numerics.simd.lanes import batch_indices, gather, load_run
from vitriol.numerics.simd.rows import broadcast
from vitriol.numerics.simd.vectors import store_run
from vitriol.shading.shading_points import ShadingPoints

Value: TypeAlias = "float | Sequence[float] | str | Track | Signal"
"""A number, a colour, an attribute's name, a track of numbers or colours, or a signal."""

_read_back: "weakref.WeakValueDictionary[Any, Signal]" = weakref.WeakValueDictionary()


class Signal(ABC):
    """A shader node: a number or colour at each place on a surface.

    Signals combine with each other and with constants by `+`, `-` and `*`. As masks, `a & b` is the lesser of two,
    `a | b` the greater, and `~a` one minus it.
    """

    __array_ufunc__ = None  # A NumPy number on the left then leaves the arithmetic to us.

    @abstractmethod
    def at(self, sites: ShadingPoints) -> np.ndarray:
        """Return (n, 1) numbers or (n, 3) colours. One row stands for all.

        `sites.attribute(name)` gives an attribute at the n places as (n, width), and `sites.time` is in seconds.
        """

    def __call__(self, element: Mesh | Particles, time: float = 0.0) -> np.ndarray:
        """Return the value at each point of a mesh or particles at `time` seconds, as (n,) or (n, 3) float32."""
        sites = ShadingPoints(element, time)
        values = evaluate(self, sites)
        values = np.broadcast_to(values, (sites.count, values.shape[1])).astype(np.float32)
        return values[:, 0] if values.shape[1] == 1 else values

    @classmethod
    def from_record(cls, **fields: Any) -> "Signal":
        """Return a stored signal. Equal built-in ones are one object again, which a material works out only once."""
        if not cls.__module__.startswith("vitriol."):
            return getattr(super(), "from_record", cls)(**fields)
        parts = {k: id(v) if isinstance(v, Signal) else [encode(v, np.ndarray.tolist)] for k, v in fields.items()}
        if (signal := _read_back.get(key := (cls, repr(parts)))) is None:
            signal = _read_back[key] = cls(**fields)
        return signal

    def __add__(self, other: Value) -> "Signal":
        return _Combined("add", self, other)

    def __sub__(self, other: Value) -> "Signal":
        return _Combined("subtract", self, other)

    def __rsub__(self, other: Value) -> "Signal":
        return _Combined("subtract", other, self)

    def __mul__(self, other: Value) -> "Signal":
        return _Combined("multiply", self, other)

    def __and__(self, other: Value) -> "Signal":
        return _Combined("minimum", self, other)

    def __or__(self, other: Value) -> "Signal":
        return _Combined("maximum", self, other)

    def __neg__(self) -> "Signal":
        return 0.0 - self

    def __invert__(self) -> "Signal":
        return 1.0 - self

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def __bool__(self) -> bool:
        raise VitriolError("Signals were combined with 'and', 'or' or 'not'. Use &, | and ~.")


def varies(value: Any) -> bool:
    """Whether a value is anything but a constant."""
    return isinstance(value, Signal | str | Track)


def product(first: Value, second: Value) -> Value:
    """Return one value times another, which is a constant if they both are."""
    if varies(first) or varies(second):
        return _Combined("multiply", first, second)
    return tuple(np.multiply(first, second).tolist())  # type: ignore[arg-type]


def is_animated(value: Any) -> bool:
    """Whether a value can change with time on a mesh that does not."""
    if not isinstance(value, Signal):
        return isinstance(value, Track)
    if not (dataclasses.is_dataclass(value) and type(value).__module__.startswith("vitriol.")):
        return True  # A user's own signal may read the time.
    return any(is_animated(getattr(value, field.name)) for field in dataclasses.fields(value))


def reads_place(value: Any) -> bool:
    """Whether a value can change on a mesh that only moves, since it is fixed to the world."""
    if not (isinstance(value, Signal) and dataclasses.is_dataclass(value)):
        return isinstance(value, str) and value == "world"
    return any(each.name == "center" or reads_place(getattr(value, each.name)) for each in dataclasses.fields(value))


def check_value(name: str, value: Any) -> None:
    """Refuse what is no `Value`."""
    for key in () if isinstance(value, Signal | str) else keyed_values(value):
        if _as_row(key) is None:
            raise VitriolError(f"{name} is {key!r}; give a number, a colour, an attribute's name, a Track or a signal.")


def check_constant(name: str, value: Any, highest: float) -> None:
    """Refuse a number or track outside 0 to `highest`. A signal's values are not known yet."""
    if not isinstance(value, Signal | str):
        check_number(name, value, 0, highest)


def evaluate(value: Value, sites: ShadingPoints) -> np.ndarray:
    """Return any `Value` as `Signal.at` does. The caller must not change the result."""
    if isinstance(value, Signal):
        if id(value) not in sites.results:
            inherited = sites.cached_in_parent(value)
            sites.results[id(value)] = value, value.at(sites) if inherited is None else inherited
        return sites.results[id(value)][1]
    if not isinstance(value, str):
        return np.array(value.at(sites.time) if isinstance(value, Track) else value, np.float32).reshape(1, -1)
    values = sites.attribute(value)
    if values.shape[1] not in (1, 3):
        raise VitriolError(f"The attribute '{value}' has {values.shape[1]} numbers a point; a signal takes 1 or 3.")
    if not sites.once(("finite", value), lambda: np.isfinite(values).all()):
        raise VitriolError(
            f"The attribute '{value}' has values that are NaN or infinite. Check the pass that makes it."
        )
    return values


def evaluate_scalar(name: str, value: Value, sites: ShadingPoints) -> np.ndarray:
    """Return a `Value` as (n, 1), or refuse one that is a colour or vector."""
    values = evaluate(value, sites)
    if values.shape[1] != 1:
        raise VitriolError(f"{name} has three numbers at each point; give one, as with Attribute(name, axis=1).")
    return values


def _as_row(value: Any) -> np.ndarray | None:
    try:
        row = np.asarray(value)
    except ValueError:
        return None
    return row.reshape(-1) if row.dtype.kind in "biuf" and row.shape in ((), (3,)) and np.isfinite(row).all() else None


@record("signal_attribute")
@dataclass(frozen=True, eq=False)
class Attribute(Signal):
    """The point attribute (primvar) of this `name`, or with `axis` (0, 1 or 2) one part of a vector.

    name: "world" is the position in the world.
    missing: the value on a mesh that lacks the attribute, which is otherwise an error.
    """

    name: str
    axis: int | None = None
    missing: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise VitriolError(f"Attribute's name is {self.name!r}; give text, such as 'heat'.")
        if not (self.axis is None or (isinstance(self.axis, int) and 0 <= self.axis <= 2)):
            raise VitriolError(f"Attribute's axis is {self.axis!r}; make it 0, 1 or 2.")
        if self.missing is not None and _as_row(self.missing) is None:
            raise VitriolError(f"Attribute's missing is {self.missing!r}; give a number or three.")

    def at(self, sites: ShadingPoints) -> np.ndarray:
        if self.missing is not None and not sites.has(self.name):
            return evaluate(self.missing, sites)
        values = evaluate(self.name, sites)
        if self.axis is not None and values.shape[1] == 1:
            raise VitriolError(f"The attribute '{self.name}' is one number a point; leave out Attribute's axis.")
        return values if self.axis is None else values[:, self.axis, None]


@internal("of")
@record("signal_ramp")
@dataclass(frozen=True, eq=False)
class Ramp(Signal):
    """A ramp: a number or colour keyed by another signal, as in `Ramp("heat", {0: 0.6, 1: 0.2})`.

    It holds its first and last value outside its keys. `ease` is as in `Track`.
    """

    by: Value
    keys: Mapping[float, Any]
    ease: str = "linear"

    def __post_init__(self) -> None:
        check_value("Ramp's by", self.by)
        if self.ease not in EASES:
            raise unknown("ease", self.ease, EASES)
        pairs = self.keys.items() if isinstance(self.keys, Mapping) else ()
        sizes = {tuple(0 if row is None else len(row) for row in map(_as_row, pair)) for pair in pairs}
        if sizes not in ({(1, 1)}, {(1, 3)}):
            raise VitriolError(f"Ramp's keys are {self.keys!r}; map numbers to numbers, or numbers to colours.")

    def at(self, sites: ShadingPoints) -> np.ndarray:
        return self.of(evaluate_scalar("Ramp's by", self.by, sites))

    def of(self, by: np.ndarray) -> np.ndarray:
        """Return the results for (n, 1) values."""
        stops = sorted(self.keys)
        results = np.array([self.keys[stop] for stop in stops], np.float32).reshape(len(stops), -1)
        if len(stops) == 1:
            return results
        start = stops[0] if by.dtype == np.float64 else 0  # A far place would lose its detail in float32.
        values = np.ascontiguousarray(by[:, 0] - start if start else by[:, 0], np.float32)
        keys = np.array([stop - start for stop in stops], np.float32), len(stops), results.ravel(), results.shape[1]
        out = np.empty((results.shape[1], -(-len(by) // 8) * 8), np.float32)
        _ramp(values, len(by), *keys, EASES.index(self.ease), out.reshape(-1))
        return out[:, : len(by)].T


@simd_kernel
def _ramp(by: Floats, count: int, stops: Floats, keys: int, values: Floats, width: int, ease: int, out: Floats) -> None:
    """Fill `out` channel by channel, in whole rows of eight. `ease` is 0 for linear, 1 for smooth and 2 for a step."""
    in_runs_of(1024)
    for row in range((count + 7) >> 3):
        given = broadcast(0.0)
        if 8 * row + 8 <= count:
            given = load_run(by, 8 * row, 8)
        else:
            given = gather(by, batch_indices(8 * row, count, 8), 0)
        for channel in range(width):
            total = broadcast(values[channel])
            for key in range(1, keys):
                low, high = stops[key - 1], stops[key]
                share = vclamp((given - low) * qd.select(ease == 2, 0.0, 1.0 / vmax(high - low, 1e-30)), 0.0, 1.0)
                if ease == 1:
                    share = share * share * (3.0 - 2.0 * share)
                rise = values[key * width + channel] - values[(key - 1) * width + channel]
                total += rise * qd.select(given >= high, 1.0, share)
            store_run(out, channel * ((count + 7) & ~7) + 8 * row, total)


@record("signal_mix")
@dataclass(frozen=True, eq=False)
class Mix(Signal):
    """A lerp: `under` where `by` is 0 or less, `over` where it is 1 or more, and a blend between."""

    under: Value
    over: Value
    by: Value

    def __post_init__(self) -> None:
        for name in ("under", "over", "by"):
            check_value(f"Mix's {name}", getattr(self, name))

    def at(self, sites: ShadingPoints) -> np.ndarray:
        under = evaluate(self.under, sites)
        change = np.subtract(evaluate(self.over, sites), under, order="F")
        return np.add(under, np.multiply(change, evaluate(self.by, sites).clip(0, 1), order="F"), order="F")


@record("signal_combined")
@dataclass(frozen=True, eq=False)
class _Combined(Signal):
    operation: str
    first: Value
    second: Value

    def __post_init__(self) -> None:
        for value in (self.first, self.second):
            check_value("What a signal is combined with", value)

    def at(self, sites: ShadingPoints) -> np.ndarray:
        # NumPy is many times slower along rows of three, so results lie column by column.
        return _OPERATIONS[self.operation](evaluate(self.first, sites), evaluate(self.second, sites), order="F")


_OPERATIONS: dict[str, Any] = {
    ufunc.__name__: ufunc for ufunc in (np.add, np.subtract, np.multiply, np.minimum, np.maximum)
}
