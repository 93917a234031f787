"""What every mesh reader returns: polygons as the file has them, before units, axes and triangles.

A reader is a function from a path to a `Model`, listed by suffix in `meshes.READERS`. It fills `parts` with the file
as it stands still and, if anything moves, adds an `AnimationClip` that gives the parts at any time. It raises
`Unreadable`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vitriol.shading.materials import Material


class Unreadable(Exception):
    """What is wrong with a file, worded to follow its name, and the remedy."""

    def __init__(self, fault: str, remedy: str = "Export it again.") -> None:
        super().__init__(f"{fault}. {remedy}")


def cut_short(where: str) -> Unreadable:
    return Unreadable(f"is cut short {where}", "Copy or export it again.")


@dataclass
class Part:
    """One object of a file, whose `name` may be empty.

    counts, indices: how many corners each polygon has, and the point at each corner, polygon after polygon.
    uv: one for each corner, with v upward.
    materials, material_of: named materials, and which of them each polygon has; the first, if not given.
    material_paths: of each of `materials`, if the file has paths for them.
    transform: 4×4, to the file's world, acting on column vectors.
    colours: a linear colour for each point.
    velocities: of each point, in its own units a second, if the file has them. They matter only where polygons change.
    identity: what identifies it from one time to the next, if its name does not.
    attributes: other values or rows for each point. roles: which of those are a "point", "vector" or "normal".
    path: where it lies in the file's hierarchy, if there is one.
    normals, face_sets: one for each corner, and groups of polygons by name. Only a scene's copy as USD has them.
    """

    name: str
    points: np.ndarray
    counts: np.ndarray
    indices: np.ndarray
    uv: np.ndarray | None = None
    materials: list[tuple[str, Material | None]] = field(default_factory=lambda: [("", None)])
    material_of: np.ndarray | None = None
    transform: np.ndarray = field(default_factory=lambda: np.eye(4))
    clockwise: bool = False
    colours: np.ndarray | None = None
    velocities: np.ndarray | None = None
    identity: str = ""
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    path: str = ""
    normals: np.ndarray | None = None
    face_sets: dict[str, np.ndarray] = field(default_factory=dict)
    material_paths: list[str] = field(default_factory=list)

    def has_polygons_of(self, other: "Part") -> bool:
        same = len(self.points) == len(other.points) and np.array_equal(self.counts, other.counts)
        return same and np.array_equal(self.indices, other.indices)

    def check(self) -> None:
        """Refuse numbers that are not finite, and polygons that do not fit the points."""
        where = f" in '{self.name}'" if self.name else ""
        held = {
            "points": self.points,
            "UVs": self.uv,
            "transform values": self.transform,
            "velocities": self.velocities,
        }
        for what, values in held.items():
            if values is not None and not np.isfinite(values).all():
                raise Unreadable(f"has {what} that are NaN or infinite{where}", "Remove them and export it again.")
        if (self.counts < 0).any() or self.counts.sum() != len(self.indices):
            raise Unreadable(f"has face sizes that do not add up to its {len(self.indices)} corners{where}")
        if len(self.indices) and not 0 <= self.indices.min() <= self.indices.max() < len(self.points):
            raise Unreadable(f"has faces that name points beyond the {len(self.points)} that it holds{where}")


@dataclass(frozen=True)
class AnimationClip:
    """One clip of a file, whose `name` is empty if the format has a single timeline.

    times: two or more, rising, at which the file has samples: seconds on its timeline, or frames if not `in_seconds`.
    parts_at: gives the parts at such a time. Their polygons may differ from one time to another.
    moves: what is animated, in words such as "points", "transforms" and "skin".
    curved: whether points leave the straight line between samples, so that `parts_at` is asked between them too.
    rate: the file's own frames in a second, if it has any.
    """

    name: str
    times: np.ndarray
    parts_at: Callable[[float], list[Part]]
    moves: tuple[str, ...] = ("points",)
    curved: bool = False
    rate: float | None = None
    in_seconds: bool = True


@dataclass
class Model:
    """A file's parts, in units of `metres` with the `up` axis.

    assumed: which of "unit" and "up" the file does not state.
    loose_points: how many points belong to no part.
    histograms: of each image file that has been decoded, as `texels.histogram` gives them.
    notes, material_notes: what was assumed or left out, each worded to follow the file's name and a colon.
    """

    path: Path
    parts: list[Part] = field(default_factory=list)
    metres: float = 1.0
    up: str = "y"
    notes: list[str] = field(default_factory=list)
    material_notes: list[str] = field(default_factory=list)
    animations: list[AnimationClip] = field(default_factory=list)
    assumed: tuple[str, ...] = ("unit", "up")
    loose_points: int = 0
    histograms: dict[Path, np.ndarray | None] = field(default_factory=dict)


def decode_text(data: bytes) -> str:
    """Return text with plain line ends, from UTF-8, UTF-16 or the Western encoding of Windows or of old Macs."""
    import ftfy

    try:
        text = ftfy.guess_bytes(data)[0].removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise cut_short("or damaged in its UTF-16 text") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_numbers(words: list[str] | list[bytes], dtype: type = np.float64) -> np.ndarray:
    """Return words as numbers, or refuse the first that is none."""
    try:
        return np.fromiter(map(float if dtype is np.float64 else int, words), dtype, len(words))
    except (ValueError, OverflowError) as error:
        word = str(error).rpartition(": ")[2][:40]
        raise Unreadable(f"has {word} where a number belongs", "Mend that, or export it again.") from None
