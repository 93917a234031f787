"""A Blender scene as the USD file that the engine runs, and the objects that its prims came from."""

import dataclasses
import hashlib
import re
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError
from vitriol.cycles.blender import Blender
from vitriol.shot.files import file_crc, read_json, write_json

_SCRIPT = Path(__file__).with_name("inside") / "export_main.py"
_PATH = re.compile(r"(/root(?:/\w+)+)(?:\.(\w+))?")
_ADVICE = re.compile(r" ?`vitriol [^.]*\.|,? as with --set \S+(?=\.)")  # For the command line.
_TEXTURE = re.compile(r"the texture '(?:[^']*/)?([^/]*)' is missing.*")  # Its remedy is for the export's own copy.


@dataclasses.dataclass(frozen=True)
class Export:
    """A stage's `file`. It is named by its contents, so each take keeps the scene that it was made from.

    prims: for each prim of an object, the "source" that it shows and the scene's "owner" of it, which differ in an
        instance, and whether it "is_drawn". A mesh has its "materials" by slot, each with its "name" and "path", and
        its "renamed" attributes. The name of what is linked has its library's after it, as `name_full` does.
    """

    file: Path
    prims: dict[str, Any]

    @classmethod
    def open(cls, file: Path) -> "Export":
        if not file.is_file():
            raise VitriolError(f"{file} is missing. Put it back, or bake again.")
        return cls(file, read_json(file.with_suffix(".json")))

    def owner(self, path: str) -> str | None:
        """Return the name of the scene's object that a prim belongs to."""
        return self.prims[path]["owner"] if path in self.prims else None

    def in_blenders_words(self, text: str) -> tuple[str, str | None]:
        """Return a message with objects' names for its paths, and the first object that it names."""

        def named(found: re.Match[str]) -> str:
            if found[1] not in self.prims:
                return found[0]
            name = f'"{self.prims[found[1]]["source"]}"'
            return f"{name} ({found[2].replace('_', ' ')})" if found[2] else name

        owners = filter(None, (self.owner(path) for path, _ in _PATH.findall(text)))
        text = _ADVICE.sub("", text).replace(str(self.file), "the scene").replace(self.file.name, "the scene")
        text = _TEXTURE.sub(r"the image '\1' is missing. Find it with File > External Data.", text)
        return re.sub("^the scene", "The scene", _PATH.sub(named, text)), next(owners, None)


class ObjectError(VitriolError):
    """A fault of the object named `culprit`."""

    def __init__(self, message: str, culprit: str | None) -> None:
        super().__init__(message)
        self.culprit = culprit


def export(job: dict[str, Any], folder: Path, work: Path) -> tuple[Export, list[str]]:
    """Have a second Blender export the copy of the artist's file, into a folder. Also return its warnings."""
    folder.mkdir(parents=True, exist_ok=True)
    draft, warnings, prims = folder / "draft.usdc", [], dict[str, Any]()
    write_json(work / "export.json", job | {"stage": str(draft)})
    with (folder / "export.log").open("w", encoding="utf-8") as log:
        for message in Blender(Path(job["blender"]), script=_SCRIPT).run(work / "export.json", log):
            if "refusal" in message:
                raise ObjectError(message["refusal"], message["culprit"])
            warnings += message.get("warnings", [])
            prims = message.get("prims", prims)
    digest = hashlib.sha256(repr((file_crc(draft), draft.stat().st_size, prims)).encode()).hexdigest()[:12]
    file = folder / f"scene-{digest}.usdc"
    write_json(file.with_suffix(".json"), prims)
    if file.exists():  # Blender may have it open.
        draft.unlink()
    else:
        draft.rename(file)
    return Export(file, prims), warnings
