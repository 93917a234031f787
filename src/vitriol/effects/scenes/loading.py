"""Making a scene's parts, locators and curves from the prims of a file."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.core.boxes import bounds_of, longest_side
from vitriol.core.compute.memory import check_memory
from vitriol.core.deforming import Deforming, filled
from vitriol.core.errors import VitriolError
from vitriol.core.poses import Poses
from vitriol.core.tracks import transformed
from vitriol.effects.scenes.parts import HiddenMesh, Locator, Placed, SceneCurve, ScenePart
from vitriol.effects.scenes.substance_tags import tagged_bodies, tagged_densities, tagged_hollows, tagged_substances
from vitriol.formats.animations import remeshed
from vitriol.formats.curves import polylines
from vitriol.formats.meshes import PlacedParts, assets_by_part, place_part
from vitriol.formats.model import AnimationClip, Part, Unreadable
from vitriol.formats.opening import reading, to_world, warn_assumed, warn_of
from vitriol.formats.part_names import PartNames, short_names
from vitriol.formats.rigid_motion import rigid_moves
from vitriol.formats.scene_file import Prim, SceneFile
from vitriol.formats.scenes import TAGGED_SUFFIXES
from vitriol.shading.asset import Asset
from vitriol.shot.take import Take

_SOURCE = "file point"  # While a deforming part is split by material, this attribute numbers its points.
_FAR = 30  # So many of its own lengths from zero, float32 is too coarse for a deforming part.


def stage_length(file: SceneFile, take: Take) -> int | Fraction | None:
    """Return the length, at 24 fps and normal speed, of a run that ends on a file's last frame."""
    if file.frames is None:
        return None
    first, last = file.frames
    count = last + 1 - (take.start if first <= take.start <= last else first)
    length = 24 * count * Fraction(take.time_scale) / Fraction(take.fps)
    return length if length.denominator > 1 else int(length)


