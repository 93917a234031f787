"""A model that heats, sags, drips and pools, on cue and with its detail kept (Dwivedi and others 2020)."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np

from vitriol.core.boxes import corners_of, grown, overlaps
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Number, Track, translation
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect
from vitriol.effects.framing import Lighting, View, bearing_of, supplied_camera
from vitriol.effects.melting import meshes
from vitriol.effects.melting.drips import cavity_at, drip_size, drip_spots
from vitriol.effects.melting.model import MeltModel, united
from vitriol.effects.melting.slump import Slump
from vitriol.effects.melting.table import Table
from vitriol.effects.scenes.parts import ScenePart, posed
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.settings import VECTOR, Mask, Parts, Point
from vitriol.formats.meshes import load_mesh
from vitriol.geometry.shapes import Box
from vitriol.post.deform.push import Push
from vitriol.shading.lights import Sky
from vitriol.shading.looks.molten import melted
from vitriol.shading.looks.substances import SUBSTANCES, Substance
from vitriol.shot.clips import Clip
from vitriol.shot.parameters import Range
from vitriol.sim.liquids.cues import Cue, Wake
from vitriol.sim.liquids.steering import Steer
from vitriol.sim.particles.sources import Fill
from vitriol.sim.region import as_list
from vitriol.sim.simulation import Operator
from vitriol.sim.where import Where, near

Pose: TypeAlias = str | Path | Mesh | np.ndarray
"""A model with its points moved: a prim's path, a file or a mesh; or (n, 3) offsets in metres."""


