"""Short names for a file's parts, from their paths."""

import re
from collections import Counter
from collections.abc import Sequence

_PLUMBING = re.compile(
    r"render|geom?|geometry|mesh(es)?|shape|default|root(node)?|world|scene|model|xform|prototypes?|lod_?0", re.I
)
_INSTANCE = re.compile(r"\[(\d+)\]")


class PartNames:
    """Names that differ even where case does not count, as in file names."""

    def __init__(self) -> None:
        self._claims: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name.casefold() in self._claims:
            self._claims[wanted.casefold()] += 1
            name = f"{wanted}_{self._claims[wanted.casefold()]}"
        self._claims[name.casefold()] = 1
        return name


def short_names(names: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Return each part's own name, if that is unique and means something, or else the steps that set its path apart.

    "/Set/White/King/Geom/Render" is "King", or "White_King" beside a black one. The point instances of a "rock" keep
    that name, for `PartNames` to number.
    """
    uses = Counter(
        name for name, _ in {(n.casefold(), _INSTANCE.sub("", p)) for n, p in zip(names, paths, strict=True)}
    )
    chosen, above = [], []
    for name, path in zip(names, paths, strict=True):
        steps = [_INSTANCE.sub(r"_\1", step) for step in path.split("/") if step]
        steps = [step for step in steps if not _PLUMBING.fullmatch(step)]
        steps = [step for step, below in zip(steps, [*steps[1:], None], strict=False) if step != below]
        kept = not steps or (name and uses[name.casefold()] == 1 and not _PLUMBING.fullmatch(name))
        chosen.append(name if kept else steps[-1])
        above.append([] if kept else steps[:-1])
    while clashes := [group for group in _groups(chosen) if len(group) > 1 and any(above[n] for n in group)]:
        for group in clashes:
            next_steps = {n: above[n].pop() if above[n] else "" for n in group}
            if len({step.casefold() for step in next_steps.values()}) > 1:
                for n, step in next_steps.items():
                    chosen[n] = f"{step}_{chosen[n]}" if step else chosen[n]
    return chosen


def _groups(names: Sequence[str]) -> list[list[int]]:
    groups: dict[str, list[int]] = {}
    for n, name in enumerate(names):
        groups.setdefault(name.casefold(), []).append(n)
    return list(groups.values())
