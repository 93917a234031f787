"""Listing a cache's entries, and deleting those that no run needs."""

import contextlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.shot.cache.references import take_back
from vitriol.shot.files import file_statuses
from vitriol.shot.graph import key_of
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import BOOKKEEPING, top_of
from vitriol.shot.reading import USERS, plans_in

_ENTRY = re.compile(r"(\w+)-([0-9a-f]{24})")


@dataclass(frozen=True)
class CacheEntry:
    """One entry: a pass's take, a preview, a prop or a look. `size` is in bytes, and `used` in seconds since 1970."""

    folder: Path
    name: str
    frames: int
    size: int
    used: float
    needed: bool


def stored_in(out: Path) -> list[CacheEntry]:
    """Return the entries in the cache of a run or a wedge, newest first.

    One is needed if any run that shares the cache last planned it, last delivered it or could pin it, or has a final or
    approved take of it.
    """
    cache, keys = _cache_of(out), set()
    for user in _users_of(cache, out):
        keys |= {key_of(parts) for parts in user.last_keys().values()}
        kept = [take.plan for take in user.takes.saved() if take.plan and (take.is_kept or take.is_being_read)]
        for plan in plans_in(user.path) + kept:
            takes = [each["folder"] for each in plan["passes"].values()]
            keys |= {name[-24:] for name in (plan["look"], *plan.get("props", ()), *takes)}
    found = []
    for folder in cache.iterdir() if cache.is_dir() else ():
        if (match := _ENTRY.fullmatch(folder.name)) and folder.is_dir() and not folder.is_symlink():
            frames = len({file.name for file in folder.rglob("*.frame")} - {"00000.frame"})
            size = sum(each.st_size // each.st_nlink for each in file_statuses(folder))  # Entries share arrays.
            used = folder.stat().st_mtime
            found.append(CacheEntry(folder, match[1], frames, size, used, match[2] in keys))
    return sorted(found, key=lambda each: -each.used)


def prune(out: Path) -> list[CacheEntry]:
    """Delete the entries that are not needed, and return them. It refuses while a run that shares them is going."""
    cache = _cache_of(out)
    with contextlib.ExitStack() as locks:
        for user in _users_of(cache, out):
            locks.enter_context(user.locked())
        old = [each for each in stored_in(out) if not each.needed]
        for each in old:
            shutil.rmtree(each.folder)
        with OutputFolder(top_of(out), cache).explaining_errors():
            take_back(cache)
    return old


def _cache_of(out: Path) -> Path:
    out = top_of(out)
    if not (out / BOOKKEEPING).is_dir():
        raise VitriolError(
            f"{out} holds no run. Give the folder that `vitriol run` or `wedge` wrote, such as out/acid."
        )
    plans = plans_in(out) or [
        plan | {"cache": each / plan["cache"]} for each in out.glob("variants/*") for plan in plans_in(each)
    ]
    return (out / (plans[0]["cache"] if plans else "cache")).resolve()


def _users_of(cache: Path, out: Path) -> list[OutputFolder]:
    listed = [cache / os.fsdecode(file.read_bytes()) for file in (cache / USERS).glob("*")]
    users = {folder.resolve() for folder in (top_of(out), cache.parent, *listed) if (folder / BOOKKEEPING).is_dir()}
    return [OutputFolder(user, cache) for user in users]
