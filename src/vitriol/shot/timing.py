"""Giving a shot the frame rate and first frame of the scene that it loads, where the run states none."""

from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

from vitriol.shot.take import Take

T = TypeVar("T")
_unstated: ContextVar[dict[str, float] | None] = ContextVar("unstated", default=None)


class _Retimed(BaseException):
    """Ends a call of a shot whose take has changed. It is no `Exception`, which the shot might catch."""

    def __init__(self, changes: dict[str, Any]) -> None:
        self.changes = changes


def report_timing(fps: float | None, start: int | None) -> None:
    """Tell the run a scene's frame rate and first frame, or None for what it lacks. Only the first scene counts.

    If that changes the take, this does not return, and the shot is called again. Outside a run it does nothing.
    """
    unstated, own = _unstated.get() or {}, {"fps": fps, "start": start}
    changes = {name: own[name] for name, value in unstated.items() if own[name] not in (None, value)}
    unstated.clear()
    if changes:
        raise _Retimed(changes)


def with_scene_timing(call: Callable[[Take], T], take: Take, unstated: Collection[str]) -> tuple[Take, T]:
    """Call a shot, whose scene may replace the `unstated` settings of its take. Return the take that it ended with."""
    token = _unstated.set({name: getattr(take, name) for name in unstated})
    try:
        return take, call(take)
    except _Retimed as retimed:
        take = replace(take, **retimed.changes)
    finally:
        _unstated.reset(token)
    return take, call(take)
