"""Measure Vitriol beside its peers and print the table in docs/performance.md.

    python benchmarks/run.py [NAME]...

Run nothing else meanwhile. Mantaflow needs `blender` on the PATH (Debian: blender and python3-numpy).
"""

import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from cards import devices
from drawing import drawing
from fire import fire, full_box
from liquids import dam, scaling, viscous
from loading import loading
from measuring import HERE, vitriol
from meshing import meshing
from notes import notes
from releases import demo, recipes
from sets import sets
from shaping import shaping
from smoother import smoother
from starting import starting
from threads import threads
from vdb import vdb

Rows = Iterator[tuple[str, str]]


def jets() -> Rows:
    shot = str(HERE / "jets.py")
    vitriol(shot, "--no-preview", "--frames=2")
    runs = [vitriol(shot, "--no-preview", apart=apart) for apart in (2, 40) * 3]
    near, far = (min(runs[n::2], key=lambda run: run.report["passes"]["jets"]["seconds"]) for n in (0, 1))
    time = far.report["passes"]["jets"]["seconds"] / near.report["passes"]["jets"]["seconds"]
    yield (
        "Two jets 40 m apart, over 2 m apart, best of three",
        f"time {time:.2f}, memory {far.megabytes / near.megabytes:.2f}",
    )


def tracing() -> Rows:
    shot = str(HERE / "steady.py")
    vitriol(shot, "--pass=traced", "--frames=2")
    short, long = (vitriol(shot, "--pass=traced", f"--frames={frames}") for frames in (96, 960))
    seconds = [run.report["passes"]["traced"]["seconds"] for run in (short, long)]
    yield (
        "Meshing, tracing and sculpting a steady flow with keys every 48 frames: 960 frames over 96",
        f"time {seconds[1] / seconds[0]:.1f} ({seconds[1]:.0f} s), memory {long.megabytes / short.megabytes:.2f}",
    )


def meeting() -> Rows:
    shot = str(HERE / "meeting.py")
    for label, pair in (
        ("The dam as two liquids, over the same as one", ("two liquids", "one liquid")),
        ("A wave among 100 floating crates, over the same held still", ("floating", "held")),
    ):
        vitriol(shot, "--pass=flow", "--frames=3", scene=pair[0])
        runs = [vitriol(shot, "--pass=flow", scene=scene) for scene in pair]
        frames = [run.frames("flow")[2:] for run in runs]
        seconds, steps = ([sum(map(count, run)) for run in frames] for count in (_simulating, lambda f: f["substeps"]))
        whole, a_step = runs[0].seconds / runs[1].seconds, [each / n for each, n in zip(seconds, steps, strict=True)]
        yield (
            label,
            f"{whole:.2f} as a process with its cache; {a_step[0] / a_step[1]:.2f} a substep "
            f"({1000 * a_step[0]:.0f} ms), in {steps[0]} substeps against {steps[1]}",
        )


def character() -> Rows:
    shot = str(HERE / "character.py")
    vitriol(shot, "--pass=douse", "--frames=6")
    runs = [vitriol(shot, "--pass=douse", moving=moving) for moving in (True, False)]
    frames = [run.frames("douse")[6:] for run in runs]
    moving, still = (sum(map(_simulating, run)) / sum(f["substeps"] for f in run) for run in frames)
    yield (
        "Acid on a running character of 100,000 triangles, over the same as a still, rigid solid",
        f"{moving / still:.2f} a substep ({1000 * moving:.0f} ms against {1000 * still:.0f}); "
        f"{runs[0].seconds / runs[1].seconds:.2f} as a process with its cache",
    )


def finals() -> Rows:
    for recipe, frames in (("acid", 36), ("fire", 24)):
        with tempfile.TemporaryDirectory() as cache:
            flags = f"--frames={frames}", f"--cache={cache}", "--no-preview"
            vitriol(recipe, *flags)
            vitriol(recipe, "--quality=final", "--frames=14", "--no-preview")  # It compiles the kernels.
            guided, free = (vitriol(recipe, *flags, "--quality=final", f"--guide={n}").seconds for n in (1, 0))
        yield f"`{recipe}`, {frames} frames of a guided final over a free one", f"{guided / free:.2f} ({guided:.0f} s)"


def _simulating(frame: dict[str, Any]) -> float:
    return float(sum(frame["operators"].values()))


def pieces() -> Rows:
    shot = str(HERE / "pieces.py")
    vitriol(shot, "--pass=rain", "--frames=3")
    runs = [vitriol(shot, "--pass=rain", moving=moving).frames("rain")[2:] for moving in (True, False)]
    moving, still = (sum(map(_simulating, run)) / sum(f["substeps"] for f in run) for run in runs)
    yield (
        "A step of acid on 200 eroding pieces that move, over the same held still",
        f"{moving / still:.2f} ({1000 * moving:.0f} ms)",
    )


def endurance() -> Rows:
    shot = str(HERE / "fountain.py")
    vitriol(shot, "--no-preview", "--frames=3")
    short, long = (vitriol(shot, "--no-preview", "--workers=1", f"--frames={frames}") for frames in (100, 1000))
    yield (
        "Peak memory of a steady pour that is meshed and delivered: 100 frames, and 1,000",
        f"{short.megabytes:.0f} MB, and {long.megabytes:.0f} MB",
    )


BENCHMARKS: dict[str, Callable[[], Rows]] = {
    run.__name__: run
    for run in (
        dam,
        viscous,
        fire,
        full_box,
        meshing,
        shaping,
        smoother,
        scaling,
        starting,
        notes,
        drawing,
        jets,
        tracing,
        pieces,
        meeting,
        character,
        finals,
        endurance,
        loading,
        sets,
        vdb,
        threads,
        demo,
        recipes,
        devices,
    )
}


def _print_rows(name: str) -> None:
    for work, result in BENCHMARKS[name]():
        print(f"| {work} | {result} |", flush=True)


def main(names: list[str]) -> None:
    if strange := [name for name in names if name not in BENCHMARKS]:
        raise SystemExit(f"There is no benchmark '{strange[0]}'. Choose from: {', '.join(BENCHMARKS)}.")
    print("| Work | Result |\n|---|---|")
    for name in names or [name for name in BENCHMARKS if name != "devices"]:  # That one needs a GPU.
        # A program's peak memory counts that of the process which started it, so no benchmark may swell this one.
        apart = multiprocessing.get_context("spawn").Process(target=_print_rows, args=(name,))
        apart.start()
        apart.join()
        if apart.exitcode:
            raise SystemExit(apart.exitcode)


if __name__ == "__main__":
    main(sys.argv[1:])
