"""The pass that meshes a meeting's liquids together, and the look of those that mix."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.rounding import RoundedFrame
from vitriol.core.volume import Volume
from vitriol.effects.acid.dissolving import molten_metal
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.solutions import concentrations, watery
from vitriol.effects.passes import finest_cell, liquids_in, walls_in
from vitriol.post.surface.meshing import liquid_surfaces
from vitriol.shading.materials import LIQUID, LiquidMaterial, VolumeMaterial
from vitriol.shot.clips import Clip, shot_pass
from vitriol.sim.liquids.liquid import Liquid


@dataclass(frozen=True)
class _Meshed:
    """A liquid's name in the pass, and what its `ClearSurface` says of its mesh."""

    stored: str
    attributes: Sequence[str]
    molten: VolumeMaterial | None

    @property
    def metal(self) -> str:
        return "metal" if self.stored == LIQUID else f"{self.stored}_metal"


def add_surfaces(meeting: Meeting, live: Clip, builds: Mapping[Effect, Build]) -> None:
    """Add the pass "surface", and deliver each member's mesh from it."""
    clear = {each: each.surface for each in meeting.members if each.surface is not None}
    if not (shown := {each: surface for each, surface in clear.items() if surface.is_meshed}):
        return
    names, mixing, meshed = meeting.names, watery(meeting), {}
    dissolved = sorted({attribute for each in mixing for attribute in clear[each].attributes})
    for each, surface in shown.items():
        attributes = dissolved if each in mixing else surface.attributes
        meshed[names[each]] = _Meshed(LIQUID if len(shown) == 1 else names[each], attributes, surface.molten)
    smoothing = max((each.smoothing for each in shown.values()), key=lambda value: abs(np.log(value)))
    call = surfaces(live, meshed, smoothing, [(names[each], clear[each].look) for each in mixing])
    clip = builds[next(iter(shown)).effect].add("surface", call)
    for each, surface in shown.items():
        look = LiquidMaterial("color", "depth", surface.look.ior, "glow") if each in mixing else surface.look
        builds[each.effect].show(surface.label, clip, meshed[names[each]].stored, look)
        if surface.molten is not None:
            builds[each.effect].show("metal", clip, meshed[names[each]].metal, surface.molten)


@shot_pass
def surfaces(
    live: Clip, meshed: Mapping[str, _Meshed], smoothing: float, mixing: Sequence[tuple[str, LiquidMaterial]]
) -> Callable[[int], dict[str, Mesh | Volume]]:
    """Mesh some liquids. `mixing` are those that mix, with their pure looks. They get "color", "depth" and "glow"."""
    looks = dict(mixing)
    shares = list(concentrations(list(looks)).values())

    def meshes(frame: int) -> dict[str, Mesh | Volume]:
        liquids, wanted = liquids_in(world := live[frame]), {}
        volumes: dict[str, Mesh | Volume] = {}
        for name, each in meshed.items():
            if each.molten is not None and "metal" in liquids[name].particles:
                volumes[each.metal] = molten_metal(liquids[name], live.time(frame), each.molten)
                liquids[name] = _without(liquids[name], "metal")
            wanted[name] = [*each.attributes, *shares * (name in looks)] if len(liquids[name].particles) else []
        made = liquid_surfaces(liquids, wanted, walls_in(world), None, smoothing, shares)
        made |= {name: _tinted(made[name], shares, list(looks.values())) for name in looks if wanted.get(name)}
        return RoundedFrame(volumes | {each.stored: made[name] for name, each in meshed.items()}, finest_cell(liquids))

    return meshes


def _without(liquid: Liquid, mark: str) -> Liquid:
    rest = copy.copy(liquid)
    rest.particles = Particles.from_record(**liquid.particles.to_record())
    rest.particles.keep(rest.particles[mark] == 0)
    return rest


def _tinted(mesh: Mesh, shares: Sequence[str], looks: Sequence[LiquidMaterial]) -> Mesh:
    """Return a mesh with the look of a solution, in which absorption and emission add up by the Beer-Lambert law."""
    known = np.stack([mesh.attributes[name] for name in shares], 1).clip(0, 1)
    per_metre = np.column_stack([np.maximum(1 - known.sum(1), 0), known]) / [float(look.depth) for look in looks]
    weights = (per_metre / per_metre.sum(1, keepdims=True)).astype(np.float32)
    color = np.exp(weights @ np.log(np.array([look.color for look in looks], np.float32).clip(1e-6, 1)))
    glow, depth = weights @ np.array([look.emission for look in looks], np.float32), 1 / per_metre.sum(1)
    kept = {name: values for name, values in mesh.attributes.items() if name not in shares}
    return replace(mesh, attributes=kept | {"color": color, "glow": glow, "depth": depth.astype(np.float32)})
