"""The simulations of a melt: the coarse liquid that carries the model, and each drip.

Real viscosities would melt a chess piece in an instant and a monument not at all. Here they are in proportion to the
weight on a model's foot, so that any model sinks in the same few beats under the scene's own gravity.
"""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.boxes import grown
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Number, translation
from vitriol.effects.meetings.share import Share
from vitriol.effects.melting.model import MeltModel
from vitriol.effects.scenes.colliders import drain_beyond
from vitriol.effects.setup import Setup, Voxelised
from vitriol.geometry.shapes import Box, Cylinder
from vitriol.post.merge.marbling import STREAK
from vitriol.shading.looks.substances import Substance
from vitriol.sim.liquids.flip import Flip
from vitriol.sim.liquids.heat import Chill, Conduct, Heat, Melt
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.liquids.steering import Steady
from vitriol.sim.masks import between, during, near
from vitriol.sim.particles.attributes import Assign
from vitriol.sim.particles.forces import Drag, Gravity
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.csg import Drip
from vitriol.sim.where import Where

_SOFT = 0.5  # The "heat" at which a model sags, and stays until it sinks into its pool.
_FASTEST = 8.0  # The speed of its fall, in sizes a beat, which bounds a small model's substeps.
_NOT_RUNNY = between("heat", high=0.6, soft=0.3)
_LIVELY = 0.6  # The sizes that a character's points go in two beats, from which it is held up while it is soft.


