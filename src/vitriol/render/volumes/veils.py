"""Each ray's veil: the radiance that volumes add along it, and the share that they let by.

Cells are usually wider than pixels. So the camera's view is first marched at a grid of nodes in the picture, and a ray
from the camera is marched only where those cannot be interpolated, and its pixel has no like ray to copy.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vabs, vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.lens import Lens, pixel_of
from vitriol.render.light.probe_filter import ProbeGrid
from vitriol.render.rays.heap import number, put_number, vector
from vitriol.render.rays.queue import Ray, Rays, hit_of
from vitriol.render.scene import SceneView
from vitriol.render.volumes.bricks import VolumeSlot
from vitriol.render.volumes.marching import march

_ERROR = 0.004  # That interpolation may make in the root of a radiance, at a tolerance of 1. It is one 8-bit code.
_FINEST = 0.8  # In pixels. A voxel that is smaller could hide between the nodes.


class Sharing(IntEnum):
    """What a batch of rays shares with others."""

    NOTHING = 0
    MEASURED = 1  # They are the nodes.
    NODES = 2  # They come from the camera, and so may be interpolated, as the rest may.
    KEPT = 3  # They are each pixel's only first ray.
    PIXELS = 4  # They may copy those.


class Veils:
    """The veils of one camera's rays. A ray comes with the cells between its samples in `Ray.NOTES`.

    opacities: for each ray of the last batch, the share of light that each volume stops, if that was asked for.
    slack: the difference in two rays' lengths that makes none to their veils. It is 0 if cells are too fine to share.
    """

    def __init__(self, lens: Buffer, grid: ProbeGrid, tolerance: float) -> None:
        self._lens, self._grid, self._tolerance, self._error = lens, grid, tolerance, 0.0
        count = grid.columns * grid.rows
        self._spans = Buffer.zeros(2 * count)
        # These hold the nodes, and then the pixels.
        self._kept, self._lengths = (
            Buffer.zeros(4 * count * (1 + grid.spacing**2)),
            Buffer.zeros(count * (1 + grid.spacing**2)),
        )
        self.opacities = self._kept_opacities = Buffer.zeros(0)
        self.slack, self._volumes, self._has_pixels = 0.0, 0, False

    def begin(self, volumes: Sequence[VolumeSlot], with_opacities: bool) -> None:
        """Start a frame."""
        lens, self._volumes, self._has_pixels = self._lens.read(), len(volumes) * with_opacities, False
        eye, pixel = lens[Lens.BACK :][:3], lens[Lens.PIXEL]
        finest = min((each.cell / (pixel * np.linalg.norm(each.centre - eye) + 1e-12) for each in volumes), default=0.0)
        shares = all(
            each.cell > _FINEST * pixel * (np.linalg.norm(each.centre - eye) + each.radius) for each in volumes
        )
        self.slack = 0.75 * shares * min((each.cell for each in volumes), default=0.0)
        # The nodes' differences miss more of the error as cells get finer than their spacing.
        self._error = _ERROR * self._tolerance * min(float(finest) / self._grid.spacing, 1.0)
        if len(self._kept_opacities) < self._volumes * len(self._lengths):
            self._kept_opacities = Buffer.zeros(self._volumes * len(self._lengths))
            self.opacities = Buffer.zeros(self._volumes * Ray.BATCH)

    def measure(self, scene: SceneView, rays: Rays, count: int) -> None:
        """March a batch of traced rays through the nodes. `finish` follows the last."""
        if self.slack:
            self.cross(scene, rays, count, Sharing.MEASURED, 1 / self._grid.spacing)

    def finish(self) -> None:
        if self.slack:
            _find_spans(self._grid, self._kept.constant, self._lengths.constant, self._error, self.slack, self._spans)

    def cross(self, scene: SceneView, rays: Rays, count: int, sharing: Sharing, jitter: float = 1.0) -> None:
        """Put each of a batch's veils in its `Ray.NOTES`. `jitter` scales how its samples shift from pixel to pixel."""
        self._has_pixels |= sharing == Sharing.KEPT
        if not self.slack or (sharing == Sharing.PIXELS and not self._has_pixels):
            sharing = Sharing.NODES if self.slack else Sharing.NOTHING
        kept = (self._grid, self._kept, self._lengths, self._kept_opacities, self._spans.constant, self.slack)
        _cross(
            scene, rays.records, count, self._lens.constant, jitter, int(sharing), self._volumes, *kept, self.opacities
        )


