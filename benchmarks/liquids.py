"""The liquid solver beside Mantaflow, and at size."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import Any

from measuring import Measured, mantaflow, vitriol

Rows = Iterator[tuple[str, str]]
CUBE: dict[str, Any] = {"water": "0.3,0,0.3,0.7,0.4,0.7", "viscosity": 125}
NO_PEER = "The same in Mantaflow", "not measured: no blender on the PATH"


def _tank(cells: int, frames: int, **parameters: Any) -> Measured:
    return vitriol("tank", f"--frames={frames}", "--no-preview", resolution=cells, surface=False, **parameters)


def _substeps(run: Measured) -> int:
    return sum(frame["substeps"] for frame in run.frames("flow"))


def _at_its_defaults(scene: str, cells: int, frames: int, pace: float) -> tuple[str, str]:
    peer = mantaflow(scene, cells, frames, "--defaults")
    theirs = peer["wall_s_per_frame"]
    return (
        "The same at Mantaflow's default settings",
        f"{theirs:.2f} s a frame, {peer['substeps']} substeps: {theirs / pace:.1f} times as long",
    )


def dam() -> Rows:
    _tank(64, 2)  # Compiles the kernels.
    for cells, frames in ((64, 24), (128, 4)):
        ours = _tank(cells, frames)
        pace = ours.report["passes"]["flow"]["seconds"] / frames
        yield (
            f"Dam, {cells} cells, {frames} frames, with its cache",
            f"{pace:.2f} s a frame, {_substeps(ours)} substeps. From start-up to delivered USD, "
            f"{ours.seconds / frames:.2f} s a frame and {ours.megabytes:.0f} MB",
        )
        if shutil.which("blender") is None:
            yield NO_PEER
            continue
        peer = mantaflow("dam", cells, frames)
        theirs = peer["wall_s_per_frame"]
        yield (
            f"The same in Mantaflow (Blender {peer['blender']}), with its cache",
            f"{theirs:.2f} s a frame, {peer['substeps']} substeps, {peer['peak_rss_mib'] * 1.048576:.0f} MB: "
            f"**{theirs / pace:.1f} times as long** (the aim is 20)",
        )
        yield _at_its_defaults("dam", cells, frames, pace)


def viscous() -> Rows:
    _tank(64, 2, **CUBE)
    ours = _tank(64, 8, **CUBE)
    pace = ours.report["passes"]["flow"]["seconds"] / 8
    later = sum(frame["seconds"] for frame in ours.frames("flow")[1:]) / 7
    yield (
        "Viscous cube, 64 cells, 8 frames, with its cache",
        f"{pace:.2f} s a frame, {_substeps(ours)} substeps; top at {_slumped_top():.3f} m. "
        f"After the first frame, which loads the kernels, {later:.3f} s",
    )
    if shutil.which("blender") is None:
        yield NO_PEER
        return
    peer = mantaflow("viscous", 64, 8)
    theirs = peer["wall_s_per_frame"]
    yield (
        "The same in Mantaflow, with its cache",
        f"{theirs:.2f} s a frame, {peer['substeps']} substeps; top at {peer['last']['top_z_m']:.3f} m: "
        f"**{theirs / pace:.1f} times as long** (the aim is 40), and {theirs / later:.0f} times our later frames",
    )
    yield _at_its_defaults("viscous", 64, 8, pace)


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
