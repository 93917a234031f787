"""Reading a solid's shapes: which of them are vessels or rooms, and their distance field."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.errors import check_vector
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import transformed
from vitriol.geometry.shapes import Box, Shape
from vitriol.geometry.solids.asset_fields import digest_of
from vitriol.geometry.voxels.vessels import find_vessels
from vitriol.geometry.voxels.voxelize import distance_field

_MARGIN_CELLS = 5  # Of matter that is kept beyond a region, so that the faces which close it are out of every reach.
_REMEMBERED = 1 << 24  # Samples, of the fields that were made last. A shot's passes often voxelise the same meshes.
_made: dict[str, Field] = {}


def vessel_walls(
    shapes: Mapping[str, Mesh | Shape], cell: float, groups: Sequence[Sequence[str]], poses: np.ndarray,
    hollow: Mapping[str, bool | None], air: Sequence[Box | Sequence[float]], deforming: Collection[str],
) -> dict[str, np.ndarray]:  # fmt: skip
    """Flag the triangles that are walls of vessels, rooms or garments, as each piece's shapes stand at the start."""
    boxes = [each.bounds if isinstance(each, Box) else check_vector("A solid's air", each)[None] for each in air]
    found: dict[str, np.ndarray] = {}
    for names, pose in zip(groups, poses, strict=True):  # Pieces may part, so one is never the lid of another.
        group = {name: shapes[name] for name in names}
        at_rest = [np.sort(transformed(np.linalg.inv(pose), box[[0, -1]]), axis=0) for box in boxes]
        holder = "its Solid, or its prim in a tagged scene"
        found |= find_vessels(group, cell, pose[1, :3], hollow, holder, at_rest, deforming)
    return found


def field_of(
    shapes: Mapping[str, Mesh | Shape], vessels: Mapping[str, np.ndarray], cell: float, origin: np.ndarray,
    limits: Mapping[str, np.ndarray | None], *names: str,
) -> Field:  # fmt: skip
    """Return the union of the shapes with some names, which are of one piece, within its limits."""
    region = None if (box := limits[names[0]]) is None else grown(box, _MARGIN_CELLS * cell)
    walls = [vessels.get(name) for name in names]
    own = {name: shapes[name] for name in names}
    if not all(isinstance(shape, Mesh) for shape in own.values()):  # A user's own `Shape` has no digest.
        return distance_field(list(own.values()), cell, origin, vessels=walls, region=region)
    key = digest_of(own, [cell, origin, region, *walls])
    if (field := _made.pop(key, None)) is None:
        field = distance_field(list(own.values()), cell, origin, vessels=walls, region=region)
    _made[key] = field
    while sum(len(each.buffer) for each in list(_made.values())) > _REMEMBERED:
        _made.pop(next(iter(_made)), None)
    return field.copy()
