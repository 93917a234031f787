"""Drawing a liquid to its draft, at scales above the draft's voxel. Lengths are in those voxels."""

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import Field
from vitriol.geometry.colliders.sweep import sweep
from vitriol.geometry.particle_grid import SPLINE_VARIANCE, ParticleGrid
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.world import World

_CELL, _VARIANCE = 1.5, 0.75  # Of the grid on which they are compared, and of its blur.
_FAR_VARIANCE = 4.0
_TRACE = 0.01  # A share of a cell that counts as next to no liquid.
_SPRAY = 0.01  # A lone drop is finer than the draft's voxel, though no blur takes its speed away.
_PULL = 1.5


def guide_liquid(world: World, liquid: Liquid, draft: Liquid, share: float, frame: float, time: float) -> None:
    """Give the particles `share` of the smoothed difference in velocity, and move them toward the draft's liquid."""
    ours, theirs, cell = liquid.particles, draft.particles, _CELL * max(draft.cell, liquid.cell)
    if not len(ours) or not len(theirs):
        return
    position, count = ours.buffer("position").read(), len(ours)
    at = np.concatenate([position, theirs.buffer("position").read() + np.float32(theirs.origin - ours.origin)])
    grid = ParticleGrid(at / np.float32(cell), 4)
    columns = np.zeros((8, len(at)), np.float32)
    for rows, own, each in ((columns[:4], slice(count), liquid), (columns[4:], slice(count, None), draft)):
        rows[0, own] = volume = each.particle_volume / cell**3
        rows[1:, own] = volume * each.particles.buffer("velocity").read().T
    fine, coarse = grid.blurred(grid.spread(columns.T), _VARIANCE).read().reshape(2, 4, -1)

    velocities = [each[1:] / np.maximum(each[0], 1e-12) for each in (fine, coarse)]
    overlap = np.minimum(2 * coarse[0] / (fine[0] + coarse[0] + 1e-12), 1)
    is_bulk = fine[0] / (fine[0] + np.float32(_SPRAY))
    kick = overlap * is_bulk * (velocities[1] - velocities[0])
    wide = grid.blurred(Buffer(np.concatenate([fine[0], coarse[0]])), _FAR_VARIANCE, _VARIANCE).read().reshape(2, -1)
    pull = _pull(grid, fine[0], coarse[0], _VARIANCE) + _pull(grid, wide[0], wide[1], _VARIANCE + _FAR_VARIANCE)
    # What is still in both stays so, however differently they sample it.
    speed = np.maximum(*(np.linalg.norm(each, axis=0) for each in velocities))
    pull *= np.minimum(np.minimum(speed * (frame / cell), 1) / (np.linalg.norm(pull, axis=0) + 1e-12), 1)

    both = Buffer((share * np.concatenate([kick, pull * cell])).astype(np.float32).ravel())
    changes = grid.read(both, Buffer(position / np.float32(cell)))
    changes[:, liquid.constraints.held().indices] = 0
    ours["velocity"] += changes[:3].T
    bodies = world.colliders().view(time, 0.0)
    moved = Buffer(position + changes[3:].T)
    sweep(bodies, ours.buffer("position"), moved, Buffer.zeros(position.shape), 0.1 * liquid.cell)


def _pull(grid: ParticleGrid, fine: np.ndarray, coarse: np.ndarray, variance: float) -> np.ndarray:
    """Return the shift, up the gradient of what is lacking, that takes out about half of a blob's displacement."""
    nodes, lacking = grid.tiles.samples(), Field(grid.tiles, coarse - fine, 1.0)
    slope = sum(lacking.sample_with_gradient(nodes + side)[1] for side in (-0.01, 0.01)) / 2
    slope = np.pad(np.transpose(slope), ((0, 0), (len(fine) - len(nodes), 0)))
    return _PULL / 2 * (variance + SPLINE_VARIANCE) * slope / (fine + coarse + np.float32(_TRACE))
