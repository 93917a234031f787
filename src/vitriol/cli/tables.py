"""Plain tables in the terminal."""

from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from vitriol.cli.terminal import console
from vitriol.core.text import printable


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(
            heading, overflow="fold", no_wrap=heading in ("Parameter", "Pass", "Recipe", "Part", "Grid", "Class")
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if table.row_count:
        console().print(table, "", soft_wrap=False)


def size_in_words(count: float) -> str:
    """Return so many bytes to two figures, and as at least a megabyte."""
    unit, name = (1e9, "GB") if count >= 1e9 else (1e6, "MB")
    return f"{float(f'{max(count / unit, 1):.2g}'):,g} {name}"
