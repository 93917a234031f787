"""Compare Vitriol with experiments and exact solutions; print the table in docs/validation.md and draw its pictures.

The exit status is 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from validation import column, dam, drop, fire, puddle, ring, tank  # noqa: E402
from validation.drawing import draw  # noqa: E402
from validation.results import Result  # noqa: E402

COMPARISONS: dict[str, tuple[Callable[[int], Result], tuple[int, int]]] = {
    "dam": (dam.dam, (16, 32)),
    "froude": (dam.froude, (16, 32)),
    "obstacle": (dam.obstacle, (16, 24)),
    "puddle": (puddle.puddle, (8, 16)),
    "column": (column.column, (8, 16)),
    "drop": (drop.drop, (8, 14)),
    "tank": (tank.tank, (16, 32)),
    "ring": (ring.ring, (8, 12)),
    "fire": (fire.fire, (16, 20)),
}
"""Each comparison, and the two numbers of cells that it is run with."""


def rows(results: Mapping[int, Result]) -> Iterator[str]:
    for figures in zip(*(result.figures for result in results.values()), strict=True):
        values = [format(figure.value, figure.style) + ("" if figure.met else " **missed**") for figure in figures]
        yield f"| {' | '.join([figures[0].name, figures[0].target, ', '.join(map(str, results)), *values])} |"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(COMPARISONS)}; all by default")
    parser.add_argument(
        "--pictures", type=Path, default=ROOT / "docs" / "pictures", metavar="DIR", help="where to draw"
    )
    given = parser.parse_args(arguments)
    if strange := [name for name in given.names if name not in COMPARISONS]:
        parser.error(f"There is no comparison '{strange[0]}'. Choose from: {', '.join(COMPARISONS)}.")
    if not given.pictures.is_dir():
        parser.error(f"--pictures is {given.pictures}, which is no folder. Make it first.")
    print("| Measure | Target | Cells | Coarse | Fine |\n|---|---|---|---|---|")
    missed = False
    for name in given.names or COMPARISONS:
        compare, resolutions = COMPARISONS[name]
        results = {cells: compare(cells) for cells in resolutions}
        print(*rows(results), sep="\n", flush=True)
        draw(results, given.pictures / f"validation-{name}.png")
        missed |= any(result.missed for result in results.values())
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
