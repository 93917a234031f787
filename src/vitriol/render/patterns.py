"""Signals that make patterns: noise, incandescence and the cylindrical mask."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range, check_whole
from vitriol.core.kernels import Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.record import record
from vitriol.core.signals import Signal, Value, check_value, evaluate, numbers
from vitriol.core.sites import Sites
from vitriol.core.tracks import Number, Vector, check_number, check_vectors, number_at, vector_at
from vitriol.render.blackbody import hue

_PERIOD = 1024  # The noise repeats after so many cells, which lets far places be brought near zero for float32.


def check_pattern(owner: str, size: float, seed: int) -> None:
    """Refuse a size or seed that no pattern can have."""
    if not isinstance(size, int | float | np.number):
        raise VitriolError(f"{owner}'s size is {size!r}; give a number.")
    check_positive(f"{owner}'s size", size)
    check_whole(f"{owner}'s seed", seed, 0, 2**31 - 1)


def check_space(owner: str, space: str | Signal) -> None:
    """Refuse what cannot name the space that a pattern is fixed to."""
    if not isinstance(space, str | Signal):
        raise VitriolError(f"{owner}'s space is {space!r}; give 'rest', 'world' or another attribute's name.")


def places_in(owner: str, space: str | Signal, size: float, sites: Sites) -> np.ndarray:
    """Return the sites' places in a pattern with cells of `size` metres, as (n, 3) float32."""
    places = evaluate(space, sites)
    if places.shape[1] != 3:
        raise VitriolError(f"{owner}'s space, '{space}', is one number a point; give a position, as 'rest' is.")
    if max(places.max(initial=0), -places.min(initial=0)) > _PERIOD * size:
        places = places.astype(np.float64)
        places -= np.rint(places / (_PERIOD * size)) * (_PERIOD * size)
    return np.ascontiguousarray(places, np.float32)


@record("signal_noise")
@dataclass(frozen=True, eq=False)
class Noise(Signal):
    """Smooth noise from -1 to 1, mostly within ±0.5, whose largest blotches are about `size` metres across.

    space: the vector attribute that it is fixed to, or "world". In "rest" it sticks to a surface that deforms.
    octaves: how many layers it has, each half the size of the one before and `detail` times as strong.
    """

    size: float
    space: str | Signal = "rest"
    octaves: int = 3
    detail: float = 0.55
    seed: int = 0

    def __post_init__(self) -> None:
        check_pattern("Noise", self.size, self.seed)
        if not isinstance(self.detail, int | float | np.number):
            raise VitriolError(f"Noise's detail is {self.detail!r}; give a number.")
        check_range("Noise's detail", self.detail, 0, 1)
        check_whole("Noise's octaves", self.octaves, 1, 8)
        check_space("Noise", self.space)

    def at(self, sites: Sites) -> np.ndarray:
        places, values = places_in("Noise", self.space, self.size, sites), np.empty(sites.count, np.float32)
        settings = (1 / float(self.size), int(self.octaves), float(self.detail), int(self.seed))
        _layer_noise(places, sites.blur, sites.count, *settings, values)
        return values[:, None]


@record("signal_glow")
@dataclass(frozen=True, eq=False)
class Glow(Signal):
    """The light of a black body at `kelvin`, for a material's emission. It fades out from 800 K down to 600 K.

    brightness: the luminance at 1500 K.
    contrast: it brightens as temperature to this power. Nature's, near 16, is more than a picture can hold.
    """

    kelvin: Value
    brightness: Value = 1.0
    contrast: float = 6.0

    def __post_init__(self) -> None:
        check_value("Glow's kelvin", self.kelvin)
        check_value("Glow's brightness", self.brightness)
        if not isinstance(self.contrast, int | float | np.number):
            raise VitriolError(f"Glow's contrast is {self.contrast!r}; give a number.")
        check_range("Glow's contrast", self.contrast, 0, 16)

    def at(self, sites: Sites) -> np.ndarray:
        kelvin = np.ascontiguousarray(numbers("Glow's kelvin", self.kelvin, sites)[:, 0], np.float32)
        light = np.empty((len(kelvin), 3), np.float32)
        _incandesce(kelvin, len(kelvin), float(self.contrast), light)
        return light * evaluate(self.brightness, sites)


