"""Telling whose code is whose: the user's, the engine's or a library's."""

import functools
import hashlib
import sys
import sysconfig
from pathlib import Path

ENGINE = Path(__file__).resolve().parents[2]
RECIPES = ENGINE / "recipes"
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
_NEVER_KEYED = ("cli/", "viewer/", "recipes/")
_OUTPUT_ONLY = ("render/", "formats/usd_out/", "formats/movie.py")


@functools.cache
def is_user_file(filename: str) -> bool:
    """Whether code from this file is the user's. Recipes are, and so is code typed at a prompt."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen")
    path = Path(filename).resolve()
    if path.is_relative_to(ENGINE):
        return path.is_relative_to(RECIPES)
    return not (path.is_relative_to(_STANDARD_LIBRARY) or {"site-packages", "dist-packages"} & set(path.parts))


def is_user_module(name: str) -> bool:
    module = sys.modules.get(name)
    if module is None or name == "__main__":
        return True
    places = [module.__file__] if getattr(module, "__file__", None) else getattr(module, "__path__", ())
    return any(is_user_file(str(place)) for place in places)


@functools.cache
def engine_digest(with_output: bool = False) -> str:
    """Return a digest of the engine's source. The renderer and the writers count only `with_output`."""
    left_out = _NEVER_KEYED + (() if with_output else _OUTPUT_ONLY)
    digest = hashlib.sha256(" ".join(map(library_version, ("numpy", "quadrants"))).encode())
    for name, contents in _sources():
        if not name.startswith(left_out):
            digest.update(name.encode() + b"\0" + contents)
    return digest.hexdigest()


@functools.cache
def _sources() -> list[tuple[str, bytes]]:
    """Return the name of each of the engine's files, and a digest of it."""
    start, files = len(ENGINE.as_posix()) + 1, ENGINE.rglob("*.py")
    return sorted((path.as_posix()[start:], hashlib.sha256(path.read_bytes()).digest()) for path in files)


def library_version(module: str) -> str:
    """Return what changes when the library that holds an imported module does."""
    if module.startswith("vitriol.render"):
        return engine_digest(with_output=True)
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
