"""Writing the frames of the libraries that a shot places, each once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.core.instances import Instances
from vitriol.core.mesh import Mesh
from vitriol.core.volume import Volume
from vitriol.formats.usd_out.frames import VolumeFile, write_frame
from vitriol.formats.usd_out.instances import prototype_path
from vitriol.formats.usd_out.names import identifiers
from vitriol.formats.usd_out.primvars import primvars_of
from vitriol.formats.vdb.trimming import trim_velocity
from vitriol.formats.vdb.writer import write_vdb
from vitriol.shot.context import RunContext
from vitriol.shot.output.stamps import stamp_of


def publish_volume(volume: Volume, file: str, stamp: str, context: RunContext) -> VolumeFile:
    """Write a volume, and return what stands for it in a layer."""
    take = context.take

    def write(to: Path) -> None:
        write_vdb(to, trim_velocity(volume, take.frame_duration), None, time_scale=take.time_scale)

    context.staging.publish(file, write, stamp)
    return VolumeFile(volume, f"../{file}")


class Prototypes:
    """The files of a delivery's libraries, which its frames share.

    libraries: the first `Instances` of each element that has some.
    """

    def __init__(
        self,
        libraries: Mapping[str, Instances],
        paths: Mapping[str, str],
        materials: Mapping[str, Any],
        context: RunContext,
    ) -> None:
        self._libraries, self._paths, self._context = libraries, paths, context
        self.parts = {f"{name}/{part}": (name, part) for name, each in libraries.items() for part in each.parts}
        self._materials = {name: material for name, material in materials.items() if name in self.parts}
        for name in self.parts:
            if name in paths:
                raise VitriolError(f"'{name}' is both an element and a part of a library. Rename one.")
            if name in materials and materials[name].is_animated:
                raise VitriolError(
                    f"The material of '{name}' has a track, which placements cannot share. Use attributes."
                )
        for name in libraries.keys() & materials.keys():
            choices = ", ".join(f"'{part}'" for part, (owner, _) in self.parts.items() if owner == name)
            raise VitriolError(f"'{name}' is instances, which take no material. Give one to each part: {choices}.")
        self._atlases: dict[Any, Any] = {}
        take = context.take
        self._stamps = {
            name: stamp_of(each.digest, paths[name], self._materials, float(take.fps), float(take.time_scale))
            for name, each in libraries.items()
        }
        self.layers: dict[str, Mapping[str, Any]] = {}  # The facts of each file that the stage needs.

    def keep(self, shown: Mapping[str, list[int]]) -> bool:
        """Say whether the files of some libraries' frames are all current, and count those that are as this run's."""
        return all(self._keep(name, frame) for name, frames in shown.items() for frame in frames)

    def publish(self, elements: Mapping[str, Any]) -> dict[str, list[int]]:
        """Write what is missing for the instances among some elements, and return the frames that each shows."""
        shown = {name: each for name, each in elements.items() if isinstance(each, Instances)}
        for name, instances in shown.items():
            if name not in self._libraries or instances.digest != self._libraries[name].digest:
                raise VitriolError(f"'{name}' is not instances of the same library on every frame. Use two names.")
            for frame, parts in instances.frames.items():
                if not self._keep(name, frame):
                    self._write(name, frame, parts)
        return {name: list(instances.frames) for name, instances in shown.items()}

    @property
    def prims(self) -> dict[str, list[str]]:
        """The prims of each part that is ever shown, one for each of its frames."""
        found: dict[str, list[str]] = {}
        for _, facts in sorted(self.layers.items()):
            for name, path in facts["paths"].items():
                found.setdefault(name, []).append(path)
        return found

    def _file(self, name: str, frame: int, *part: str) -> str:
        stem = "-".join([*self._paths[name].split("/")[2:], *part])
        return f"library/{stem}.{frame:04d}.{'vdb' if part else 'usdc'}"

    def _keep(self, name: str, frame: int) -> bool:
        file = self._file(name, frame)
        if file not in self.layers:
            if (facts := self._context.staging.keep_with_files(file, self._stamps[name])) is None:
                return False
            self.layers[file] = facts
        return True

    def _write(self, name: str, frame: int, parts: Mapping[str, Mesh | Volume]) -> None:
        folder, take, stamp = self._context.staging, self._context.take, self._stamps[name]
        leaves = dict(zip(self._libraries[name].parts, identifiers(self._libraries[name].parts), strict=True))
        paths = {f"{name}/{part}": f"{prototype_path(self._paths[name], frame)}/{leaves[part]}" for part in parts}
        contents: dict[str, Any] = {f"{name}/{part}": element for part, element in parts.items()}
        paints, volumes = primvars_of(contents, self._materials, atlases=self._atlases), []
        for part, element in parts.items():
            if isinstance(element, Volume):
                volumes.append(self._file(name, frame, leaves[part]))
                contents[f"{name}/{part}"] = publish_volume(element, volumes[-1], stamp, self._context)
        more, file = {"files": volumes, "paths": paths}, self._file(name, frame)
        self.layers[file] = folder.publish(
            file, lambda to: write_frame(to, contents, paths, take.fps, None, take.time_scale, paints) | more, stamp
        )
