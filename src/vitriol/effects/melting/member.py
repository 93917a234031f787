"""A melt in a meeting: its coarse liquid, and the drips and meshes that follow that."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vitriol.core.boxes import corners_of, grown, overlaps
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Track, translation
from vitriol.effects.build import Build
from vitriol.effects.framing import Lighting, View, bearing_of, supplied_camera
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import Member
from vitriol.effects.meetings.share import Share
from vitriol.effects.melting import meshes
from vitriol.effects.melting.drips import cavity_at, drip_size, drip_spots, woken
from vitriol.effects.melting.model import MeltModel, united
from vitriol.effects.melting.slump import Slump
from vitriol.effects.melting.table import Table
from vitriol.effects.scenes.parts import ScenePart, posed
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.travel import Travel
from vitriol.effects.settings import Mask
from vitriol.formats.meshes import load_mesh
from vitriol.geometry.shapes import Box
from vitriol.post.deform.push import Push
from vitriol.post.merge.palette import paint_widths
from vitriol.shading.lights import Sky
from vitriol.shading.looks.molten import melted, unmelted
from vitriol.shading.looks.scorch import scorched
from vitriol.shading.looks.substances import SUBSTANCES, Substance
from vitriol.shading.materials import Material
from vitriol.shading.overpaint import PAINT
from vitriol.shot.clips import Clip
from vitriol.sim.liquids.animating import Animate
from vitriol.sim.liquids.cues import Cue, Wake
from vitriol.sim.liquids.steering import Steer
from vitriol.sim.masks import near
from vitriol.sim.particles.sources import Fill
from vitriol.sim.region import as_list
from vitriol.sim.simulation import Operator
from vitriol.sim.where import Where

if TYPE_CHECKING:
    from vitriol.effects.melting.effect import Melting, Pose

_FEWEST_CELLS = 24  # Along a model, under which its pool has no depth.
_POSES = ("pose", "poses", "push", "pushes")


class MeltMember(Member):
    """Some `parts` that melt as one body, and the table under them."""

    effect: "Melting"
    pass_name, set_name, most_cells = "slump", "table", 18_000

    def __init__(self, melting: "Melting", scene: Scene, parts: Sequence[ScenePart]) -> None:
        self.hollow = next((e for e in (melting.hollow, *(part.hollow for part in parts)) if e is not None), None)
        model, substance = MeltModel.of(parts, scene, melting.start, self.hollow), _substance(parts, scene)
        scale = scene.scale(model.size)
        # Under a beat of a second a melt would be over before it was seen. A large one is slower, to have weight.
        beat = math.sqrt(max(scale.time, 1.0)) / melting.pace
        self.liquid = "metal" if substance.kind == "metal" else substance.name
        self.slump = Slump(model, substance, self.liquid, scene.gravity, melting.start, beat, melting.stiffness)
        if model.character is not None:
            for name in (name for name in _POSES if _is_given(getattr(melting, name))):
                raise VitriolError(
                    f"{parts[0].path} deforms, so Melting's {name} has no place. Put it in the animation."
                )
        table = Table.under(self.slump, scene, melting.hole)
        subject = model.bounds if model.travel is None else model.travel.at(melting.start)
        super().__init__(melting, scene, scale, subject, table.reach, model.cell)
        self.travel = self._followed(self.slump)
        self._masked_at = melting.start if model.character is None else None  # On a character, masks ride its mesh.
        self.view = self._view(self.slump, table)
        self.table = table.facing(self._side(self.view))
        self.substance, self.kelvin, self.open_air = substance, self.slump.kelvin(1), [subject]
        self.volume, self.coarsest = abs(model.body.volume), model.size / _FEWEST_CELLS

    def damages(self, reach: np.ndarray) -> Mapping[ScenePart, Substance | None]:
        return {part: part.substance for part in self.table.damaged}

    def share(self, meeting: Meeting) -> Share:
        slump, table = self._settled(meeting), self.table
        directing = [*self._directing(slump, self._filled(meeting)), *table.cuts(meeting.set_name)]
        kept = self._region(self.effect.protect, slump.model)
        share = slump.share(directing, table.pools, table.reach, meeting.reach, kept, self.effect.steady)
        chars = meeting.is_shared and self.effect.scorch and table.burns
        marking = [table.scorch(meeting.set_name, self.effect.scorch)] if chars else []
        return replace(share, elements={**share.elements, **table.floor(meeting)}, marking=marking)

    def own_marks(self, meeting: Meeting, build: Build) -> Clip | None:
        chars = not meeting.is_shared and self.effect.scorch and self.table.burns
        return build.simulate("scorch", self.table.scorching(self.effect.scorch)) if chars else None

    def look(self, meeting: Meeting, part: ScenePart, material: Material) -> Material:
        return scorched(material, 0.12 * self.scale.size, part.substance or "wood", glow=0.5, light=1)

    def finish(self, meeting: Meeting, live: Clip, build: Build) -> None:
        slump, table = self._settled(meeting), self.table
        foot = table.level if slump.model.character is None else slump.model.bounds[0, 1]
        drips = self._drips(build, slump, table.side, foot)
        table.add(self.scene, build)
        self._mesh(build, slump, live, self._filled(meeting), drips, table.lowest)
        build.draw("source", "melt", slump.model.mesh)
        build.draw("limit", "melt", Box(*meeting.reach.tolist()))
        for name in ("protect", "first"):
            build.draw("mask", name, *self.scene.shapes_in(getattr(self.effect, name), self._masked_at))
        build.draw_voxel("melt", slump.model.bounds[1], meeting.cell)
        build.views.append(self.view)

    def _settled(self, meeting: Meeting) -> Slump:
        """Return its slump under the meeting's name for it, with a body that the meeting's voxels can fill."""
        model = self.slump.model
        if meeting.cell != model.cell:
            model = MeltModel.of(model.parts, self.scene, self.effect.start, self.hollow, meeting.cell)
        return replace(self.slump, model=model, liquid=meeting.names[self])

    def _filled(self, meeting: Meeting) -> float:
        """Return when it turns to pinned liquid: early if other liquid must meet it, and late beside a mover."""
        start, near = self.effect.start, [*self.slump.model.parts, *self.scene.near(self.reach)]
        if self.slump.model.character is not None:  # It is carried along, and is no obstacle that stands early.
            return 0.0 if meeting.is_shared else start
        if any(part.poses or part.deforming for part in near):
            return start
        return 0.0 if meeting.is_shared else max(start - 0.5, 0.0)

    def _followed(self, slump: Slump) -> Travel | None:
        """Return a character's travel as a camera should follow it: to where it sinks, unless some of it goes on."""
        travel = slump.model.travel
        if travel is None or self.effect.cues or as_list(self.effect.protect):
            return travel
        times = np.arange(0, slump.end + 1, 1 / 24)
        late = np.clip((times - slump.halt) / slump.beat + 0.5, 0, 1)
        slowed = np.minimum(times, slump.halt - slump.beat / 2) + slump.beat * late * (1 - late / 2)
        return replace(travel, times=times, boxes=travel.at(slowed))

    def _view(self, slump: Slump, table: Table) -> View:
        model, bounds = slump.model, self.subject
        wide, _, deep = sides = np.ptp(bounds, axis=0)
        front = (105.0 if deep > 1.2 * wide else 15.0) if self.effect.side is None else self.effect.side
        subject = grown(bounds, np.multiply(0.15 * model.size, (1, 0, 1)))
        subject[0, 1] = min(subject[0, 1], table.level - (0.15 * model.size if table.radius else 0))
        lighting = Lighting(Lighting().lights[:1], Sky.studio(0.6))  # Gloss needs something to mirror.
        spots = np.vstack([corners_of(grown(bounds, -0.15 * sides)), bounds.mean(0)])
        return View(subject, spots, front + 30, slump.end, slump.after(1.5), 16.0, lighting, self.travel)

    def _side(self, view: View) -> float:
        """Return the side that shows, in whole steps, so that a nudge of the camera simulates nothing again."""
        if self.effect.side is not None:
            return self.effect.side
        camera = self.scene.camera or supplied_camera(self.scene, [view])
        return 45.0 * round((bearing_of(camera.at(self.effect.start).position - view.subject.mean(0)) or 0.0) / 45)

    def _directing(self, slump: Slump, filled: float) -> list[Operator]:
        """Return the operators that fill the model, wake it and steer it."""
        model, over = slump.model, 0.4 * slump.beat
        first = self._region(self.effect.first, model)
        cues = [] if first is None else [Cue(self.effect.start, first, over, name="first")]
        cues += self.effect.cues or [Cue(self._sweep_start(slump), over=over, sweep=self._front(slump))]
        steps: list[Operator] = [self._source(slump, filled), Wake(slump.liquid, cues)]
        poses = dict(self.effect.poses)
        if self.effect.pose is not None:
            poses[slump.after(0.85) if self.effect.pose_time is None else self.effect.pose_time] = self.effect.pose
        if poses:
            given = {time: self._pose(model, pose) for time, pose in poses.items()}
            steps.append(Steer(slump.liquid, model.mesh, given, self.effect.start, release=0.25 * slump.beat))
        return steps

    def _source(self, slump: Slump, filled: float) -> Operator:
        model, thicken = slump.model, self.effect.thicken
        if model.character is not None:
            return Animate(slump.liquid, model.character, filled, where=slump.firm, thicken=thicken)
        return Fill(slump.liquid, model.body if thicken else model.mesh, filled, name="the model", rest=True)

    def _sweep_start(self, slump: Slump) -> float:
        return slump.after(1.0) if as_list(self.effect.first) else self.effect.start

    def _front(self, slump: Slump) -> list[float] | None:
        """Return the velocity of the sweep, unless it is instant."""
        seconds = 0.5 * slump.beat if self.effect.crossing is None else self.effect.crossing
        direction = np.divide(self.effect.sweep, np.linalg.norm(self.effect.sweep))
        length = max(np.ptp(slump.model.mesh.world_points @ direction), slump.model.cell)
        return (direction * length / seconds).tolist() if seconds else None

    def _drips(self, build: Build, slump: Slump, side: float, level: float) -> list[Clip]:
        model, size, front = slump.model, drip_size(slump.model), self._front(slump)
        kept = self.scene.shapes_in(self.effect.protect, self._masked_at)
        cues = () if model.character is None else self.effect.cues  # What is cold must stay as it is animated.
        spots = drip_spots(model, side, self.effect.drips, kept, cues) if self.effect.drips else np.zeros((0, 3))
        if len(spots) < self.effect.drips:
            self.scene.take.say(f"{model.parts[0].path} has room for {len(spots)} of its {self.effect.drips} drips.")
        clips = []
        for number, spot in enumerate(spots):
            time = min([cue.time for cue in self.effect.cues], default=self._sweep_start(slump))
            time = woken(model, spot[None], cues)[0] if cues else time
            if front is not None and not self.effect.cues:
                time += (spot @ front - (model.mesh.world_points @ front).min()) / np.dot(front, front)
            time += slump.beat * (0.2 + 0.8 * (0.382 * number % 1))  # The golden section staggers any number of them.
            cavity = cavity_at(spot, side, size)
            name = f"drip_{number + 1}" if number else "drip"
            clips.append(build.simulate(name, slump.drip(cavity, size, float(time), level)))
            build.draw("source", "drip", cavity)
        return clips

    def _mesh(self, build: Build, slump: Slump, coarse: Clip, filled: float, drips: list[Clip], level: float) -> None:
        model, pushes = slump.model, list(self.effect.pushes)
        if self.effect.push is not None:
            growing = Track({slump.after(0.5): 0.0, slump.after(1.3): 1.0}, "smooth")
            pushes.append(
                Push(
                    self._pose(model, self.effect.push),
                    growing if self.effect.push_amount is None else self.effect.push_amount,
                )
            )
        fine, pushes = meshes.bendable(model, pushes)
        assets = [(part, asset) for part in model.parts for asset in part.assets]
        names = ["melt" if len(assets) == 1 else f"melt/{asset.name}" for _, asset in assets]
        stored, character = dict(zip(names, model.assets, strict=True)), model.character
        poses = [part.poses if character is None else None for part, _ in assets]
        originals = meshes.Originals(stored, poses, self.effect.start, character)
        if character is None:
            moved = meshes.deform(fine, originals, coarse, slump.liquid, filled, pushes)
        else:
            moved = meshes.deform_character(character, meshes.labelled(model), model.cell, coarse, slump.liquid, filled)
        moved = build.add("deform", moved)
        cell, size = model.cell / self.effect.detail, drip_size(model)
        own = [unmelted(asset.material, part.substance or slump.substance, model.size) for part, asset in assets]
        carried = paint_widths([replace(a, material=each) for (_, a), each in zip(assets, own, strict=True)])
        paints = own if carried else None
        merged = build.add(
            "merge", meshes.merge(fine, originals, cell, coarse, slump.liquid, moved, drips, size, level, paints)
        )
        for name, (part, asset) in zip(stored, assets, strict=True):
            look = melted(asset.material, part.substance or slump.substance, model.size, PAINT["color"] in carried)
            build.show(f"solids/{asset.name}", merged, name, look)
        if self.effect.deformed:
            build.show("model", moved, "model", None, hidden=True)

    def _pose(self, model: MeltModel, pose: "Pose") -> Mesh | np.ndarray:
        """Return a pose as a mesh or offsets. A copy that stands aside, as blend shapes do, is put back."""
        if isinstance(pose, str):
            pose = united(
                [posed(asset.mesh, part, self.effect.start) for part in self.scene.find(pose) for asset in part.assets]
            )
        elif isinstance(pose, Path):
            pose = load_mesh(pose)
        if not isinstance(pose, Mesh) or len(pose.points) != len(model.mesh.points):
            return pose
        if overlaps(pose.bounds, model.bounds):
            return pose
        aside = np.median(model.mesh.world_points - pose.world_points, 0)
        return replace(pose, transform=translation(aside) @ pose.transform)

    def _region(self, mask: Mask, model: MeltModel) -> Where | None:
        # A mesh may be one of those that melt, whose thin parts the liquid overfills.
        regions = [
            near(each, model.cell * isinstance(each, Mesh), rest=True)
            for each in self.scene.shapes_in(mask, self._masked_at)
        ]
        return functools.reduce(operator.or_, regions) if regions else None


def _is_given(setting: object) -> bool:
    return setting is not None and not (isinstance(setting, Sized) and not len(setting))


def _substance(parts: Sequence[ScenePart], scene: Scene) -> Substance:
    """Return what a body flows as: the substance of its largest part that has one."""
    for part in parts:
        if part.substance is not None and not part.substance.melting:
            known = ", ".join(name for name, each in SUBSTANCES.items() if each.melting and each.kind != "liquid")
            raise VitriolError(f"{part.path} is {part.substance.name}, which does not melt. Make it one of {known}.")
    by_size = sorted(parts, key=lambda part: -np.ptp(part.bounds, axis=0).sum())
    found = [part.substance for part in by_size if part.substance is not None] or [SUBSTANCES["wax"]]
    if layered := next((part for part in parts if len(part.layers) > 1), None):
        scene.take.say(f"All the layers of {layered.path} melt as {found[0].name}. Model a core that stays as a mesh.")
    if len({each.name for each in found}) > 1:
        scene.take.say(f"{parts[0].path} and the parts that melt with it all flow as {found[0].name}.")
    return found[0]
