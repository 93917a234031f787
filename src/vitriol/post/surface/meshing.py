"""The surfaces of liquids, from their particles."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import INTERFACE, Mesh
from vitriol.core.particles import Particles
from vitriol.core.tracks import translation
from vitriol.geometry.solids.walls import Walls
from vitriol.numerics.regions import label_names
from vitriol.post.surface.colour import blur_and_cell
from vitriol.post.surface.isosurface import Isosurface, averages
from vitriol.post.surface.several import Portion, Surfacing


class HasParticles(Protocol):
    @property
    def particles(self) -> Particles: ...


def liquid_surface(
    particles: Particles | HasParticles,
    *,
    walls: Walls | None = None,
    cell: float | None = None,
    smoothing: float = 1.0,
    attributes: Sequence[str] = (),
    others: Mapping[str, Particles | HasParticles] | None = None,
) -> Mesh:
    """Particle surfacing: return the closed mesh of particles that each fill a cube of side twice their `radius`.

    walls: the walls or floor that hold the liquid. It lies flat against them.
    cell: the voxel size, in metres. The default is the width of the blur, 1.5 particle spacings times `smoothing`.
    smoothing: scales the blur, from 0.5 (every particle shows) to 4 (syrup).
    attributes: particle columns to average on to the points, beside "normal" and "velocity".
    others: the world's other liquids, by name. The mesh is then its share of one surface round them all.
    """
    if not isinstance(others, Mapping | None):
        raise VitriolError(f'others is a {type(others).__name__}; give liquids by name, as in {{"oil": world["oil"]}}.')
    liquids = {"": particles} | {name: each for name, each in (others or {}).items() if each is not particles}
    return liquid_surfaces(liquids, {"": attributes}, walls, cell, smoothing)[""]


def liquid_surfaces(
    liquids: Mapping[str, Particles | HasParticles], attributes: Mapping[str, Sequence[str]],
    walls: Walls | None = None, cell: float | None = None, smoothing: float = 1.0, inward: Collection[str] = ("color",),
) -> dict[str, Mesh]:  # fmt: skip
    """Return `liquid_surface` for each of the `liquids` that `attributes` names, from one surface round them all.

    inward: the attributes that a miscible liquid shows through its surface, which are averaged along a line into it.
    """
    if not isinstance(walls, Walls | None):
        raise VitriolError(f"walls is a {type(walls).__name__}; give Walls, such as the world's own.")
    particles = {name: _particles(name, liquid) for name, liquid in liquids.items()}
    sizes = {name: blur_and_cell(particles[name], smoothing, cell) for name in attributes}
    if len(liquids) == 1:
        return {name: lone_surface(particles[name], walls, *sizes[name], attributes[name]) for name in attributes}

    miscible = {name: getattr(liquid, "miscible", ()) for name, liquid in liquids.items()}
    blends = label_names(miscible)
    portions = [
        Portion(name, particles[name], slice(None), blend, blends.count(blend) > 1)
        for name, blend in zip(liquids, blends, strict=True)
    ]
    origin = np.min([each.origin for each in particles.values()], axis=0)
    made = Surfacing(origin, (walls or Walls()).bounds - origin, smoothing, cell, inward).meshes(portions, attributes)
    for name in attributes.keys() - made.keys():
        made[name] = lone_surface(particles[name], walls, *sizes[name], attributes[name])
        made[name].attributes[INTERFACE] = np.zeros(0, np.float32)
    return made


def _particles(name: str, liquid: Any) -> Particles:
    if not isinstance(particles := getattr(liquid, "particles", liquid), Particles):
        raise VitriolError(f"'{name or 'particles'}' is a {type(liquid).__name__}; give a Liquid or Particles to mesh.")
    if not np.isfinite(particles.buffer("position").read()).all():
        raise VitriolError("Some particles have positions that are NaN or infinite; remove them before meshing.")
    return particles


def lone_surface(
    particles: Particles, walls: Walls | None, blur: float, cell: float, attributes: Sequence[str],
    weights: np.ndarray | None = None, mist: float = 0.0,
) -> Mesh:  # fmt: skip
    """Return the mesh of a liquid that meets no other. `weights` are as in `Isosurface`, and `mist` in its `mesh`."""
    columns = {name: particles.buffer(name).read() for name in ("velocity", *attributes)}
    transform, bounds = translation(particles.origin), (walls or Walls()).bounds - particles.origin
    if not len(particles):
        empty = {name: column.astype(np.float32) for name, column in {"normal": columns["velocity"], **columns}.items()}
        return Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 4), np.int32), None, empty, transform)
    surface = Isosurface(particles.buffer("position"), (2 * particles.radius) ** 3, bounds, blur, cell, weights)
    sums = surface.sums(surface.lattice.weights, *columns.values())
    at, quads, normals = surface.mesh(sums, mist)
    values = {"normal": normals, **averages(surface.lattice.read(sums, at), columns)}
    return Mesh(surface.metres(at), quads, None, values, transform)
