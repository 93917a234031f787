"""The names of the files in an output folder."""

from pathlib import Path

STAGE = "shot.usda"
FX = "fx.usda"
SCENE = "scene.usda"
MOVIE = "preview.mp4"
SHEET = "sheet.png"
REPORT = "report.json"
LAYOUT_PICTURE = "layout.png"  # It belongs to no take.
TAKES = "takes"
RENDERS = "renders"
PICTURES = (MOVIE, SHEET, "preview/", "layers/")  # The stage is whole without these.
BULK = ("frames/shot.", "frames/fx.", "volumes/", "layers/", "preview/")  # Nearly all of a take's bytes.
SCULPTED = ("keyframes/", "ptex/")  # A user's file in these is never moved.
DELIVERED_FILES = "delivered"  # In a cache: a hard link to each file that its blobs refer to.

BOOKKEEPING = ".vitriol"
PLAN = f"{BOOKKEEPING}/plan.json"  # Of the last run, however far it got.
DELIVERED = f"{BOOKKEEPING}/delivered.json"  # The plan of the run that the delivered files show.
LOCK = f"{BOOKKEEPING}/lock"  # Held by the run that is using the folder.
JOURNAL = f"{BOOKKEEPING}/written.jsonl"
RENDER_LOG = f"{BOOKKEEPING}/blender.log"
LAYOUT = f"{BOOKKEEPING}/layout"  # What that picture shows, for the viewer.
STAGING = f"{BOOKKEEPING}/staging"
WORKERS = f"{BOOKKEEPING}/workers"  # While a run has any: its lease, and what they have to say.
TAKE = f"{BOOKKEEPING}/take.json"  # A saved take's number, date and settings.
CURRENT = f"{BOOKKEEPING}/current.json"  # A copy of that, for the take at the top level.
SCENE_ELSEWHERE = f"{BOOKKEEPING}/{SCENE}"


def moved_name(name: str) -> str:
    """Return the name that a file takes as it goes from a saved take to the top level, or back.

    The way to the user's file differs between the two, so each holds the other's `SCENE` too.
    """
    return {SCENE: SCENE_ELSEWHERE, SCENE_ELSEWHERE: SCENE}.get(name, name)


def is_take(folder: Path) -> bool:
    return (folder / TAKE).is_file()


def top_of(folder: Path) -> Path:
    """Return the output folder that a saved take lies in, or any other folder itself."""
    return folder.resolve().parent.parent if is_take(folder) and folder.resolve().parent.name == TAKES else folder
