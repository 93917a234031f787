"""The liquid solver beside Mantaflow, and at size."""

import tempfile
from collections.abc import Iterator
from typing import Any

from measuring import Measured, peer_runs, vitriol

Rows = Iterator[tuple[str, str]]
CUBE: dict[str, Any] = {"water": "0.3,0,0.3,0.7,0.4,0.7", "viscosity": 125}


def _tank(cells: int, frames: int, **parameters: Any) -> Measured:
    return vitriol("tank", f"--frames={frames}", "--no-preview", resolution=cells, surface=False, **parameters)


def _substeps(run: Measured) -> int:
    return sum(frame["substeps"] for frame in run.frames("flow"))


def _pace(run: Measured, frames: int) -> str:
    return f"{run.working / frames:.3f} s a frame, after {run.start_up:.1f} s of start-up; {_substeps(run)} substeps"


def _peer(scene: str, cells: int, frames: int, ours: Measured) -> Rows:
    for label, peer in peer_runs(scene, cells, frames):
        theirs = peer["wall_s_per_frame"]
        yield (
            label,
            f"{theirs:.2f} s a frame; {peer['substeps']} substeps; {peer['peak_rss_mib'] * 1.048576:.0f} MB; top at "
            f"{peer['last']['top_z_m']:.3f} m: {theirs * frames / ours.working:.1f} times as long",
        )


def dam() -> Rows:
    _tank(64, 2)  # Compiles the kernels.
    for cells, frames in ((64, 24), (128, 4)):
        ours = _tank(cells, frames, again=True)
        yield f"Dam, {cells} cells, {frames} frames", f"{_pace(ours, frames)}; {ours.megabytes:.0f} MB"
        yield from _peer("dam", cells, frames, ours)


def viscous() -> Rows:
    _tank(64, 2, **CUBE)
    ours = _tank(64, 8, again=True, **CUBE)
    yield "Viscous cube, 64 cells, 8 frames", f"{_pace(ours, 8)}; top at {_slumped_top():.3f} m"
    yield from _peer("viscous", 64, 8, ours)


def _slumped_top() -> float:
    import vitriol as vt

    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
        run = vt.run("tank", parameters=CUBE | {"resolution": 64}, out=folder, frames=8, preview=False)
        return float(run.clips["meshing"][8]["liquid"].bounds[1, 1])


def _particles(run: Measured, cells: int) -> int:
    return round(run.frames("flow")[-1]["ledger"]["water"]["present"] * 8 * cells**3)


def _substep(run: Measured) -> float:
    """Return the seconds of a substep, leaving out the first frame, which fills the tank and loads the kernels."""
    frames = run.frames("flow")[1:]
    return sum(sum(frame["operators"].values()) for frame in frames) / sum(frame["substeps"] for frame in frames)


def scaling() -> Rows:
    _tank(64, 2)
    small, large = _tank(64, 3), _tank(138, 3)
    yield (
        f"The dam with {_particles(large, 138):,} particles, over {_particles(small, 64):,}",
        f"time a substep {_substep(large) / _substep(small):.1f} (the aim is 12 at most), "
        f"memory {large.megabytes / small.megabytes:.1f} (10 at most)",
    )
    huge = _tank(219, 2)
    yield (
        f"The dam with {_particles(huge, 219):,} particles, 2 frames, delivered",
        f"{_substep(huge):.2f} s a substep, {huge.megabytes / 1000:.2f} GB (the aim is under 6)",
    )
