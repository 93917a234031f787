"""Setting a gas up by hand, and measuring it."""

import numpy as np
import pytest

import vitriol as vt
from vitriol.core.compute.costs import counting_costs
from vitriol.numerics.gas.state import GasChannel


def filled(box, cell=0.02, **settings):
    """Return a world whose gas has cells over a box, its channels to write in, and where their samples are."""
    world = vt.World(gas=vt.Gas(cell, **settings))
    gas = world["gas"]
    gas.cover(np.stack(np.meshgrid(*[np.arange(a, b, gas.fine_cell) for a, b in box.bounds.T]), -1).reshape(-1, 3))
    return world, gas.values.host.reshape(GasChannel.COUNT, -1)[:, 1024:], gas.field("density").positions()


def set_velocity(gas, flow):
    """Set every face from a function of (n, 3) points."""
    centres = (gas.air.samples() + 0.5) * gas.cell
    for axis in range(3):
        gas.velocity.host.reshape(3, -1)[axis, 1024:] = flow(centres - np.eye(3)[axis] * gas.cell / 2)[:, axis]


def stored(gas, name):
    """Return a field's values and their positions."""
    field = gas.field(name)
    return field.values[1024:], field.positions()


def total(gas, name):
    return stored(gas, name)[0].sum(dtype=np.float64) * gas.fine_cell**3


def centre(gas, name="density"):
    values, points = stored(gas, name)
    return values @ points / values.sum(dtype=np.float64)


def outflow(gas, middle, radius):
    """Return the m³/s that leave a sphere."""
    height, turn = np.linspace(-1, 1, 4001)[1::2], np.arange(2000) * np.pi * (3 - 5**0.5)
    normals = np.stack([np.sqrt(1 - height**2) * np.cos(turn), height, np.sqrt(1 - height**2) * np.sin(turn)], 1)
    return (gas.velocity_at(middle + radius * normals) * normals).sum(1).mean() * 4 * np.pi * radius**2


def stepped(world, steps, count=1):
    return vt.Simulation(world, steps, min_substeps=count, max_substeps=count)


def assert_ledger_closes(report):
    fuel = report.ledger["fuel_kg"]
    assert fuel["liquid"] + fuel["vapour"] + fuel["burnt"] + fuel["outflow"] == pytest.approx(fuel["emitted"], rel=1e-4)


def step_over_a_pool():
    """Return a step's waits, its fetched bytes over the gas's, and the amounts, as a ball crosses burning fuel."""
    ball = vt.Solid(vt.Sphere((0.15, 0.3, 0.25), 0.1), 0.02, vt.Motion(vt.Track({0: (0, 0, 0), 1: (2, 0, 0)})))
    pan = vt.Walls((0, 0, 0), (0.5, np.inf, 0.5))
    world = vt.World(gas=vt.Gas(0.04, 2, "heptane"), fuel=vt.Liquid(0.04), ball=ball, pan=pan)
    vt.Inject("gas", vt.Box((0, 0, 0), (0.5, 0.5, 0.5)), smoke=100, temperature=500)(world, vt.Clock(0, 0.01))
    vt.Fill("fuel", vt.Box((0, 0, 0), (0.5, 0.13, 0.5)), attributes={"fuel": 1.0})(world, vt.Clock(0, 0.01))
    steps = [
        vt.Blow("fuel", "gas"), vt.Swell("fuel", "gas"), vt.Feed("gas", "fuel"),
        vt.Catch("fuel", "gas", 10, ignitions=[vt.Ignition((0.1, 0.2, 0.1))]), vt.Evaporate("fuel", "gas", 0.1),
        vt.Burn("gas", ignition=0), flow := vt.Flow("gas"),
    ]  # fmt: skip
    flow.prepare(world, vt.Clock(0, 0.01))
    for _ in range(2):  # The first uploads the world.
        with counting_costs() as costs:
            for step in steps:
                step(world, vt.Clock(world.time, 0.01, 0.01))
        world.move_to(world.time + 0.01)
    gas = world["gas"]
    amounts = [*gas.values.read().reshape(GasChannel.COUNT, -1)[: GasChannel.SWELL].sum(1), *centre(gas)]
    return costs.downloads, costs.fetched / (4 * len(gas.values)), [*amounts, world["fuel"].particles["burning"].sum()]
