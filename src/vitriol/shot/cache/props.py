"""Caching what a shot function builds before its passes, such as a sculpted model."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from vitriol.core.errors import Assumption, VitriolError, VitriolWarning
from vitriol.core.record import decode, encode
from vitriol.formats.opening import watching_files
from vitriol.formats.spaces import Space, notice, noticing
from vitriol.shot.cache.fingerprint import Fingerprint
from vitriol.shot.cache.store import Entry, UnusableFrame
from vitriol.shot.graph import key_of, machinery

P = ParamSpec("P")
T = TypeVar("T")


class Props:
    """The props of one plan. `names` are their entries in the cache, which new ones join only at `save`."""

    def __init__(self, cache: Path, backend: str) -> None:
        self._cache, self._backend = cache, backend
        self.names: list[str] = []
        self._unsaved: dict[str, dict[str, Any]] = {}

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Answer the calls of `prop` within."""
        token = _props.set(self)
        try:
            yield
        finally:
            _props.reset(token)

    def save(self) -> None:
        while self._unsaved:
            name, made = self._unsaved.popitem()
            Entry(self._cache / name).write(0, made, {})

    def get(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        fingerprint = Fingerprint()
        parts = {"call": fingerprint.of((function, args, kwargs)).hex(), "reads": fingerprint.surroundings().hex()}
        parts["take"] = repr([(float(take.fps), float(take.time_scale), take.seed) for take in fingerprint.takes])
        name = f"prop-{key_of(parts | machinery(self._backend))}"
        try:
            made = Entry(self._cache / name).read(0)
        except UnusableFrame:
            opened: set[Path] = set()
            with watching_files(lambda file: opened.add(file.resolve())):
                made = _make(function, args, kwargs)
            label = getattr(function, "__name__", "A prop")
            if Fingerprint().of((function, args, kwargs)).hex() != parts["call"]:
                doubt = "it changes what it is given, which a cached one would not. Give it a copy, or a seed"
                warnings.warn(f"{label} is built every time, since {doubt}.", VitriolWarning, 3)
            elif fingerprint.doubts or opened - fingerprint.files:
                doubt = "it uses an object whose state cannot be read, or works out the name of a file"
                warnings.warn(f"{label} is built every time, since {doubt}. Give files as Paths.", VitriolWarning, 3)
            else:
                self._unsaved[name], made = made, _copy(made)  # The shot may change what it is given.
        self.names.append(name)
        for unit, up in made["spaces"]:
            notice(Space(unit, up))
        for text, assumed in made["warnings"]:
            warnings.warn(text, Assumption if assumed else VitriolWarning, 3)
        return made["value"]


_props: ContextVar[Props | None] = ContextVar("props", default=None)


def prop(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Return `function(*args, **kwargs)`, from the cache if an earlier run of the shot made the same call.

    It is for slow work in a shot function, as in `vt.prop(vt.sculpted_head, 0.5)`, and is keyed as a pass is.
    The result must be something that a frame can hold. Anywhere else, the function is simply called.
    """
    props = _props.get()
    return function(*args, **kwargs) if props is None else props.get(function, args, kwargs)


def _make(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return a call's value, with the warnings and spaces that a later run must hear of too."""
    with warnings.catch_warnings(record=True) as heard, noticing() as spaces:
        value = function(*args, **kwargs)
    said = []
    for each in heard:
        if issubclass(each.category, VitriolWarning | Assumption):
            said.append((str(each.message), issubclass(each.category, Assumption)))
        else:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)
    try:
        return _copy({"value": value, "warnings": said, "spaces": [(space.unit, space.up) for space in spaces]})
    except VitriolError as error:
        error.add_note("That goes for what vt.prop returns, too.")
        raise


def _copy(value: Any) -> Any:
    return decode(encode(value, lambda array: array), np.copy)
