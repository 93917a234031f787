"""The signed distance of one body, before it is united with others. Lengths are in cells, from the lattice's origin."""

from dataclasses import dataclass

import numpy as np

from vitriol.core.field import Field
from vitriol.core.tiles import TILE, TILE_VALUES, WITHIN, Tiles
from vitriol.geometry.meshing.octahedron_table import CORNERS
from vitriol.geometry.shapes import Shape
from vitriol.geometry.voxels.narrow_band import region_leaders, unsigned_distance
from vitriol.geometry.voxels.thin_walls import EPSILON, Contains
from vitriol.geometry.voxels.winding import enclosed_tiles


@dataclass(frozen=True)
class BodySdf:
    """A solid on the lattice.

    distance: exact outside. Inside it is the depth to the nearest face, even one that is buried.
    buried: the storage indices of the samples whose nearest face is buried.
    contains: flags the (n, 3) points that are inside.
    """

    distance: Field
    buried: np.ndarray
    contains: Contains


def mesh_body(triangles: np.ndarray, contains: Contains, band: float, box: np.ndarray | None = None) -> BodySdf:
    """Return the body within closed triangles, or as much as is in a `box` of whole tiles."""
    unsigned, steps = unsigned_distance(triangles, band)
    tiles, leaders = unsigned.tiles, region_leaders(unsigned)
    asked = np.flatnonzero(leaders == np.arange(len(leaders), dtype=np.int32))[1:]
    inside = np.zeros(len(leaders), bool)
    inside[asked] = contains(tiles.samples(asked))
    values = unsigned.values
    np.negative(values, out=values, where=inside[leaders])
    ends = tiles.coords if box is None else _with_ends(tiles.coords, box)
    deep = enclosed_tiles(ends, lambda before: contains((ends[before] + [0.5, 0.5, 1.5]) * TILE))
    field = Field(Tiles(tiles.coords, deep), values, 1.0)

    submerged = np.flatnonzero((values < -EPSILON / 2) & (values > -np.float32(band)))
    buried = [submerged[:0]]
    for start in range(0, len(submerged), 1 << 16):
        chosen = submerged[start : start + (1 << 16)]
        nearest, outward = tiles.samples(chosen) + steps[chosen], steps[chosen] / -values[chosen, None]
        # A face with a clear cell beyond it is bare; only the others need the slower, exact test.
        doubted = field.sample(nearest + outward) < 0.95
        buried.append(chosen[doubted][contains(nearest[doubted] + EPSILON * outward[doubted])])
    return BodySdf(field, np.concatenate(buried), contains)


def _with_ends(coords: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the tiles that are in a box, sorted, with one just beyond each end of each of its columns along z."""
    low, high = np.round(box / TILE).astype(np.int64)
    columns = np.meshgrid(np.arange(low[0], high[0]), np.arange(low[1], high[1]), [low[2] - 1, high[2]])
    within = coords[((coords >= low) & (coords < high)).all(1)]
    return Tiles(np.concatenate([within, np.stack(columns, -1).reshape(-1, 3)])).coords


def primitive_body(
    shape: Shape, cell: float, origin: np.ndarray, band: float, box: np.ndarray | None = None
) -> BodySdf:
    """Return the body of an analytic shape, found by halving only the blocks that its surface crosses."""

    def distance(points: np.ndarray) -> np.ndarray:
        return shape.distance(origin + points * cell) / cell

    bounds = (shape.bounds - origin) / cell
    low = np.floor((bounds[0] - band) / TILE).astype(np.int64) - 1
    size = 1 << int(np.max((bounds[1] + band) / TILE - low + 1)).bit_length()
    near, inside = low[None], np.zeros((0, 3), np.int64)
    while size > 1:
        size //= 2
        near, inside = ((blocks[:, None] + size * CORNERS).reshape(-1, 3) for blocks in (near, inside))
        if box is not None:
            near, inside = (b[((b * TILE < box[1]) & ((b + size) * TILE > box[0])).all(1)] for b in (near, inside))
        central, reach = distance((near + size / 2) * TILE), band + 3**0.5 * size * TILE / 2
        near, inside = near[np.abs(central) < reach], np.concatenate([inside, near[central <= -reach]])
    field = Field.filled(Tiles(near, inside), 1.0, band, -band)
    values = field.values.reshape(-1, TILE_VALUES)[2:]
    for start in range(0, len(values), 64):
        samples = field.tiles.coords[start : start + 64, None] * float(TILE) + WITHIN
        values[start : start + 64] = np.clip(distance(samples.reshape(-1, 3)), -band, band).reshape(-1, TILE_VALUES)
    return BodySdf(field, np.zeros(0, np.int64), lambda points: distance(points) < 0)
