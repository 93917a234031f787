"""An artist's settings: dataclass fields whose annotations give their type, meaning and limits."""

import dataclasses
import enum
import functools
import re
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

from vitriol.core.errors import VitriolError, check_range, check_vector, unknown
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Track, keyed_values
from vitriol.geometry.shapes import Shape
from vitriol.shot.parameters import Range, as_text
from vitriol.sim.region import as_list

Point: TypeAlias = tuple[float, float, float]
Mask: TypeAlias = str | Shape | Mesh | Sequence[str | Shape | Mesh]
"""A region: the prims that a path or pattern names, shapes or meshes."""


Parts: TypeAlias = str | Sequence[str]
"""A path or a pattern, or a list of them."""

Drying: TypeAlias = Annotated[
    float, "The seconds in which undamaged things that it wets dry to a third; 0 leaves them dry.", Range(0, 1e9)
]


class Measure(enum.Enum):
    """What a setting's three numbers are, which decides how a tag's are taken from the stage's unit and axes.

    A `NAME` is text that stands for no prim.
    """

    POSITION = enum.auto()
    VECTOR = enum.auto()
    COLOR = enum.auto()
    NAME = enum.auto()


VECTOR, COLOR, NAME = Measure.VECTOR, Measure.COLOR, Measure.NAME
_UNIT = re.compile(r"\b(?:[Ii]n|The) (metres|seconds|degrees|kelvin|m/s²?|kg(?:/m³)?|kW|Pa(?:·s)?|N/m|1/s)(?![\w/])")
_SYMBOLS = {"metres": "m", "seconds": "s", "degrees": "°", "kelvin": "K"}


@dataclass(frozen=True)
class Setting:
    """One field of a class of settings. `kinds` are the types that it takes, which include `Track` if it is keyable."""

    name: str
    kinds: tuple[Any, ...]
    default: Any
    description: str
    limits: Range
    measure: Measure = Measure.POSITION

    @property
    def is_required(self) -> bool:
        return self.default is dataclasses.MISSING

    @property
    def unit(self) -> str:
        """The unit that its description names, as a symbol, or nothing for a plain number."""
        found = _UNIT.search(self.description)
        return _SYMBOLS.get(found[1], found[1]) if found else ""

    @property
    def is_instant(self) -> bool:
        """Whether it is in seconds from the shot's time zero."""
        return self.description.startswith("When ")

    def check(self, owner: str, value: Any) -> None:
        """Refuse a value that is out of range, or is plainly of the wrong type."""
        label = f"{owner}'s {self.name}"
        choices = [choice for kind in self.kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        if isinstance(value, Track) and Track not in self.kinds:
            raise VitriolError(f"{label} cannot be keyed; give it one value.")
        if value is None and types.NoneType in self.kinds:
            return
        plain = set(self.kinds) - {Track, types.NoneType}
        for key in keyed_values(value):
            if choices and len(plain) == 1 and key not in choices:
                raise unknown(label, str(key), map(as_text, choices))
            if plain == {Point}:
                check_vector(label, key)
            elif plain == set(get_args(Parts)) and not all(isinstance(each, str) for each in as_list(key)):
                raise VitriolError(f'{label} must be a path or a pattern, or a list of them, as in "/World/bust".')
            elif plain == {bool} and not isinstance(key, bool | np.bool_):
                raise VitriolError(f"{label} is {key!r}; give True or False.")
            elif plain <= {int, float}:
                check_range(label, key, self.limits.low, self.limits.high)
                if plain == {int} and key != int(key):
                    raise VitriolError(f"{label} is {key:g}; give a whole number.")


@dataclass(frozen=True, eq=False)
class Settings:
    """A base for frozen dataclasses with fields such as `Annotated[float, "Its width, in metres.", Range(0, 9)]`.

    The annotation is the one home of a setting: the checks, the tags, `--set` and the reference all read it.
    """

    def __post_init__(self) -> None:
        cls: type = type(self)
        for name, setting in settings_of(cls).items():
            setting.check(cls.__name__, getattr(self, name))

    def _refuse_unused(self, names: str, why: str) -> None:
        """Refuse any of some settings, parted by spaces, that is not at its default, since it would do nothing."""
        cls: type = type(self)
        for name in names.split():
            value, default = getattr(self, name), settings_of(cls)[name].default
            if not (value is default or np.array_equal(np.array(value, object), default)):
                raise VitriolError(f"{cls.__name__}'s {name} {why}")


@functools.cache
def settings_of(cls: type) -> dict[str, Setting]:
    """Return the settings of a class, by name."""
    hints, found = get_type_hints(cls, include_extras=True), {}
    for field in dataclasses.fields(cls):
        kind, *notes = (
            get_args(hints[field.name]) if get_origin(hints[field.name]) is Annotated else [hints[field.name]]
        )
        found[field.name] = Setting(
            field.name,
            get_args(kind) if get_origin(kind) in (Union, types.UnionType) else (kind,),
            field.default if field.default_factory is dataclasses.MISSING else field.default_factory(),
            " ".join(note for note in notes if isinstance(note, str)),
            next((note for note in notes if isinstance(note, Range)), Range()),
            next((note for note in notes if isinstance(note, Measure)), Measure.POSITION),
        )
    return found
