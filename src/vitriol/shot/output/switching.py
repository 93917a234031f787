"""Changing many files of a folder in one step, which holds under SIGKILL and on a full disk.

`old/` gets the files that will change or go, and `new/` those that will come. Each of their names in the folder becomes
a symbolic link through `current`, which leads to `old/`, so nothing has changed yet. One rename turns `current` to
`new/`, and the files then take the places of their links. Only what comes before that rename needs room on the disk.

With no symbolic links the files are moved, and the stage is absent from the first move to the last.
"""

import os
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from vitriol.core.interrupts import signals_held
from vitriol.formats.saving import DISK_FULL
from vitriol.shot.files import copy_file, link_or_copy, read_json, remove_empty_folders, stays_inside, write_json
from vitriol.shot.output.names import BOOKKEEPING, STAGE

_SWITCH = f"{BOOKKEEPING}/switch"


def switch(folder: Path, coming: Mapping[str, Path], going: Collection[str], linked: Collection[str] = ()) -> None:
    """Put some files in a folder under their names, and remove others, all at once or not at all.

    They are copies, but for those named in `linked`.
    """
    work, names = folder / _SWITCH, sorted({*coming, *going}, key=lambda name: (name == STAGE, name))
    if not names:
        return
    try:
        for side in ("old", "new"):
            (work / side).mkdir(parents=True)
        for name, source in coming.items():
            (link_or_copy if name in linked else copy_file)(source, work / "new" / name)
        with signals_held():
            write_json(work / "names.json", {"names": names})
            for name in coming:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (_swap_links if _make_links(work) else _move_old_aside)(folder, work, names)
            finish_switch(folder)
    finally:
        finish_switch(folder)


def finish_switch(folder: Path) -> None:
    """Leave plain files after a switch that was cut short: the new ones if it passed its rename, or else the old."""
    work = folder / _SWITCH
    if not work.is_dir():
        return
    side = next((work / name for name in ("current", "old") if (work / name).is_dir()), work / "new")
    names = [name for name in read_json(work / "names.json").get("names", ()) if stays_inside(name)]
    for name in names:
        path = folder / name
        if (side / name).exists() and (path.is_symlink() or not path.exists()):
            (side / name).replace(path)
        elif path.is_symlink():
            path.unlink()
    for name in names:
        remove_empty_folders(folder, name)
    (work / "names.json").unlink(missing_ok=True)
    shutil.rmtree(work)


def _make_links(work: Path) -> bool:
    if sys.platform == "win32":  # It cannot rename one link to a folder over another.
        return False
    try:
        (work / "next").symlink_to("new")
    except OSError as error:
        if error.errno in DISK_FULL:
            raise
        return False
    (work / "current").symlink_to("old")
    return True


def _swap_links(folder: Path, work: Path, names: list[str]) -> None:
    current = work.resolve() / "current"
    for name in names:
        path = folder / name
        if path.exists():
            link_or_copy(path.resolve(), work / "old" / name)
        (work / "link").symlink_to(os.path.relpath(current / name, path.parent.resolve()))
        (work / "link").replace(path)
    (work / "next").replace(current)


def _move_old_aside(folder: Path, work: Path, names: list[str]) -> None:
    for name in reversed(names):
        if (folder / name).exists():
            (work / "old" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).replace(work / "old" / name)
    (work / "old").rename(work / "gone")
