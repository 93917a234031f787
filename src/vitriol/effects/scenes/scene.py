"""A scene: its parts by path, what they are made of, and how it is filmed."""

import copy
import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.boxes import bounds_of, overlaps
from vitriol.core.camera import Camera
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.core.remeshed import Remeshed
from vitriol.effects.scale import Scale
from vitriol.effects.scenes.lights import SceneLight, scene_lights
from vitriol.effects.scenes.loading import SceneLoader, stage_length
from vitriol.effects.scenes.own_camera import own_camera
from vitriol.effects.scenes.parts import HiddenMesh, Locator, Placed, SceneCurve, ScenePart, check_depths
from vitriol.effects.scenes.patterns import matching, outermost
from vitriol.effects.settings import Mask, Parts
from vitriol.formats.opening import Unit, Up
from vitriol.formats.scene_file import Playback, SceneFile
from vitriol.formats.scene_link import SceneLink
from vitriol.formats.scenes import read_scene
from vitriol.geometry.shapes import Shape
from vitriol.shading.asset import Asset
from vitriol.shading.lights import Light, Sky
from vitriol.shading.looks.substances import Substance, as_substance
from vitriol.shading.materials import BaseMaterial
from vitriol.shot.clips import Clip
from vitriol.shot.take import Delivery, Take
from vitriol.shot.timing import report_timing
from vitriol.sim.region import as_list, as_mesh

if TYPE_CHECKING:
    from vitriol.effects.build import Build
    from vitriol.effects.effect import Effect


