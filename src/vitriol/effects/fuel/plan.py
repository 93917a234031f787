"""How large a fuel's fire will be, and the voxel sizes, limits and view that follow from that."""

import copy
import functools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import bounds_of, grown, longest_side
from vitriol.core.errors import VitriolWarning
from vitriol.core.mesh import Mesh
from vitriol.effects.fire.air import gas_limit
from vitriol.effects.framing import DUSK, View, supplied_camera
from vitriol.effects.scale import Scale
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.sources.puddles import deepened, is_held
from vitriol.effects.sources.streams import JetDefaults
from vitriol.geometry.shapes import Box, Shape
from vitriol.sim.region import as_mesh, box_round, volume_of

if TYPE_CHECKING:
    from vitriol.effects.fuel.effect import Fuel

MIST = 0.00286  # An explosion's fuel, in kg for each m³ of a cube of its size.
_JETS = JetDefaults(width=0.015, overspeed=1.4, seconds=1.5, wander=0.4, fan=1.5)
_DRAFT, _FINAL = 58, 92  # Cells of the air across the action.
_COARSE = 40  # With fewer of those, flames are a blur unless they have more detail.
MOST_CELLS = 12_000  # Of liquid in a draft. Its fire reads every particle several times a step.
_LEAST_DEPTH = 2.0  # Of a pool, in cells. A ground that is a sheet is thickened by nearly one.
_FIREBALL = np.array([(-0.5, -0.4, -0.5), (0.5, 0.6, 0.5)])  # Round its pool, in sizes.


