"""Signals that make patterns: noise, incandescence and the cylindrical mask."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError, check_positive, check_range, check_whole
from vitriol.core.maths import smoothstep
from vitriol.core.record import record
from vitriol.core.tracks import Number, Vector, check_number, check_vectors, number_at, vector_at
from vitriol.numerics.simd.lane_maths import to_int, vmax, vmin
from vitriol.numerics.simd.lanes import batch_indices, gather, gather_axis, lanes
from vitriol.numerics.simd.vectors import from_bits
from vitriol.shading.blackbody import surface_radiance
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Signal, Value, check_value, evaluate, evaluate_scalar

_PERIOD = 1024  # The noise repeats after so many cells, which lets far places be brought near zero for float32.


def check_pattern(owner: str, size: float, seed: int) -> None:
    """Refuse a size or seed that no pattern can have."""
    check_positive(f"{owner}'s size", size)
    check_whole(f"{owner}'s seed", seed, 0, 2**31 - 1)


def check_space(owner: str, space: str | Signal) -> None:
    """Refuse what cannot name the space that a pattern is fixed to."""
    if not isinstance(space, str | Signal):
        raise VitriolError(f"{owner}'s space is {space!r}; give 'rest', 'world' or another attribute's name.")


def pattern_coordinates(owner: str, space: str | Signal, size: float, sites: ShadingPoints) -> np.ndarray:
    """Return the sites' places in a pattern with cells of `size` metres, as (n, 3) float32."""
    places = evaluate(space, sites)
    if places.shape[1] != 3:
        raise VitriolError(f"{owner}'s space, '{space}', is one number a point; give a position, as 'rest' is.")
    # The sites hold the places, which keeps their id unique.
    if sites.once(("reach", id(places)), lambda: max(places.max(initial=0), -places.min(initial=0))) > _PERIOD * size:
        far = places.astype(np.float64)
        return np.ascontiguousarray(far - np.rint(far / (_PERIOD * size)) * (_PERIOD * size), np.float32)
    return sites.once(("packed", id(places)), lambda: np.ascontiguousarray(places, np.float32))


@record("signal_noise")
@dataclass(frozen=True, eq=False)
class Noise(Signal):
    """Fractal Perlin noise from -1 to 1, mostly within ±0.5, whose largest blotches are about `size` metres across.

    space: the vector attribute that it is fixed to, or "world". In "rest" it sticks to a surface that deforms.
    octaves: how many layers it has, each half the size of the one before and `roughness` times as strong.
    """

    size: float
    space: str | Signal = "rest"
    octaves: int = 3
    roughness: float = 0.55
    seed: int = 0

    def __post_init__(self) -> None:
        check_pattern("Noise", self.size, self.seed)
        check_range("Noise's roughness", self.roughness, 0, 1)
        check_whole("Noise's octaves", self.octaves, 1, 8)
        check_space("Noise", self.space)

    def at(self, sites: ShadingPoints) -> np.ndarray:
        places, values = pattern_coordinates("Noise", self.space, self.size, sites), np.empty(sites.count, np.float32)
        settings = (1 / float(self.size), int(self.octaves), float(self.roughness), int(self.seed))
        _fractal_noise(places, sites.blur, sites.count, *settings, values, lanes())
        return values[:, None]


@record("signal_glow")
@dataclass(frozen=True, eq=False)
class Glow(Signal):
    """Blackbody emission at `temperature` kelvin, for a material. It fades out from 800 K to 600 K.

    brightness: the luminance at 1500 K.
    contrast: it brightens as temperature to this power. Nature's, near 16, is more than a picture can hold.
    """

    temperature: Value
    brightness: Value = 1.0
    contrast: float = 6.0

    def __post_init__(self) -> None:
        check_value("Glow's temperature", self.temperature)
        check_value("Glow's brightness", self.brightness)
        check_range("Glow's contrast", self.contrast, 0, 16)

    def at(self, sites: ShadingPoints) -> np.ndarray:
        kelvin = evaluate_scalar("Glow's temperature", self.temperature, sites)[:, 0]
        return surface_radiance(kelvin, self.contrast) * evaluate(self.brightness, sites)


