"""A run's settings as text, from which another process plans the same run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from vitriol.core import unset
from vitriol.core.camera import Camera
from vitriol.core.errors import VitriolError
from vitriol.core.record import decode, encode, record
from vitriol.shot.loading import ShotSource

_VERSION = 1


@record("order")
@dataclass(frozen=True)
class RunSettings:
    """The arguments of `run` that decide what is made. Paths may be relative to `directory`.

    fps, start: if left out, the scene's. Planning settles them before they go to a worker.
    pinned: the parts of the key that each pinned pass keeps, once they are known.
    keys: each pass's, once planned, by which a worker knows that it sees the same shot. There are none if a pass
        runs afresh every time, since no two processes would then agree.
    """

    shot: ShotSource
    parameters: Mapping[str, Any] = field(default_factory=dict)
    out: Path | None = None
    cache: Path | None = None
    frames: int | None = None
    quality: str = "draft"
    fps: float = unset.FPS
    start: int = unset.START
    time_scale: float = 1.0
    seed: int = 0
    camera: Camera | str | Path | None = None
    device: str = "auto"
    threads: int | None = None
    pins: tuple[str, ...] = ()
    directory: Path = field(default_factory=Path.cwd)
    pinned: Mapping[str, Mapping[str, str]] | None = None
    keys: Mapping[str, str] | None = None
    guide: float = 1.0
    detail: str | Sequence[float] | None = None
    plate: str | Path | None = None
    plate_colorspace: str | None = None
    cg: str | Sequence[str] = ()
    ocio: str | Path | None = None
    colorspace: str | None = None
    display: str | None = None
    view: str | None = None

    @property
    def is_portable(self) -> bool:
        """Whether another process can load its shot, which it cannot if that is a function."""
        return not callable(self.shot)


@record("task")
@dataclass(frozen=True)
class Task:
    """Some of a run's work: frames of the pass `name` or of the preview, or the run up to its delivery or its end.

    To "share" a run is to make whichever of its frames are ready, until all are there.

    order: the run's settings.
    camera: the preview's. A run that is shared with none has no preview.
    frames: None for all.
    lease: a file whose removal tells a worker to stop.
    passes, simulations, first_look: those that the run wants, how many to take, and the frame to draw first.
    in_step: as for `Scheduler`.
    """

    order: RunSettings
    stage: Literal["pass", "preview", "delivery", "run", "share"]
    name: str | None = None
    camera: Camera | None = None
    frames: list[int] | None = None
    lease: Path | None = None
    passes: Sequence[str] = ()
    simulations: int = 0
    first_look: int = 0
    in_step: bool = False

    @classmethod
    def from_record(cls, job: str = "", **fields: Any) -> "Task":
        """One that an earlier release stored has a `job`."""
        return cls(**fields)


def as_json(value: RunSettings | Task) -> str:
    """Return one line of JSON, which holds no code."""
    return json.dumps({"version": _VERSION, "value": encode(value, np.ndarray.tolist)})


def from_json(text: str | bytes, source: object = "A worker's task") -> Any:
    """Undo `as_json`."""
    try:
        stored = json.loads(text)
        value = decode(stored["value"], np.array) if stored["version"] == _VERSION else None
    except (ValueError, LookupError, TypeError):
        value = None
    if not isinstance(value, RunSettings | Task):
        raise VitriolError(f"{source} is damaged, or from another version of Vitriol. Run `vitriol farm` again.")
    return value
