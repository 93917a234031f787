"""Whole recipes, with their delivery and preview, beside the last release's.

python benchmarks/releases.py [RECIPE]...
"""

import io
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Sequence

from measuring import HERE, Measured, vitriol

RELEASE = "a87e432"
FOLDER = HERE.parent / "build" / RELEASE
RECIPES = sorted(path.stem for path in (HERE.parent / "src/vitriol/recipes").glob("[!_]*.py"))

Rows = Iterator[tuple[str, str]]


def _released() -> dict[str, str]:
    """Return the environment in which the release runs, with a cache of kernels of its own."""
    if not FOLDER.exists():
        packed = subprocess.run(["git", "archive", RELEASE, "src"], cwd=HERE.parent, check=True, capture_output=True)
        tarfile.open(fileobj=io.BytesIO(packed.stdout)).extractall(FOLDER, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", FOLDER], check=True)
    return {"PYTHONPATH": str(FOLDER / "src"), "QD_OFFLINE_CACHE_FILE_PATH": str(FOLDER / "kernels")}


def _warm(recipe: str, environment: dict[str, str]) -> Measured:
    """Run a recipe until a run compiles no kernel."""
    kernels = FOLDER / "kernels"
    while True:
        before = set(kernels.rglob("*"))
        run = vitriol(recipe, again=True, environment=environment | {"QD_OFFLINE_CACHE_FILE_PATH": str(kernels)})
        if set(kernels.rglob("*")) == before:
            return run


def _described(run: Measured) -> str:
    return f"{run.seconds:.1f} s, {run.cpu / run.seconds:.2f} cores, {run.disk / 1e6:,.0f} MB"


def recipes(names: Sequence[str] = RECIPES) -> Rows:
    released = _released()
    for name in names:
        ours = _warm(name, {})
        result = _described(ours)
        if (FOLDER / f"src/vitriol/recipes/{name}.py").exists():
            theirs = _warm(name, released)
            result += f". The release: {_described(theirs)}, for {theirs.report['take']['frames']} frames. "
            result += f"{theirs.working / ours.working:.2f} times as fast, in {ours.disk / theirs.disk:.2f} of the disk"
        yield f"`{name}`, {ours.report['take']['frames']} frames", result


def demo() -> Rows:
    for label, environment in (("", {}), (", in the release", _released())):
        run = vitriol("acid", cold=True, environment=environment)
        result = f"{run.seconds:.0f} s, with a first picture at {run.first_picture:.0f} s"
        yield f"`make demo`, compiling every kernel{label}", result


if __name__ == "__main__":
    for row in recipes(sys.argv[1:] or RECIPES):
        print(*row, sep=": ", flush=True)
