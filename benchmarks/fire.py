"""The gas solver: a fire beside Mantaflow's, a box full of smoke, and ten such boxes."""

import json
import subprocess
import sys
from collections.abc import Iterator

from measuring import HERE, peer_runs, vitriol

Rows = Iterator[tuple[str, str]]


def fire(sizes: tuple[tuple[int, int], ...] = ((64, 24),)) -> Rows:
    vitriol("fire", "--frames=6", "--no-preview", resolution=sizes[0][0], detail=1)  # It compiles the kernels.
    for cells, count in sizes:
        ours = vitriol("fire", f"--frames={count}", "--no-preview", again=True, resolution=cells, detail=1)
        frames = ours.frames("burn")
        substeps = sum(frame["substeps"] for frame in frames)
        air = sum(frame["ledger"]["gas"]["air_cells"] * frame["substeps"] for frame in frames) / substeps
        pace = ours.working / substeps
        yield (
            f"Fire, {cells} cells, {count} frames",
            f"{1000 * pace:.0f} ms a substep, after {ours.start_up:.1f} s of start-up; {substeps} substeps; "
            f"{air:,.0f} active cells, {air / cells**3:.0%} of the box",
        )
        for label, peer in peer_runs("fire", cells, count):
            theirs = peer["wall_s_per_frame"] * count / peer["substeps"]
            yield (
                label,
                f"{1000 * theirs:.0f} ms a substep; {peer['substeps']} substeps: {theirs / pace:.1f} times as long",
            )


def full_box(sizes: tuple[int, ...] = (64, 128)) -> Rows:
    """The first size is also run in a longer box, with ten times the cells."""
    found = [_smoke(cells, 1) for cells in sizes]
    for cells, one in zip(sizes, found, strict=True):
        yield (
            f"A box full of whirling smoke, {cells} cells",
            f"{1000 * one['seconds']:.0f} ms a substep, {1e9 * one['seconds'] / one['cells']:.0f} ns for each of "
            f"{one['cells']:,} active cells, which include the air round the box",
        )
    one, ten = found[0], _smoke(sizes[0], 11)
    ratios = {key: ten[key] / one[key] for key in one}
    yield (
        f"A longer box of smoke, with {ratios['cells']:.1f} times the active cells of that at {sizes[0]}",
        f"{ratios['seconds']:.1f} times the time a substep, and {ratios['megabytes']:.1f} times the memory in arrays "
        f"({ten['megabytes']:,.0f} MB)",
    )


def _smoke(cells: int, boxes: int) -> dict[str, float]:
    command = [sys.executable, str(HERE / "smoke.py"), str(cells), str(boxes)]
    return json.loads(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
