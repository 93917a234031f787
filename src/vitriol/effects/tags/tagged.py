"""A scene's file with all that its tags say, checked before any geometry is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.core.text import command_line
from vitriol.effects.effect import Effect
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.scenes.substance_tags import tagged_bodies, tagged_substances
from vitriol.effects.tags.gathering import Tags, gathered
from vitriol.effects.tags.names import EFFECTS, PRIM_TAGS, SCENE_TAGS
from vitriol.effects.tags.outline import Outline
from vitriol.effects.tags.requests import Request, requests_in
from vitriol.effects.tags.values import TagValues
from vitriol.formats.scene_file import Playback, SceneFile
from vitriol.formats.scenes import read_scene
from vitriol.shading.looks.substances import Substance
from vitriol.shot.take import Take
from vitriol.shot.timing import report_timing

READING = {"unit", "up", "clip", "repeat"}  # The settings that the file is read with.


@dataclass(frozen=True, eq=False)
class TaggedScene:
    """What a scene's tags say.

    settings: the scene-wide ones that are stated.
    substances, bodies: each mesh's substance, and the free body that it is in if any, by path.
    """

    file: SceneFile
    outline: Outline
    take: Take
    settings: Mapping[str, Any]
    substances: Mapping[str, Substance | None]
    requests: Sequence[Request]
    bodies: Mapping[str, str]

    @classmethod
    def read(cls, path: Path, take: Take, given: Mapping[str, Any]) -> "TaggedScene":
        """Read a file's tags. `given` has further values, by PRIM.TAG or a scene-wide name, which come first."""
        stated = {name: value for name, value in given.items() if name in SCENE_TAGS and value is not None}
        outline = Outline(_read(path, take, stated))
        report_timing(outline.file.fps, outline.file.start)
        tags = gathered(outline, {name: value for name, value in given.items() if name not in SCENE_TAGS})
        settings = _scene_wide(tags, TagValues(outline, take)) | stated
        if READING & (settings.keys() - stated.keys()):
            outline = Outline(_read(path, take, settings))
        values = TagValues(outline, take)
        file = _with_plain_tags(tags, values)
        bodies = _bodies(file, outline)
        return cls(file, outline, take, settings, _substances(file, outline, bodies), requests_in(tags, values), bodies)

    def scene(self) -> Scene:
        """Read its geometry."""
        settings = {name: value for name, value in self.settings.items() if name not in READING}
        return Scene.load(self.file, self.take, **settings)

    def effects(self, scene: Scene) -> list[Effect]:
        return [effect for request in self.requests for effect in request.effects(scene, self.outline)]

    @property
    def how_to_add_an_effect(self) -> str:
        prims = self.file.prims
        locators = (path for path, prim in prims.items() if prim.kind == "transform")
        example = next((f"{path}.effect=acid" for path in locators if not self.outline.holds(path, "mesh")), None)
        example = example or f"{next(iter(self.substances), 'PRIM')}.effect=melt"
        return (
            f"Tag a locator or a mesh with vitriol:effect, which is one of {', '.join(EFFECTS)}, or a mesh "
            f"with vitriol:dynamic. Or leave the file as it is, and add {command_line('--set', example)}"
        )


def _read(path: Path, take: Take, settings: Mapping[str, Any]) -> SceneFile:
    playback = Playback(settings.get("clip"), settings.get("repeat", 1), float(take.fps))
    return read_scene(path, settings.get("unit"), settings.get("up"), playback)


def _scene_wide(tags: Tags, values: TagValues) -> dict[str, Any]:
    """Return the scene-wide settings, which may be on any prim."""
    found: dict[str, tuple[str, Any]] = {}
    for path, own in tags.items():
        for name in own.keys() & SCENE_TAGS.keys():
            value = values.of(path, name, own[name], SCENE_TAGS[name])
            if found.setdefault(name, (path, value))[1] != value:
                raise VitriolError(f"{found[name][0]} and {path} differ in '{name}', and a scene has one. Remove one.")
    return {name: value for name, (_, value) in found.items() if value is not None}


def _with_plain_tags(tags: Tags, values: TagValues) -> SceneFile:
    """Return the file with only the tags that say what its prims are, checked and spelled as they should be."""
    file = values.outline.file
    plain: dict[str, dict[str, Any]] = {
        path: dict.fromkeys(prim.tags) for path, prim in file.prims.items() if prim.tags
    }
    for path, own in tags.items():
        stated = {name: values.of(path, name, own[name], PRIM_TAGS[name]) for name in PRIM_TAGS if name in own}
        plain[path] = plain.get(path, {}) | stated
    return file.retagged(plain)


def _bodies(file: SceneFile, outline: Outline) -> dict[str, str]:
    """Return the free body of each mesh that is in one, having refused a tag that frees none."""
    stated = tagged_bodies(file)
    for path, prim in file.prims.items():
        if "dynamic" in prim.tags and stated[path] and not outline.holds(path, "mesh"):
            raise VitriolError(f"{path} is dynamic and has no mesh. Move the tag to a mesh, or a group of them.")
    return {path: body for path, body in stated.items() if body and file.prims[path].kind == "mesh"}


def _substances(file: SceneFile, outline: Outline, bodies: Mapping[str, str]) -> dict[str, Substance | None]:
    """Return each mesh's substance, having refused a density that none of them takes."""
    found = {path: each for path, each in tagged_substances(file).items() if file.prims[path].kind == "mesh"}
    for path, prim in file.prims.items():
        has_mass = (found.get(each) or each in bodies for each in outline.under(path))
        if "density" in prim.tags and "effect" not in prim.tags and not any(has_mass):
            raise VitriolError(
                f"{path} has a density, and neither an effect nor a mesh that is dynamic or has a substance. "
                "Give it one."
            )
    return found
