"""What the GPU's tests run in a process of its own."""

import math
from unittest import mock

import numpy as np

import vitriol as vt
from vitriol.core.compute import kernels
from vitriol.core.compute.buffer import Buffer
from vitriol.core.compute.copying import download
from vitriol.core.compute.costs import counting_costs
from vitriol.core.compute.device import current_device
from vitriol.core.compute.pool import ArrayPool, current_pool
from vitriol.numerics import multigrid
from vitriol.sim.liquids.heat_ledger import track_heat


def start_gpu():
    vt.use_device("gpu")
    multigrid.GPU_SMALL_ROWS = 400  # A software device takes 20 ms for each parallel loop, however short.


def outcome(recipe, device, out, frames, parameters):
    """Return each pass's ledger, and the centre and the size of whatever has points, on the last frame."""
    run = vt.run(recipe, parameters=parameters, out=out, frames=frames, device=device, preview=False, workers=1)
    amounts, places = {}, {}
    for name, facts in run.report["passes"].items():
        last = facts["frames"][-1]
        if name == "whitewater":  # One rounding redraws all of its few, random points.
            continue
        for element, ledger in last["ledger"].items():
            amounts[name, element] = {entry: value for entry, value in ledger.items() if "cells" not in entry}
        frame = run.clips[name][last["frame"]]
        for element, value in frame.items() if hasattr(frame, "items") else ():
            value = getattr(value, "particles", value)
            if isinstance(value, vt.Mesh | vt.Particles):
                points = value.world_points if isinstance(value, vt.Mesh) else value.world_positions
                places[name, element] = (points.mean(0), points.std(0).max()) if len(points) else (np.zeros(3), 0)
    return amounts, places


def _pour(cell):
    world = vt.World(water=vt.Liquid(cell), tank=vt.Walls((0, 0, 0), (1, 2, 1)))
    pour = vt.Emit("water", vt.Nozzle((0.5, 0.9, 0.5), (0, -1, 0), 0.1), 1.0)
    steps = [vt.Fill("water", vt.Box((0, 0, 0), (1, 0.8, 1))), pour, vt.Gravity("water"), vt.Flip("water")]
    for step in steps:
        step(world, vt.Clock(0, 0.02))

    def advance(number):
        steps[-1].pace(world, clock := vt.Clock(0.02 * number, 0.02, 0.02))
        for step in steps[1:]:
            step(world, clock)

    return world, advance


def traffic_of_a_pour(cell):
    """Return the downloads in a step and the bytes copied each way in it, over those that the particles hold."""
    world, advance = _pour(cell)
    with counting_costs() as costs:
        advance(1)
    return costs.downloads, costs.copied / (28 * len(world["water"].particles))


def growth_in_a_pour(cell, steps):
    """Return the bytes that the pool lends in some steps and those that it gains, and the launches that are slow."""
    _, advance = _pour(cell)
    advance(1)
    pool, held = current_pool(), current_pool().held
    with (
        mock.patch.object(pool, "lend", wraps=pool.lend) as lend,
        mock.patch.object(kernels, "launch_and_learn", wraps=kernels.launch_and_learn) as slow,
        counting_costs() as costs,
    ):
        for number in range(steps):
            advance(2 + number)
    lent = sum(4 * math.prod(call.args[0]) for call in lend.call_args_list)
    return lent, pool.held - held, slow.call_count / costs.launches.total()


def step_of_a_directed_melt():
    """Return the bytes a particle that a step with no solver fetches, its heat ledger, and the columns after it."""
    block = vt.Box((0, 0, 0), (0.6, 0.6, 0.6)).mesh()
    world = vt.World(wax=vt.Liquid(0.04), floor=vt.Walls((-1, 0, -1), (1, 1, 1)))
    paths = vt.Paths([[(0, 0, 0), (0.3, 0, 0.1), (0.7, 0, 0.7)]], 0.2, flat=True)
    steps = [
        vt.Wake("wax", [vt.Cue(0.0, over=0.1, sweep=(0, 10, 0))]),
        vt.Steer("wax", block, {0.5: block.points * 0.1}),
        vt.Heat("wax", 2000, 340, vt.near(vt.Sphere((0, 0, 0), 0.3), soft=0.3, rest=True)),
        vt.Chill("wax", rate=20),
        vt.Stray("wax", paths, 3, 100),
        vt.CurveForce("wax", paths, 5),
        vt.Melt("wax", {300: 1e6, 320: 10, 335: 0.1}),
        vt.Steady("wax", where=vt.between("heat", high=0.2, soft=0.5)),
    ]
    vt.Fill("wax", block, rest=True)(world, vt.Clock(0, 0.02))
    track_heat(world)
    memories = [{} for _ in steps]
    for number in range(2):
        world.steps = number
        with counting_costs() as costs:
            for step, memory in zip(steps, memories, strict=True):
                step(world, vt.Clock(0.02 * number, 0.02, 0.02, memory))
    particles = world["wax"].particles
    return costs.fetched / len(particles), world["wax"].heat_ledger, {name: particles[name] for name in particles}


def pool_of_a_growing_array():
    """Return the bytes of a new pool, and of its largest array, once that has grown through many sizes."""
    pool = ArrayPool(current_device())
    for rows in np.geomspace(1e6, 2e7, 30).astype(int).tolist():
        pool.lend((rows,), np.dtype(np.float32))
    return pool.held, 4 * rows


def values_after_reuse():
    """Return an array that outlived its buffer while others came and went, and new zeros in used storage."""
    kept, found = Buffer(np.arange(300, dtype=np.float32)).constant, np.empty(300, np.float32)
    for _ in range(3):
        assert Buffer(np.ones(300, np.float32)).constant.storage is not kept.storage
    zeros = Buffer.zeros(290)
    assert zeros.device
    download(kept, found)
    return found, zeros.read()