@simd_kernel
def _cross(
    scene: SceneView, rays: Ints, count: int, lens: Floats, jitter: float, sharing: int, volumes: int,
    grid: ProbeGrid, kept: Floats, lengths: Floats, kept_opacities: Floats, spans: Floats, slack: float,
    opacities: Floats,
) -> None:  # fmt: skip
    in_runs_of(64)
    for n in range(count):
        ray = n * Ray.SIZE
        direction, length = vector(rays, ray + Ray.DIRECTION), hit_of(rays, ray)[1]
        x, y = pixel_of(lens, triple(lens, Lens.BACK) + direction)
        across = vmin(vmax(x / grid.spacing - 0.5, 0.0), grid.columns - 1.0)
        down = vmin(vmax(y / grid.spacing - 0.5, 0.0), grid.rows - 1.0)
        node, veil = int(down) * grid.columns + int(across), qd.Vector([0.0, 0.0, 0.0, 1.0])
        wide, tall = grid.columns * grid.spacing, grid.rows * grid.spacing
        own = (
            grid.columns * grid.rows + int(vmin(vmax(y, 0.0), tall - 1.0)) * wide + int(vmin(vmax(x, 0.0), wide - 1.0))
        )
        is_inside = 0.0 <= x < 2.0 * lens[Lens.MIDDLE] and 0.0 <= y < 2.0 * lens[Lens.MIDDLE + 1]
        for k in range(volumes):
            opacities[n * volumes + k] = 0.0
        if sharing >= Sharing.NODES and spans[2 * node] <= length <= spans[2 * node + 1]:
            if spans[2 * node] >= 0.0:
                xs, ys = _catmull_rom(across - int(across)), _catmull_rom(down - int(down))
                veil = _interpolated(kept, node - grid.columns - 1, grid.columns, xs, ys)
                total = 1e-20
                for k in range(volumes):
                    for tap in range(16):
                        other = node + ((tap >> 2) - 1) * grid.columns + (tap & 3) - 1
                        share = xs[tap & 3] * ys[tap >> 2] * kept_opacities[other * volumes + k]
                        opacities[n * volumes + k] = opacities[n * volumes + k] + share
                    total += vmax(opacities[n * volumes + k], 0.0)
                for k in range(n * volumes, n * volumes + volumes):
                    opacities[k] = vmax(opacities[k], 0.0) * (1.0 - veil[3]) / total
        elif sharing == Sharing.PIXELS and is_inside and qd.abs(length - lengths[own]) <= slack:
            veil = load_run(kept, 4 * own, 4)
            for k in range(volumes):
                opacities[n * volumes + k] = kept_opacities[own * volumes + k]
        else:
            phase, at = 0.5 + jitter * (0.7548777 * x + 0.5698403 * y), qd.select(volumes > 0, n * volumes, -1)
            origin, step = vector(rays, ray + Ray.ORIGIN), number(rays, ray + Ray.NOTES)
            added, passed = march(scene, origin, direction, length, step, phase - qd.floor(phase), opacities, at)
            veil = qd.Vector([added[0], added[1], added[2], passed])
        for k in qd.static(range(4)):
            put_number(rays, ray + Ray.NOTES + k, veil[k])
        if sharing == Sharing.MEASURED or sharing == Sharing.KEPT:
            own = qd.select(sharing == Sharing.KEPT, own, int(down + 0.5) * grid.columns + int(across + 0.5))
            store_run(kept, 4 * own, veil)
            lengths[own] = length
            for k in range(volumes):
                kept_opacities[own * volumes + k] = opacities[n * volumes + k]


@func
def _catmull_rom(t: float) -> Any:
    """Return the weights of four nodes in a line, at a share `t` of the way from the second to the third."""
    s = 1.0 - t
    return qd.Vector([-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * t * t * s])


@func
def _interpolated(nodes: Static, first: int, columns: int, wide: Static, tall: Static) -> Any:
    row = qd.Vector.zero(qd.f32, 16)
    for k in qd.static(range(4)):
        row += tall[k] * load_run(nodes, 4 * (first + k * columns), 16)
    parts = [wide[k] * qd.Vector([row[4 * k + part] for part in qd.static(range(4))]) for k in qd.static(range(4))]
    veil = vmax((parts[0] + parts[1]) + (parts[2] + parts[3]), 0.0)
    return qd.Vector([veil[0], veil[1], veil[2], vmin(veil[3], 1.0)])


@simd_kernel
def _find_spans(grid: ProbeGrid, nodes: Floats, lengths: Floats, error: float, slack: float, spans: Floats) -> None:
    """Give the square after each node the least and greatest length of a ray that may be interpolated in it.

    The least is negative where the veil is clear.
    """
    in_runs_of(4)
    for y in range(grid.rows):
        for x in range(grid.columns):
            node, span = y * grid.columns + x, qd.Vector([1.0, 0.0])
            if 2 <= x < grid.columns - 3 and 2 <= y < grid.rows - 3:
                worst, most = qd.Vector.zero(qd.f32, 4), qd.Vector.zero(qd.f32, 4)
                span = qd.Vector([1e9, 0.0])
                for corner in qd.static(range(4)):
                    at = node + (corner >> 1) * grid.columns + (corner & 1)
                    own = load_run(nodes, 4 * at, 4)
                    rough = vmax(_fourth_difference(nodes, at, 1), _fourth_difference(nodes, at, grid.columns))
                    # A cubic's error is 3/128 of that. This is its effect on the root of r / (1 + r).
                    worst = vmax(worst, rough * (3.0 / 256.0) / (qd.sqrt((own + 0.01) * (1.0 + own)) * (1.0 + own)))
                    most = vmax(most, vabs(own - qd.Vector([0.0, 0.0, 0.0, 1.0])))
                    span = qd.Vector([vmin(span[0], lengths[at]), vmax(span[1], lengths[at])])
                span = qd.Vector([qd.select(most.sum() > 0.0, vmax(span[0] - slack, 0.0), -1.0), span[1] + slack])
                if vmax(vmax(worst[0], worst[1]), vmax(worst[2], worst[3])) > error:
                    span = qd.Vector([1.0, 0.0])
            store_run(spans, 2 * node, span)


@func
def _fourth_difference(nodes: Static, node: int, stride: int) -> Any:
    a, b, c, d, e = [load_run(nodes, 4 * (node + k * stride), 4) for k in qd.static(range(-2, 3))]
    return vabs(a + e + 6.0 * c - 4.0 * (b + d))
