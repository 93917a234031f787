"""Plain text and tables in the terminal, and how amounts are worded there."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vitriol.core.text import printable


class _Console(Console):
    def render_str(self, text: str, **settings: Any) -> Text:
        return super().render_str(printable(text), **settings)


def console(stderr: bool = False) -> Console:
    """Return a console that prints text as it is: never as markup or control codes, and with no breaks put in paths."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes} min {seconds:02d} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02d} min"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(
            heading,
            overflow="fold",
            no_wrap=heading in ("Parameter", "Pass", "Recipe", "Part", "Prim", "Grid", "Class"),
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if table.row_count:
        console().print(table, "", soft_wrap=False)


def size_in_words(count: float) -> str:
    """Return so many bytes to two figures, and as at least a megabyte."""
    unit, name = (1e9, "GB") if count >= 1e9 else (1e6, "MB")
    return f"{float(f'{max(count / unit, 1):.2g}'):,g} {name}"


def date_in_words(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
