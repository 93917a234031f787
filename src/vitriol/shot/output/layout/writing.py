"""Writing a shot's layout in its folder, beside the takes, and reading it back."""

import io
import os
import shutil
import zlib
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.shot.cache.store import FrameStore, UnusableFrame
from vitriol.shot.files import file_crc, read_json, write_atomically, write_json
from vitriol.shot.layout_items import batched, inert
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.layout.guides import Layout
from vitriol.shot.output.layout.picture import layout_picture
from vitriol.shot.output.names import BOOKKEEPING, LAYOUT, LAYOUT_PICTURE, is_take
from vitriol.shot.planning import planned
from vitriol.shot.progress import Progress
from vitriol.shot.reading import Run
from vitriol.shot.workers.settings import RunSettings

_WRITTEN = f"{LAYOUT}.json"  # The checksums by which the picture is known to be ours.


def lay_out(settings: RunSettings, progress: Progress) -> Path:
    """Write a shot's layout, and return the folder that it is in. A run may be going on there."""
    with planned(settings, progress) as plan:
        delivery, folder = plan.delivery, plan.context.folder
        if is_take(folder.path):
            raise VitriolError(f"{folder.path} is a saved take, which no layout may change. Choose another --out.")
        layout = Layout(plan.name, batched(delivery.layout or inert(delivery.still)), delivery.camera)
        if not delivery.layout:
            progress.say("This shot is not built on an fx.Scene, so its layout has only its still meshes and camera.")
        try:
            (folder.path / BOOKKEEPING).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise VitriolError(f"Cannot write in {folder.path}: {error.strerror}. Choose another --out.") from None
        layout_picture(layout).save(picture := io.BytesIO(), "PNG", compress_level=3)
        with folder.explaining_errors(), folder.changing():
            plan.props.save()
            _publish(folder, picture.getvalue())
            shutil.rmtree(folder.path / LAYOUT, ignore_errors=True)
            FrameStore(folder.path / LAYOUT).write(0, [layout.title, list(layout.items), layout.camera], {})
    return folder.path


def stored_layout(folder: Path) -> Layout | None:
    """Return the layout that was last drawn in a folder, if there is one."""
    try:
        return Layout(*FrameStore(folder / LAYOUT).read(0))
    except (UnusableFrame, TypeError):
        return None


def layout_of_run(run: Run) -> Layout:
    delivery = run.delivery
    return Layout(run.name, delivery.layout or batched(inert(delivery.still)), delivery.camera)


def _publish(folder: OutputFolder, picture: bytes) -> None:
    """Replace the picture, keeping any that the user has made or drawn on."""
    path, ours = folder.path / LAYOUT_PICTURE, read_json(folder.path / _WRITTEN)
    crc = file_crc(path) if path.is_file() else None
    if os.path.lexists(path) and (crc is None or crc not in ours.values()):
        path.rename(folder.path / folder.name_for_edited(LAYOUT_PICTURE))
    write_json(folder.path / _WRITTEN, {"old": crc if path.exists() else None, "new": zlib.crc32(picture)})
    write_atomically(path, [picture])
