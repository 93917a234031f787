"""Turning the parts of a solid that erosion has cut free, or that have given way, into rigid bodies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from vitriol.core.field import Field
from vitriol.core.poses import Poses
from vitriol.geometry.solids import components
from vitriol.geometry.solids.clothes import Clothes
from vitriol.geometry.solids.components import LabelRuns
from vitriol.geometry.solids.joints import jointed, joints_of
from vitriol.geometry.solids.pieces import RigidState
from vitriol.geometry.solids.solid import Solid
from vitriol.sim.solids.overload import Structure
from vitriol.sim.solids.supports import Supports
from vitriol.sim.world import World


@dataclass(frozen=True)
class Splitting:
    """The solid `name` at `time` seconds. A loose part of under `smallest` voxels counts as eroded.

    gravity: at time zero.
    is_held: under a guide, says from a larger part's samples whether it stays for that to free, or counts as eroded.
    on_drop: under a guide, is given a part of the field before and after such parts are removed from it.
    """

    world: World
    name: str
    time: float
    gravity: np.ndarray
    supports: Supports
    smallest: float
    is_held: Callable[[Solid, np.ndarray], bool] | None = None
    on_drop: Callable[[Field, Field], None] | None = None

    @property
    def solid(self) -> Solid:
        return self.world.solid(self.name)

    def drop_detached(self, edited: np.ndarray) -> None:
        """Free the parts of some pieces that nothing holds."""
        field = self._field_of(edited)
        joints = self.world.scratch((Splitting, self.name, "joints"), lambda: joints_of(self.solid))
        runs = LabelRuns(jointed(self.solid, field, components.label(field), joints))
        self._free(edited, field, runs, list(self._detached(field, runs)))

    def drop_overloaded(self, piece: int) -> None:
        """Free the part of a piece that gives way first, if any does."""
        solid = self.solid
        if not _is_fixed(solid, piece) or len(solid.grains) or not self.supports.down(piece).any():
            return
        down = self._first_down(piece)
        structure = self.world.scratch((Structure, self.name, piece), lambda: Structure(solid, piece, down))
        if (failure := structure.failure(solid, self.supports)) is not None:
            field = components.cracked(self._field_of(np.array([piece])), failure.crack)
            labels = components.label(field)
            found = Field(field.tiles, labels, field.cell, field.origin).sample(failure.part).round().astype(int)
            self._free(np.array([piece]), field, LabelRuns(labels), np.unique(found[found > 0]).tolist())

    def _first_down(self, piece: int) -> np.ndarray:
        """Return gravity on a piece at rest, at time zero, so that what is cached does not depend on when."""
        return self.gravity @ self.solid.poses_at(0)[piece, :3, :3] if piece < self.solid.first_loose else self.gravity

    def _field_of(self, pieces: np.ndarray) -> Field:
        return self.solid.pieces.with_interior(self.solid.field, pieces)

    def _free(self, pieces: np.ndarray, field: Field, runs: LabelRuns, detached: list[int]) -> None:
        """Move some components of the field of some pieces to slots of their own."""
        solid, loose = self.solid, []
        for label in list(detached):
            points = field.positions(runs.samples(label))
            if len(points) < self.smallest and not _holds_an_asset(solid, points):
                continue
            if self.is_held is None:
                part = components.extract(field, runs.flags(label))
                loose.append(self._add_body(int(solid.piece_at(points[:1])[0]), part))
            elif self.is_held(solid, points):
                detached.remove(label)
        if not detached:
            return
        left = components.remove(field, runs.flags(detached))
        if self.on_drop:
            self.on_drop(field, left)
        solid.overwrite(left, loose)
        solid.pieces.edits[pieces] += 1

    def _detached(self, field: Field, runs: LabelRuns) -> Iterator[int]:
        """Yield the labels of the connected components that have broken off."""
        world, solid, labels, sizes = self.world, self.solid, runs.labels, runs.sizes
        points = field.positions(runs.examples[1:])
        pieces = solid.piece_at(points)
        first: Field = world.scratch((Splitting, self.name), lambda: _initial_components(solid))
        origins = first.sample(solid.at_rest(points) + solid.pieces.shifts[solid.pieces.roots[pieces]]).round()
        down = self._first_down(0)
        rested: np.ndarray = world.scratch(
            (Splitting, self.name, "rested"),
            lambda: components.resting(solid.original.on(first.tiles), first.values, down),
        )
        held = components.resting(field, labels, down) if len(rested) else rested
        for piece, origin in np.unique(np.column_stack([pieces, origins]), axis=0):
            members = np.flatnonzero((pieces == piece) & (origins == origin)) + 1
            is_fixed = _is_fixed(solid, int(piece))
            if len(members) > 1 and solid.skin is not None and piece == solid.first_loose - 1:
                clothes: Clothes = world.scratch((Splitting, self.name, "clothes"), lambda: Clothes.of(solid))
                yield from clothes.shed(field, labels, members, sizes)
                continue
            largest = members[sizes[members].argmax()]
            let_down = is_fixed and origin in rested and largest not in held
            if len(members) > 1 or let_down:
                anchored = self._anchored(field, runs, int(piece), members[members != largest]) if is_fixed else []
                if anchored or let_down:  # Otherwise the largest stays, whatever holds it.
                    anchored += self._anchored(field, runs, int(piece), largest)
                yield from np.setdiff1d(members, anchored or ([] if let_down else largest)).tolist()

    def _anchored(self, field: Field, runs: LabelRuns, piece: int, members: np.ndarray) -> list[int]:
        """Return the labels of those of a piece's components that something holds."""
        own = runs.samples(members)
        surface = own[field.buffer.read()[own] > -1.5 * field.cell]
        return np.unique(runs.labels[surface[self.supports.holds(piece, field.positions(surface)) > 0]]).tolist()

    def _add_body(self, parent: int, field: Field) -> Field:
        """Add a component as a rigid body with its parent's velocity, and return its SDF in its own atlas slot."""
        solid = self.solid
        points = field.positions(components.interior(field))
        before, now = (solid.in_world(points, time) for time in (self.time - 1e-3, self.time))
        arms, velocities = now - now.mean(0), (now - before) / 1e-3
        moments = arms.T @ arms  # A limb that was bending keeps its momentum and its angular momentum.
        spin = np.linalg.lstsq(np.trace(moments) * np.eye(3) - moments, np.cross(arms, velocities).sum(0), 1e-9)[0]
        state = solid.poses_at(self.time)[parent], solid.bent(points, self.time).mean(0), velocities.mean(0), spin
        if parent in (times := solid.bend_times(self.time)):
            solid.freed = solid.freed | {len(solid.pieces): times[parent]}
        solid.rigid = solid.rigid.extended(RigidState(self.time, *(each[None] for each in state)))
        return solid.pieces.add(parent, field)


def _is_fixed(solid: Solid, piece: int) -> bool:
    """Say whether a piece is a whole solid's first, or one that `Poses` never move."""
    if piece in solid.bend_times(0):
        return False
    if not isinstance(solid.motion, Poses):
        return piece < solid.first_loose
    given = solid.motion.transforms
    return piece < given.shape[1] and bool((given[:, piece] == given[0, piece]).all())


def _holds_an_asset(solid: Solid, points: np.ndarray) -> bool:
    """Say whether a lump, which has these samples, is about the whole of one of several assets."""
    if (parts := solid.parts) is None:
        return False
    rest, (low, high) = solid.at_rest(points), parts.bounds.swapaxes(0, 1)
    fits = ((low > rest.min(0) - 2 * solid.cell) & (high < rest.max(0) + 2 * solid.cell)).all(1)
    return bool(fits.any() and fits[solid.asset_at(points)].any())  # Asking whose the points are may voxelise assets.


def _initial_components(solid: Solid) -> Field:
    field = components.with_interior(solid.original)
    return Field(field.tiles, components.label(field), field.cell, field.origin)
