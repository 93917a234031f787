"""What more threads do for each effect's steps, at final quality.

python benchmarks/threads.py [RECIPE]...
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence

from measuring import Measured, vitriol

# Each recipe's main simulation, and a frame by which its action is under way. The next frames are timed.
SIMULATIONS = {
    "acid": ("spit", 18), "fire": ("burn", 10), "flamethrower": ("blaze", 10), "lava": ("flow", 24),
    "melt": ("slump", 24), "tank": ("flow", 6), "sand": ("pour", 12),
}  # fmt: skip
_TIMED = 2


def _stepping(run: Measured, name: str) -> tuple[float, float]:
    """Return the seconds of the timed frames' steps, and those in kernels."""
    operators = {operator for frame in run.frames(name)[-_TIMED:] for operator in frame["operators"]}
    parts = run.report["profile"]["stages"][f"pass {name}"]["parts"]
    steps = [each for part, each in parts.items() if part in {*operators, "looking for NaN", "choosing substeps"}]
    return sum(each["seconds"] for each in steps), sum(each["in_kernels"] for each in steps)


def threads(recipes: Sequence[str] = tuple(SIMULATIONS)) -> Iterator[tuple[str, str]]:
    cores = len(os.sched_getaffinity(0))
    counts = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    for recipe in recipes:
        name, frame = SIMULATIONS[recipe]
        flags, steps = ("--quality=final", "--guide=0", f"--pass={name}", "--workers=1"), {}
        with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
            vitriol(recipe, *flags, f"--frames={frame}", f"--cache={folder}/begun")
            for count in counts:
                cache = shutil.copytree(f"{folder}/begun", f"{folder}/{count}", copy_function=os.link)
                more = f"--frames={frame + _TIMED}", f"--cache={cache}", f"--threads={count}", "--profile"
                steps[count] = _stepping(vitriol(recipe, *flags, *more), name)
        gains = ", ".join(f"{steps[1][0] / steps[count][0]:.2f}× on {count} threads" for count in counts[1:])
        outside = 1 - steps[1][1] / steps[1][0]
        yield (
            f"`{recipe}`, final, frames {frame + 1} and {frame + _TIMED}",
            f"{steps[1][0] / _TIMED:.2f} s a frame on one thread, {outside:.0%} of it outside kernels; {gains}",
        )


if __name__ == "__main__":
    for row in threads(sys.argv[1:] or tuple(SIMULATIONS)):
        print(*row, sep=": ", flush=True)