@record("signal_cylinder")
@dataclass(frozen=True, eq=False)
class CylinderMask(Signal):
    """A mask: 1 inside an upright cylinder in the world, of any height, and 0 outside. A Track can key each length.

    center: a point on its axis, in metres.
    scale_x, scale_z: its radii in metres. Without `scale_z` it is round. It is empty while either is 0.
    soft: the metres over which it fades, half inside its edge and half outside.
    ragged: about how many metres its edge wanders either way, in blotches `grain` metres across.
    """

    center: Vector
    scale_x: Number
    scale_z: Number | None = None
    soft: Number = 0.0
    ragged: Number = 0.0
    grain: float = 0.1

    def __post_init__(self) -> None:
        check_vectors("CylinderMask's center", self.center)
        for name in ("scale_x", "soft", "ragged", *(() if self.scale_z is None else ("scale_z",))):
            check_number(f"CylinderMask's {name}", getattr(self, name), 0, 1e9)
        check_positive("CylinderMask's grain", self.grain)

    def at(self, sites: ShadingPoints) -> np.ndarray:
        scale_z = self.scale_x if self.scale_z is None else self.scale_z
        wide, deep, soft, ragged = (number_at(n, sites.time) for n in (self.scale_x, scale_z, self.soft, self.ragged))
        if min(wide, deep) < 1e-9:
            return np.zeros((1, 1), np.float32)
        world, center = sites.attribute("world"), vector_at(self.center, sites.time)
        x, z = (world[:, 0] - center[0]) / wide, (world[:, 2] - center[2]) / deep
        # The distance to an ellipse, to first order. The small term makes it the lesser radius on the axis.
        reach = np.sqrt(x * x + z * z) + 1e-12
        inside = (1 - reach) * reach / (np.sqrt((x / wide) ** 2 + (z / deep) ** 2) + 1e-12 / min(wide, deep))
        # A small mask has an edge to match, so that it grows from nothing and does not pop on.
        young = min(2 * min(wide, deep) / (soft + 4 * ragged + 1e-30), 1.0)
        if ragged:
            inside += 2 * young * ragged * Noise(self.grain, "world", 4).at(sites)[:, 0]
        return smoothstep((inside / (young * soft + 1e-12) + 0.5).astype(np.float32)[:, None])


@simd_kernel
def _fractal_noise(
    places: Vecs, blur: Floats, count: int, scale: float, octaves: int, roughness: float, seed: int, values: Floats,
    width: Static,
) -> None:  # fmt: skip
    in_runs_of(64)
    for batch in range((count + width - 1) // width):
        ns = batch_indices(batch * width, count, width)
        place, blurs = [gather_axis(places, ns, axis) for axis in qd.static(range(3))], gather(blur, ns, 0)
        total, power, strength, frequency = qd.Vector.zero(qd.f32, width), 0.0, 1.0, scale
        for octave in range(octaves):
            seen = vmax(vmin(2.0 - 3.0 * blurs * frequency, 1.0), 0.0)  # Detail finer than a pixel would sparkle.
            if seen.sum() > 0.0:
                shift = qd.Vector([0.31, 0.57, 0.83]) * float(octave + 1)
                x, y, z = [place[axis] * frequency + shift[axis] for axis in qd.static(range(3))]
                total += seen * strength * _gradient_noise(x, y, z, (seed * 8 + octave) * 668265263)
            power += strength * strength
            strength, frequency = strength * roughness, 2.0 * frequency
        total *= 2.0 * qd.rsqrt(power)
        total /= qd.sqrt(1.0 + total * total)
        for k in qd.static(range(width)):
            values[ns[k]] = total[k]


@func
def _gradient_noise(x: Static, y: Static, z: Static, salt: int) -> Any:
    """Return Perlin's noise at a batch of places."""
    cells = [to_int(qd.floor(at)) for at in qd.static((x, y, z))]
    parts = [at - qd.floor(at) for at in qd.static((x, y, z))]
    eased = [part * part * part * (part * (part * 6.0 - 15.0) + 10.0) for part in qd.static(parts)]
    total = 0.0 * x
    for corner in range(8):
        node, weight = 0 * cells[0], 0.0 * x + 1.0
        for axis in qd.static(range(3)):
            node = node | ((cells[axis] + (corner >> axis & 1)) & 1023) << 10 * axis
            weight *= qd.select(corner >> axis & 1, eased[axis], 1.0 - eased[axis])
        bits = node * 747796405 + salt
        bits = (bits ^ (bits >> 15)) * 739982445
        bits = (bits ^ (bits >> 13)) * 695872825
        for axis in qd.static(range(3)):
            # A byte of the hash, put where it makes a float from 1 to 2.
            slope = (from_bits((bits >> 22 - 8 * axis & 255) << 15 | 0x3F800000) - 1.0) * (256.0 / 127.5) - 1.0
            total += weight * slope * (parts[axis] - float(corner >> axis & 1))
    return total
