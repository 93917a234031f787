"""Marking the members of a public class that are for the engine alone."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T", bound=type)
_marked: dict[type, frozenset[str]] = {}
# Any class has these for the cache or the step loop alone.
_ALWAYS = frozenset({"to_record", "from_record", "roundings", "uses", "prepare"})


def internal(*names: str) -> Callable[[T], T]:
    """Keep some of a class's members out of the public API.

    They have no underscore, since other modules of the engine call them. The class's help says that they may change.
    """

    def mark(cls: T) -> T:
        _marked[cls] = frozenset(names)
        cls.__doc__ = f"{(cls.__doc__ or '').rstrip()}\n\n    Internal, and free to change: {', '.join(sorted(names))}."
        return cls

    return mark


def internal_members(cls: type) -> frozenset[str]:
    """Return the names of the members that were marked on a class or on its bases."""
    return _ALWAYS.union(*(_marked.get(base, ()) for base in cls.__mro__))
