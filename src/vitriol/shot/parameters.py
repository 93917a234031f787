"""A shot's typed parameters: reading them from its signature, and checking the values that users give."""

import inspect
import math
import os
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from vitriol.core.errors import VitriolError, check_range, unknown
from vitriol.core.paths import user_path
from vitriol.formats.sequences import is_sequence, numbered_files

REQUIRED = inspect.Parameter.empty
_TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a file"}


@dataclass(frozen=True)
class Range:
    """The limits `low` and `high`, both included, of a parameter or each number in it.

    It goes in an annotation, as in `Annotated[int, "Cells along the model.", Range(8, 2048)]`.
    """

    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Parameter:
    """One setting of a shot. `kind` is its type without None, which `optional` allows."""

    name: str
    kind: Any
    optional: bool
    default: Any
    description: str
    limits: Range

    @property
    def accepts(self) -> str:
        """The values that it takes, in words."""
        low, high = self.limits.low, self.limits.high
        if high < math.inf:
            return f"{_in_words(self.kind)}, " + (f"{low:g} to {high:g}" if low > -math.inf else f"at most {high:g}")
        return _in_words(self.kind) + (f", at least {low:g}" if low > -math.inf else "")

    def checked(self, value: Any) -> Any:
        """Return text from the command line, or a Python value, as this parameter's type."""
        if isinstance(value, str) and self.kind is not str and not (self.kind is Path and os.path.lexists(value)):
            value = value if value in get_args(self.kind) else value.strip()
        is_none = value is None or (isinstance(value, str) and value.lower() == "none")
        if self.optional and is_none and not (isinstance(value, str) and value in get_args(self.kind)):
            return None
        try:
            return self._converted(self.kind, value)
        except (TypeError, ValueError, OverflowError):
            raise VitriolError(f"{self.name} is {value!r}; give {self.accepts}.") from None

    def split(self, text: str) -> list[str]:
        """Return several values' texts: parted by semicolons, or else by commas, in groups of a vector's length."""
        if ";" in text:
            return [item.strip() for item in text.split(";") if item.strip()]
        items, kinds = [item.strip() for item in text.split(",")], get_args(self.kind)
        size = (len(items) if ... in kinds else len(kinds)) if get_origin(self.kind) is tuple else 1
        return [",".join(items[first : first + size]) for first in range(0, len(items), size)]

    def _converted(self, kind: Any, value: Any) -> Any:
        if get_origin(kind) is Literal:
            choices = {as_text(choice).lower(): choice for choice in get_args(kind)}
            if as_text(value).lower() not in choices:
                raise unknown(self.name, str(value), map(as_text, get_args(kind)))
            return value if value in get_args(kind) else choices[as_text(value).lower()]
        if get_origin(kind) is tuple:
            items = [item.strip() for item in value.strip("()[] ").split(",")] if isinstance(value, str) else value
            kinds = get_args(kind)
            kinds = kinds[:1] * len(items) if kinds[-1] is ... else kinds
            return tuple(self._converted(*pair) for pair in zip(kinds, items, strict=True))
        if kind is bool and str(value).lower() in _TRUTHS:
            return _TRUTHS[str(value).lower()]
        if kind in (int, float) and isinstance(value, str | Real) and not isinstance(value, bool | np.bool_):
            number = float(value)
            if math.isfinite(number) and (kind is float or number.is_integer()):
                check_range(self.name, number, self.limits.low, self.limits.high)
                return kind(number)
        if kind is Path and value != "":
            path = user_path(value)
            if is_sequence(path) and not numbered_files(path):
                raise VitriolError(f"{self.name} is '{value}', which matches no numbered files. Check the path.")
            if not (path.exists() or is_sequence(path)):
                raise VitriolError(f"{self.name} is '{value}', which does not exist. Check the path.")
            return path
        if kind is str and isinstance(value, str):
            return value
        raise ValueError(value)


def parameters_of(shot: Callable[..., Any]) -> dict[str, Parameter]:
    """Return the parameters of a shot function, which are its arguments after the take."""
    arguments = list(inspect.signature(shot).parameters.values())
    if not arguments or arguments[0].default is not REQUIRED:
        raise VitriolError("A shot's first argument is the take: write `def shot(take, ...)`.")
    hints = get_type_hints(shot, include_extras=True)
    return {argument.name: _parameter(argument, hints.get(argument.name)) for argument in arguments[1:]}


def resolve(parameters: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a checked value for every parameter."""
    for name in given:
        if name not in parameters:
            raise unknown("parameter", name, parameters)
    for name, parameter in parameters.items():
        if name not in given and parameter.default is REQUIRED:
            raise VitriolError(f"This shot needs {name} ({parameter.accepts}). Add --set {name}=VALUE.")
    return {name: item.checked(given[name]) if name in given else item.default for name, item in parameters.items()}


def as_text(value: Any) -> str:
    """Return a value as it would be typed after `--set`."""
    if isinstance(value, tuple | list):
        return ",".join(map(as_text, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _parameter(argument: inspect.Parameter, hint: Any) -> Parameter:
    kind, optional = hint or _kind_of(argument.default), argument.default is None
    notes: list[Any] = []
    while True:
        members = [member for member in get_args(kind) if member is not types.NoneType]
        if get_origin(kind) is Annotated:
            kind, notes = members[0], notes + members[1:]
        elif get_origin(kind) in (Union, types.UnionType) and len(members) == 1:
            kind, optional = members[0], True
        else:
            break
    if not _is_supported(kind) or argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
        raise VitriolError(
            f"The shot's parameter '{argument.name}' needs a type that --set can reach: "
            "bool, int, float, str, Path, a Literal or a tuple of these, with or without `| None`."
        )
    description = " ".join(note for note in notes if isinstance(note, str))
    limits = next((note for note in notes if isinstance(note, Range)), Range())
    return Parameter(argument.name, kind, optional, argument.default, description, limits)


def _kind_of(default: Any) -> Any:
    if isinstance(default, tuple):
        return types.GenericAlias(tuple, tuple(map(_kind_of, default)))
    return Path if isinstance(default, Path) else type(default)


def _is_supported(kind: Any) -> bool:
    if get_origin(kind) is tuple:
        return bool(get_args(kind)) and all(item is ... or _is_supported(item) for item in get_args(kind))
    return kind in _WORDS or get_origin(kind) is Literal


def _in_words(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(as_text, get_args(kind)))
    if get_origin(kind) is tuple:
        kinds = get_args(kind)
        count = "any number of" if kinds[-1] is ... else len(kinds)
        return f"{count} {'numbers' if set(kinds) <= {int, float, ...} else 'values'} joined by commas"
    return _WORDS[kind]