@dataclass(frozen=True, eq=False)
class Slump:
    """A `model` of a `substance` that melts from `start` on, in about three `beat`s. Both are in seconds.

    liquid: the name of its element. stiffness: multiplies its viscosity.
    """

    model: MeltModel
    substance: Substance
    liquid: str
    gravity: float
    start: float
    beat: float
    stiffness: float

    def after(self, beats: float) -> float:
        return self.start + beats * self.beat

    @property
    def end(self) -> float:
        """When it has sunk into its pool, in seconds."""
        return self.after(3.4 + 0.5 * self.vigour)

    @property
    def halt(self) -> float:
        """About when a character that is heated all over has sunk too far to go on, in seconds."""
        return self.after(2.85)

    @functools.cached_property
    def vigour(self) -> float:
        """How much it moves as it melts, from 0 for a statue to 1 for a walk or more."""
        if (character := self.model.character) is None:
            return 0.0
        path = np.array([character.points_at(self.after(beats)) for beats in np.linspace(0, 2, 25)])
        return min(float(np.linalg.norm(np.diff(path, axis=0), axis=2).mean(1).sum()) / (_LIVELY * self.model.size), 1)

    @property
    def firm(self) -> Where:
        """How far a character keeps to its animation. A still one sinks once it is soft, and a lively one goes on."""
        return between("heat", high=0.02, soft=0.78 + 0.4 * self.vigour) & _NOT_RUNNY

    def kelvin(self, heat: float) -> float:
        """Return the temperature at a "heat" from 0, which is cold, to 1, the end of the substance's curve."""
        cold = round(min(ROOM_TEMPERATURE, 0.9 * min(self.substance.melting)))  # Exact in float32, so cold is 0.
        return cold + heat * (max(self.substance.melting) - cold)

    @property
    def curve(self) -> dict[float, float]:
        """Its viscosity in Pa·s by kelvin. What really softens over a wider range than bronze sags more, and what
        really stays thicker spreads less."""
        melting = self.substance.melting
        softens = (max(melting) - min(melting)) / (self.kelvin(1) - self.kelvin(0))
        firm = float(np.clip((0.148 / max(softens, 1e-9)) ** 0.3, 0.7, 1.6))
        thick = float(np.clip((melting[max(melting)] / 0.004) ** 0.15, 0.8, 4))
        shape = {0: 2e4, 0.28: 25 * firm, _SOFT: 1.9 * firm, 0.77: 0.45 * (firm * thick) ** 0.5, 1: 0.025 * thick}
        return {
            self.kelvin(heat): self.stiffness * each * self._viscosity(self.model.height)
            for heat, each in shape.items()
        }

    def share(
        self, directing: Sequence[Operator], pools: Sequence[Box], reach: np.ndarray, limit: np.ndarray,
        kept: Where | None, steady: Number,
    ) -> Share:  # fmt: skip
        """Return the coarse melt. All of it softens but what is `kept`, and what sinks into the `pools` turns runny.

        directing: the operators that fill, wake and steer it.
        reach, limit: the boxes in which it chills on the ground, and beyond which it is drained.
        """
        name, size, height, beat = self.liquid, self.model.size, self.model.height, self.beat
        awake, asleep = between("awake", 1, soft=1), between("awake", high=0)
        warming = (self.kelvin(1) - self.kelvin(0)) / beat
        ground = Box(reach[0].tolist(), (reach[1, 0], max(each.high[1] for each in pools) + 0.1 * height, reach[1, 2]))

        def in_pool(distance: float = 0.0, soft: float = 0.0) -> Where:
            return functools.reduce(operator.or_, (near(each, distance, soft) for each in pools))

        upright = ~in_pool(soft=0.25 * height)  # What runs from a character in motion must fly on, and not be stopped.
        steps: list[Operator] = [
            Heat(name, 0.5 * warming, self.kelvin(_SOFT), where=awake),
            Heat(name, 0.77 * warming, self.kelvin(1), where=awake & in_pool(soft=0.15 * height)),
            Heat(name, 0.2 * warming, self.kelvin(1), where=awake & during(self.after(3 - self.vigour))),  # All of it.
            *self._shedding(warming, awake),
            Conduct(name, 4e-4 * height**2 / beat),
            Chill(name, None, self.kelvin(0), 2 / beat, near(ground) & ~in_pool(0.12 * size, 0.1 * size)),
            Assign(name, "temperature", self.kelvin(0), where=asleep if kept is None else asleep | kept),
            Melt(name, self.curve),
            Steady(name, steady, where=upright & _NOT_RUNNY if self.vigour else upright),
            Assign(name, "molten", 1, where=between("heat", 0.95, soft=0.15), rate=5 / beat),
            Assign(name, STREAK, 1, where=between("heat", 1, soft=0.75), rate=1.1 / beat / max(self.stiffness, 0.5)),
        ]  # fmt: skip
        bead = (0.024 - 0.012 * self.vigour) * size  # Larger drops would cling to a runner.
        return Share(
            elements={name: self._liquid(self.model.cell, bead)}, sources=directing, forces=steps,
            solvers=self._falling(size), sinks=[drain_beyond(name, limit)],
        )  # fmt: skip

    def drip(self, cavity: Cylinder, size: float, time: float, level: float) -> Setup:
        """Return one drip, which runs from a cavity down the model at rest to the height `level`."""
        name, model, cell = self.liquid, self.model, min(self.model.cell / 2, size / 64)
        above = grown(model.bounds, size)
        above[0, 1] = level
        drain = drain_beyond(name, above)
        steps: list[Operator] = [Drip(name, "model", cavity, time, {"heat": 1.0}), *self._falling(size), drain]
        solid = Voxelised(model.mesh, cell, hollow=bool(model.walls.any()))
        return Setup({name: self._liquid(cell, 0.012 * size, 0.001 * self._viscosity(size)), "model": solid}, steps)

    def _shedding(self, warming: float, awake: Where) -> list[Operator]:
        """Return what makes a lively character's undersides runny, where its melt would gather, and trails that."""
        if self.model.character is None or not self.vigour:
            return []
        mesh, depth = self.model.character.mesh, max(0.032 * self.model.size, 1.5 * self.model.cell)
        raised, lowered = (
            Mesh(mesh.points, mesh.faces, transform=translation(np.array([0, rise * depth, 0])) @ mesh.transform)
            for rise in (1.8, -2.0)
        )
        under = ~near(raised, soft=depth, rest=True) & near(lowered, soft=depth / 2, rest=True)  # A snout is spared.
        return [
            Heat(self.liquid, 1.2 * self.vigour * warming, self.kelvin(1), where=awake & under),
            Drag(self.liquid, 6 * self.vigour / self.beat, where=between("bound", high=0, soft=0.2)),
        ]

    def _viscosity(self, length: float) -> float:
        """Return the Pa·s at which liquid so many metres tall creeps by about its own height in a beat."""
        return self.substance.density * self.gravity * length * self.beat / 3

    def _liquid(self, cell: float, bead: float, viscosity: float = 0.0) -> Liquid:
        """Return a liquid whose drops are about `bead` metres in radius."""
        density = self.substance.density
        return Liquid(cell, density, viscosity, density * self.gravity * bead**2, **self.substance.thermal)

    def _falling(self, size: float) -> list[Operator]:
        name, drag = self.liquid, self.gravity * self.beat / (_FASTEST * size)
        return [Drag(name, drag), Gravity(name, (0, -self.gravity, 0)), Flip(name)]