@dataclass(frozen=True, eq=False)
class Melting(Effect):
    """Parts that heat, sag, drip and pool as one body, and if they are hot burn through the table that they stand on.

    Its passes are "slump", "drip", "drip_2" and so on, "scorch", "deform" and "merge". It delivers its parts.
    """

    parts: Annotated[Parts, "A path or a pattern, or a list of them. With no substance they are wax."]
    _: KW_ONLY
    start: Annotated[float, "When it begins, in seconds from the shot's time zero.", Range(0, 1e6)] = 0.1
    pace: Annotated[float, "How fast it all goes. At 1 it takes about 3 s, or 6 s at 50 m.", Range(0.01, 20)] = 1.0
    sweep: Annotated[Point, "The direction in which the heat crosses it.", VECTOR] = (0.0, -1.0, 0.0)
    crossing: Annotated[float | None, "The seconds that takes; 0 heats it all at once.", Range(0, 1e6)] = None
    first: Annotated[Mask, "Regions that melt before the sweep begins."] = ()
    protect: Annotated[Mask, "Regions that stay solid, and ride the melt down."] = ()
    cues: Annotated[Sequence[Cue], "In place of the sweep. What none of them reaches never moves."] = ()
    stiffness: Annotated[float, "Multiplies its viscosity.", Range(0.01, 1e3)] = 1.0
    steady: Annotated[Number, "How hard it is kept upright; 0 lets it topple.", Range(0, 1)] = 0.5
    pose: Annotated[Pose | None, "A key pose to pass through: a prim or a file with its points moved."] = None
    pose_time: Annotated[float | None, "When it reaches that pose, in seconds.", Range(0, 1e6)] = None
    poses: Annotated[Mapping[float, Pose], "More key poses, by their times."] = field(default_factory=dict)
    push: Annotated[Pose | None, "A pose of fine features, such as an open mouth, which simulates nothing."] = None
    push_amount: Annotated[Number | None, "How much of it shows. By default it grows as the model softens."] = None
    pushes: Annotated[Sequence[Push], "More of those."] = ()
    drips: Annotated[int, "How many drips run down it.", Range(0, 50)] = 5
    side: Annotated[
        float | None, "Where its drips and hole are, in degrees from +Z toward +X. By default, toward the camera.",
        Range(-360, 360),
    ] = None  # fmt: skip
    hole: Annotated[
        Number | None, "The last radius of the table's hole, in metres, or its keys; 0 for none. By default, what "
        "glows burns one in a thin table that is flammable.", Range(0, 1e5),
    ] = None  # fmt: skip
    scorch: Annotated[float, "Multiplies how far what glows chars a flammable table.", Range(0, 2)] = 1.0
    hollow: Annotated[bool | None, "Whether an open mesh is a vessel or a body. By default, as it looks."] = None
    thicken: Annotated[bool, "Widen thin walls so that they can flow. If not, it keeps its volume or is refused."] = (
        True
    )
    detail: Annotated[float, "Meshing cells along each of the liquid's.", Range(1, 12)] = 3.0
    deformed: Annotated[bool, 'Also deliver it with a fixed point count, hidden, as "model".'] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not as_list(self.parts):
            raise VitriolError('Melting has no parts. Give a path or a pattern, as in "/World/bust".')
        if not any(self.sweep):
            raise VitriolError("Melting's sweep is zero; give a direction. To heat it all at once, set crossing to 0.")
        for name, kind in (("cues", Cue), ("pushes", Push)):
            if not isinstance(given := getattr(self, name), Sequence) or not all(isinstance(e, kind) for e in given):
                raise VitriolError(f"Melting's {name} must be a list of vt.{kind.__name__}.")
        if not isinstance(self.poses, Mapping):
            raise VitriolError('Melting\'s poses must map times to poses, as in {1.0: "/World/nod"}.')
        for name, needed in (("pose_time", "pose"), ("push_amount", "push")):
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise VitriolError(f"Melting has a {name} and no {needed}. Give one, or leave it out.")
        if self.cues:
            self._refuse_unused("sweep crossing", "does nothing, since its cues replace the sweep. Leave it out.")
        if any(cue.time < self.start for cue in self.cues):
            raise VitriolError(f"One of Melting's cues is before its start, {self.start:g} s. Make that earlier.")

    @property
    def starts(self) -> list[float]:
        return [self.start]

    def takes(self, scene: Scene) -> Sequence[ScenePart]:
        """Beside what melts, its poses and any mask with no substance are no part of the set."""
        return [*scene.parts_in(self.parts), *self._pose_parts(scene), *scene.proxies_in(self.protect, self.first)]

    def build(self, scene: Scene, build: Build) -> None:
        others = self._pose_parts(scene)
        if not (parts := [part for part in dict.fromkeys(scene.parts_in(self.parts)) if part not in others]):
            raise VitriolError(f"All of {self.parts} is a pose, so nothing is left to melt. Make the pose a copy.")
        hollow = next((each for each in (self.hollow, *(part.hollow for part in parts)) if each is not None), None)
        model = MeltModel.of(parts, scene, self.start, hollow)
        # Under a beat of a second a melt would be over before it was seen. A large one is slower, to have weight.
        beat = math.sqrt(max(scene.scale(model.size).time, 1.0)) / self.pace
        slump = Slump(model, _substance(parts, scene), scene.gravity, self.start, beat, self.stiffness)
        table = Table.under(slump, scene, self.hole)
        build.view = self._view(slump, table)
        side = self._side(scene, build.view)
        table = table.facing(side)

        moves = any(part.poses or part.deforming for part in [*parts, *scene.near(table.reach)])
        filled = self.start if moves else max(self.start - 0.5, 0.0)  # Pinned liquid would be in a mover's way.
        directing = [*self._directing(scene, slump, filled), *table.cuts]
        kept = self._region(scene, self.protect, model)
        setup = slump.setup(directing, table.solids(scene), table.pool, table.reach, kept, self.steady)
        coarse = build.simulate("slump", setup)
        drips = self._drips(scene, build, slump, side, table.level)
        table.add(scene, build, coarse, self.scorch)
        self._mesh(scene, build, slump, coarse, filled, drips, table.level)

        build.draw("source", "melt", model.mesh)
        build.draw("limit", "melt", Box(*table.reach.tolist()))
        for name in ("protect", "first"):
            build.draw("mask", name, *scene.shapes_in(getattr(self, name), self.start))
        build.draw_voxel("melt", model.bounds[1], model.cell)

    def _view(self, slump: Slump, table: Table) -> View:
        model = slump.model
        wide, _, deep = sides = np.ptp(model.bounds, axis=0)
        front = (105.0 if deep > 1.2 * wide else 15.0) if self.side is None else self.side
        subject = grown(model.bounds, np.multiply(0.15 * model.size, (1, 0, 1)))
        subject[0, 1] = min(subject[0, 1], table.level - (0.15 * model.size if table.radius else 0))
        lighting = Lighting(Lighting().lights[:1], Sky.studio(0.6))  # Gloss needs something to mirror.
        spots = np.vstack([corners_of(grown(model.bounds, -0.15 * sides)), model.bounds.mean(0)])
        return View(subject, spots, front + 30, slump.after(3.4), slump.after(1.5), 16.0, lighting)

    def _side(self, scene: Scene, view: View) -> float:
        """Return the side that shows, in whole steps, so that a nudge of the camera simulates nothing again."""
        if self.side is not None:
            return self.side
        camera = scene.camera or supplied_camera(scene, [view])
        return 45.0 * round((bearing_of(camera.position - view.subject.mean(0)) or 0.0) / 45)

    def _directing(self, scene: Scene, slump: Slump, filled: float) -> list[Operator]:
        """Return the operators that fill the model, wake it and steer it."""
        model, over = slump.model, 0.4 * slump.beat
        first = self._region(scene, self.first, model)
        cues = [] if first is None else [Cue(self.start, first, over, name="first")]
        cues += self.cues or [Cue(self._sweep_start(slump), over=over, sweep=self._front(slump))]
        steps: list[Operator] = [
            Fill(slump.liquid, model.body if self.thicken else model.mesh, filled, name="the model", rest=True),
            Wake(slump.liquid, cues),
        ]
        poses = dict(self.poses)
        if self.pose is not None:
            poses[slump.after(0.85) if self.pose_time is None else self.pose_time] = self.pose
        if poses:
            given = {time: self._pose(scene, model, pose) for time, pose in poses.items()}
            steps.append(Steer(slump.liquid, model.mesh, given, self.start, release=0.25 * slump.beat))
        return steps

    def _sweep_start(self, slump: Slump) -> float:
        return slump.after(1.0) if as_list(self.first) else self.start

    def _front(self, slump: Slump) -> list[float] | None:
        """Return the velocity of the sweep, unless it is instant."""
        seconds = 0.5 * slump.beat if self.crossing is None else self.crossing
        direction = np.divide(self.sweep, np.linalg.norm(self.sweep))
        length = max(np.ptp(slump.model.mesh.world_points @ direction), slump.model.cell)
        return (direction * length / seconds).tolist() if seconds else None

    def _drips(self, scene: Scene, build: Build, slump: Slump, side: float, level: float) -> list[Clip]:
        model, size, front = slump.model, drip_size(slump.model), self._front(slump)
        spots = drip_spots(model, side, self.drips, scene.shapes_in(self.protect, self.start)) if self.drips else ()
        if len(spots) < self.drips:
            scene.take.say(f"{model.parts[0].path} has room for {len(spots)} of its {self.drips} drips.")
        clips = []
        for number, spot in enumerate(spots):
            time = min([cue.time for cue in self.cues], default=self._sweep_start(slump))
            if front is not None and not self.cues:
                time += (spot @ front - (model.mesh.world_points @ front).min()) / np.dot(front, front)
            time += slump.beat * (0.2 + 0.8 * (0.382 * number % 1))  # The golden section staggers any number of them.
            cavity = cavity_at(spot, side, size)
            name = f"drip_{number + 1}" if number else "drip"
            clips.append(build.simulate(name, slump.drip(cavity, size, float(time), level)))
            build.draw("source", "drip", cavity)
        return clips

    def _mesh(
        self, scene: Scene, build: Build, slump: Slump, coarse: Clip, filled: float, drips: list[Clip], level: float
    ) -> None:
        model, pushes = slump.model, list(self.pushes)
        if self.push is not None:
            growing = Track({slump.after(0.5): 0.0, slump.after(1.3): 1.0}, "smooth")
            pushes.append(
                Push(self._pose(scene, model, self.push), growing if self.push_amount is None else self.push_amount)
            )
        fine, pushes = meshes.bendable(model, pushes)
        assets = [(part, asset) for part in model.parts for asset in part.assets]
        stored = {"melt" if len(assets) == 1 else f"melt/{asset.name}": asset.mesh for _, asset in assets}
        originals = meshes.Originals(stored, [part.poses for part, _ in assets], self.start)
        moved = build.add("deform", meshes.deform(fine, originals, coarse, slump.liquid, filled, pushes))
        cell, size = model.cell / self.detail, drip_size(model)
        merged = build.add(
            "merge", meshes.merge(fine, originals, cell, coarse, slump.liquid, moved, drips, size, level)
        )
        for name, (part, asset) in zip(stored, assets, strict=True):
            look = melted(asset.material, part.substance or slump.substance, model.size)
            build.show(f"solids/{asset.name}", merged, name, look)
        if self.deformed:
            build.show("model", moved, "model", None, hidden=True)

    def _pose_parts(self, scene: Scene) -> list[ScenePart]:
        return scene.parts_in([each for each in (self.pose, self.push, *self.poses.values()) if isinstance(each, str)])

    def _pose(self, scene: Scene, model: MeltModel, pose: Pose) -> Mesh | np.ndarray:
        """Return a pose as a mesh or offsets. A copy that stands aside, as blend shapes do, is put back."""
        if isinstance(pose, str):
            pose = united([posed(asset.mesh, part, self.start) for part in scene.find(pose) for asset in part.assets])
        elif isinstance(pose, Path):
            pose = load_mesh(pose)
        if not isinstance(pose, Mesh) or len(pose.points) != len(model.mesh.points):
            return pose
        if overlaps(pose.bounds, model.bounds):
            return pose
        aside = np.median(model.mesh.world_points - pose.world_points, 0)
        return replace(pose, transform=translation(aside) @ pose.transform)

    def _region(self, scene: Scene, mask: Mask, model: MeltModel) -> Where | None:
        # A mesh may be one of those that melt, whose thin parts the liquid overfills.
        regions = [
            near(each, model.cell * isinstance(each, Mesh), rest=True) for each in scene.shapes_in(mask, self.start)
        ]
        return functools.reduce(operator.or_, regions) if regions else None


def _substance(parts: Sequence[ScenePart], scene: Scene) -> Substance:
    """Return what a body flows as: the substance of its largest part that has one."""
    for part in parts:
        if part.substance is not None and not part.substance.melting:
            known = ", ".join(name for name, each in SUBSTANCES.items() if each.melting and each.kind != "liquid")
            raise VitriolError(f"{part.path} is {part.substance.name}, which does not melt. Make it one of {known}.")
    by_size = sorted(parts, key=lambda part: -np.ptp(part.bounds, axis=0).sum())
    found = [part.substance for part in by_size if part.substance is not None] or [SUBSTANCES["wax"]]
    if len({each.name for each in found}) > 1:
        scene.take.say(f"{parts[0].path} and the parts that melt with it all flow as {found[0].name}.")
    return found[0]