@internal(
    "at_size", "bodies", "cell", "changed", "ground_in", "has_own_camera", "identities", "including", "lamps", "link",
    "least_size", "named", "near", "open_air", "parts_in", "proxies_in",
    "scale", "seen_at", "shapes_in", "standing", "taken", "with_open_air", "without",
)  # fmt: skip
class Scene:
    """A set for effects to act on. `Scene.load` reads one from a file.

    contents: assets, parts, locators and curves; or meshes, shapes and characters (`Deforming`) by name. An asset
        "jar" has the path "/jar".
    substances: by path or pattern, a `Substance`, its name, or None for an inert collider. A path stands for all that
        is under it too. In a pattern `*` is any text and `?` any letter, and one that does not begin with "/" may
        match from any level. A later entry wins.
    voxel_size: of liquids, in metres. By default it follows each effect's sources and what they hit.
    gravity: in m/s².
    floor: the height of an endless floor, in metres. Without one, liquid that falls out of the scene is drained.
    camera, lights, sky: those that are left out are supplied.
    frames: the shot's length at 24 fps. By default, that of its longest effect.
    dynamic: paths or patterns. Each mesh, group or point instance that one names is a free rigid body. A later entry
        wins, and in a dictionary False holds parts in place.
    densities: by path or pattern, in kg/m³. A free body with neither that nor a substance has wood's.
    """

    def __init__(
        self,
        contents: Sequence[Asset | Placed] | Mapping[str, Mesh | Shape | Deforming],
        take: Take,
        *,
        substances: Mapping[str, str | Substance | None] | None = None,
        voxel_size: float | None = None,
        gravity: float = 9.81,
        floor: float | None = None,
        camera: Camera | None = None,
        lights: Sequence[Light] | None = None,
        sky: Sky | None = None,
        frames: int | Fraction | None = None,
        dynamic: Parts | Mapping[str, bool] = (),
        densities: Mapping[str, float] | None = None,
    ) -> None:
        _check_take(take)
        check_positive("voxel_size", 1.0 if voxel_size is None else voxel_size)
        check_positive("gravity", gravity)
        check_range("floor", floor or 0.0, -1e9, 1e9)
        self.take, self.voxel_size, self.gravity, self.floor = take, voxel_size, gravity, floor
        self.camera, self.lights, self.sky, self.frames = camera, lights, sky, frames
        self.link: SceneLink | None = None
        self.identities: Mapping[str, str] = {}  # Of its file's prims, by path.
        placed = _placed(contents)
        self.parts = [each for each in placed if isinstance(each, ScenePart)]
        self.locators = [each for each in placed if isinstance(each, Locator)]
        self.curves = [each for each in placed if isinstance(each, SceneCurve)]
        self.lamps: list[SceneLight] = []
        self.has_own_camera = False
        self._hidden = [each for each in placed if isinstance(each, HiddenMesh)]
        self._taken: frozenset[str] = frozenset()
        self.open_air: Sequence[np.ndarray] = ()  # Boxes round the sources of the effect that is being built.
        self.least_size = 0.0  # Of that effect's action, in metres, if it is one region of a larger one.
        for pattern, given in (substances or {}).items():
            substance = None if given is None else as_substance(given, f"substance for {pattern}:")
            self._change({part: replace(part, substance=substance) for part in self.find(pattern)})
        for part in (part for part in self.parts if part.substance):
            part.check_topology()
        check_depths(self.parts)
        self._set_bodies(dynamic, {} if densities is None else densities)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | SceneFile,
        take: Take,
        *,
        substances: Mapping[str, str | Substance | None] | None = None,
        unit: Unit | None = None,
        up: Up | None = None,
        voxel_size: float | None = None,
        gravity: float = 9.81,
        floor: float | None = None,
        camera: Camera | str | None = None,
        lights: Sequence[Light] | None = None,
        sky: Sky | None = None,
        frames: int | None = None,
        dynamic: Parts | Mapping[str, bool] = (),
        densities: Mapping[str, float] | None = None,
        clip: str | None = None,
        repeat: int = 1,
    ) -> "Scene":
        """Read a scene from a USD or glTF file, or any other that `load_mesh` takes.

        Its frame range, rate, camera, lights, animation and tags are the shot's, unless others are given.

        unit, up: as for `load_mesh`.
        camera: a `Camera`, or the path of one of the file's.
        clip, repeat: which of a glTF file's animations to play, and how many times, as a cycle.
        """
        from vitriol.effects.tags.gathering import with_proper_names

        _check_take(take)
        if not isinstance(camera, Camera | str | None):
            raise VitriolError(f"A scene's camera is a {type(camera).__name__}; give a Camera, or a prim's path.")
        playback = Playback(clip, repeat, float(take.fps))
        file = path if isinstance(path, SceneFile) else with_proper_names(read_scene(path, unit, up, playback))
        report_timing(file.fps, file.start)
        loader = SceneLoader(file, take)
        scene = cls(
            loader.contents(), take, substances=substances, voxel_size=voxel_size, gravity=gravity, floor=floor,
            lights=lights, sky=sky, frames=stage_length(file, take) if frames is None else frames,
            dynamic=dynamic, densities=densities,
        )  # fmt: skip
        scene.link = SceneLink(file.path.absolute(), file.space, playback=file.playback)
        scene.identities = {path: prim.identity for path, prim in file.prims.items()}
        scene.lamps = scene_lights(loader) if lights is None else []
        scene.camera = camera if isinstance(camera, Camera) else own_camera(file, take, camera, scene.parts)
        scene.has_own_camera = scene.camera is not None and scene.camera is not camera
        return scene

    def find(self, pattern: str) -> list[ScenePart]:
        """Return the parts at or under a path, or that match a pattern. Hidden ones count only if all are hidden."""
        found = matching("mesh", pattern, [*self.parts, *self._hidden])
        if not (parts := self._parts_among(found)):
            raise VitriolError(f"{found[0].path} has no faces.")
        return parts

    def locator(self, path: str) -> Locator:
        """Return the one locator that a path or pattern names."""
        found = matching("locator", path, self.locators, under=False)
        if not all(each.path.startswith(f"{found[0].path}/") for each in found[1:]):  # Blender repeats a name below.
            raise VitriolError(
                f"'{path}' names {len(found)} prims, such as {found[0].path} and {found[1].path}. Name one."
            )
        return found[0]

    def curve(self, pattern: str) -> SceneCurve:
        """Return the curves at or under a path, or that match a pattern, as one. It moves as the first does."""
        found = matching("curve", pattern, self.curves)
        return replace(found[0], curves=[curve for each in found for curve in each.curves])

    def build(self, effect: "Effect", *others: "Effect") -> "Build":
        """Return the passes of effects, to read in passes of your own. Deliver this in their place.

        Only those that are built together meet.
        """
        from vitriol.effects.meetings.building import built

        return built(self, [effect, *others])

    def deliver(
        self,
        *effects: "Effect | Build",
        clips: Sequence[Clip] = (),
        still: Mapping[str, Mesh] | None = None,
        materials: Mapping[str, BaseMaterial] | None = None,
        names: Mapping[str, str] | None = None,
        passes: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> Delivery:
        """Return the scene with effects on it, for a shot to return.

        clips, still, materials: more to deliver, as in `Delivery`. A material replaces an element's own.
        names, passes: other names for elements and passes, as in `names={"acid": "liquid"}`, wherever it has them.
        settings: others of a `Delivery`, such as `camera` or `frames`, on which no simulation then depends.
        """
        from vitriol.effects.assembling import assemble

        return assemble(self, effects, clips, still or {}, materials or {}, names or {}, passes or {}, settings)

    # The rest is for effects.

    @property
    def standing(self) -> list[ScenePart]:
        """The parts that no effect has taken out of the set."""
        return [part for part in self.parts if part.path not in self._taken]

    @property
    def bodies(self) -> dict[str, list[ScenePart]]:
        """The standing parts of each free body, by its path."""
        found: dict[str, list[ScenePart]] = {}
        for part in self.standing:
            if part.body:
                found.setdefault(part.body, []).append(part)
        return found

    @property
    def taken(self) -> list[ScenePart]:
        """The others."""
        return [part for part in self.parts if part.path in self._taken]

    def with_open_air(self, boxes: Sequence[np.ndarray]) -> "Scene":
        """Return the scene with some boxes known to be in the open, so that what is closed round them is a room."""
        scene = copy.copy(self)
        scene.open_air = boxes
        return scene

    def at_size(self, size: float) -> "Scene":
        """Return the scene for one region of an effect, whose defaults follow the `size` of the whole."""
        scene = copy.copy(self)
        scene.least_size = size
        return scene

    def without(self, parts: Iterable[ScenePart]) -> "Scene":
        """Return the scene with some parts out of the set. They can still be found."""
        scene = copy.copy(self)
        scene._taken = self._taken | {part.path for part in parts}
        return scene

    def changed(self, parts: Mapping[ScenePart, ScenePart]) -> "Scene":
        """Return the scene with others in place of some of its parts."""
        (scene := copy.copy(self))._change(parts)
        return scene

    def including(self, parts: Sequence[ScenePart]) -> "Scene":
        """Return the scene with some parts in the set, though they were taken out or are hidden."""
        scene = copy.copy(self)
        scene.parts = list(dict.fromkeys([*self.parts, *parts]))
        scene._taken = self._taken - {part.path for part in parts}
        return scene

    def near(self, bounds: np.ndarray) -> list[ScenePart]:
        """Return the standing parts whose boxes overlap a box at any time."""
        parts = self.standing
        boxes = np.reshape([part.swept_bounds for part in parts], (-1, 2, 3))
        return list(itertools.compress(parts, overlaps(boxes, bounds)))

    def ground_in(self, box: np.ndarray, highest: float) -> float:
        """Return the height of its floor, or else of the foot of the lowest part in a box, if under `highest`."""
        if self.floor is not None:
            return self.floor
        return min([highest, *(part.swept_bounds[0, 1] for part in self.near(box))])

    def named(self, pattern: str) -> list[ScenePart] | SceneCurve | Locator:
        """Return the meshes that a path or pattern stands for, or else its curves, or else its locator."""
        found = matching("prim", pattern, [*self.parts, *self._hidden, *self.curves, *self.locators])
        if parts := self._parts_among(found):
            return parts
        return self.curve(pattern) if any(isinstance(each, SceneCurve) for each in found) else self.locator(pattern)

    def parts_in(self, mask: Mask | None) -> list[ScenePart]:
        """Return the parts that a mask names."""
        return [part for each in as_list(mask) if isinstance(each, str) for part in self.find(each)]

    def proxies_in(self, *masks: Mask | None) -> list[ScenePart]:
        """Return the parts that some masks name and that have no substance. They only mark a region."""
        return [part for mask in masks for part in self.parts_in(mask) if part.substance is None]

    def shapes_in(self, mask: Mask | None, time: float | None = None) -> list[Shape | Mesh]:
        """Return a mask as shapes and meshes: its parts at rest, or where they are at some `time`."""
        given = [each for each in as_list(() if mask is None else mask) if not isinstance(each, str)]
        if not all(isinstance(each, Shape | Mesh) for each in given):
            raise VitriolError("A mask must be a prim's path, a Shape or a Mesh, or a list of them.")
        return given + [part.mesh if time is None else part.mesh_at(time) for part in self.parts_in(mask)]

    def seen_at(self, point: np.ndarray, time: float) -> float:
        """Return about how many metres its camera sees round a point, or infinity if it has none.

        It goes in steps of a fifth, so that a nudge of the camera simulates nothing again.
        """
        if self.camera is None:
            return math.inf
        camera = self.camera.at(time)
        seen = 3 * math.dist(camera.position, point) * math.tan(math.radians(camera.fov) / 2)
        return 2 ** (round(4 * math.log2(seen)) / 4) if seen else math.inf

    def scale(self, size: float) -> Scale:
        return Scale(size, self.gravity)

    def cell(self, scale: Scale, draft: float, final: float) -> float:
        """Return the voxel size that was asked for, or else that of so many cells across an action."""
        return self.voxel_size or scale.cell(final if self.take.quality == "final" else draft)

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and highest corner of its parts at time zero."""
        return bounds_of([part.bounds for part in self.parts] or [np.zeros((1, 3))])

    def _change(self, parts: Mapping[ScenePart, ScenePart]) -> None:
        self.parts = [parts.get(part, part) for part in self.parts]

    def _set_bodies(self, dynamic: Parts | Mapping[str, bool], densities: Mapping[str, float]) -> None:
        if not isinstance(dynamic, str | Sequence | Mapping):
            raise VitriolError(f'A scene\'s dynamic is {dynamic!r}; give paths or patterns, as in ["crate*"].')
        if not isinstance(densities, Mapping):
            raise VitriolError('A scene\'s densities go by path or pattern, as in {"crate*": 300}.')
        for name, is_free in dynamic.items() if isinstance(dynamic, Mapping) else ((e, True) for e in as_list(dynamic)):
            self._change({p: replace(p, body=outermost(name, p) if is_free else "") for p in self.find(name)})
        for name, density in densities.items():
            check_range(f"The density of {name}", density, 1e-3, 1e6)
            if not (found := [part for part in self.find(name) if part.substance or part.body]):
                raise VitriolError(f"{name} has a density, and is neither dynamic nor of a substance. Make it one.")
            made_of = {p: p.substance and p.substance.with_density(density) for p in found}
            self._change({p: replace(p, substance=made_of[p], density=density) for p in found})

    def _parts_among(self, found: Sequence[Placed]) -> list[ScenePart]:
        shown = [each for each in found if isinstance(each, ScenePart)]
        return shown or [part for each in found if isinstance(each, HiddenMesh) for part in each.parts]


def _check_take(take: Take) -> None:
    if not isinstance(take, Take):
        raise VitriolError(f"A scene's take is a {type(take).__name__}; give the shot's first argument.")


def _part(name: str, given: Mesh | Shape | Deforming) -> ScenePart:
    if not isinstance(given, Deforming):
        return ScenePart(f"/{name}", name, [Asset(name, as_mesh(given))])
    mesh = given.mesh if not isinstance(given, Remeshed) else max(given.meshes, key=lambda each: len(each.faces) > 0)
    return ScenePart(f"/{name}", name, [Asset(name, mesh, given.material)], deforming=given, hollow=given.hollow)


def _placed(contents: Sequence[Asset | Placed] | Mapping[str, Mesh | Shape | Deforming]) -> list[Placed]:
    if isinstance(contents, Mapping) and all(isinstance(each, Mesh | Shape | Deforming) for each in contents.values()):
        contents = [_part(name, given) for name, given in contents.items()]
    if isinstance(contents, Mapping | str | os.PathLike) or not all(isinstance(e, Asset | Placed) for e in contents):
        raise VitriolError("A scene takes a list of assets, or meshes and shapes by name. For a file, use Scene.load.")
    placed = [ScenePart(f"/{e.name}", e.name, [e]) if isinstance(e, Asset) else e for e in contents]
    seen = set()
    for name in (asset.name for each in placed if isinstance(each, ScenePart) for asset in each.assets):
        if name in seen:
            raise VitriolError(f"Two of a scene's assets are named '{name}'. Rename one.")
        seen.add(name)
    return placed
