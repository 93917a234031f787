"""The meshes of liquids that touch or mix: one surface round all their particles, cut among them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import INTERFACE, Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import Slot
from vitriol.core.tracks import translation
from vitriol.numerics.regions import shared_blocks
from vitriol.post.surface.carried import CarriedAttributes
from vitriol.post.surface.colour import blur_and_cell
from vitriol.post.surface.isosurface import Isosurface, averages
from vitriol.post.surface.partition import LiquidPiece, Partition

_TOUCHING = 3.0  # Liquids in neighbouring blocks of so many blurs may share a surface.


@dataclass(frozen=True, eq=False)
class Portion:
    """Some of a liquid's particles. Liquids with the same `blend` mix with each other."""

    name: str
    particles: Particles
    chosen: np.ndarray | slice
    blend: int
    mixes: bool

    def __len__(self) -> int:
        return len(self.particles) if isinstance(self.chosen, slice) else len(self.chosen)

    @property
    def volume(self) -> float:
        """That of one particle, in m³."""
        return (2 * self.particles.radius) ** 3

    def column(self, name: str | None, row: tuple[int, ...]) -> np.ndarray:
        """Return an attribute whose rows have this shape, or zeros if the liquid lacks it."""
        if name is None or name not in self.particles:
            return np.zeros((len(self), *row), np.float32)
        if (column := self.particles.buffer(name).read()).shape[1:] != row:
            raise VitriolError(f"The attribute '{name}' has rows of two lengths in liquids that mix; give them one.")
        return column[self.chosen]

    def position(self, origin: np.ndarray) -> np.ndarray:
        position, moved = self.particles.buffer("position").read()[self.chosen], self.particles.origin - origin
        return (position + moved).astype(np.float32) if moved.any() else position


@dataclass(frozen=True)
class Surfacing:
    """How liquids are meshed. `walls` are two corners, from `origin`, and `inward` as in `liquid_surfaces`."""

    origin: np.ndarray
    walls: np.ndarray
    smoothing: float
    cell: float | None
    inward: Collection[str]

    def meshes(self, portions: Sequence[Portion], attributes: Mapping[str, Sequence[str]]) -> dict[str, Mesh]:
        """Return the mesh of each liquid that `attributes` names, and that has particles."""
        found: dict[str, list[Mesh]] = {name: [] for name in attributes}
        for group in self._groups([each for each in portions if len(each)]):
            if wanted := {each.name: attributes[each.name] for each in group if each.name in attributes}:
                for name, mesh in self._together(group, wanted).items():
                    found[name].append(mesh)
        return {name: _joined(meshes) for name, meshes in found.items() if meshes}

    def _groups(self, portions: Sequence[Portion]) -> list[list[Portion]]:
        """Part the bodies that hold several liquids from those of one, which keep their own detail and cost no cut."""
        if len(portions) < 2:
            return [[each] for each in portions]
        size = _TOUCHING * max(blur_and_cell(each.particles, self.smoothing, None)[0] for each in portions)
        positions = [each.position(self.origin) for each in portions]
        shared, together, apart = shared_blocks(positions, size), [], []
        for portion, position in zip(portions, positions, strict=True):
            inside = shared.find(np.floor(position / size)) >= Slot.FIRST
            together += [replace(portion, chosen=np.flatnonzero(inside))] * bool(inside.any())
            apart += [[replace(portion, chosen=np.flatnonzero(~inside))]] * bool(not inside.all())
        # The order must not depend on which liquid is asked for, so that separate calls cut alike.
        return [sorted(together, key=lambda p: (len(p) * p.volume, p.position(self.origin)[0].tolist())), *apart]

    def _together(self, group: Sequence[Portion], wanted: Mapping[str, Sequence[str]]) -> dict[str, Mesh]:
        surface, blends = self._isosurface(group), dict[int, dict[str, np.ndarray]]()
        weights = surface.lattice.weights
        member = np.repeat(np.arange(len(group)), [len(each) for each in group])[surface.source]
        for n, portion in enumerate(group):
            blends.setdefault(portion.blend, {})[portion.name] = weights * (member == n)
        velocity = {"velocity": np.concatenate([each.column("velocity", (3,)) for each in group])}
        sums = surface.sums(weights, velocity["velocity"])
        at, quads, normals = surface.mesh(sums)
        pieces = dict.fromkeys(wanted, LiquidPiece(at.read(), quads, normals, np.zeros(len(at), np.float32)))
        if len(group) > 1 and len(quads):
            pieces = Partition(surface, at.read(), quads, normals).pieces(list(blends.values()), wanted)

        meshes, carried = {}, dict[Any, CarriedAttributes]()
        for portion in (each for each in group if each.name in wanted):
            piece, names = pieces[portion.name], tuple(name for name in wanted[portion.name] if name != "velocity")
            if (key := (portion.blend, names)) not in carried:
                own, inward = np.add.reduce(list(blends[portion.blend].values())), self.inward if portion.mixes else ()
                carried[key] = CarriedAttributes(surface, own, _columns(group, portion, names), inward)
            values = {"normal": piece.normals, INTERFACE: piece.interface, **carried[key].at(piece)}
            values |= averages(surface.read(sums, piece.points), velocity)
            points = surface.metres(Buffer(piece.points))
            meshes[portion.name] = Mesh(points, piece.faces, None, values, translation(self.origin))
        return meshes

    def _isosurface(self, group: Sequence[Portion]) -> Isosurface:
        """Return all of a group's particles on one lattice, with the blur that the coarsest need."""
        coarsest, least = max(group, key=lambda each: each.volume), min(each.volume for each in group)
        blur, usual = blur_and_cell(coarsest.particles, self.smoothing, None)
        weights = np.concatenate([np.full(len(each), each.volume / least, np.float32) for each in group])
        position = Buffer(np.concatenate([each.position(self.origin) for each in group]))
        return Isosurface(position, least, self.walls, blur, max(self.cell or usual, blur / 3), weights)


def _columns(group: Sequence[Portion], own: Portion, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Return one liquid's attributes for all of a group's particles. Only those that it mixes with give theirs."""
    columns = {}
    for name in names:
        row = own.particles.buffer(name).shape[1:]
        parts = [each.column(name if each.blend == own.blend else None, row) for each in group]
        columns[name] = np.concatenate(parts, dtype=np.float32)
    return columns


def _joined(meshes: Sequence[Mesh]) -> Mesh:
    if len(meshes) == 1:
        return meshes[0]
    starts = np.cumsum([0, *(len(mesh.points) for mesh in meshes)]).tolist()
    faces = np.concatenate([mesh.triangulated().faces + start for mesh, start in zip(meshes, starts, strict=False)])
    values = {name: np.concatenate([mesh.attributes[name] for mesh in meshes]) for name in meshes[0].attributes}
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), faces, None, values, meshes[0].transform)
