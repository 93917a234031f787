"""Digests of the files that a pass reads."""

import hashlib
import json
import re
import urllib.parse
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.shot.folder import BOOKKEEPING


def digest_file(path: Path) -> bytes:
    """Digest a file's name and contents, and the files that it refers to, wherever they all lie."""
    digest, waiting, seen = hashlib.sha256(), [path], set()
    while waiting:
        file = waiting.pop()
        if file.resolve() in seen:
            continue
        seen.add(file.resolve())
        digest.update(file.name.encode(errors="surrogateescape") + b"\0")
        if file.is_file():
            try:
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
                waiting += _companions(file)
            except OSError as error:
                raise VitriolError(f"{file} cannot be read: {error.strerror}.") from None
    return digest.digest()


def digest_folder(folder: Path) -> bytes:
    """Digest every file under a folder, but for hidden ones and the output of runs."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if not path.is_dir():
            digest.update(digest_file(path))
        elif not (path.is_symlink() or (path / BOOKKEEPING).is_dir()):
            digest.update(path.name.encode(errors="surrogateescape") + digest_folder(path))
    return digest.digest()


def _companions(file: Path) -> list[Path]:
    """Return the materials, textures, buffers and layers that a model names. A broken model is its reader's affair."""
    suffix = file.suffix.lower()
    names: list[str] = []
    if suffix in (".obj", ".mtl"):
        for line in re.findall(rb"(?:mtllib|map_\w+)[ \t]+([^\r\n\0]{1,250})", file.read_bytes()):
            # A name may hold spaces, or follow options, or be one of several.
            text = line.decode(errors="replace").strip().replace("\\", "/")
            names += [text, *text.split()]
    elif suffix == ".gltf":
        try:
            scene = json.loads(file.read_bytes())
            uris = [item.get("uri", "data:") for item in scene.get("buffers", []) + scene.get("images", [])]
            names = [urllib.parse.unquote(uri) for uri in uris if not uri.startswith("data:")]
        except (ValueError, AttributeError, TypeError):
            pass
    elif suffix in (".usd", ".usda", ".usdc"):
        from pxr import Tf, UsdUtils

        try:
            names = [name for group in UsdUtils.ExtractExternalReferences(str(file)) for name in group]
        except Tf.ErrorException:
            pass
    return [file.parent / name for name in names]