@record("signal_cylinder")
@dataclass(frozen=True, eq=False)
class CylinderMask(Signal):
    """1 inside an upright cylinder in the world, of any height, and 0 outside. A Track can key each length.

    centre: a point on its axis, in metres.
    scale_x, scale_z: its radii in metres. Without `scale_z` it is round. It is empty while either is 0.
    soft: the metres over which it fades, half inside its edge and half outside.
    ragged: about how many metres its edge wanders either way, in blotches `grain` metres across.
    """

    centre: Vector
    scale_x: Number
    scale_z: Number | None = None
    soft: Number = 0.0
    ragged: Number = 0.0
    grain: float = 0.1

    def __post_init__(self) -> None:
        check_vectors("CylinderMask's centre", self.centre)
        for name in ("scale_x", "soft", "ragged", *(() if self.scale_z is None else ("scale_z",))):
            check_number(f"CylinderMask's {name}", getattr(self, name), 0, 1e9)
        if not isinstance(self.grain, int | float | np.number):
            raise VitriolError(f"CylinderMask's grain is {self.grain!r}; give a number.")
        check_positive("CylinderMask's grain", self.grain)

    def at(self, sites: Sites) -> np.ndarray:
        scale_z = self.scale_x if self.scale_z is None else self.scale_z
        wide, deep, soft, ragged = (number_at(n, sites.time) for n in (self.scale_x, scale_z, self.soft, self.ragged))
        if min(wide, deep) < 1e-9:
            return np.zeros((1, 1), np.float32)
        world, centre = sites.attribute("world"), vector_at(self.centre, sites.time)
        x, z = (world[:, 0] - centre[0]) / wide, (world[:, 2] - centre[2]) / deep
        # The distance to an ellipse, to first order. The small term makes it the lesser radius on the axis.
        reach = np.sqrt(x * x + z * z) + 1e-12
        inside = (1 - reach) * reach / (np.sqrt((x / wide) ** 2 + (z / deep) ** 2) + 1e-12 / min(wide, deep))
        # A small mask has an edge to match, so that it grows from nothing and does not pop on.
        young = min(2 * min(wide, deep) / (soft + 4 * ragged + 1e-30), 1.0)
        if ragged:
            inside += 2 * young * ragged * Noise(self.grain, "world", 4).at(sites)[:, 0]
        share = np.clip(inside / (young * soft + 1e-12) + 0.5, 0, 1).astype(np.float32)[:, None]
        return share * share * (3 - 2 * share)


@kernel
def _layer_noise(
    places: Vecs, blur: Floats, count: int, scale: float, octaves: int, detail: float, seed: int, values: Floats
) -> None:
    in_runs_of(512)
    for n in range(count):
        total, power, strength, frequency = 0.0, 0.0, 1.0, scale
        for octave in range(octaves):
            seen = qd.min(2.0 - 3.0 * blur[n] * frequency, 1.0)  # Detail finer than a pixel would sparkle.
            if seen > 0.0:
                at = places[n] * frequency + qd.Vector([0.31, 0.57, 0.83]) * (octave + 1)
                cell = qd.floor(at, qd.i32)
                part = at - cell
                eased = part * part * part * (part * (part * 6.0 - 15.0) + 10.0)
                for corner in qd.static(range(8)):
                    step = qd.Vector([corner >> 2, corner >> 1 & 1, corner & 1])
                    node = (cell + step) & 1023
                    bits = (node[0] | node[1] << 10 | node[2] << 20) * 747796405 + (seed * 8 + octave) * 668265263
                    bits = (bits ^ (bits >> 15)) * 739982445
                    bits = (bits ^ (bits >> 13)) * 695872825
                    slope = (qd.Vector([bits >> 22, bits >> 14, bits >> 6]) & 255) / 127.5 - 1.0
                    weight = qd.select(step == 1, eased, 1.0 - eased)
                    total += seen * strength * weight[0] * weight[1] * weight[2] * slope.dot(part - step)
            power += strength * strength
            strength, frequency = strength * detail, 2.0 * frequency
        total *= 2.0 * qd.rsqrt(power)
        values[n] = total * qd.rsqrt(1.0 + total * total)


@kernel
def _incandesce(kelvin: Floats, count: int, contrast: float, light: Vecs) -> None:
    in_runs_of(1024)
    for n in range(count):
        held = qd.min(qd.max(kelvin[n], 600.0), 1e5)
        visible = qd.min((held - 600.0) / 200.0, 1.0)
        light[n] = hue(held) * (visible * visible * (3.0 - 2.0 * visible) * (held / 1500.0) ** contrast)
