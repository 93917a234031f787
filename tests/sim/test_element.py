import numpy as np
import pytest

import vitriol as vt
from vitriol.core.record import AttributeRecord, copied, encode, record
from vitriol.sim.element import Element
from vitriol.sim.forecast import forecast


@record("test_candle")
class Candle(AttributeRecord, Element):
    """An element that the engine does not know: a floor of wax that burns away."""

    def __init__(self, wax):
        self.wax, self.burnt, self.time, self.origin = np.array([wax]), 0.0, 0.0, np.zeros(3)

    def anchor_point(self):
        return np.array([100.2, 0, 0])

    def set_origin(self, origin):
        self.origin = origin

    def set_time(self, time):
        self.time = time

    def ledger_row(self):
        return {"present": float(self.wax[0])}

    def share_of(self, row):
        return {"emitted": self.wax[0] + self.burnt, "liquid": self.wax[0], "burnt": self.burnt}

    def collider(self):
        return vt.Walls.floor(1.0)

    def nan_checks(self):
        return [("wax", self.wax, True)]


def burn(world, clock):
    world["candle"].wax -= clock.dt
    world["candle"].burnt += clock.dt


def test_a_new_element_is_anchored_stepped_counted_and_checkpointed():
    world = vt.World(air=vt.Gas(0.1), candle=Candle(2.0))
    assert world.origin.tolist() == world["candle"].origin.tolist() == world["air"].origin.tolist() == [100, 0, 0]
    ledger = vt.Simulation(world, [burn]).advance(0.25).ledger
    assert world["candle"].time == 0.25 and ledger["candle"] == {"present": 1.75}
    assert ledger["fuel_kg"] == {"emitted": 2, "liquid": 1.75, "vapour": 0, "burnt": 0.25, "outflow": 0}

    resumed = copied(world)
    first, second = (vt.Simulation(each, [burn]).advance(0.5).ledger for each in (world, resumed))
    assert first == second and second["candle"] == {"present": 1.25} and resumed["candle"].time == 0.75


def test_a_shared_row_appears_only_if_an_element_asks_for_it():
    assert list(vt.World(candle=Candle(1.0), oil=vt.Liquid(0.1)).ledger()) == ["candle", "oil"]


def test_particles_land_on_a_new_elements_collider():
    world = vt.World(candle=Candle(1.0), dust=vt.Swarm(radius=0.01))
    world["dust"].add("emitted", np.array([[0, 1.1, 0]], np.float32), {})
    vt.Simulation(world, [vt.Gravity("dust"), vt.Fly("dust", bounce=0)]).advance(0.5)
    assert world["dust"].particles.world_positions[0, 1] == pytest.approx(1.01, abs=0.01)


def test_a_new_element_is_checked_for_nan_and_forecast():
    simulation = vt.Simulation(vt.World(candle=Candle(np.nan)), [burn])
    assert forecast(simulation, 24, 1 / 24).disk == 4 * 8  # Its wax and its origin.
    with pytest.raises(vt.VitriolError, match="made the wax of 'candle' NaN"):
        simulation.advance(0.1)


@pytest.mark.parametrize("count", [3, 100_001])
def test_nan_is_found_in_any_column_and_infinity_only_in_motion(count):
    world = vt.World(dust=vt.Swarm())
    world["dust"].add("emitted", np.zeros((count, 3)), {"life": np.inf})
    assert world.first_nan() is None
    world["dust"].particles["life"][-1] = np.nan
    assert world.first_nan() == "the life of 'dust'"
    world["dust"].particles["velocity"][-1, 2] = -np.inf
    assert world.first_nan() == "the velocity of 'dust'"


@pytest.mark.parametrize("thing", [3, vt.Liquid, vt.Particles(), vt.Sphere((0, 0, 0), 1), vt.Flip("water")])
def test_what_is_no_element_is_refused(thing):
    with pytest.raises(vt.VitriolError, match=f"'thing' is a {type(thing).__name__}; give a Liquid"):
        vt.World(thing=thing)


@pytest.mark.parametrize("name", ["distance", "pascals"])
def test_a_users_attribute_is_stored_exactly_though_a_liquids_grid_has_its_name(name):
    liquid, rounded = vt.Liquid(0.1), []
    liquid.particles.add(np.ones((5, 3)), **{name: 0.3})
    encode(liquid, len, keep_rounded=lambda array, _: rounded.append(array.shape))
    assert rounded == [(5, 3)] * 2  # Its positions and velocities.
