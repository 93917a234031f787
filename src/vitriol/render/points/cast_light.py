"""The shadow that a cloud of points casts on meshes, and the light that it gives them."""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Static,
    Vec,
    Vecs,
    func,
    in_order,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import triple
from vitriol.numerics.simd.lanes import gather
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import unit
from vitriol.render.light.lighting import Lamp, LightTable, sky_radiance
from vitriol.render.light.probe_filter import ProbeGrid, is_coplanar, light_at, set_light
from vitriol.render.light.shadows import ProbesView
from vitriol.render.points.cloud import PointCloud, PointStyle
from vitriol.render.points.lattice import DensityLattice, in_lattice, optical_depth
from vitriol.render.points.node_light import skyward
from vitriol.render.rays.ends import EndKind
from vitriol.render.scene import SceneView

_SPREAD = 0.03  # Every third probe is shadowed first. The others are interpolated where those agree within this.


def shadow_probes(scene: SceneView, probes: ProbesView, lattice: DensityLattice, tolerance: float) -> None:
    """Take from the light on meshes what the points stop. `tolerance` is a `Quality`'s."""
    shares = Buffer.empty(probes.grid.columns * probes.grid.rows * (scene.lamps + 1))
    for stride in (3, 1):
        _shadow(scene, *probes, stride, _SPREAD * tolerance, lattice.sigma.constant, lattice.span, shares)


def point_emitters(cloud: PointCloud, core: float) -> np.ndarray:
    """Return (n, 6) places and intensities that stand for the points' light, as `fire_table` takes them."""
    bins = np.zeros((32**3, 6), np.float32)
    points = (cloud.places.constant, cloud.styles.constant, cloud.table.constant, cloud.count)
    _bin_light(*points, cloud.order, cloud.emission, core, bins.reshape(-1))
    bins = bins[bins[:, 3:].sum(1) > 1e-20]
    bins[:, :3] /= bins[:, 3:].sum(1, keepdims=True)
    return bins


@simd_kernel
def _shadow(
    scene: SceneView, places: Vecs, light: Floats, grid: ProbeGrid, stride: int, spread: float, sigma: Floats,
    span: Floats, shares: Floats,
) -> None:  # fmt: skip
    """shares: for each probe, what it keeps of each lamp and then of the sky."""
    columns = (grid.columns + stride - 1) // stride
    in_runs_of(128)
    for n in range((grid.rows + stride - 1) // stride * columns):
        row, column = n // columns, n % columns
        probe = stride * (row * grid.columns + column)
        is_done = stride == 1 and row % 3 == 0 and column % 3 == 0
        if not is_done and places[3 * probe + 2][0] != EndKind.NOTHING:
            point, normal, first = (
                vec_at(places, 3 * probe),
                vec_at(places, 3 * probe + 1),
                probe * (scene.lamps + 1),
            )
            corners, parts = _coarse_probes(grid, column, row)
            is_flat = stride == 1
            for tap in qd.static(range(4)):
                is_flat = is_flat & is_coplanar(places, probe, corners[tap])
            for k in range(scene.lamps + 1):
                known = qd.Vector([0.0, 1e9, 0.0, 0.0])
                if is_flat:
                    known = gather(shares, corners * (scene.lamps + 1) + k, 0)
                kept = known.dot(parts)
                # Within a lamp's shadow, strands may throw streaks that are finer than the stride.
                is_partial = k < scene.lamps and spread < known.min() < 1.0 - 3.0 * spread
                source = qd.select(k < scene.lamps, k, scene.lamps + scene.fires)
                before = light_at(light, probe, source, scene.sources)
                is_needed = stride > 1 or k == scene.lamps or before.sum() > 0.0
                if is_needed and (is_partial or known.max() - known.min() >= spread):
                    kept = _kept(scene, sigma, span, k, point, normal)
                shares[first + k] = kept
                # A probe holds its light less the open sky's. The points send back some of what they hide.
                stopped = before
                if k == scene.lamps:
                    stopped = 0.7 * qd.max(before + sky_radiance(scene.rig, normal, 1.0, 0), 0.0)
                set_light(light, probe, source, scene.sources, before - (1.0 - kept) * stopped)


@func
def _coarse_probes(grid: ProbeGrid, column: int, row: int) -> Any:
    """Return the four nearest probes that were shadowed first, negative beyond the picture, and their weights."""
    x, y, across, down = column // 3 * 3, row // 3 * 3, column % 3 / 3.0, row % 3 / 3.0
    first, right, below = y * grid.columns + x, qd.select(column > x, 3, 0), qd.select(row > y, 3, 0)
    last = qd.select(x + right < grid.columns and y + below < grid.rows, first + below * grid.columns + right, -1)
    corners = qd.Vector([first, qd.select(last < 0, -1, first + right), last - right, last])
    return corners, qd.Vector(
        [(1.0 - across) * (1.0 - down), across * (1.0 - down), (1.0 - across) * down, across * down]
    )


@func
def _kept(scene: SceneView, sigma: Static, span: Static, source: int, point: Vec, normal: Vec) -> float:
    """Return the share of a lamp, or after the last of the sky, that the points let by."""
    hidden, weights = 0.0, qd.select(source < scene.lamps, 0.0, 1e-3)
    for k in range(qd.select(source < scene.lamps, 1, 4)):
        axis = unit(skyward(k, 0.7071068, 0.7071068) + 0.5 * normal)
        spread, weight, lamp = 1.0, qd.max(axis.dot(normal), 0.0), LightTable.LAMPS + source * Lamp.SIZE
        if source < scene.lamps:
            axis, weight = triple(scene.rig, lamp + Lamp.DIRECTION), 1.0
            spread = qd.min(qd.max(2.0 * scene.rig[lamp + Lamp.RADIUS], 0.08), 1.2)
        if weight > 0.0:
            hidden += weight * (1.0 - qd.exp(-optical_depth(sigma, span, point, axis, 0.0, spread)))
        weights += weight
    return 1.0 - hidden / weights


@kernel
def _bin_light(
    places: Vecs, styles: Ints, table: Floats, count: int, order: Ints, emission: Vecs, core: float, bins: Floats
) -> None:
    in_order()
    for n in range(count):
        area = 3.14159265 * table[styles[n] + PointStyle.RADIUS] ** 2
        power = emission[order[n]] * (area * table[styles[n] + PointStyle.LIGHT])
        cell = qd.cast(in_lattice(places[n], core), qd.i32) >> 3
        at = 6 * (cell[0] << 10 | cell[1] << 5 | cell[2])
        for k in qd.static(range(3)):
            qd.atomic_add(bins[at + k], places[n][k] * power.sum())
            qd.atomic_add(bins[at + 3 + k], power[k])