class SceneLoader:
    """Places a file's prims in the world at a take's time zero, with their motion from then on."""

    def __init__(self, file: SceneFile, take: Take) -> None:
        self.file, self.take, self.rate = file, take, file.fps or take.fps
        self.space = np.eye(4)
        self.space[:3, :3] = to_world(file.space.unit, file.space.up)
        self.times = self._sample_times()
        self.seconds = file.shot_time(self.times, take)
        self.seconds[0] = 0.0
        self.substances, self.hollows = tagged_substances(file), tagged_hollows(file)
        self.bodies, self.densities = tagged_bodies(file), tagged_densities(file)
        self.asset_names, self.part_names, self.warned = PartNames(), PartNames(), set[str]()

    def contents(self) -> list[Placed]:
        """Return the scene's parts, and its hidden meshes, curves and locators."""
        prims = self.file.prims.values()
        with reading(self.file.path):
            shown = self._shown([prim for prim in prims if prim.kind == "mesh"])
            contents: list[Placed] = [*self._parts(shown)]
            hidden = set(prims).difference(shown)
            for prim in (prim for prim in prims if prim.kind != "group"):
                contents.append(self._locator(prim))
                if prim.kind == "curves":
                    contents.append(self._curve(prim))
                elif prim.kind == "mesh" and prim in hidden:
                    contents.append(HiddenMesh(prim.path, functools.partial(self._hidden, prim)))
        warn_assumed(self.file.path, self.file.model.assumed, None, None, self.file.model.metres)
        self._note_timing()
        self.warn()
        return contents

    def warn(self) -> None:
        """Give the notes that reading has added."""
        notes = [note for note in (*self.file.model.notes, *self.file.model.material_notes) if note not in self.warned]
        self.warned.update(notes)
        warn_of(self.file.path, notes)

    def transforms(self, prim: Prim) -> np.ndarray:
        """Return a prim's transforms to metres with Y up: one for each of `times`, or just one if it stays still."""
        matrices = prim.transforms(self.times)
        if not np.isfinite(matrices).all():
            raise Unreadable(f"has transform values that are NaN or infinite on {prim.path}", "Remove them.")
        return self.space @ (matrices[:1] if (matrices == matrices[0]).all() else matrices)

    def is_shown(self, prim: Prim) -> bool:
        """Return whether a prim shows on the first frame, which comes after time zero."""
        shown = prim.shown(self.times)
        return bool(shown[min(self._first, len(shown) - 1)])

    @functools.cached_property
    def _first(self) -> int:
        return int(np.searchsorted(self.times, (self.take.start + 0.01) / self.rate)) - 1

    def _sample_times(self) -> np.ndarray:
        """Return time zero, each frame up to the last key, and the keys between frames."""
        zero, keys = self.take.start - 1, self.file.keys * self.rate
        if not len(keys):
            return np.array([zero / self.rate])
        last = max(keys[-1] if self.file.frames is None else min(keys[-1], self.file.frames[1] + 1), zero + 1)
        frames = filled(np.array([zero, math.ceil(last - 0.01)], float), 1)
        between = keys[(keys > zero) & (keys < last + 0.01) & (np.abs(keys - np.rint(keys)) > 0.01)]
        between = between[np.diff(between, prepend=-np.inf) > 0.01]
        return np.sort(np.concatenate([np.rint(frames), between])) / self.rate

    def _note_timing(self) -> None:
        file, take, name = self.file, self.take, self.file.path.name
        if len(file.keys) and file.fps and abs(file.fps / take.fps - 1) > 1e-4:
            take.say(f"{name} is at {file.fps:g} fps. Its animation keeps its frame numbers at {take.fps:g} fps.")
        first, last = file.frames or (file.start, np.inf)
        if len(file.keys) and first is not None and not first <= take.start <= last:
            file.model.notes.append(
                f"it plays from frame {first}, and the run starts at {take.start}. "
                f"To start together, give --start {first}."
            )

    def _shown(self, prims: Sequence[Prim]) -> list[Prim]:
        if changing := [prim.path for prim in prims if len(set(prim.shown(self.times)[self._first :])) > 1]:
            others = f" and {len(changing) - 1:,} more" * (len(changing) > 1)
            self.file.model.notes.append(
                f"the visibility of {changing[0]}{others} is animated. "
                f"Effects and the preview keep it as it is on frame {self.take.start}."
            )
        return [prim for prim in prims if self.is_shown(prim)]

    def _locator(self, prim: Prim) -> Locator:
        matrices = self.transforms(prim)
        position, aim = matrices[0, :3, 3], matrices[0, :3, :3] @ prim.aim
        aim = aim / length if (length := np.linalg.norm(aim)) else np.array([0.0, 0.0, -1.0])
        poses = self._poses(prim.path, matrices, position)[0]
        return Locator(prim.path, tuple(position.tolist()), tuple(aim.tolist()), poses=poses)

    def _poses(self, name: str, matrices: np.ndarray, centre: np.ndarray) -> tuple[Poses | None, bool]:
        """Return the rigid motion nearest to some transforms, and whether they stretch as well."""
        if len(matrices) == 1:
            return None, False
        moves, stretched = rigid_moves(matrices[:, None], centre[None])
        return Poses([name], self.seconds, moves, centre[None]), bool(stretched.any())

    def _curve(self, prim: Prim) -> SceneCurve:
        matrices = self.transforms(prim)
        poses, stretches = self._poses(prim.path, matrices, matrices[0, :3, 3])

        def lines() -> list[np.ndarray]:
            with reading(self.file.path):
                found = polylines(self.file.model, self._placed(prim, 0), self.space[:3, :3])
                if not found:
                    raise Unreadable(f"has no curves of any length in {prim.path}")
            if prim.deforms or stretches:
                self.file.model.notes.append(f"the curves of {prim.path} change shape, and keep that of time zero.")
            self.warn()
            return found

        return SceneCurve(prim.path, _OnDemand(lines), poses=poses)

    def _hidden(self, prim: Prim) -> list[ScenePart]:
        with reading(self.file.path):
            parts = list(self._parts([prim]))
        self.warn()
        return parts

    def _placed(self, prim: Prim, sample: int) -> list[Part]:
        """Return a prim's parts in the file's world at one of `times`."""
        assert prim.parts_at is not None
        matrices = prim.transforms(self.times)
        matrix = matrices[min(sample, len(matrices) - 1)]
        return [replace(part, transform=matrix @ part.transform) for part in prim.parts_at(self.times[sample])]

    def _faces(self, prim: Prim, sample: int) -> list[Part]:
        return [part for part in self._placed(prim, sample) if (part.counts >= 3).any()]

    def _first_faces(self, prim: Prim) -> list[Part]:
        """Return a mesh's parts at time zero, or else when it first has faces."""
        return next(filter(None, (self._faces(prim, n) for n in range(len(self.times) if prim.deforms else 1))), [])

    def _parts(self, prims: Sequence[Prim]) -> Iterator[ScenePart]:
        shapes = {prim: self._first_faces(prim) for prim in prims}
        shapes = {prim: parts for prim, parts in shapes.items() if parts}
        corners = sum(len(part.indices) for parts in shapes.values() for part in parts)
        limits.CORNERS.check(f"{self.file.path}, with its instances,", corners, "Export fewer of them.", bytes_each=50)
        own = [parts[0].name if len(parts) == 1 else prim.path.rpartition("/")[2] for prim, parts in shapes.items()]
        names = short_names(own, [prim.path for prim in shapes])
        placed: PlacedParts = []
        instances: dict[Any, Any] = {}
        for (prim, parts), name in zip(shapes.items(), names, strict=True):
            placed += self._triangulated(prim, parts, name, instances)
        guess = len(placed) == 1 or self.file.path.suffix.lower() not in TAGGED_SUFFIXES  # set.png is a thumbnail.
        assets = iter(assets_by_part(self.file.model, placed, self.asset_names, guess))
        for (prim, parts), name in zip(shapes.items(), names, strict=True):
            groups = [next(assets) for _ in parts]
            wanted = groups[0][0].name if sum(map(len, groups)) == 1 else name
            yield self._moving(prim, self.part_names.claim(wanted), groups)

    def _triangulated(self, prim: Prim, parts: list[Part], name: str, instances: dict[Any, Any]) -> PlacedParts:
        """Return a prim's parts as triangles. `instances` keeps those of each shape, for its other copies."""
        placed: PlacedParts = []
        moves = len(self.transforms(prim)) > 1 or prim.deforms
        for part in parts:
            key = id(part.indices), id(part.points), np.linalg.det(part.transform[:3, :3]) < 0
            if key not in instances:
                part.check()
                self.file.model.notes += ["faces with under three corners are left out."] * bool(part.counts.min() < 3)
            label = part.materials[0][0] if len(parts) > 1 else ""
            numbers = {_SOURCE: np.arange(len(part.points))} if moves else {}
            part = replace(part, name=f"{name}_{label}" if label else name, attributes=part.attributes | numbers)
            mesh, material_of = instances[key] = place_part(part, self.space[:3, :3], instances.get(key))
            placed.append((part, mesh, material_of))
        return placed

    def _moving(self, prim: Prim, name: str, groups: list[list[Asset]]) -> ScenePart:
        """Return a part with its animation. `groups` has the assets of each of the prim's parts."""
        sources = [[asset.mesh.attributes.pop(_SOURCE, None) for asset in group] for group in groups]
        assets = [asset for group in groups for asset in group]
        substance, hollow = self.substances[prim.path], self.hollows[prim.path]
        body, density = self.bodies[prim.path], self.densities[prim.path]
        part = ScenePart(prim.path, name, assets, substance, None, prim.identity, hollow, body, density)
        if len(self.times) == 1 or (len(matrices := self.transforms(prim)) == 1 and not prim.deforms):
            return part
        poses, stretches = self._poses(name, matrices, part.bounds.mean(0))
        if not (prim.deforms or stretches):
            return replace(part, poses=poses)
        if (points := self._points(prim, sources)) is None:
            return self._remeshed(prim, part)
        if not (stretches or _bends(points, poses)):
            return replace(part, poses=poses)
        return replace(part, deforming=Deforming(part.mesh, self.seconds, points, hollow=hollow))

    def _points(self, prim: Prim, sources: list[list[Any]]) -> np.ndarray | None:
        """Return the points of a part's `mesh` at each time, or None if its faces change."""
        count = sum(len(used) for group in sources for used in group)
        check_memory(f"The animation of {prim.path}", 12.0 * count * len(self.times), "Export a shorter range.")
        points, first = np.empty((len(self.times), count, 3), np.float32), self._faces(prim, 0)
        for n in range(len(self.times)):
            parts = self._faces(prim, n) if n else first
            if not parts or len(parts) != len(first) or not all(map(Part.has_polygons_of, parts, first)):
                return None
            pairs = [(part, used) for part, group in zip(parts, sources, strict=True) for used in group]
            now = np.concatenate([transformed(self.space @ p.transform, p.points[used]) for p, used in pairs])
            if points.dtype == np.float32 and np.abs(now).max() > _FAR * longest_side(bounds_of([now])) > 0:
                points = points.astype(np.float64)
            points[n] = now
        if not np.isfinite(points).all():
            raise VitriolError(f"{self.file.path} has points that are NaN or infinite in {prim.path}. Remove them.")
        return points

    def _remeshed(self, prim: Prim, part: ScenePart) -> ScenePart:
        """Return a part whose faces change. The preview shows it in its first material."""
        samples = {time: n for n, time in enumerate(self.times)}

        def parts_at(time: float) -> list[Part]:
            return [
                replace(each, materials=[("", None)], material_of=None) for each in self._faces(prim, samples[time])
            ]

        animation = remeshed(self.file.model, AnimationClip("", self.times, parts_at), self.space[:3, :3], self.seconds)
        animation.hollow, first = part.hollow, part.assets[0]
        return replace(part, assets=[replace(first, mesh=part.mesh)], deforming=animation)


def _bends(points: np.ndarray, poses: Poses | None) -> bool:
    """Return whether (t, n, 3) points do more than follow some poses. A bound skin may never leave its rest pose."""
    slack = 3e-6 * longest_side(bounds_of(points[:1])) + 2e-7 * float(np.abs(points).max())
    moves = np.tile(np.eye(4), (len(points), 1, 1)) if poses is None else poses.transforms[:, 0]
    return any(np.abs(transformed(move, points[0]) - points[n]).max() > slack for n, move in enumerate(moves))


class _OnDemand(Sequence[np.ndarray]):
    """Curves that are read when they are first used, since a set may hold hair that no effect names."""

    def __init__(self, read: Any) -> None:
        self._read = functools.cache(read)

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __len__(self) -> int:
        return len(self._read())
