"""Sparing most probes their rays: a sparse grid is measured, and each finer one only where its probes disagree.

A probe's rays are like those of the probes a multiple of three rows or columns away, so it is guessed from those.
"""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.numerics.simd.lane_maths import vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import broadcast, vec_at
from vitriol.numerics.simd.vectors import reduce_row, store_run, vadd
from vitriol.render.light.lighting import sky_radiance
from vitriol.render.light.probe_filter import LightRows, ProbeGrid, is_coplanar, rows_of
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.shading import strengths_at

# The share of all of a probe's light by which its neighbours may disagree on one source, at a tolerance of 1. The
# others' shadows are soft, and are filtered more widely than a lamp's.
_LAMP_SPREAD, _SOFT_SPREAD = 0.03, 0.1


def interpolate_probes(
    scene: SceneView,
    table: Floats,
    places: Vecs,
    grid: ProbeGrid,
    probes: np.ndarray,
    step: int,
    tolerance: float,
    light: Buffer,
) -> np.ndarray:
    """Guess the light of some probes of the grid that has every `step`th, from the one that has half as many.

    Return (sources, probes): whether it must be measured. `table` is that of `sources_of`.
    """
    errors = np.empty((scene.sources, len(probes)), np.float32)
    _interpolate(scene, table, places, grid, probes, len(probes), step, light, errors.reshape(-1))
    is_lamp = np.arange(scene.sources) < scene.lamps
    allowed = tolerance * np.where(is_lamp, _LAMP_SPREAD * (step == 1), _SOFT_SPREAD / step)
    return errors >= allowed.astype(np.float32)[:, None]


@func
def _around(grid: ProbeGrid, probe: int, step: int, apart: int) -> Any:
    """Return the four measured probes an odd number of steps `apart` from one, with repeats, or -1 for none."""
    row, column = probe // grid.columns, probe % grid.columns
    found = qd.Vector([0, 0, 0, 0])
    for tap in qd.static(range(4)):
        x, y = column + (column & step) * apart * (2 * (tap & 1) - 1), row + (row & step) * apart * (2 * (tap >> 1) - 1)
        found[tap] = qd.select(0 <= x < grid.columns and 0 <= y < grid.rows, y * grid.columns + x, -1)
    return found


@simd_kernel
def _interpolate(
    scene: SceneView, table: Floats, places: Vecs, grid: ProbeGrid, probes: Ints, count: int, step: int, light: Floats,
    errors: Floats,
) -> None:  # fmt: skip
    in_runs_of(256)
    for n in range(count):
        probe, total = probes[n], 1e-30
        like, beside, is_flat = _around(grid, probe, step, 3), _around(grid, probe, step, 1), True
        for tap in qd.static(range(4)):
            is_flat = is_flat & is_coplanar(places, probe, like[tap]) & is_coplanar(places, probe, beside[tap])
        point, normal = vec_at(places, 3 * probe), vec_at(places, 3 * probe + 1)
        for group in range(qd.select(is_flat, (scene.sources + 7) >> 3, 0)):
            sources = qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]) + 8 * group
            spread, mean = broadcast(0.0), broadcast(0.0)
            for channel in range(3):
                at = group * LightRows.SIZE + 8 * channel
                a, b, c, d = [load_run(light, rows_of(like[k], scene.sources) + at, 8) for k in qd.static(range(4))]
                e, f, g, h = [load_run(light, rows_of(beside[k], scene.sources) + at, 8) for k in qd.static(range(4))]
                low, high, guess = vmin(vmin(a, b), vmin(c, d)), vmax(vmax(a, b), vmax(c, d)), 0.25 * (a + b + c + d)
                # A lamp's shadow may be thin enough to pass between the like probes.
                low = qd.select(sources < scene.lamps, vmin(low, vmin(vmin(e, f), vmin(g, h))), low)
                high = qd.select(sources < scene.lamps, vmax(high, vmax(vmax(e, f), vmax(g, h))), high)
                store_run(light, rows_of(probe, scene.sources) + at, guess)
                spread, mean = spread + (high - low), mean + guess
            strengths = qd.select(sources < scene.lamps + scene.fires, strengths_at(table, group, point, normal), 1.0)
            total += reduce_row(qd.select(sources < scene.sources, strengths * mean, 0.0), vadd)
            spread *= strengths
            for lane in range(qd.min(scene.sources - 8 * group, 8)):
                errors[(8 * group + lane) * count + n] = spread[lane]
        scale = 1.0 / vmax(total + sky_radiance(scene.rig, normal, 1.0, 0).sum(), 1e-12)
        for source in range(scene.sources):
            errors[source * count + n] = qd.select(is_flat, errors[source * count + n] * scale, 1e9)
