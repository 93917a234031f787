"""Seeding a fill's particles on a lattice of half-cells."""

import numpy as np

from vitriol.core.field import Field
from vitriol.core.tiles import TILE
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm

_PERIOD = 251  # The cells after which the jitter repeats.
_BATCH = 1 << 14  # Sites whose working arrays stay in the processor's cache.
_KEY_STEPS = np.array([1 << 42, 1 << 21, 1])  # By which a site's key changes along each axis.


def sites_below(field: Field, level: float) -> np.ndarray:
    """Return the places of a field's samples that are under a level."""
    tiles, below = field.tiles, field.values.reshape(-1, TILE**3)[2:] < level
    near = np.flatnonzero(below.any(1))
    corners = np.concatenate([tiles.coords[near], tiles.inside]) * TILE
    along = ((corners[:, :, None] + np.arange(TILE) + 0.5) * field.cell).astype(np.float32)
    sites = np.empty((len(corners), TILE, TILE, TILE, 3), np.float32)
    sites[..., 0], sites[..., 1] = along[:, 0, :, None, None], along[:, 1, None, :, None]
    sites[..., 2] = along[:, 2, None, None, :]
    chosen = np.concatenate([below[near].ravel(), np.ones(len(tiles.inside) * TILE**3, bool)])
    return sites.reshape(-1, 3).compress(chosen, 0)


def match_volume(sites: np.ndarray, field: Field, random: np.random.Generator) -> np.ndarray:
    """Thin or add to the outer layer of sites, if flat faces along the lattice leave them far off the true volume."""
    wanted = round(field.volume / field.cell**3)
    if abs(len(sites) - wanted) <= 0.015 * wanted:
        return sites
    sites = sites_below(field, field.cell / 2)
    distance, slope = field.sample_with_gradient(sites + (field.origin - field.cell / 2))
    kept = np.sort(np.argsort(distance + field.cell * random.random(len(sites)), kind="stable")[:wanted])
    return (sites - np.maximum(distance + 0.05 * field.cell, 0)[:, None] * slope)[kept].astype(np.float32)


def unoccupied(points: np.ndarray, liquid: Liquid | Swarm) -> np.ndarray:
    """Return the sites whose half-cells hold no particle yet."""
    if not len(liquid.particles):
        return points
    ours, theirs = (
        np.floor(positions / (liquid.cell / 2)).astype(np.int64) @ _KEY_STEPS
        for positions in (points, liquid.particles["position"])
    )
    return points[~np.isin(ours, theirs)]


def slivers(sites: np.ndarray, spacing: float, clearance: np.ndarray) -> np.ndarray:
    """Flag the sites that solids cut off from the bulk of their shape, in layers under half as thick as that.

    clearance: each site's distance from the solids. A layer's thickness is its volume over its share of the shape's
    own surface.
    """
    keys = np.floor(sites / spacing).astype(np.int64) @ _KEY_STEPS
    order = np.argsort(keys)
    keys, is_clear = keys[order], clearance[order] > spacing / 2  # No wall lies between two such neighbours.

    def neighbours(step: np.ndarray) -> np.ndarray:
        at = np.searchsorted(keys, keys + step).clip(max=len(keys) - 1)
        return np.where(keys[at] == keys + step, at, -1)

    beside = np.array([neighbours(step) for step in (*_KEY_STEPS, *-_KEY_STEPS)])
    shape, layer = _components(beside[:3], np.ones(len(keys), bool)), _components(beside[:3], is_clear)
    volumes = np.bincount(layer, is_clear)
    thickness = volumes / np.maximum(np.bincount(layer, (beside < 0).sum(0)), 1)
    bulk = np.zeros(shape.max() + 1, int)  # The largest layer of each separate shape, which is the last one written.
    rising = np.argsort(volumes[layer], kind="stable")
    bulk[shape[rising]] = layer[rising]
    kept = thickness[layer] >= 0.5 * thickness[bulk[shape]]
    for _ in range(2):  # Sites against a wall go with the layer that they can reach.
        kept |= ~is_clear & (clearance[order] > 0) & (kept[beside] & (beside >= 0)).any(0)
    return ~kept[np.argsort(order)]


def _components(beside: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Label the connected sets of the chosen sites. Each of the rest has a label of its own."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    axis, site = np.nonzero((beside >= 0) & chosen & chosen[beside])
    links = sparse.coo_matrix((np.ones(len(site), bool), (site, beside[axis, site])), (len(chosen),) * 2)
    return connected_components(links, directed=False)[1]


def jitter(sites: np.ndarray, cell: float, depth: np.ndarray) -> np.ndarray:
    """Return shifts, within their half-cells, that keep a stretching flow from drawing some sites into sheets.

    The solver would take the gaps between such sheets for air, and a film would show any pattern, magnified. So each
    line of sites slides along itself by a random amount. The four lines between some cell centres share one, with
    alternate signs, which trilinear weights all but cancel, so cells stay as full. Only the plain lattice is exactly
    at rest, though, so the solver applies them once the liquid moves.

    depth: each site's distance under the fill's surface, in metres.
    """
    slides, shifts = np.random.default_rng(0).uniform(-1, 1, (3, _PERIOD**2)), np.empty(sites.shape, np.float32)
    signed = np.stack([slides, -slides], 1).reshape(3, -1)
    for batch in (slice(first, first + _BATCH) for first in range(0, len(sites), _BATCH)):
        index = np.floor(sites[batch].T / (cell / 2)).astype(np.int32, order="C")
        blocks, reach = (index + 1) // 2, np.clip(depth[batch] - 0.1 * cell, 0, 0.25 * cell)
        blocks -= blocks // _PERIOD * _PERIOD
        for axis, (u, v) in enumerate([(1, 2), (2, 0), (0, 1)]):
            line = (((index[u] + index[v]) & 1) * _PERIOD + blocks[u]) * _PERIOD + blocks[v]
            shifts[batch, axis] = reach * signed[axis].take(line)
    return shifts
