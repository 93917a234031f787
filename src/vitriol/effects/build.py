"""What an effect makes of a scene: its passes, and what they deliver."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.effects.damage import Damage
from vitriol.effects.framing import View
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.setup import Setup, simulated
from vitriol.geometry.shapes import Box, Shape
from vitriol.shading.materials import BaseMaterial
from vitriol.shot.clips import Clip
from vitriol.shot.layout_items import Kind, LayoutItem

Edit = Callable[[Setup], Setup]


@dataclass(frozen=True, eq=False)
class Output:
    """A delivered element, which its `clip` stores under the name `stored`."""

    clip: Clip
    stored: str
    material: BaseMaterial | None
    hidden: bool


@internal(
    "add",
    "damage",
    "draw",
    "draw_voxel",
    "edits",
    "layout",
    "materials",
    "outputs",
    "show",
    "simulate",
    "still",
    "taken",
    "view",
)
@dataclass(eq=False)
class Build:
    """An effect's passes in one scene, which `Scene.build` returns and `Scene.deliver` takes.

    clips: each pass's frames, by the pass's name.
    setups: each simulation's elements and operators, likewise.
    """

    clips: dict[str, Clip] = field(default_factory=dict)
    setups: dict[str, Setup] = field(default_factory=dict)
    edits: Mapping[str, Edit] = field(default_factory=dict)
    taken: Sequence[ScenePart] = ()  # Out of the set. Those that no output stands for are hidden.
    outputs: dict[str, Output] = field(default_factory=dict)
    materials: dict[str, BaseMaterial] = field(default_factory=dict)  # Of the parts of its instances.
    still: dict[str, tuple[Mesh, BaseMaterial]] = field(default_factory=dict)
    damage: list[Damage] = field(default_factory=list)
    layout: list[LayoutItem] = field(default_factory=list)
    view: View | None = None

    def simulate(self, name: str, setup: Setup) -> Clip:
        """Add a simulation, with the user's edit if there is one."""
        self.setups[name] = self.edits[name](setup) if name in self.edits else setup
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
