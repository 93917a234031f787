"""Turning frames and worlds into JSON and plain arrays, and back, with no pickles."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.rounding import Precision

T = TypeVar("T", bound=type)
Check = Callable[[str, Any], None]
_classes: dict[str, Any] = {}
_tags: dict[type, str] = {}


class UnknownRecord(VitriolError):
    """No class that has been imported has the tag."""


def record(tag: str) -> Callable[[T], T]:
    """Let a class be stored under `tag`, which is part of the file format and must never change.

    A dataclass stores its constructor's fields. Any other class defines `to_record`, which returns a dictionary,
    and either takes that as keyword arguments or defines the class method `from_record` that does.
    Either may define `roundings`, as `core/rounding.py` says.
    """

    def register(cls: T) -> T:
        _classes[tag], _tags[cls] = cls, tag
        return cls

    return register


class AttributeRecord:
    """A base for a record that is all of its attributes, and is read back without its constructor."""

    def to_record(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_record(cls, **stored: Any) -> Self:
        made = cls.__new__(cls)
        vars(made).update(stored)
        return made


def encode(
    value: Any,
    keep: Callable[[np.ndarray], Any],
    check: Check | None = None,
    keep_rounded: Callable[[np.ndarray, Precision], Any] | None = None,
) -> Any:
    """Return `value` as JSON data. `keep` stores an array and returns JSON data that names it.

    `check` is shown each record, after its tag. `keep_rounded` takes the arrays that a record's `roundings` name.
    """

    def walk(value: Any, precision: Precision | None, table: Mapping[Any, Precision | None]) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"array": keep_rounded(value, precision) if keep_rounded and precision else keep(value)}
        if keep_rounded and hasattr(type(value), "roundings"):
            table = value.roundings()
        if type(value) in _tags:
            if check:
                check(_tags[type(value)], value)
            if hasattr(value, "to_record"):
                fields = value.to_record()
            else:
                fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            fields = {name: walk(item, table.get(name), table) for name, item in fields.items()}
            return {"record": _tags[type(value)], "fields": fields}
        if isinstance(value, Path):
            return {"path": str(value)}
        if isinstance(value, list):
            return [walk(item, precision, table) for item in value]
        if isinstance(value, tuple):
            return {"tuple": [walk(item, precision, table) for item in value]}
        if isinstance(value, Mapping):
            pairs = [[walk(key, None, {}), walk(item, table.get(key, precision), table)] for key, item in value.items()]
            return {"items": pairs}
        raise VitriolError(
            f"A {type(value).__name__} cannot be stored in a frame. Use numbers, text, arrays, lists and dictionaries."
        )

    return walk(value, None, {})


def copied(value: Any) -> Any:
    """Return a deep copy of anything that can be stored."""
    return decode(encode(value, lambda array: array), np.copy)


def decode(data: Any, fetch: Callable[[Any], np.ndarray], check: Check | None = None) -> Any:
    """Undo `encode`. `fetch` returns the array that `keep` named, as a copy that may be changed."""
    if isinstance(data, list):
        return [decode(item, fetch, check) for item in data]
    if not isinstance(data, dict):
        return data
    if "array" in data:
        return fetch(data["array"])
    if "path" in data:
        return Path(data["path"])
    if "tuple" in data:
        return tuple(decode(data["tuple"], fetch, check))
    if "items" in data:
        return dict(decode(data["items"], fetch, check))
    if data["record"] not in _classes:
        raise UnknownRecord(f"A stored frame holds a '{data['record']}', which this version lacks. Upgrade Vitriol.")
    cls = _classes[data["record"]]
    fields = {name: decode(item, fetch, check) for name, item in data["fields"].items()}
    value = getattr(cls, "from_record", cls)(**fields)
    if check:
        check(data["record"], value)
    return value
