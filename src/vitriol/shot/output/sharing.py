"""Letting the cache read from a saved take's files, in place of copies of its own."""

import contextlib
from collections.abc import Mapping
from typing import Any

from vitriol.core.compute.stopwatch import part
from vitriol.shot.cache.references import refer, take_back, take_back_entry
from vitriol.shot.cache.store import FrameStore
from vitriol.shot.output.frame_layers import frame_file
from vitriol.shot.output.previewing import picture_file
from vitriol.shot.planning import Plan
from vitriol.shot.reading import USERS

_SMALLEST = 1 << 15  # In bytes. A smaller file holds no blob.


def share_with_take(plan: Plan, report: Mapping[str, Any]) -> None:
    """Do so for the current take, if the run's `report` has any of it as new, and end it for takes that have gone.

    An edit of a delivered file may then cost a frame. So a pass keeps its own arrays if it could not make that again,
    as when it is pinned or on a GPU, and so does a cache that lies elsewhere or that other runs use.
    """
    context, folder = plan.context, plan.context.folder
    with part("storing frames"), contextlib.suppress(OSError):  # The run has succeeded, and nothing is lost.
        for runner in plan.runners.values():
            if runner.node.frozen:
                take_back_entry(runner.cache.folder)
        take_back(folder.cache)
        is_new = not all(report[each]["cached"] for each in report.keys() & {"delivery", "preview"})
        is_own = (
            folder.cache.resolve() == folder.path.resolve() / "cache" and len([*folder.cache.glob(f"{USERS}/*")]) == 1
        )
        if not (is_new and is_own and (take := folder.takes.current())):
            return
        runners = dict.fromkeys(plan.runners[clip.call] for clip in plan.delivery.clips)
        caches = [runner.cache for runner in runners if not (runner.node.frozen or plan.device.is_gpu)]
        previews = sorted(folder.cache.glob("preview-*"), key=lambda each: each.stat().st_mtime_ns)[-1:]
        for frame in range(1, context.length + 1):
            number = context.take.number(frame)
            for name, stores in (
                (frame_file(number), [cache.store_of(frame) for cache in caches]),
                (picture_file(number), [FrameStore(each) for each in previews]),
            ):
                if stores and (record := take.journal.intact(name)) and record["size"] >= _SMALLEST:
                    refer(folder.cache, take.path / name, record["crc"], frame, stores)
