"""The default frame rate and first frame, which give way to a scene's own. The same numbers, if stated, do not."""

from typing import Any


class _UnsetRate(float):
    pass


class _UnsetFrame(int):
    pass


FPS: float = _UnsetRate(24)
START: int = _UnsetFrame(1)


def is_unset(value: object) -> bool:
    return isinstance(value, _UnsetRate | _UnsetFrame)


def plain(value: Any) -> Any:
    """Return a default as an ordinary number, which can be stored, and any other value as it is."""
    return value.real if is_unset(value) else value
