"""What the GPU's tests run in a process of its own."""

import numpy as np

import vitriol as vt
from vitriol.core.compute.costs import tallied
from vitriol.numerics import multigrid


def start_gpu():
    vt.use_device("gpu")
    multigrid.GPU_SMALL_ROWS = 400  # A software device takes 20 ms for each parallel loop, however short.


def outcome(recipe, device, out, frames, parameters):
    """Return each pass's ledger, and the centre and the size of whatever has points, on the last frame."""
    run = vt.run(recipe, parameters=parameters, out=out, frames=frames, device=device, preview=False, workers=1)
    amounts, places = {}, {}
    for name, facts in run.report["passes"].items():
        last = facts["frames"][-1]
        for element, ledger in last["ledger"].items():
            amounts[name, element] = {entry: value for entry, value in ledger.items() if "cells" not in entry}
        frame = run.clips[name][last["frame"]]
        for element, value in frame.items() if hasattr(frame, "items") else ():
            value = getattr(value, "particles", value)
            if isinstance(value, vt.Mesh | vt.Particles):
                points = value.world_points if isinstance(value, vt.Mesh) else value.world_positions
                places[name, element] = (points.mean(0), points.std(0).max()) if len(points) else (np.zeros(3), 0)
    return amounts, places


def traffic_of_a_pour(cell):
    """Return the downloads in a step and the bytes copied each way in it, over those that the particles hold."""
    world = vt.World(water=vt.Liquid(cell), tank=vt.Walls((0, 0, 0), (1, 2, 1)))
    pour = vt.Emit("water", vt.Nozzle((0.5, 0.9, 0.5), (0, -1, 0), 0.1), 1.0)
    steps = [vt.Fill("water", vt.Box((0, 0, 0), (1, 0.8, 1))), pour, vt.Gravity("water"), vt.Flip("water")]
    clock = vt.Clock(0, 0.02)
    for step in steps:
        step(world, clock)
    with tallied() as tally:
        steps[-1].pace(world, clock)
        for step in steps[1:]:
            step(world, vt.Clock(0.02, 0.02, 0.02))
    return tally.downloads, tally.copied / (28 * len(world["water"].particles))
