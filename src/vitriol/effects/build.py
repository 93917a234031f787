"""What an effect makes of a scene: its passes, and what they deliver."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.core.text import unused
from vitriol.effects.damage import Damage
from vitriol.effects.framing import View
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.setup import Setup, simulated
from vitriol.effects.wetness import Wetted
from vitriol.geometry.shapes import Box, Shape
from vitriol.shading.materials import BaseMaterial
from vitriol.shot.clips import Clip
from vitriol.shot.layout_items import Kind, LayoutItem
from vitriol.sim.simulation import Operator

Edit = Callable[[Setup], Setup]


@dataclass(frozen=True, eq=False)
class Output:
    """A delivered element, which its `clip` stores under the name `stored`."""

    clip: Clip
    stored: str
    material: BaseMaterial | None
    hidden: bool


@dataclass(frozen=True, eq=False)
class Moved:
    """The parts of some free `bodies`, by each one's path, which are in the `solid` of a `clip`."""

    bodies: Mapping[str, Sequence[ScenePart]]
    clip: Clip
    solid: str


@internal(
    "add",
    "ahead",
    "damage",
    "draw",
    "draw_voxel",
    "edits",
    "joined",
    "layout",
    "materials",
    "moved",
    "outputs",
    "show",
    "simulate",
    "still",
    "taken",
    "views",
    "wetted",
)
@dataclass(eq=False)
class Build:
    """Effects' passes in one scene, which `Scene.build` returns and `Scene.deliver` takes.

    clips: each pass's frames, by the pass's name. A second "surface" is "surface_2".
    setups: each simulation's elements and operators, likewise.
    """

    clips: dict[str, Clip] = field(default_factory=dict)
    setups: dict[str, Setup] = field(default_factory=dict)
    edits: Sequence[Mapping[str, Edit]] = ()
    taken: Sequence[ScenePart] = ()  # Out of the set. Those that no output stands for are hidden.
    outputs: dict[str, Output] = field(default_factory=dict)
    materials: dict[str, BaseMaterial] = field(default_factory=dict)  # Of the parts of its instances.
    still: dict[str, tuple[Mesh, BaseMaterial]] = field(default_factory=dict)
    damage: list[Damage] = field(default_factory=list)
    layout: list[LayoutItem] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    moved: list[Moved] = field(default_factory=list)
    wetted: list[Sequence[Wetted]] = field(default_factory=list)  # Those of one effect's regions make one film.
    ahead: Sequence[Operator] = ()  # Of each of its simulations' own.

    @classmethod
    def joined(cls, builds: Sequence["Build"]) -> "Build":
        """Return several as one. A second one's "fire" is "fire_2"."""
        whole = cls(taken=[part for build in builds for part in build.taken])
        for build in builds:
            for name, clip in build.clips.items():
                whole.clips[own := unused(name, whole.clips)] = clip
                whole.setups |= {own: build.setups[name]} if name in build.setups else {}
            others = {name: unused(name, whole.outputs) for name in build.outputs if "/" not in name}
            for name, output in build.outputs.items():
                whole.outputs[unused(renamed(name, others), whole.outputs)] = output
            whole.materials |= {renamed(name, others): look for name, look in build.materials.items()}
            whole.damage += build.damage
            whole.layout += build.layout
            whole.views += build.views
            whole.wetted += build.wetted
            whole.moved += build.moved
        supplied = [item for build in builds for item in build.still.items()]
        whole.still = dict(
            sorted(supplied, key=lambda item: -item[1][0].bounds[0, 1])
        )  # Of two floors, the lower stays.
        return whole

    def simulate(self, name: str, setup: Setup, also: Collection[str] = ()) -> Clip:
        """Add a simulation, with the user's edits of it under its name or those that it `also` stands for."""
        setup = replace(setup, operators=[*self.ahead, *setup.operators])
        for edit in (edit for edits in self.edits for key, edit in edits.items() if key == name or key in also):
            setup = edit(setup)
        self.setups[name] = setup
        return self.add(name, simulated(self.setups[name]))

    def add(self, name: str, clip: Clip) -> Clip:
        """Add a pass under a name."""
        self.clips[name], clip.call.name = clip, name
        return clip

    def show(self, name: str, clip: Clip, stored: str, material: BaseMaterial | None, hidden: bool = False) -> None:
        """Deliver an element. One that is named "solids/" and an asset's name stands for that asset."""
        self.outputs[name] = Output(clip, stored, material, hidden)

    def draw(self, kind: Kind, label: str, *shapes: Mesh | Shape | np.ndarray) -> None:
        """Add guide geometry to the layout."""
        self.layout += [LayoutItem(kind, label, shape) for shape in shapes]

    def draw_voxel(self, label: str, point: np.ndarray, cell: float) -> None:
        self.draw("voxel", label, Box(*grown(np.array([point, point]), cell / 2).tolist()))


def renamed(name: str, names: Mapping[str, str]) -> str:
    """Return an element's new name. Its keyframes, and what is named under it, follow it."""
    first, slash, rest = name.partition("/")
    if name in names or not slash:
        return names.get(name, name)
    return f"{first}/{names.get(rest, rest)}" if first == "keyframes" else f"{names.get(first, first)}/{rest}"
