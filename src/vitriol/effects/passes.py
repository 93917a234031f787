"""The meshing passes that most shots need, each from a simulation's clip and the name of one of its elements."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_positive, check_range, unknown
from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.rounding import RoundedFrame
from vitriol.geometry.skins.rest_pose import rest_mesh
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.solids.walls import Walls
from vitriol.post.deform.animated import AnimatedMesh
from vitriol.post.deform.deformer import Deformer
from vitriol.post.deform.refine import refined
from vitriol.post.merge.grafting import Graft
from vitriol.post.merge.marbling import marbled
from vitriol.post.merge.merging import Merge
from vitriol.post.merge.palette import Palette, paint_widths
from vitriol.post.merge.splitting import AssetSplit
from vitriol.post.reconstruct.reconstruction import Reconstruction
from vitriol.post.surface.meshing import liquid_surfaces
from vitriol.post.surface.swarms import swarm_surface
from vitriol.shading.asset import Asset
from vitriol.shading.materials import Material
from vitriol.shot.clips import Clip, Frame, shot_pass
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.swarms.swarm import Swarm

_RUNNY_FROM = 0.8  # The "heat" at which a melt starts to lose its model's detail.


@shot_pass
def meshed_liquid(
    clip: Clip,
    liquid: str,
    *,
    smoothing: float = 1.0,
    cell: float | None = None,
    attributes: Sequence[str] | None = None,
    name: str | None = None,
) -> Callable[[int], dict[str, Mesh]]:
    """A pass that meshes a liquid of a simulation's `clip`, flat against the world's walls, under the liquid's name.

    smoothing, cell: as in `liquid_surface`.
    attributes: particle columns to carry, beside "normal" and "velocity". By default, all but those of whole numbers.
    name: another for the mesh.

    It meets the world's other liquids with no gap or overlap, if they are meshed with the same settings.
    """
    _particles(_first(clip), liquid)

    def mesh(frame: int) -> dict[str, Mesh]:
        world = clip[frame]
        particles = _particles(world, liquid)
        carried = _columns(particles) if attributes is None else attributes if len(particles) else ()
        liquids = liquids_in(world) if isinstance(world[liquid], Liquid) else {liquid: particles}
        made = liquid_surfaces(liquids, {liquid: carried}, walls_in(world), cell, smoothing)[liquid]
        return RoundedFrame({name or liquid: made}, finest_cell(liquids, cell))

    return mesh


@shot_pass
def meshed_swarm(
    clip: Clip, swarm: str, *, volume: float | None = None, smoothing: float = 1.0, attributes: Sequence[str] = ()
) -> Callable[[int], dict[str, Mesh | Particles]]:
    """A pass that meshes the sheets and strands of a swarm of a simulation's `clip`, under the swarm's name.

    Drops that fly apart stay points, under that name with "_drops".

    volume: of the liquid that each particle stands for, in m³: an emitter's flow over its `rate`. By default, a cube
        of side twice its radius.
    smoothing, attributes: as in `liquid_surface`.
    """
    first = _element(_first(clip), swarm)
    if not isinstance(first, Swarm):
        raise VitriolError(f"The clip's '{swarm}' is a {type(first).__name__}; name a Swarm here.")
    volume = (2 * first.particles.radius) ** 3 if volume is None else volume
    check_positive("meshed_swarm's volume", volume)
    check_range("smoothing", smoothing, 0.5, 4)

    def mesh(frame: int) -> dict[str, Mesh | Particles]:
        particles = (world := clip[frame])[swarm].particles
        water, drops = swarm_surface(
            particles, volume, walls_in(world), smoothing, attributes if len(particles) else ()
        )
        return RoundedFrame({swarm: water, f"{swarm}_drops": drops}, 2 * volume ** (1 / 3))

    return mesh


@shot_pass
def meshed_solid(clip: Clip, solid: str, *, smallest: float | None = None) -> Callable[[int], dict[str, Mesh]]:
    """A pass that meshes what is left of a solid of a simulation's `clip`, under the solid's name.

    If the solid was given its shapes by name, each is a mesh of its own: "set/wall" for "wall" in the solid "set".

    smallest: in m³, as in `Reconstruction`, whose attributes the meshes have.
    """
    whole = _element(_first(clip), solid)
    if not isinstance(whole, Solid):
        raise VitriolError(f"The clip's '{solid}' is a {type(whole).__name__}; name a Solid here.")
    rebuild = Reconstruction(whole, smallest)

    def meshes(frame: int) -> dict[str, Mesh]:
        left = rebuild(clip[frame][solid])
        return {solid: left["solid"]} if list(left) == ["solid"] else {f"{solid}/{n}": left[n] for n in left}

    return meshes


@shot_pass
def meshed_melt(
    clip: Clip, liquid: str, model: Mesh | Deforming, *, detail: float = 3.0, material: Material | None = None
) -> Callable[[int], dict[str, Mesh]]:
    """A pass that bends `model` by the liquid that filled it in `clip`, and merges the two under the liquid's name.

    The `Fill` needs `rest=True`. The model keeps its detail until it tears, or its "heat" nears 1. The mesh has UVs,
    "rest", "curvature", "velocity" and the particles' other columns, but for those of whole numbers.
    A character is filled by `Animate`. Where it is cold and dry, its faces and their velocities are its animation's.

    detail: meshing cells along each of the liquid's, from 1 to 12.
    material: the model's. The mesh then carries its maps as paint, which marbles as it runs. To show that, deliver it
        with `overpaint=vt.Overpaint()`. Vertex colours marble without this.
    """
    _element(_first(clip), liquid)
    if not isinstance(model, Mesh | Deforming):
        raise VitriolError(
            f"meshed_melt's model is a {type(model).__name__}; give the Mesh or Deforming that was filled."
        )
    rest = model if isinstance(model, Mesh) else rest_mesh(model, liquid)
    check_range("meshed_melt's detail", detail, 1, 12)
    if not isinstance(material, Material | None):
        raise VitriolError(f"meshed_melt's material is a {type(material).__name__}; give the model's Material.")
    filled = _particles(clip[1], liquid)
    if isinstance(model, Deforming) and "bound" not in filled:
        raise VitriolError(f"'{liquid}' follows no animation on frame 1. Fill it with Animate, at time 0.")
    if "rest" not in filled:
        raise VitriolError(f"'{liquid}' has no rest positions on frame 1. Fill it at time 0, with rest=True.")
    cell = 4 * filled.radius
    animated = AnimatedMesh(model, rest, 2 * cell) if isinstance(model, Deforming) else None
    fine = refined(rest, 2 * cell) if animated is None else animated.mesh
    deformer, merge = Deformer(fine, filled), Merge(fine if animated is None else replace(fine, uv=None), cell / detail)
    graft = None if animated is None else Graft(fine, merge.cell, AssetSplit([rest], np.eye(4)[None]))
    assets = [Asset(liquid, rest, material)]
    widths = paint_widths(assets, always=material is not None)
    palette = Palette(assets, np.eye(4)[None], merge.cell, widths) if widths else None

    def mesh(frame: int) -> dict[str, Mesh]:
        particles = _particles(clip[max(frame, 1)], liquid)
        bent = deformer(particles, [name for name in _columns(particles) if name != "rest"])
        bent = bent if animated is None else animated.blended(bent, clip.time(frame))
        kept = {name: values for name, values in bent.attributes.items() if not name.startswith("_")}
        if "heat" in particles:
            kept["torn"] = np.maximum(kept["torn"], smoothstep((kept["heat"] - _RUNNY_FROM) / (1 - _RUNNY_FROM)))
        bent = replace(bent, attributes=kept)
        merged = merge(bent, liquid=particles) if palette is None else marbled(merge, palette, bent, particles)
        return {liquid: merged if graft is None else graft(merged, bent)[0]}

    return mesh


def _first(clip: Clip) -> Frame:
    if not isinstance(clip, Clip):
        raise VitriolError(f"The clip to mesh is a {type(clip).__name__}; give what calling a @shot_pass returns.")
    return clip[0]


def _element(world: Frame, name: str) -> Any:
    if name not in world:
        raise unknown("element to mesh", name, world)
    return world[name]


def _particles(world: Frame, name: str) -> Particles:
    element = _element(world, name)
    if not isinstance(particles := getattr(element, "particles", element), Particles):
        raise VitriolError(f"The clip's '{name}' is a {type(element).__name__}; name a Liquid here.")
    return particles


def _columns(particles: Particles) -> list[str]:
    """Return the exported columns that can be averaged, but for those that every mesh has."""
    named = [name for name in particles if not name.startswith("_") and name not in ("position", "velocity")]
    return [name for name in named if particles.buffer(name).read().dtype == np.float32]


def liquids_in(world: Frame) -> dict[str, Liquid]:
    return {name: each for name, each in world.items() if isinstance(each, Liquid)}


def finest_cell(liquids: Mapping[str, Liquid | Particles], meshing: float | None = None) -> float:
    """Return the least voxel size among some liquids, and twice that on which they are meshed."""
    radii = [(each if isinstance(each, Particles) else each.particles).radius for each in liquids.values()]
    return min(4 * min(radii), 2 * (meshing or math.inf))


def walls_in(world: Frame) -> Walls | None:
    """Return all of a world's walls as one."""
    corners = np.array([each.bounds for each in world.values() if isinstance(each, Walls)])
    return Walls(corners[:, 0].max(0).tolist(), corners[:, 1].min(0).tolist()) if len(corners) else None