@dataclass(frozen=True, eq=False)
class FuelPlan:
    """A fuel's sources in a scene.

    widths: of each pool, once it has spread, in metres.
    is_still: whether all of it is in pools that are held, or too shallow to spread.
    """

    pouring: Pouring
    explodes: bool
    widths: list[float]
    is_still: bool
    given_limit: Sequence[Shape | Mesh]

    @classmethod
    def of(cls, fuel: "Fuel", scene: Scene) -> "FuelPlan":
        """Aim a fuel's sources. A flame is about as large as its jet is long, however small the thing that it hits."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VitriolWarning)  # They come again below.
            rough = Pouring.of(fuel, scene, _JETS)
        spans = [longest_side(box) for box in rough.pool_boxes]
        sides = [volume_of(shapes) ** (1 / 3) for _, shapes in rough.pools]
        if fuel.explode:
            held = [True] * len(spans)
            sizes = [6.76 * max(sides) if fuel.mass is None else (fuel.mass / MIST) ** (1 / 3)]
        else:
            held = [is_held(scene, box) for box in rough.pool_boxes]
            sizes = [0.8 * math.dist(arc[0], arc[-1]) for arc in rough.arcs]
        widths = [span if stays else max(span, 5 * side) for span, side, stays in zip(spans, sides, held, strict=True)]
        size = fuel.size or max(rough.scale.size, *sizes, *(2 * width for width in widths))
        radius = 0.35 * scene.scale(size).cell(_DRAFT)
        jets = [jet if jet.radius is not None else replace(jet, radius=radius) for jet in fuel.jets]
        pouring = Pouring.of(replace(fuel, sources=[*jets, *fuel.pools]), scene, _JETS, size)
        return cls(pouring, fuel.explode, widths, widths == spans and not jets, scene.shapes_in(fuel.limit))

    def pouring_in(self, cell: float) -> Pouring:
        """Return its sources, with any pool that is too flat for such voxels made deep enough, and say so."""
        depth, pools = _LEAST_DEPTH * cell, []
        for pool, shapes in self.pouring.pools:
            is_flat = [np.ptp(shape.bounds[:, 1]) < depth < longest_side(shape.bounds) / 3 for shape in shapes]
            if any(is_flat):
                name = pool.shape if isinstance(pool.shape, str) else "A pool of fuel"
                self.pouring.scene.take.say(f"{name} is flatter than its voxels, and is filled {depth:.2g} m deep.")
            made = zip(shapes, is_flat, strict=True)
            pools.append((pool, [deepened(as_mesh(shape), depth) if flat else shape for shape, flat in made]))
        return replace(self.pouring, pools=pools)

    @property
    def scale(self) -> Scale:
        return self.pouring.scale

    @property
    def gas_cell(self) -> float:
        """The voxel size of the air, which follows the scene's `voxel_size` if it has one."""
        scene = self.pouring.scene
        if scene.voxel_size is None:
            return scene.cell(self.scale, _DRAFT, _FINAL)
        return scene.voxel_size * (2.5 if self.explodes else 2)

    def detail(self, fuel: "Fuel") -> int:
        """Return its gas's detail. A `voxel_size` that was chosen for a lake or for lava must not blur the flames."""
        return fuel.detail or (4 if self.scale.size < _COARSE * self.gas_cell else 2)

    @functools.cached_property
    def cell(self) -> float:
        """The voxel size of the liquid. A thinner jet breaks into drops, which burn as well."""
        if self.pouring.scene.voxel_size is not None:
            return self.pouring.scene.voxel_size
        flood = self.pouring.cell(2 * _DRAFT, 2 * _FINAL, 3 * self.scale.time, MOST_CELLS)
        return 0.4 * self.gas_cell if self.explodes else max(flood, self.gas_cell / 2)

    @property
    def flux(self) -> float:
        """The kg/(m² s) that a burning surface gives. It follows the speed of the air, so flames keep their shape."""
        return 0.007 * self.scale.speed

    @functools.cached_property
    def action(self) -> np.ndarray:
        """The box round its jets, what they hit, the ground that it will cover, and its flames."""
        size, boxes = self.scale.size, [self.pouring.subject]
        for arc in self.pouring.arcs:
            boxes += [arc, arc + (0, 0.25 * size, 0), arc[-1] + size * np.array([(-0.3, 0, -0.3), (0.3, 0.45, 0.3)])]
        balls = [box.mean(0) + size * _FIREBALL for box in self.pouring.pool_boxes]
        scene, whole = self.pouring.scene, bounds_of(boxes + (balls if self.explodes else self._puddles(1.6)))
        if self.explodes and (scene.near(whole) or scene.floor is not None):  # None of it is under the ground.
            foot = self.pouring.subject[0, 1]
            whole[0, 1] = max(whole[0, 1], min(scene.ground_in(whole, foot), foot))
        return whole

    def _puddles(self, height: float) -> list[np.ndarray]:
        """Return a box over each pool once it has spread, which is `height` times as tall as it is wide."""
        shape = np.array([(-0.5, 0, -0.5), (0.5, height, 0.5)])
        return [box.mean(0) + width * shape for box, width in zip(self.pouring.pool_boxes, self.widths, strict=True)]

    @functools.cached_property
    def view(self) -> View:
        """A view from the side of its first jet, with room for the flames, at dusk."""
        (start, stop), time, bearing = self.pouring.span, self.scale.time, self.pouring.bearing
        after = (2.0 if self.explodes else 1.25 if self.pouring.streams else 2.75) * min(time, 3.5)
        seconds = max(min(stop, start + 6) + after, start + 2, 2.0)
        side = None if bearing is None else bearing + 95
        first_look, travel = max(start + 0.5 * time, 0), self.pouring.travel
        return View(self.action, self.pouring.landings, side, seconds, first_look, lighting=DUSK, travel=travel)

    @functools.cached_property
    def limits(self) -> tuple[Box, Box | None]:
        """The box that its gas keeps to, and its core, as `gas_limit` gives them."""
        if self.given_limit:
            return Box(*box_round(self.given_limit).tolist()), None
        scene = copy.copy(self.pouring.scene)
        scene.camera = scene.camera or supplied_camera(scene, [self.view])
        ground = (
            self.action if self.explodes else bounds_of([self.pouring.subject, *self.pouring.arcs, *self._puddles(0.0)])
        )
        return gas_limit(scene, ground, self.scale.size, self.gas_cell, self.pouring.travel)

    @functools.cached_property
    def reach(self) -> np.ndarray:
        """The box that its liquid keeps to, in which solids are voxelised."""
        size = self.scale.size
        box = bounds_of([self.pouring.reach(0.6 * size, 2 * size), grown(self.action, 0.4 * size)])
        box[1, 1] = max(box[1, 1], self.limits[0].bounds[1, 1])  # Smoke must meet a ceiling.
        return box
