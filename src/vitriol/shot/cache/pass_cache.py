"""Which of a pass's stored frames hold for a run. The shot's length is in no key, so that it can grow and shrink."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vitriol.core.compute.device import gpu_in_use
from vitriol.core.compute.stopwatch import part
from vitriol.shot.cache.drafts import Draft
from vitriol.shot.cache.store import FrameHeader, FrameStore, UnusableFrame
from vitriol.shot.clips import Frame

CHECKPOINT_FRAMES = 24
"""A simulation keeps a checkpoint of every frame whose number is a multiple of this, and of its last."""
_CHECKPOINT_SECONDS = 300.0  # It also keeps one after so much work, which is then the most that a note repeats.
_LATEST_SECONDS = 10.0  # A kill loses no more work than this, and the frame that was being made.
_STATEFUL = "stateful"
_FACTS = {"seconds": float, "substeps": int, "ledger": dict, "operators": dict, "notes": list, "names": list}
_FACTS |= {"since_checkpoint": float}  # The seconds of work since then, on a frame of a simulation that has none.


@dataclass
class FrameDependency:
    """How a frame depends on the shot's length, and on other passes.

    furthest: the last upstream frame that was read, which must still exist.
    length: the length, if it was asked for or run into.
    spans: the first and last frame that its own pass has read of each clip.
    """

    furthest: int = 0
    length: int | None = None
    spans: dict["PassCache", tuple[int, int]] = field(default_factory=dict)

    def include(self, other: "FrameDependency") -> None:
        self.furthest = max(self.furthest, other.furthest)
        self.length = self.length or other.length
        for cache, span in other.spans.items():
            frames = *span, *self.spans.get(cache, ())
            self.spans[cache] = min(frames), max(frames)


class PassCache:
    """A pass's frames, as this process last saw them.

    Those that depend on the length have a store for each length, so that runs of two can share a cache.
    pinned: take the frames of the length that was made last, if there are none of this one.
    is_stateful: the pass keeps state between frames, so that only those made in order are right.
    made: the frames that this process stored.
    damaged: those whose headers look sound, and whose arrays are not.
    """

    def __init__(self, folder: Path, length: int, pinned: bool = False) -> None:
        own = folder / f"{folder.name}-length-{length}"
        if pinned and not own.is_dir():
            own = max(folder.glob("*-length-*"), key=lambda each: each.stat().st_mtime_ns, default=own)
        self._common, self._own, self._pinned = FrameStore(folder), FrameStore(own), pinned
        self.folder, self.length, self.locks, self.sweep = folder, length, self._common.locks, self._common.sweep
        self.is_stateful = (folder / _STATEFUL).exists()
        self.made: set[int] = set()
        self.damaged: set[int] = set()
        self._headers: dict[int, FrameHeader | None] = {}
        self._unsaved = 0.0  # The seconds of simulation since the last checkpoint.

    @property
    def headers(self) -> dict[int, FrameHeader]:
        """The headers of the stored frames, from frame 1 on."""
        return {frame: header for frame in range(1, self.length + 1) if (header := self.header(frame))}

    def header(self, frame: int) -> FrameHeader | None:
        """Return the header of a frame, if it is stored and right for this run."""
        if frame not in self._headers:
            with part("checking the cache"):
                self._headers[frame] = self._find(frame)[1]
        return self._headers[frame]

    def element_digests(self, frame: int) -> dict[str, str]:
        """Do as `FrameStore` does. A frame that is not stored has none."""
        with part("checking the cache"), contextlib.suppress(UnusableFrame):
            return self.store_of(frame).element_digests(frame) if self.header(frame) else {}
        return {}

    def missing(self) -> list[int]:
        return [frame for frame in range(1, self.length + 1) if self.header(frame) is None]

    def lost(self) -> list[int]:
        """Return the frames that are missing or damaged, having read them all."""
        return [frame for frame in range(1, self.length + 1) if self.read(frame) is None]

    def listed(self) -> set[int]:
        """Return the frames that have a file now, sound or not."""
        return self._common.listed() | self._own.listed()

    def refresh(self) -> None:
        """Forget which frames were missing, since another process may have made them."""
        self._headers = {frame: header for frame, header in self._headers.items() if header or frame in self.damaged}
        if not self.is_stateful and (self.folder / _STATEFUL).exists():
            self.is_stateful, self._headers = True, dict.fromkeys(self.damaged - self.made)

    def mark_stateful(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _STATEFUL).touch()
        self.refresh()

    def dependency(self, frame: int) -> FrameDependency:
        return FrameDependency(*header.facts["reach"]) if (header := self.header(frame)) else FrameDependency()

    def set_ups(self) -> dict[str, int]:
        """Return the state that each set-up which made known frames began in, with the last of those frames."""
        return {header.facts["set_up"]: n for n, header in self._known() if n and "set_up" in header.facts}

    def notes(self) -> list[str]:
        """Return the warnings that were given as the known frames were made."""
        return [note for _, header in self._known() for note in header.facts["notes"]]

    def read(self, frame: int, exact: bool = False) -> Frame | None:
        """Return a frame, unless it is missing or damaged. With `exact`, it is unrounded, if it has a checkpoint."""
        with part("reading frames"):
            store, self._headers[frame] = self._find(frame)
            if self._headers[frame] is None:
                return None
            with contextlib.suppress(UnusableFrame):
                value = store.read_exact(frame) if exact else store.read(frame)
                if isinstance(value, Mapping) or (exact and value is None and not _is_checkpoint(frame)):
                    return value
        self._headers[frame] = None
        self.damaged.add(frame)
        return None

    def write(
        self, frame: int, value: Frame, facts: Mapping[str, Any], dependency: FrameDependency, simulates: bool = False
    ) -> None:
        """Store a frame, rounded as its records allow. A simulation's also gets a checkpoint, if one is due."""
        store = self._common if dependency.length is None else self._own
        with part("storing frames"):
            before = self.header(frame - 1) if simulates and frame else None
            unkept = facts["seconds"] + (before.facts.get("since_checkpoint", 0.0) if before else 0.0)
            is_kept = simulates and (_is_checkpoint(frame) or frame == self.length or unkept >= _CHECKPOINT_SECONDS)
            facts = {**facts, "reach": [dependency.furthest, dependency.length]}
            facts |= {"since_checkpoint": unkept} if simulates and not is_kept else {}
            draft = Draft(value, rounding=True)
            self._headers[frame] = store.write(frame, draft, facts, is_kept)
            self._unsaved = self._unsaved + facts["seconds"] if simulates and not is_kept else 0.0
            if is_kept:
                store.remove_latest()
            elif self._unsaved >= _LATEST_SECONDS:
                store.write_latest(frame, draft)
                self._unsaved = 0.0
        if store is self._common:
            self._own.remove(frame)  # It would hide the new one, and is made again only when damaged.
        self.made.add(frame)

    def pause(self, frame: int, world: Frame) -> None:
        """Keep the world that a simulation leaves off with, so that it can go on from there. It is only a saving."""
        if self._unsaved and self.header(frame):
            with part("storing frames"), contextlib.suppress(OSError, UnusableFrame):
                self.store_of(frame).write_latest(frame, Draft(world, rounding=True))
        self._unsaved = 0.0

    def adopt(self, frame: int, donor: "PassCache", facts: Mapping[str, Any], dependency: FrameDependency) -> bool:
        """Take a frame of another entry, with some other facts. Return whether that could be done."""
        store = self._common if dependency.length is None else self._own
        with part("storing frames"), contextlib.suppress(UnusableFrame):
            reach = [dependency.furthest, dependency.length]
            self._headers[frame] = store.adopt(frame, donor.store_of(frame), {**facts, "reach": reach})
            return True
        return False

    def store_of(self, frame: int) -> FrameStore:
        return self._common if self.dependency(frame).length is None else self._own

    def _known(self) -> list[tuple[int, FrameHeader]]:
        return sorted((frame, header) for frame, header in self._headers.items() if header)

    def _find(self, frame: int) -> tuple[FrameStore, FrameHeader | None]:
        for store in (self._own, self._common):
            try:
                header = store.header(frame)
            except UnusableFrame:
                continue
            if _are_whole(header.facts) and (self._pinned or header.facts["reach"][0] <= self.length):
                if header.facts.get("in_order", True) or not (self.folder / _STATEFUL).exists():
                    return store, header
        return self._common, None


def _is_checkpoint(frame: int) -> bool:
    """A GPU cannot repeat the frames since a checkpoint, so there each frame has one."""
    return frame % CHECKPOINT_FRAMES == 0 or gpu_in_use()


def _are_whole(facts: Mapping[str, Any]) -> bool:
    match facts.get("reach"):
        case [int(), int() | None]:
            facts = {"since_checkpoint": 0.0, **facts}
            return all(isinstance(facts.get(name), kind) for name, kind in _FACTS.items())
    return False
