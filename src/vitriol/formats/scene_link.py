"""The tie between a delivery's elements and the prims of the user's file that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.scene_file import Playback
from vitriol.formats.sequences import is_sequence, numbered_files
from vitriol.formats.spaces import Space


@dataclass(frozen=True)
class BodyLink:
    """A free body: its prim's `path` and `identity` in the file, and its `elements`, whose transform is its pose."""

    path: str
    identity: str
    elements: Sequence[str]


@dataclass(frozen=True)
class SceneLink:
    """The `file` that a scene was loaded from, and the `space` and `playback` that it was read with.

    prims: for each element that stands for a prim, that part's `identity` in the file. A prim with several materials
        has an element for each.
    changed: those of the elements that an effect may have changed. The rest are as the file has them.
    hidden: the identities of the parts that became liquid.
    bodies: its free bodies.
    retiming: if the shot was retimed, some of its frame numbers, each with the file's that it shows and the speed.
    paths: for each element of `prims`, its part's path in the scene.
    animated: those of the `changed` elements that move or deform in the file.
    materials: for those elements of `prims` that have one in the file, their material's path or name there.
    """

    file: Path
    space: Space
    prims: Mapping[str, str] = field(default_factory=dict)
    changed: Sequence[str] = ()
    hidden: Sequence[str] = ()
    bodies: Sequence[BodyLink] = ()
    playback: Playback = field(default_factory=Playback)
    retiming: Sequence[Sequence[float]] = ()
    paths: Mapping[str, str] = field(default_factory=dict)
    animated: Sequence[str] = ()
    materials: Mapping[str, str] = field(default_factory=dict)

    @property
    def exists(self) -> bool:
        return bool(numbered_files(self.file)) if is_sequence(self.file) else self.file.is_file()

    def retimed(self, shown: Sequence[Sequence[float]]) -> "SceneLink":
        """Return it for a shot that shows these frames of this one's, which are given as `retiming` is."""
        frames, before, speeds = np.array(shown, float).T
        if len(self.retiming):
            own = np.array(self.retiming).T
            before, speeds = np.interp(before, own[0], own[1]), speeds * np.interp(before, own[0], own[2])
        return replace(self, retiming=np.column_stack([frames, before, speeds]).tolist())

    def as_plain(self) -> dict[str, Any]:
        """Return it as what a frame can store."""
        return asdict(replace(self, file=self.file.absolute()))

    @classmethod
    def from_plain(cls, stored: Mapping[str, Any]) -> "SceneLink":
        parts = {"space": Space(**stored["space"]), "playback": Playback(**stored["playback"])}
        return cls(**{**stored, **parts, "bodies": [BodyLink(**each) for each in stored["bodies"]]})
