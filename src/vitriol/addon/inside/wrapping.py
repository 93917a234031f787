"""Fitting text to a panel. Blender does not wrap a label, but cuts out its middle."""

import functools
import textwrap
from typing import Any

import blf

_LONGEST = 100  # Letters in a line.


def width_of(context: Any, text: str) -> float:
    """Return a label's width, in pixels at an interface scale of 1."""
    return _width(text, context.preferences.ui_styles[0].widget.points)


def draw_lines(layout: Any, context: Any, text: str, room: float, icon: str = "NONE") -> None:
    """Draw text in lines of at most `room` pixels, the first of which has the icon."""
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(_wrapped(text, room, context.preferences.ui_styles[0].widget.points)):
        column.label(text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False)


@functools.lru_cache(64)
def _wrapped(text: str, room: float, points: float) -> list[str]:
    for letters in range(_LONGEST, 8, -1):
        if all(_width(line, points) <= room for line in textwrap.wrap(text, letters)):
            break
    return textwrap.wrap(text, letters)


def _width(text: str, points: float) -> float:
    blf.size(0, points)
    return blf.dimensions(0, text)[0]
