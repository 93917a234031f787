"""Telling whose code is whose: the user's, the engine's or a library's."""

import functools
import hashlib
import sys
import sysconfig
from pathlib import Path
from typing import Literal

ENGINE = Path(__file__).resolve().parents[2]
RECIPES = ENGINE / "recipes"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_INSTALLED = (ENGINE, _STANDARD_LIBRARY, _STANDARD_LIBRARY.resolve())
_NO_RESULT = (
    "cli/", "addon/", "viewer/", "cycles/", "rendering/", "recipes/", "_api.py", "shot/workers/",
    "shot/cache/pruning.py",
    "shot/wedging.py", "shot/retiming/retime.py",
    "shot/runner.py", "shot/reading.py", "shot/progress.py", "shot/profiling.py",
)  # fmt: skip
_WRITERS = (
    "shot/output/", "formats/usd_out/", "formats/vdb/writer.py", "formats/ptex/writer.py", "formats/alembic/writer.py",
    "formats/keyframe_writer.py", "formats/exr.py", "formats/movie.py", "formats/saving.py", "formats/ocio.py",
    "formats/plates.py", "formats/cryptomatte.py",
)  # fmt: skip
_PICTURES = ("render/", "shading/looks/")
_LEFT_OUT = {"passes": (*_NO_RESULT, *_WRITERS, *_PICTURES), "pictures": (*_NO_RESULT, *_WRITERS), "files": _NO_RESULT}


@functools.cache
def is_user_file(filename: str) -> bool:
    """Whether code from this file is the user's. Recipes are, and so is code typed at a prompt."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen")
    path = Path(filename).resolve()
    return path.is_relative_to(RECIPES) or not is_installed(path)


def is_installed(path: Path) -> bool:
    """Whether a file is part of Vitriol, Python or a library."""
    is_a_librarys = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_a_librarys or any(map(path.is_relative_to, _INSTALLED))


def is_user_module(name: str) -> bool:
    module = sys.modules.get(name)
    if module is None or name == "__main__":
        return True
    places = [module.__file__] if getattr(module, "__file__", None) else getattr(module, "__path__", ())
    return any(is_user_file(str(place)) for place in places)


@functools.cache
def engine_digest(of: Literal["passes", "pictures", "files"] = "passes") -> str:
    """Return a digest of the source that makes passes' frames, or pictures too, or delivered files too."""
    digest = hashlib.sha256(" ".join(map(library_version, ("numpy", "quadrants"))).encode())
    for name, contents in _sources():
        if not name.startswith(_LEFT_OUT[of]):
            digest.update(name.encode() + b"\0" + contents)
    return digest.hexdigest()


@functools.cache
def _sources() -> list[tuple[str, bytes]]:
    """Return the name of each of the engine's files, and a digest of it."""
    start, files = len(ENGINE.as_posix()) + 1, ENGINE.rglob("*.py")
    return sorted((path.as_posix()[start:], hashlib.sha256(path.read_bytes()).digest()) for path in files)


def library_version(module: str) -> str:
    """Return what changes when the library that holds an imported module does."""
    if module.startswith(("vitriol.render.", "vitriol.shading.looks.")):
        return engine_digest("pictures")
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
