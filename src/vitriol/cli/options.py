"""The flags that every command which runs a shot shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from vitriol.core import unset
from vitriol.core.errors import VitriolError
from vitriol.core.paths import user_path


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class FinishOptions:
    """How pictures are finished.

    Parameters
    ----------
    plate
        Footage to put in place of the set: an image, a movie, or numbered images as NAME.####.exr.
    plate_colorspace
        The plate's colour space. By default, what an EXR states; other files are shown as they are.
    cg
        A part of the set that the plate lacks, which is drawn with the effect. May be a pattern, and repeated.
    ocio
        An OpenColorIO config. By default $OCIO, or else the built-in ACES one.
    colorspace
        The linear space of EXR files, such as ACEScg. By default Rec. 709, or your config's scene_linear.
    display
        The config's display, for pictures and movies.
    view
        The config's view, for pictures and movies. By default Vitriol's tone curve, or your config's first view.
    """

    plate: Path | None = None
    plate_colorspace: str | None = None
    cg: list[str] | None = None
    ocio: str | None = None
    colorspace: str | None = None
    display: str | None = None
    view: str | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The same as keywords of `vitriol.run`."""
        return vars(self) | {"cg": tuple(self.cg or ())}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """How a shot is run.

    Parameters
    ----------
    settings
        NAME=VALUE for a parameter, which `vitriol info SHOT` lists, or PRIM.TAG=VALUE in a scene. May be repeated.
    frames
        How many frames to deliver. By default, the shot's own length.
    out
        The folder to write in. By default, out/ and the shot's name.
    device
        Where kernels run.
    threads
        How many CPU threads each process uses. By default, all.
    quality
        A quick take at 640×360, or finer cells at 1280×720.
    guide
        How closely a final keeps to its draft, from 1 to 0 for a free run.
    detail
        Where a final adds detail: camera, or a box as X,Y,Z,X,Y,Z in metres. Elsewhere it is the draft.
    fps
        Frames a second. Left out, a scene's own rate comes first.
    start
        The number of the first frame. Left out, a scene's own comes first.
    time_scale
        Simulated seconds in each second of playback; 0.25 is slow motion.
    seed
        Another number gives another take of the same shot.
    camera
        Your own camera, from a USD, glTF or Alembic file, as FILE or FILE:NAME.
    cache
        The folder for the passes' frames, which runs can share. By default, cache/ in the output folder.
    """

    settings: Annotated[list[str] | None, Parameter(name="--set")] = None
    frames: int | None = None
    out: Path | None = None
    device: Literal["auto", "cpu", "gpu"] = "auto"
    threads: int | None = None
    quality: Literal["draft", "final"] = "draft"
    guide: float = 1.0
    detail: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    fps: float = unset.FPS
    start: int = unset.START
    time_scale: float = 1.0
    seed: int = 0
    camera: str | None = None
    cache: Path | None = None
    finish: FinishOptions | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The same as keywords of `vitriol.run`."""
        given = dict(vars(self))
        finish = (given.pop("finish") or FinishOptions()).keywords
        return {"parameters": assignments(given.pop("settings"), "--set"), **given, **finish}


def run_folder(given: Path) -> Path:
    """Return a run's folder, for which the scene that was run with no --out can stand."""
    from vitriol.shot.loading import is_scene
    from vitriol.shot.planning import output_folder

    path = user_path(given)
    return output_folder(None, None, path.stem).path if is_scene(path) and path.is_file() else given


def assignments(settings: Sequence[str] | None, flag: str) -> dict[str, str]:
    """Return the values of a flag's NAME=VALUE texts, by name."""
    values = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise VitriolError(f"{flag} {setting} has no value. Write {flag} NAME=VALUE.")
        prim, dot, key = name.strip().rpartition(".")  # A prim's name may hold a hyphen.
        # In "label = a" the spaces belong to the sign, and in "label= a" to the text.
        values[prim + dot + key.replace("-", "_")] = value if name == name.rstrip() else value.strip()
    return values
