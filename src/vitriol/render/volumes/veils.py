"""Each ray's veil: the radiance that volumes add along it, and the share that they let by.

Cells are usually wider than pixels. So the camera's view is first marched at a grid of nodes in the picture, and a ray
from the camera is marched only where those cannot be interpolated.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vabs, vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.lens import Lens, pixel_of
from vitriol.render.light.probe_filter import ProbeGrid
from vitriol.render.rays.heap import number, numbers, put_number, vector
from vitriol.render.rays.queue import Ray, Rays, hit_of
from vitriol.render.scene import SceneView
from vitriol.render.volumes.bricks import VolumeSlot
from vitriol.render.volumes.marching import march

_ERROR = 0.002  # That interpolation may make in the root of a radiance, at a tolerance of 1. It is half an 8-bit code.
_FINEST = 0.8  # In pixels. A voxel that is smaller could hide between the nodes.


class Veils:
    """The veils of one camera's rays. A ray comes with the cells between its samples in `Ray.NOTES`.

    opacities: for each ray of the last batch, the share of light that each volume stops, if that was asked for.
    """

    def __init__(self, lens: Buffer, grid: ProbeGrid, tolerance: float) -> None:
        self._lens, self._grid, self._error = lens, grid, _ERROR * tolerance
        count = grid.columns * grid.rows
        self._nodes, self._lengths, self._spans = Buffer.zeros(4 * count), Buffer.zeros(count), Buffer.zeros(2 * count)
        self.opacities = self._node_opacities = Buffer.zeros(0)
        self._slack, self._volumes, self._has_nodes = 0.0, 0, False

    def begin(self, volumes: Sequence[VolumeSlot], with_opacities: bool) -> None:
        """Start a frame."""
        lens, self._volumes = self._lens.read(), len(volumes) * with_opacities
        eye, pixel = lens[Lens.BACK :][:3], lens[Lens.PIXEL]
        self._has_nodes = bool(volumes) and all(
            each.cell > _FINEST * pixel * (np.linalg.norm(each.centre - eye) + each.radius) for each in volumes
        )
        self._slack = 0.5 * min((each.cell for each in volumes), default=0.0)
        if len(self._node_opacities) < self._volumes * len(self._lengths):
            self._node_opacities = Buffer.zeros(self._volumes * len(self._lengths))
            self.opacities = Buffer.zeros(self._volumes * Ray.BATCH)

    def measure(self, scene: SceneView, rays: Rays, nodes: np.ndarray) -> None:
        """March the traced rays through some nodes. `finish` follows the last batch."""
        if self._has_nodes:
            self.cross(scene, rays, len(nodes), from_camera=False, jitter=1 / self._grid.spacing)
            found = (rays.records.constant, self.opacities.constant, self._volumes)
            _keep(nodes, len(nodes), *found, self._nodes, self._lengths, self._node_opacities)

    def finish(self) -> None:
        if self._has_nodes:
            _find_spans(self._grid, self._nodes.constant, self._lengths.constant, self._error, self._slack, self._spans)

    def cross(self, scene: SceneView, rays: Rays, count: int, from_camera: bool, jitter: float = 1.0) -> None:
        """Put each of a batch's veils in its `Ray.NOTES`. `jitter` scales how its samples shift from pixel to pixel."""
        nodes = (self._grid, self._nodes.constant, self._node_opacities.constant, self._spans.constant)
        settings = (self._lens.constant, jitter, int(from_camera and self._has_nodes), self._volumes)
        _cross(scene, rays.records, count, *settings, *nodes, self.opacities)


@simd_kernel
def _cross(
    scene: SceneView, rays: Ints, count: int, lens: Floats, jitter: float, interpolates: int, volumes: int,
    grid: ProbeGrid, nodes: Floats, node_opacities: Floats, spans: Floats, opacities: Floats,
) -> None:  # fmt: skip
    in_runs_of(64)
    for n in range(count):
        ray = n * Ray.SIZE
        direction, length = vector(rays, ray + Ray.DIRECTION), hit_of(rays, ray)[1]
        x, y = pixel_of(lens, triple(lens, Lens.BACK) + direction)
        across = vmin(vmax(x / grid.spacing - 0.5, 0.0), grid.columns - 1.0)
        down = vmin(vmax(y / grid.spacing - 0.5, 0.0), grid.rows - 1.0)
        node, veil = int(down) * grid.columns + int(across), qd.Vector([0.0, 0.0, 0.0, 1.0])
        for k in range(volumes):
            opacities[n * volumes + k] = 0.0
        if interpolates != 0 and spans[2 * node] <= length <= spans[2 * node + 1]:
            if spans[2 * node] >= 0.0:
                wide, tall = _catmull_rom(across - int(across)), _catmull_rom(down - int(down))
                veil = _interpolated(nodes, node - grid.columns - 1, grid.columns, wide, tall)
                total = 1e-20
                for k in range(volumes):
                    for tap in range(16):
                        other = node + ((tap >> 2) - 1) * grid.columns + (tap & 3) - 1
                        share = wide[tap & 3] * tall[tap >> 2] * node_opacities[other * volumes + k]
                        opacities[n * volumes + k] = opacities[n * volumes + k] + share
                    total += vmax(opacities[n * volumes + k], 0.0)
                for k in range(n * volumes, n * volumes + volumes):
                    opacities[k] = vmax(opacities[k], 0.0) * (1.0 - veil[3]) / total
        else:
            phase, at = 0.5 + jitter * (0.7548777 * x + 0.5698403 * y), qd.select(volumes > 0, n * volumes, -1)
            origin, step = vector(rays, ray + Ray.ORIGIN), number(rays, ray + Ray.NOTES)
            added, passed = march(scene, origin, direction, length, step, phase - qd.floor(phase), opacities, at)
            veil = qd.Vector([added[0], added[1], added[2], passed])
        for k in qd.static(range(4)):
            put_number(rays, ray + Ray.NOTES + k, veil[k])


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
def _keep(
    chosen: Ints, count: int, rays: Ints, opacities: Floats, volumes: int, nodes: Floats, lengths: Floats,
    node_opacities: Floats,
) -> None:  # fmt: skip
    in_runs_of(2048)
    for n in range(count):
        store_run(nodes, 4 * chosen[n], numbers(rays, n * Ray.SIZE + Ray.NOTES, 4))
        lengths[chosen[n]] = hit_of(rays, n * Ray.SIZE)[1]
        for k in range(volumes):
            node_opacities[chosen[n] * volumes + k] = opacities[n * volumes + k]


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
