"""What one step of each built-in effect fetches from a GPU."""

import contextlib
import dataclasses
from unittest import mock

import numpy as np

import vitriol as vt
from vitriol import effects as fx
from vitriol.core.compute.costs import counting_costs
from vitriol.core.record import decode, encode

CELL = 0.06
CRATE = vt.Box((-0.5, 0, -0.5), (0.5, 0.6, 0.5))
JET = fx.Jet((0, 0.9, 0), direction=(0, -1, 0), radius=0.12, speed=2.0, stop=9, roughness=0)
EFFECTS = {
    "acid": ({"crate": "wood"}, fx.Acid(JET, steam=0, fire=0)),
    "water": ({}, fx.Water(JET)),
    "fire": ({}, fx.Fire((0, 0.8, 0), size=1.0, power=20)),
    "drops": ({}, fx.Water(JET, form="drops", count=20_000)),
    "sand": ({}, fx.Sand(JET)),
    "fuel": ({}, fx.Fuel(JET)),
    "lava": ({"crate": "stone"}, fx.Lava(JET)),
    "melt": ({"crate": "wax"}, fx.Melting("/crate", drips=0, start=0)),
}


class _Counted(Exception):
    pass


def _setup(name):
    substances, effect = EFFECTS[name]
    scene = fx.Scene({"crate": CRATE}, vt.Take(say=str), substances=substances, floor=0, voxel_size=CELL)
    return next(iter(scene.build(effect).setups.values()))


def under_way(name, seconds=0.25):
    """Return the world of an effect's first simulation, once its liquid has landed."""
    simulation = _setup(name).simulation()
    simulation.advance(seconds)
    return simulation.world


def add_a_block_in_flight(liquid):
    sites = (np.indices((32, 24, 32)).reshape(3, -1).T + 0.5) * CELL / 2
    columns = {"temperature": liquid.temperatures().max()} if "temperature" in liquid.particles else {}
    liquid.add("emitted", sites + np.array([-8, 18, -8]) * CELL, columns)


def stored(world):
    """Return a world as it can be sent to another process."""
    return encode(world, np.copy)


def traffic_of(name, world):
    """Return the waits in one step of a `stored` world and the bytes that they fetch. The step before uploads it."""
    setup, marks, move_to = _setup(name), [], vt.World.move_to
    simulation = vt.Simulation(decode(world, np.copy), setup.operators, setup.cfl, min_substeps=3)

    def mark(world, time):
        move_to(world, time)
        marks.append(dataclasses.replace(costs))
        if len(marks) == 2:  # The end of a frame fetches everything, to store it.
            raise _Counted

    with counting_costs() as costs, mock.patch.object(vt.World, "move_to", mark), contextlib.suppress(_Counted):
        simulation.advance(0.01)
    return marks[1].downloads - marks[0].downloads, marks[1].fetched - marks[0].fetched
