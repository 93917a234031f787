"""Edge-aware filtering and upsampling of the probes' light."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Floats, Static, Vec, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.numerics.simd.lane_maths import vdot, vmax, vmin
from vitriol.numerics.simd.lanes import gather_axis, load_run
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.rays.ends import EndKind


@dataclass(frozen=True)
class ProbeGrid:
    """Where the probes lie in the picture."""

    columns: int
    rows: int
    spacing: int  # In pixels.


class LightRows(IntEnum):
    """A probe has a row of red, one of green and one of blue for each group of eight sources."""

    SIZE = 24


@func
def rows_of(probe: int, sources: int) -> int:
    """Return the address of a probe's first `LightRows`."""
    return probe * ((sources + 7) >> 3) * LightRows.SIZE


@func
def light_at(light: Static, probe: int, source: int, sources: int) -> Vec:
    at = rows_of(probe, sources) + (source >> 3) * LightRows.SIZE + (source & 7)
    return qd.Vector([light[at], light[at + 8], light[at + 16]])


@func
def set_light(light: Static, probe: int, source: int, sources: int, value: Vec) -> None:
    at = rows_of(probe, sources) + (source >> 3) * LightRows.SIZE + (source & 7)
    light[at], light[at + 8], light[at + 16] = value[0], value[1], value[2]


@func
def is_coplanar(places: Static, probe: int, given: int) -> Any:
    """Return whether another probe, which may be -1 for none, lies on much the same plane as a probe."""
    other, normal, about = qd.max(given, 0), vec_at(places, 3 * probe + 1), vec_at(places, 3 * probe + 2)
    height = (vec_at(places, 3 * other) - vec_at(places, 3 * probe)).dot(normal)
    is_like = (given >= 0) & (places[3 * other + 2][0] == about[0]) & (about[0] != EndKind.PARTICLE)
    return is_like & (qd.abs(height) < 0.5 * about[1]) & (normal.dot(vec_at(places, 3 * other + 1)) > 0.97)


@func
def _similarities(places: Static, probes: Static, point: Vec, normal: Vec, kind: int, reach: float) -> Any:
    """Return from 0 to 1 how well some probes' light stands for that at a point where probes lie `reach` apart."""
    first = 3 * probes
    offset = [gather_axis(places, first, axis) - point[axis] for axis in qd.static(range(3))]
    other = gather_axis(places, first + 2, 0)
    # Particles and refraction scatter the normals, and holding them to the usual test would leave no neighbours.
    apart, facing = vdot(offset, offset) * (1.0 / 64.0), 0.0 * other + 1.0
    if kind != EndKind.PARTICLE:
        height = vdot(offset, normal)
        facing = vmax(vdot([gather_axis(places, first + 1, axis) for axis in qd.static(range(3))], normal), 0.0)
        apart, facing = 0.25 * height * height, facing * facing
        facing = qd.select(kind == EndKind.SURFACE, facing * facing, 0.2 + 0.8 * facing)
    apart = vmin(apart * (1.0 / (reach * reach)), 1e6)
    weights = facing / (1.0 + apart * apart) * qd.select(other == float(kind), 1.0, 0.1) + 1e-5
    return qd.select(other == float(EndKind.NOTHING), 0.0, weights)


@func
def probes_around(
    places: Static, grid: ProbeGrid, x: float, y: float, point: Vec, normal: Vec, kind: int, reach: float
) -> Any:
    """Return the four probes around a place in the picture, and their weights for a point seen there."""
    across = qd.min(qd.max(x / grid.spacing - 0.5, 0.0), grid.columns - 1.0)
    down = qd.min(qd.max(y / grid.spacing - 0.5, 0.0), grid.rows - 1.0)
    column, row = int(across), int(down)
    right, below = qd.min(grid.columns - 1 - column, 1), qd.min(grid.rows - 1 - row, 1) * grid.columns
    found = row * grid.columns + column + qd.Vector([0, right, below, below + right])
    wide, tall = across - column, down - row
    near = (1.02 - qd.Vector([wide, 1.0 - wide, wide, 1.0 - wide])) * (
        1.02 - qd.Vector([tall, tall, 1.0 - tall, 1.0 - tall])
    )
    return found, near * _similarities(places, found, point, normal, kind, reach)


@simd_kernel
def smooth(
    places: Vecs, columns: int, rows: int, step: int, first: int, sources: int, light: Floats, result: Floats
) -> None:
    """Average each probe with similar ones among 3×3 that lie `step` apart, for the sources from `first` on."""
    in_runs_of(256)
    for probe in range(columns * rows):
        about = vec_at(places, 3 * probe + 2)
        if about[0] != EndKind.NOTHING:
            # The block slides inward at the picture's edge, so that it still holds every direction.
            left = qd.max(qd.min(probe % columns - step, columns - 1 - 2 * step), 0)
            top = qd.max(qd.min(probe // columns - step, rows - 1 - 2 * step), 0)
            point, normal = vec_at(places, 3 * probe), vec_at(places, 3 * probe + 1)
            xs = [qd.min(left + k * step, columns - 1) for k in qd.static(range(3))]
            ys = [qd.min(top + k * step, rows - 1) * columns for k in qd.static(range(3))]
            others = qd.Vector([ys[k // 3] + xs[k % 3] for k in qd.static(range(9))])
            found, weights = (
                others * rows_of(1, sources),
                _similarities(places, others, point, normal, int(about[0]), about[1] * step),
            )
            scale = 1.0 / (weights.sum() + 1e-9)
            for row in range(3 * ((sources + 7) >> 3)):
                own = load_run(light, rows_of(probe, sources) + 8 * row, 8)
                total = 1e-9 * own
                for tap in qd.static(range(9)):
                    total += weights[tap] * load_run(light, found[tap] + 8 * row, 8)
                is_spared = qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]) + row // 3 * 8 < first
                store_run(result, rows_of(probe, sources) + 8 * row, qd.select(is_spared, own, total * scale))
