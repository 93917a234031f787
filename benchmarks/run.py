"""Measure Vitriol beside its peers and print the table in docs/performance.md.

    python benchmarks/run.py [NAME]...

Run nothing else meanwhile. Mantaflow needs `blender` on the PATH (Debian: blender and python3-numpy).
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from loading import loading
from measuring import HERE, mantaflow, vitriol
from meshing import meshing
from shaping import shaping
from vdb import vdb

Rows = Iterator[tuple[str, str]]
CUBE: dict[str, Any] = {"water": "0.3,0,0.3,0.7,0.4,0.7", "viscosity": 125}


def dam() -> Rows:
    vitriol("tank", "--frames=2", "--no-preview", resolution=32, surface=False)  # Compiles the kernels.
    ours = vitriol("tank", "--frames=24", "--no-preview", resolution=64, surface=False)
    pace = ours.report["passes"]["flow"]["seconds"] / 24
    substeps = sum(frame["substeps"] for frame in ours.frames("flow"))
    yield "Dam, 64 cells, 24 frames, with its cache", f"{pace:.2f} s a frame, {substeps} substeps"
    yield "The same, from start-up to delivered USD", f"{ours.seconds / 24:.2f} s a frame, {ours.megabytes:.0f} MB"
    if shutil.which("blender") is None:
        yield "The same in Mantaflow", "not measured: no blender on the PATH"
        return
    peer = mantaflow("dam", 64, 24)
    theirs = peer["wall_s_per_frame"]
    yield (
        f"The same in Mantaflow (Blender {peer['blender']}), with its cache",
        f"{theirs:.2f} s a frame, {peer['substeps']} substeps: {theirs / pace:.1f} times as long",
    )


def viscous() -> Rows:
    vitriol("tank", "--frames=2", "--no-preview", resolution=32, surface=False, **CUBE)
    ours = vitriol("tank", "--frames=8", "--no-preview", resolution=64, surface=False, **CUBE)
    pace, frames = ours.report["passes"]["flow"]["seconds"] / 8, ours.frames("flow")
    yield (
        "Viscous cube, 64 cells, 8 frames, with its cache",
        f"{pace:.2f} s a frame, {sum(frame['substeps'] for frame in frames)} substeps; top at {_slumped_top():.3f} m",
    )
    later = sum(frame["seconds"] for frame in frames[1:]) / 7
    yield "The same after the first frame, which loads the kernels", f"{later:.2f} s a frame"
    if shutil.which("blender") is None:
        yield "The same in Mantaflow", "not measured: no blender on the PATH"
        return
    peer = mantaflow("viscous", 64, 8)
    theirs = peer["wall_s_per_frame"]
    yield (
        "The same in Mantaflow, with its cache",
        f"{theirs:.2f} s a frame, {peer['substeps']} substeps; top at {peer['last']['top_z_m']:.3f} m: "
        f"{theirs / pace:.1f} times as long",
    )


def _slumped_top() -> float:
    import vitriol as vt

    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
        run = vt.run("tank", parameters=CUBE | {"resolution": 64}, out=folder, frames=8, preview=False)
        return float(run.clips["meshing"][8]["liquid"].bounds[1, 1])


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


def fire() -> Rows:
    vitriol("fire", "--frames=2", "--no-preview", resolution=32)
    ours = vitriol("fire", "--frames=24", "--no-preview", resolution=64, detail=1)
    frames = ours.frames("burn")
    substeps = sum(frame["substeps"] for frame in frames)
    pace = ours.report["passes"]["burn"]["seconds"] / substeps
    air, shown = (
        sum(frame["ledger"]["gas"][cells] * frame["substeps"] for frame in frames) / substeps
        for cells in ("air_cells", "fine_cells")
    )
    yield (
        "Fire, 64 cells, 24 frames, with its cache",
        f"{1000 * pace:.0f} ms a substep, {substeps} substeps; {air:,.0f} cells of air, {shown:,.0f} of smoke",
    )
    if shutil.which("blender") is None:
        yield "The same in Mantaflow", "not measured: no blender on the PATH"
        return
    peer = mantaflow("fire", 64, 24)
    theirs = peer["wall_s_per_frame"] * 24 / peer["substeps"]
    yield (
        "The same in Mantaflow, with its cache",
        f"{1000 * theirs:.0f} ms a substep, {peer['substeps']} substeps, 64³ cells: {theirs / pace:.1f} times as long",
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


def pieces() -> Rows:
    shot = str(HERE / "pieces.py")
    vitriol(shot, "--pass=rain", "--frames=3")
    runs = [vitriol(shot, "--pass=rain", moving=moving).frames("rain")[2:] for moving in (True, False)]
    moving, still = (sum(sum(f["operators"].values()) for f in run) / sum(f["substeps"] for f in run) for run in runs)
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


def movies() -> Rows:
    for recipe in ("fire", "flamethrower", "explosion", "melt", "lava", "staircase", "splash", "sand", "energy"):
        run = vitriol(recipe, cold=True)
        frames = run.report["take"]["frames"]
        yield f"`{recipe}`: {frames} frames, compiling every kernel", f"{run.seconds:.0f} s, {run.megabytes:.0f} MB"


def demo() -> Rows:
    run = vitriol("acid", cold=True)
    frames = run.report["take"]["frames"]
    yield f"`make demo`: {frames} frames, compiling every kernel", f"{run.seconds:.0f} s, {run.megabytes:.0f} MB"


BENCHMARKS: dict[str, Callable[[], Rows]] = {
    run.__name__: run
    for run in (dam, viscous, jets, fire, meshing, tracing, pieces, shaping, endurance, loading, vdb, demo, movies)
}


def main(names: list[str]) -> None:
    if strange := [name for name in names if name not in BENCHMARKS]:
        raise SystemExit(f"There is no benchmark '{strange[0]}'. Choose from: {', '.join(BENCHMARKS)}.")
    print("| Work | Result |\n|---|---|")
    for name in names or BENCHMARKS:
        for work, result in BENCHMARKS[name]():
            print(f"| {work} | {result} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
