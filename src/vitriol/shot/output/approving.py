"""Approving a folder's takes, and deleting the old ones."""

import contextlib
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.shot.cache.references import take_back
from vitriol.shot.output.adopting import adopt
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import BOOKKEEPING, top_of
from vitriol.shot.output.showing import break_links
from vitriol.shot.output.takes import SavedTake, size_of


def folder_of_takes(out: Path) -> OutputFolder:
    """Return a run's folder, with the delivery that is there among its takes."""
    folder = OutputFolder(top_of(out))
    if not (folder.path / BOOKKEEPING).is_dir():
        raise VitriolError(f"{out} holds no run. Give the folder that `vitriol run` wrote, such as out/acid.")
    if (folder.path / "variants").is_dir() and not folder.takes.saved():
        raise VitriolError(f"{out} holds a wedge, whose variants each have their takes. Give a folder in variants/.")
    with contextlib.suppress(OSError), folder.changing():  # A folder that is read-only or full can still be listed.
        adopt(folder)
    return folder


def approve(folder: OutputFolder, number: int) -> SavedTake:
    with folder.explaining_errors(), folder.changing():
        takes = {take.number: take for take in folder.takes.saved()}
        if number not in takes:
            known = ", ".join(map(str, takes)) or "none yet"
            raise VitriolError(f"--approve {number} names no take in {folder.path}, which has {known}.")
        break_links(folder, takes[number])
        takes[number].approve()
        return takes[number]


def prune(folder: OutputFolder) -> tuple[list[SavedTake], int]:
    """Delete the old takes that nothing is reading, and return them and their bytes. It refuses during a run."""
    with folder.locked(), folder.explaining_errors(), folder.changing():
        old = [take for take in folder.takes.old() if not take.is_being_read]
        size = size_of(old)
        for take in old:
            take.delete()
        take_back(folder.cache)
    return old, size
