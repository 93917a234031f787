"""Solids: colliders that can move, erode and break into pieces."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_positive
from vitriol.core.field import Field
from vitriol.core.internal import internal
from vitriol.core.lasting import Lasting
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.poses import Poses
from vitriol.core.record import record
from vitriol.core.tiles import TILE_VALUES, Tiles
from vitriol.core.tracks import Motion, transformed
from vitriol.geometry.shapes import Box, Shape
from vitriol.geometry.skins.rest_pose import at_rest
from vitriol.geometry.skins.skin import Skin
from vitriol.geometry.solids.asset_fields import AssetFields, digest_of, shared
from vitriol.geometry.solids.atlas import PieceAtlas
from vitriol.geometry.solids.bending import BentPiece
from vitriol.geometry.solids.grouping import Dynamic, bodies_of, check_lengths, fixed_groups, named, per_body
from vitriol.geometry.solids.limits import rest_limits
from vitriol.geometry.solids.mass import MassProperties, RigidBody, rigid_bodies, weigh_bodies
from vitriol.geometry.solids.matter import Matter, core_densities, set_substances
from vitriol.geometry.solids.pieces import Piece, Pieces, RigidState, joined
from vitriol.geometry.solids.riders import with_riders, with_rigid_bones
from vitriol.geometry.solids.voxelising import field_of, vessel_walls
from vitriol.shading.looks.substances import Substance

_STORED_AS = {"rigid": "flights"}  # A solid's attributes whose stored keys differ.
_UNSTORED = ("field", "_bent")


@internal(
    "asset_at", "assets_named", "at_rest", "band", "beyond_region", "matter", "edited", "in_world", "open_tiles",
    "original_at", "parts", "per_asset", "piece_at", "surface_points", "transform_at", "vessel_faces",
    "anchor_point", "collider", "estimate", "is_element", "ledger_row", "set_time", "first_loose", "is_whole",
    "limits_of", "as_given", "bend_times", "bent", "bent_pieces", "turned", "overwrite", "book_erosion",
    "leaves_region", "surface_samples",
)  # fmt: skip
@record("solid")
class Solid(PieceAtlas):
    """An SDF collider that liquid can also carve and freeze on to: one rigid body, many pieces, or a character.

    shapes: a mesh, primitive or `Deforming`, or several by name. One that deforms is stored in one pose, so
        wounds and marks ride its skin. Shapes that are placed on it at rest go by the pose of its `mesh`.
    cell: its voxel size, in metres; half of the liquid's cell suits. Thinner walls widen to 1.5 cells.
    motion: a `Motion` for the whole, or `Poses` that make each asset a piece of its own. It is stored at rest, so
        holes travel with it and are never resampled.
    erodibility: by name, how fast each asset is eaten. The default is 1, and 0 is immune. "beam" stands for "beam/0",
        "beam/1" and so on too.
    hollow: whether a mesh with an opening is a vessel (True) or a body to be capped (False), for all or by name. By
        default cups, bottles and pipes are vessels, judged by how they stand at the start.
    substances: by name, a `Substance` or its name. `Carve` reads its erodibility, unless that is given; `Scorch` its
        fuel and spread; `Kindle` its fuel; and `Fall` its friction. With none, what is immune does not burn either.
        An asset that lies inside another owns the space that it fills, and is shielded until it is laid bare. If it
        moves with that one, they are one piece.
    region: only what is ever in this box of the world is voxelised, and only that can be eaten or marked.
    air: points or boxes that are in the open at the start. A surface that is closed round one is a room, not a block.
    dynamic: the assets that are free rigid bodies, which `Fall` moves: True for each, a list of names, or lists of
        names by the name of the body that they make together. They are voxelised whole, whatever the region.
    densities: by name, in kg/m³. The default is the substance's, or else wood's.
    velocities, spins: by body, what it starts with, in m/s and in radians a second about each of the world's axes.

    `field` is its SDF as it is now, and `original` as it began, both where it lies at rest.
    """

    is_element = True
    field: Field
    substances: dict[str, Substance]
    erodibility: dict[str, float]
    voxel_densities: np.ndarray

    def __init__(
        self,
        shapes: Mesh | Shape | Deforming | Mapping[str, Mesh | Shape | Deforming],
        cell: float,
        motion: Motion | Poses | None = None,
        erodibility: Mapping[str, float] | None = None,
        hollow: bool | Mapping[str, bool] | None = None,
        *,
        substances: Mapping[str, Substance | str] | None = None,
        region: Box | None = None,
        air: Sequence[Box | Sequence[float]] = (),
        dynamic: Dynamic = False,
        densities: Mapping[str, float] | None = None,
        velocities: Mapping[str, Sequence[float]] | None = None,
        spins: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        check_positive("A solid's cell", cell)
        given = dict(shapes) if isinstance(shapes, Mapping) else {"solid": shapes}
        bodies = bodies_of(given, dynamic)
        free = {name for names in bodies.values() for name in names}
        given, motion = with_rigid_bones(given, motion, free)
        animations = at_rest(given)
        self.shapes = {
            name: animations[name].mesh if isinstance(each, Deforming) else each for name, each in given.items()
        }
        if not self.shapes or not all(isinstance(shape, Mesh | Shape) for shape in self.shapes.values()):
            raise VitriolError("A solid needs a mesh or shape, or a dictionary of them by name.")
        if not isinstance(motion, Motion | Poses | None):
            raise VitriolError(f"A solid's motion is a {type(motion).__name__}; give a Motion or Poses.")
        if not isinstance(region, Box | None):
            raise VitriolError(f"A solid's region is a {type(region).__name__}; give a Box.")
        check_lengths(self.shapes, bodies, cell)
        fixed, motion = with_riders(self.shapes, fixed_groups(self.shapes, free, motion, animations), motion)
        self.motion = motion
        self.body_names, groups = list(bodies), [*fixed, *bodies.values()]
        homes = {name: piece for piece, names in enumerate(groups) for name in names}
        if isinstance(motion, Poses):
            self.shapes = {name: self.shapes[name] for name in homes}
        self.homes = np.array([homes[name] for name in self.shapes])  # The piece that each asset begins in.
        set_substances(self, {} if substances is None else substances, erodibility or {}, densities or {})
        self.limits = None if region is None else rest_limits(region, motion, len(fixed), animations, len(bodies))
        placing = motion.at(0.0) if isinstance(motion, Motion) else np.eye(4)
        speeds = per_body(self.body_names, velocities, "velocities"), per_body(self.body_names, spins, "spins")
        self.rigid = RigidState(0.0, np.tile(placing, (len(bodies), 1, 1)), np.zeros((len(bodies), 3)), *speeds)
        self.time = 0.0
        self.skin: Skin | None = None
        self.freed: dict[int, float] = {}  # When each piece that was cut from the skin stopped bending.
        self._bent: dict[int, BentPiece] = {}
        own = {name: each.hollow for name, each in given.items() if isinstance(each, Deforming)}
        fields = self._voxelise(groups, cell, self._hollow_by_name(hollow, own), air, list(animations))
        self.skin = Skin.of(animations, given, fields[self.first_loose - 1]) if animations else None
        self.grains = Particles(origin=self.field.origin)  # The particles that have frozen on to it, at rest.
        self.ledger = {"initial": self.original.volume, "eroded": 0.0}
        self.mass_properties = MassProperties.none()
        weigh_bodies(self)

    def to_record(self) -> dict[str, Any]:
        """Store only the bits that differ from the original's, which is the same in every frame."""
        now = self.field.buffer.read().reshape(-1, TILE_VALUES)
        flips = self.original.on(self.field.tiles).values.reshape(now.shape).view(np.uint32)
        flips ^= now.view(np.uint32)
        changed = np.flatnonzero(flips.max(1))
        own = sorted(vars(self).items())  # One that was read back has them in another order, and must store alike.
        kept = {_STORED_AS.get(name, name): value for name, value in own if name not in _UNSTORED}
        if self.body_names:
            free = itertools.compress(self.shapes.items(), self.homes >= self.first_loose)
            kept["shapes"] = self.shapes | {name: Lasting(shape) for name, shape in free if isinstance(shape, Mesh)}
        return kept | {"tiles": self.field.tiles, "changed": changed, "values": flips[changed]}

    @classmethod
    def from_record(cls, tiles: Tiles, changed: np.ndarray, values: np.ndarray, **kept: Any) -> "Solid":
        solid = cls.__new__(cls)
        names = {key: name for name, key in _STORED_AS.items()}
        vars(solid).update(
            _vessels={}, _digest="", substances={}, limits=None, body_names=[], mass_properties=MassProperties.none()
        )
        vars(solid).update(skin=None, freed={}, _bent={})
        vars(solid).update({names.get(key, key): value for key, value in kept.items() if key != "parts"})
        if "homes" not in kept and "shapes" in kept:  # It is of a release that had no free bodies.
            solid.homes = np.arange(len(solid.shapes)) * isinstance(solid.motion, Poses)
            solid.voxel_densities = core_densities(solid)
        solid.field = solid.original.on(tiles)
        rows = solid.field.values.reshape(-1, TILE_VALUES).view(values.dtype)
        rows[changed] = rows[changed] ^ values if values.dtype == np.uint32 else values  # Format 1 has the floats.
        return solid

    def anchor_point(self) -> np.ndarray:
        return self.poses_at(0)[0, :3] @ np.append(self.field.origin, 1)

    def set_time(self, time: float) -> None:
        self.time = time
        if time < self.rigid.time:  # A pre-roll begins, and bodies start with it.
            self.rigid = replace(self.rigid, time=time)

    def ledger_row(self) -> dict[str, float]:
        return self.ledger | {"present": self.volume}

    def collider(self) -> "Solid":
        return self

    def estimate(self, estimator: Any) -> None:
        estimator.add_sdf(self.cell, len(self.field.buffer))
        estimator.add_record(self)

    @property
    def volume(self) -> float:
        """What is left, in m³."""
        return self.field.volume

    @property
    def cell(self) -> float:
        """Its voxel size, in metres."""
        return self.field.cell

    @property
    def band(self) -> float:
        """How far from the surface its distance is known, in metres."""
        return self.original.outside  # Reading `field` would bring it back from a GPU.

    def transform_at(self, time: float) -> np.ndarray:
        """Return the 4×4 transform from rest to the world at `time` seconds, if it is in one piece."""
        if not self.is_whole:
            raise VitriolError("This needs a solid that is one rigid body. Give one with no Poses, Fall or Deforming.")
        return self.poses_at(time)[0]

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance of (n, 3) world points as it is now, in metres, limited to a few cells."""
        found = np.full(len(points), self.band, np.float32)
        for index, to_rest in enumerate(np.linalg.inv(self.poses_at(self.time))):
            if bent := self.bent_pieces().get(index):
                found = np.minimum(found, bent.sdf(self, self.time).field.sample(transformed(to_rest, points)))
                continue
            in_atlas = transformed(to_rest, points) + self.pieces.shifts[index]
            found = np.minimum(found, np.where(self.piece_at(in_atlas) == index, self.field.sample(in_atlas), found))
        return found

    def split(self) -> list[Piece]:
        """Return each piece, with its own `field`, `original` and 4×4 `transform`. Loose ones come last."""
        poses, names = self.poses_at(self.time), list(self.shapes)
        fields, originals = self.pieces.unpacked(self.field), self.pieces.unpacked(self.original)
        found, own, times = [], self.parts, self.bend_times(self.time)
        for index, root in enumerate(self.pieces.roots):
            shapes = {names[n]: self.shapes[names[n]] for n in np.flatnonzero(self.homes == root)}
            parts = own if own and len(shapes) > 1 else dict.fromkeys(shapes, originals[root])
            edits = int(self.pieces.edits[index])
            bend = (
                None if index not in times or not self.skin else functools.partial(self.skin.moved, time=times[index])
            )
            found.append(Piece(int(root), shapes, parts, originals[root], fields[index], poses[index], edits, bend))
        return found

    def bodies(self) -> dict[str, RigidBody]:
        """Return each free body as it is now, by name. Those that have been cut free are "chunk 0", "chunk 1"..."""
        return rigid_bodies(self)

    # The rest is for operators, and takes points of `field`.

    def bent_pieces(self) -> dict[int, BentPiece]:
        if self.skin is not None:
            self._bent |= {n: BentPiece(self, self.skin, n) for n in self.bend_times(0) if n not in self._bent}
        return self._bent

    def assets_named(self, name: str, setting: str) -> np.ndarray:
        """Return which assets have a name, or are fragments of the one that had."""
        return np.isin(list(self.shapes), named(self.shapes, name, f"asset in {setting}"))

    @property
    def parts(self) -> AssetFields | None:
        """Each asset's own field, if several share one piece."""
        if not (digest := self._parts_digest()):
            return None
        if not (place := shared(digest)):
            reach = self.band + 2 * self.cell
            make = self._voxeliser(self.cell, self.field.origin)
            place.append(AssetFields(self.shapes, make, reach, self.homes.tolist(), set(self._vessels)))
        return place[0]

    @property
    def matter(self) -> Matter:
        """What it is made of, place by place."""
        return Matter(self)

    def asset_at(self, points: np.ndarray) -> np.ndarray:
        """Return the index of the asset that owns each point, or is nearest to it."""
        return (matter := self.matter).assets[matter.within(points)]

    def per_asset(self, given: Mapping[str, Any], setting: str, default: Any = 1.0) -> list[Any]:
        """Return a setting for each asset. A fragment's own comes before its asset's."""
        parents = [name.rpartition("/")[0] for name in self.shapes]
        for name in sorted(given.keys() - self.shapes.keys() - set(parents)):
            self.assets_named(name, setting)
        return [given.get(name, given.get(parent, default)) for name, parent in zip(self.shapes, parents, strict=True)]

    def vessel_faces(self, name: str) -> np.ndarray | None:
        """Flag an asset's triangles that are the wall of a vessel, if any are."""
        return self._vessels.get(name)

    def overwrite(self, part: Field, loose: Sequence[Field]) -> None:
        """Write back an edited part of the field, and add the pieces that have been cut from it."""
        slots = self.open_tiles(part.tiles.coords)
        self.field.values.reshape(-1, TILE_VALUES)[slots] = part.values.reshape(-1, TILE_VALUES)[2:]
        if loose:
            self.field = joined([self.field, *loose])
        self.book_erosion()

    def book_erosion(self) -> None:
        """Count all that is missing as eroded."""
        self.ledger["eroded"] = self.ledger["initial"] + self.ledger.get("frozen", 0.0) - self.volume

    def _voxelise(
        self, groups: list[list[str]], cell: float, hollow: dict[str, bool | None],
        air: Sequence[Box | Sequence[float]], deforming: list[str],
    ) -> list[Field]:  # fmt: skip
        boxes = np.array([shape.bounds for shape in self.shapes.values()])
        if self.limits is not None:
            boxes = np.clip(boxes, self.limits[self.homes, :1], self.limits[self.homes, 1:])
        # On whole cells from zero, so that a still solid's samples line up with the liquid's.
        origin = np.round((boxes.min((0, 1)) + boxes.max((0, 1))) / 2 / cell) * cell
        poses = self.poses_at(0.0)
        poses = np.append(poses, np.tile(np.eye(4), (len(groups) - len(poses), 1, 1)), 0)
        self._vessels, self._digest = vessel_walls(self.shapes, cell, groups, poses, hollow, air, deforming), ""
        voxelise = self._voxeliser(cell, origin)
        fields = [voxelise(*names) for names in groups]
        is_one = self.is_whole and len(fields) == 1
        self.pieces, self.original = (Pieces.one(fields[0]), fields[0]) if is_one else Pieces.pack(fields)
        self.field = self.original.copy()
        self._parts_digest()  # Stored, so that no frame works it out again.
        return fields

    def _voxeliser(self, cell: float, origin: np.ndarray) -> Callable[..., Field]:
        limits = {name: self.limits_of(home) for name, home in zip(self.shapes, self.homes, strict=True)}
        return functools.partial(field_of, self.shapes, self._vessels, cell, origin, limits)

    def _parts_digest(self) -> str:
        if not self._digest and len(self.shapes) > self.homes.max() + 1:
            settings = [self.cell, self.field.origin, self.limits, self.homes, *self._vessels, *self._vessels.values()]
            self._digest = digest_of(self.shapes, settings)
        return self._digest

    def _hollow_by_name(
        self, hollow: bool | Mapping[str, bool] | None, own: Mapping[str, bool | None]
    ) -> dict[str, bool | None]:
        names = np.array(list(self.shapes))
        chosen: dict[str, bool | None] = dict.fromkeys(self.shapes, None if isinstance(hollow, Mapping) else hollow)
        chosen |= {name: choice for name, choice in own.items() if chosen[name] is None}
        for name, choice in sorted(hollow.items()) if isinstance(hollow, Mapping) else ():
            chosen |= dict.fromkeys(names[self.assets_named(name, "hollow")].tolist(), choice)
        return chosen
