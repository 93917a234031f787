"""Delivered elements that are files and no prims: Ptex textures on meshes, and keyframes to sculpt on."""

import functools
from collections.abc import Mapping
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.formats.keyframe_writer import write_keyframe
from vitriol.formats.keyframes import Keyframe
from vitriol.formats.ptex.files import Ptex
from vitriol.formats.ptex.writer import write_ptex
from vitriol.formats.usd_out.names import identifiers
from vitriol.shot.context import RunContext

Sidecar = Ptex | Keyframe


class Sidecars:
    """Where a delivery's sidecars go. `kinds` has each one's class by name, and `paths` each prim's path.

    patterns: each one's file, to be formatted with a frame's number.
    """

    def __init__(self, kinds: Mapping[str, type], paths: Mapping[str, str], context: RunContext) -> None:
        self._context = context
        keys = [name for name, kind in kinds.items() if kind is Keyframe]
        stems = identifiers(name.removeprefix("keyframes/") for name in keys)
        self.patterns = {name: f"keyframes/{stem}.{{:04d}}.obj" for name, stem in zip(keys, stems, strict=True)}
        self._labels: dict[str, str] = {}
        textures: dict[str, list[str]] = {}
        for name in (name for name, kind in kinds.items() if kind is Ptex):
            textures.setdefault(name.rpartition("/")[0], []).append(name)
        for owner, names in textures.items():
            if owner not in paths:
                raise _misplaced(names[0])
            for name, label in zip(names, identifiers(name.rpartition("/")[2] for name in names), strict=True):
                self._labels[name] = f"{label}_ptex"
                self.patterns[name] = f"ptex/{'-'.join(paths[owner].split('/')[2:])}-{label}.{{:04d}}.ptx"

    def publish(
        self, sidecars: Mapping[str, Sidecar], prims: Mapping[str, Any], number: int, stamp: str
    ) -> tuple[list[str], dict[str, dict[str, str]]]:
        """Write a frame's sidecars. Return their files, and by element the primvars that name them from `frames/`."""
        folder, files = self._context.staging, []
        assets: dict[str, dict[str, str]] = {}
        for name, sidecar in sidecars.items():
            wanted = self.patterns[name].format(number)
            files.append(folder.unsculpted_name(wanted))
            if files[-1] != wanted:
                self._context.notices.say(f"{wanted} is yours and is left as it is. This run's is {files[-1]}.")
            if isinstance(sidecar, Keyframe):
                write = functools.partial(write_keyframe, mesh=sidecar.mesh)
            else:
                owner = name.rpartition("/")[0]
                _check_fit(name, sidecar, prims.get(owner), number)
                assets.setdefault(owner, {})[self._labels[name]] = f"../{files[-1]}"
                write = functools.partial(write_ptex, ptex=sidecar, reductions=True, compression="auto")
            folder.publish(files[-1], write, stamp)
        return files, assets


def _misplaced(name: str) -> VitriolError:
    return VitriolError(
        f"The Ptex '{name}' belongs to no mesh that a pass delivers on the same frames. Name it after one, as "
        "'liquid/displacement' is after 'liquid'."
    )


def _check_fit(name: str, ptex: Ptex, mesh: Any, number: int) -> None:
    if not isinstance(mesh, Mesh):
        raise _misplaced(name)
    if mesh.faces.shape != (len(ptex), ptex.sides):
        raise VitriolError(
            f"On frame {number} the Ptex '{name}' has {len(ptex):,} faces of {ptex.sides} sides, and its mesh "
            f"{len(mesh.faces):,} of {mesh.faces.shape[1]}. Make it from the mesh that is delivered."
        )
