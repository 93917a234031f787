"""The colour of each of a cloud's points."""

from enum import IntEnum

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Vecs,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import eased, triple
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import prefetch, vec_at
from vitriol.numerics.simd.vectors import unit
from vitriol.render.lens import Lens
from vitriol.render.points.cloud import PointCloud, PointStyle, Streak
from vitriol.render.points.lattice import (
    DensityLattice,
    LatticeBounds,
    corner_of,
    in_lattice,
)
from vitriol.render.points.node_light import LightSource, NodeLight, light_nodes
from vitriol.render.rays.heap import numbers, put_number
from vitriol.render.rays.paths import PathTracer
from vitriol.render.rays.queue import Ray, Rays, limit_ray, set_ray
from vitriol.render.scene import SceneView
from vitriol.render.volumes.veils import Sharing


class SplatColour(IntEnum):
    """What a point gives to the pixels that it covers."""

    COLOR = 0
    STOP = 3  # The share of what is behind that it hides.
    CLEAR = 4  # The share that is clear water.
    NORMAL = 5
    LIT = 8
    SIZE = 9


def shade_points(
    scene: SceneView, rays: Rays, cloud: PointCloud, lattice: DensityLattice | None, source: int
) -> Buffer:
    """Return each point's `SplatColour` under a `LightSource`. A cloud that stops no light needs no lattice."""
    splats = Buffer.empty(cloud.count * SplatColour.SIZE)
    slots, node_light, core = Buffer.zeros(0, np.int32), Buffer.zeros(0), 1.0
    if lattice is not None:
        slots, core = lattice.slots, float(lattice.span[LatticeBounds.CORE])
        node_light = light_nodes(scene, rays, lattice, lattice.shown_nodes(cloud), source)
    points = (cloud.places.constant, cloud.styles.constant, cloud.table.constant, cloud.count)
    emits = float(source in (LightSource.ALL, LightSource.EMISSION))
    own = cloud.order, cloud.color.ravel(), cloud.emission.ravel(), cloud.speeds, emits
    _shade_points(*points, *own, cloud.rows.constant, core, slots.constant, node_light.constant, splats)
    return splats


def veil_points(scene: SceneView, paths: PathTracer, cloud: PointCloud, source: int, splats: Buffer) -> None:
    """Change the points' `SplatColour`s to how they look through the volumes before them."""
    veil, rays = float(source in (LightSource.ALL, LightSource.VOLUMES)), paths.rays
    for first, count in rays.batches(cloud.count if scene.volumes else 0, 1):
        _look_at(paths.lens.constant, cloud.places.constant, cloud.rows.constant, first, count, rays.records)
        paths.veils.cross(scene, rays, count, Sharing.PIXELS, jitter=0.0)
        _attenuate(rays.records.constant, first, count, veil, splats)


@kernel
def _shade_points(
    places: Vecs, styles: Ints, table: Floats, count: int, order: Ints, colors: Floats, emission: Floats,
    speeds: Floats, emits: float, rows: Ints, core: float, slots: Ints, node_light: Floats, splats: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for n in range(count):
        row, style, at = order[n], styles[n], n * SplatColour.SIZE
        prefetch(colors, 3 * order[qd.min(n + 8, count - 1)])
        prefetch(emission, 3 * order[qd.min(n + 8, count - 1)])
        opacity, colour = table[style + PointStyle.OPACITY], emits * triple(emission, 3 * row)
        light, clear = qd.Vector.zero(qd.f32, 11), 0.0
        if opacity > 0.0 and rows[n] != Streak.NO_ROWS:
            place = in_lattice(vec_at(places, n), core)
            for corner in qd.static(range(8)):
                node, weight = corner_of(place, corner)
                first = (slots[node] - 1) * NodeLight.SIZE
                light += weight * load_run(node_light, first, 11)
            albedo, wetness = triple(colors, 3 * row), table[style + PointStyle.WETNESS]
            if wetness > 0.0:
                loose = 1.0 / (1.0 + (light[NodeLight.CELL_DEPTH] / 0.1) ** 2)
                foam = 0.05 * eased(speeds[row] / 5.0) + 0.7 * loose * eased(speeds[row] / 2.5)
                clear = wetness * (1.0 - table[style + PointStyle.SPRAY] * foam)
                albedo += wetness * (1.0 - 0.7 * albedo)  # Drops throw light forward, so spray outshines paper.
            colour += (
                opacity
                * (1.0 - clear)
                * albedo
                * (triple(light, NodeLight.SINGLE) + qd.min(albedo, 1.0) * triple(light, NodeLight.MULTIPLE))
            )
        for k in qd.static(range(3)):
            splats[at + SplatColour.COLOR + k] = colour[k]
            splats[at + SplatColour.NORMAL + k] = light[NodeLight.NORMAL + k]
        splats[at + SplatColour.STOP], splats[at + SplatColour.CLEAR] = opacity * (1.0 - clear), opacity * clear
        splats[at + SplatColour.LIT] = light[NodeLight.LIT]


@simd_kernel
def _look_at(lens: Floats, places: Vecs, rows: Ints, first: int, count: int, rays: Ints) -> None:
    in_runs_of(1024)
    for n in range(count):
        toward, shows = (
            vec_at(places, first + n) - triple(lens, Lens.BACK),
            rows[first + n] >> 16 <= rows[first + n] & 65535,
        )
        set_ray(rays, n * Ray.SIZE, triple(lens, Lens.BACK), unit(toward), 0)
        limit_ray(rays, n * Ray.SIZE, qd.select(shows, toward.norm(), 0.0))
        put_number(rays, n * Ray.SIZE + Ray.NOTES, 2.0)


@kernel
def _attenuate(rays: Ints, first: int, count: int, veil: float, splats: Floats) -> None:
    """Dim points by the volumes before them, whose own light must not be hidden with the background."""
    in_runs_of(2048)
    for n in range(count):
        found, at = numbers(rays, n * Ray.SIZE + Ray.NOTES, 4), (first + n) * SplatColour.SIZE
        for k in qd.static(range(3)):
            splats[at + k] = found[3] * splats[at + k] + veil * splats[at + SplatColour.STOP] * found[k]
        splats[at + SplatColour.CLEAR] = found[3] * splats[at + SplatColour.CLEAR]
