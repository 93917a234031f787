"""Opening USD files however they were saved, and capturing USD's diagnostics."""

import contextlib
import functools
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vitriol.formats.model import cut_short, decode_text
from vitriol.formats.sequences import is_sequence, numbered_files
from vitriol.formats.usd_in.materialx import is_materialx
from vitriol.formats.usd_modules import Ar, Sdf, Tf, Usd, UsdUtils
from vitriol.formats.usd_paths import usd_message, usd_path

OPENED = "vitriol.opened_layer"
"""The audit event by which the cache learns of a layer, since USD reads files without Python's knowing."""
_MISSING_LAYER = re.compile(r"Could not (?:open asset|load sublayer) @(.*?)@")
_converted: set[str] = set()  # The layers that differ from their files by our doing, and not by a user's edits.


@contextlib.contextmanager
def capturing_diagnostics(notes: list[str]) -> Iterator[None]:
    """Turn USD's errors into `Unreadable`, and its warnings into notes."""
    # While this lives, it takes the messages that USD would print.
    diagnostics = UsdUtils.CoalescingDiagnosticDelegate()
    try:
        yield
        messages = [
            usd_message(functools.partial(getattr, item, "commentary"))
            for item in diagnostics.TakeUncoalescedDiagnostics()
        ]
    except Tf.ErrorException as error:
        line = re.search(r"line (\d+)\b(?! in file \S+\.(?:h|cpp))|:(\d+):\d+", usd_message(error.__str__))
        raise cut_short("or is not valid USD" + (f" (line {line[1] or line[2]})" if line else "")) from None
    finally:
        del diagnostics
    for message in messages:
        if lost := _MISSING_LAYER.search(message):
            if not is_materialx(lost[1]):  # We read those ourselves.
                notes.append(f"the file '{lost[1]}' that it refers to is missing or damaged, and is left out.")
        else:
            notes.append(f"USD reports: {' '.join(message.split())[:200]}")


def layer_files(root: Any) -> set[Path]:
    """Return the files of a layer and of all the layers and value clips that it leads to, missing ones too."""
    found, waiting = {Path(root.realPath)} if root.realPath else set(), [root]
    with capturing_diagnostics([]):
        while waiting:
            layer = waiting.pop()
            found |= {file for name in _clips_of(layer) for file in _files_named(layer, name)}
            for name in layer.GetCompositionAssetDependencies():
                for file in set(_files_named(layer, name)) - found:
                    found.add(file)
                    with contextlib.suppress(Tf.ErrorException):  # A damaged layer is reported by its reader.
                        waiting += filter(None, [Sdf.Layer.FindOrOpen(str(file))])
    return found


def _files_named(layer: Any, name: str) -> list[Path]:
    whole = Sdf.Layer.SplitIdentifier(layer.ComputeAbsolutePath(name))[0]
    resolved = str(Ar.GetResolver().Resolve(whole)) or Path(layer.realPath).parent / whole
    path = Path(Ar.SplitPackageRelativePathOuter(str(resolved))[0])
    return [file for _, file in numbered_files(path)] if is_sequence(path) else [path]


def _clips_of(layer: Any) -> list[str]:
    names: list[str] = []

    def visit(path: Any) -> None:
        spec = layer.GetPrimAtPath(path) if path.IsPrimPath() or path.IsPrimVariantSelectionPath() else None
        for clips in spec.GetInfo("clips").values() if spec and spec.HasInfo("clips") else ():
            assets = [*clips.get("assetPaths", ()), clips.get("manifestAssetPath"), clips.get("templateAssetPath")]
            names.extend(filter(None, (getattr(asset, "path", asset) for asset in assets)))

    layer.Traverse("/", visit)
    return names


def open_stage(path: Path, notes: list[str]) -> Any:
    """Return a stage with its layers as their files are now, and with those that USD refuses converted."""
    with capturing_diagnostics(notes):
        root, converted = open_layer(path), dict[Path, Any]()
    while True:
        with capturing_diagnostics(reported := list[str]()):
            stage = Usd.Stage.Open(root)
            for layer in stage.GetUsedLayers():
                if layer != root:
                    _refresh(layer)
        messages = [usd_message(error.__str__) for error in stage.GetCompositionErrors()]
        lost = {Path(found[1]) for message in messages if (found := _MISSING_LAYER.search(message))} - converted.keys()
        if not (refused := [file for file in lost if file.is_file() and _converted_text(file)]):
            notes += reported
            return stage
        with capturing_diagnostics(notes):
            converted |= {file: open_layer(file) for file in refused}


def open_layer(path: Path) -> Any:
    if path.suffix.lower() == ".usdz" and not zipfile.is_zipfile(path):
        raise cut_short("or is not a USDZ package")
    if text := _converted_text(path):
        layer = _layer_of(path, text)
    elif layer := Sdf.Layer.FindOrOpen(usd_path(path)):
        _refresh(layer)
    else:
        raise cut_short("or is not valid USD")
    sys.audit(OPENED, layer)
    return layer


def _refresh(layer: Any) -> None:
    """Read a layer again if its file has changed, since USD shares any copy that is still open in the process."""
    if not layer.anonymous and (file := Path(layer.realPath)).is_file():
        if not layer.dirty:
            layer.Reload()
        elif layer.identifier in _converted:
            layer.ImportFromString(decode_text(file.read_bytes()))


def _converted_text(path: Path) -> str | None:
    """Return the text of a layer that USD would refuse: it takes only UTF-8, with no mark and no bare returns."""
    with path.open("rb") as file:
        if file.read(8).startswith((b"PXR-USDC", b"PK")):
            return None
    text = decode_text(data := path.read_bytes())
    return text if text.encode() != data.replace(b"\r\n", b"\n") and text.startswith("#usda") else None


def _layer_of(path: Path, text: str) -> Any:
    """Return a layer that is never saved. While it is open, USD takes it for the file."""
    layer = Sdf.Layer.Find(name := usd_path(path)) or Sdf.Layer.New(Sdf.FileFormat.FindById("usda"), name)
    layer.ImportFromString(text)
    _converted.add(layer.identifier)
    return layer
