"""What more threads do for each effect's steps, at final quality.

python benchmarks/threads.py [RECIPE]...
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence

from measuring import Measured, vitriol

# Each recipe's main simulation, and a frame by which its action is under way. The frame after that finds again what
# a resume has lost, and the next are timed.
SIMULATIONS = {
    "acid": ("spit", 18), "fire": ("burn", 10), "flamethrower": ("blaze", 10), "lava": ("flow", 24),
    "melt": ("slump", 24), "tank": ("flow", 6), "sand": ("pour", 12),
}  # fmt: skip
_TIMED = 4
_BETWEEN = ("looking for NaN", "choosing substeps")


def _stepping(warm_up: Measured, run: Measured, name: str) -> tuple[float, float]:
    """Return the seconds of the steps of a run's last frames, and those in kernels. `warm_up` stopped before them."""
    operators = [frame["operators"] for frame in run.frames(name)[-_TIMED:]]

    def added(parts: Iterable[str], figure: str) -> float:
        before, after = (each.report["profile"]["stages"][f"pass {name}"]["parts"] for each in (warm_up, run))
        return sum(after.get(part, {}).get(figure, 0) - before.get(part, {}).get(figure, 0) for part in parts)

    seconds = sum(sum(each.values()) for each in operators) + added(_BETWEEN, "seconds")
    return seconds, added({*_BETWEEN}.union(*operators), "in_kernels")


def threads(recipes: Sequence[str] = tuple(SIMULATIONS)) -> Iterator[tuple[str, str]]:
    cores = len(os.sched_getaffinity(0))
    counts = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    for recipe in recipes:
        name, frame = SIMULATIONS[recipe]
        flags, steps = ("--quality=final", "--guide=0", f"--pass={name}", "--workers=1"), {}
        with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
            vitriol(recipe, *flags, f"--frames={frame}", f"--cache={folder}/begun")
            for count in counts:
                runs = []
                for last in (frame + 1, frame + 1 + _TIMED):
                    cache = shutil.copytree(f"{folder}/begun", f"{folder}/{count}-{last}", copy_function=os.link)
                    more = f"--frames={last}", f"--cache={cache}", f"--threads={count}", "--profile"
                    runs.append(vitriol(recipe, *flags, *more))
                steps[count] = _stepping(runs[0], runs[1], name)
        gains = ", ".join(f"{steps[1][0] / steps[count][0]:.2f}× on {count} threads" for count in counts[1:])
        outside = 1 - steps[1][1] / steps[1][0]
        yield (
            f"`{recipe}`, final, frames {frame + 2} to {frame + 1 + _TIMED}",
            f"{steps[1][0] / _TIMED:.2f} s a frame on one thread, {outside:.0%} of it outside kernels; {gains}",
        )


if __name__ == "__main__":
    for row in threads(sys.argv[1:] or tuple(SIMULATIONS)):
        print(*row, sep=": ", flush=True)
