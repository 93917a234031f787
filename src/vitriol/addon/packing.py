"""Writing the extension's zip."""

import hashlib
import importlib.metadata
import io
import json
import os
import sys
import zipfile
from pathlib import Path

from vitriol.addon.catalogue import catalogue
from vitriol.core.errors import VitriolError
from vitriol.shot.files import write_atomically

ZIP = "vitriol.zip"
_PACKAGE = Path(__file__).parents[1]
_MANIFEST = """\
schema_version = "1.0.0"
id = "vitriol"
version = "{version}"
name = "Vitriol"
tagline = "Acid, melts, lava, fuel, water and sand on your own objects"
maintainer = "The Vitriol project"
type = "add-on"
tags = ["Physics"]
blender_version_min = "5.0.0"
license = ["SPDX:Apache-2.0"]

[permissions]
files = "Keeps its bakes in a folder beside the blend file"
"""


def write_extension(folder: Path) -> Path:
    """Write the zip in a folder, and return its path."""
    search = [str(Path(each).absolute()) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
    files = _contents() | {
        "blender_manifest.toml": _MANIFEST.format(version=importlib.metadata.version("vitriol")).encode(),
        "addon/inside/engine.json": json.dumps({"python": sys.executable, "path": search, "stamp": stamp()}).encode(),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / ZIP, [packed.getvalue()])
    except OSError as error:
        raise VitriolError(f"Cannot write {folder / ZIP}: {error.strerror}. Choose another folder.") from None
    return folder / ZIP


def stamp() -> str:
    """Return a digest that an extension shares only with the engines that it fits."""
    return hashlib.sha256(b"".join(_contents().values())).hexdigest()[:24]


def _contents() -> dict[str, bytes]:
    scripts = sorted([*_PACKAGE.glob("addon/inside/*.py"), *_PACKAGE.glob("cycles/inside/*.py")])
    return {file.relative_to(_PACKAGE).as_posix(): file.read_bytes() for file in scripts} | {
        "__init__.py": b"from .addon.inside.extension import register, unregister\n",
        "addon/__init__.py": b"",
        "cycles/__init__.py": b"",
        "addon/inside/catalogue.json": json.dumps(catalogue()).encode(),
    }
