"""Melting solids, against Stefan's condition and the heat that there is to spend."""

import numpy as np
import pytest
from support import computed_apart, play, unmoved

import vitriol as vt

ICE = 917 * (3.34e5 + 2100 * 1.85)  # The J/m³ that melt it, and warm the melt to the top of its curve.
WAX = 900 * (1.613e5 + 2100 * (341 - 293.15))


def slab(substance, cell=0.01):
    return vt.Solid(vt.Box((-0.3, -0.1, -0.3), (0.3, 0, 0.3)), cell, substances={"solid": substance})


def height(solid, x=0.0):
    heights = np.linspace(-0.05, 0.01, 601)
    return float(np.interp(0, solid.distance(np.outer(heights, (0, 1, 0)) + np.array([x, 0, 0])), heights))


def lava_on(solid, steps, cell=0.02, side=0.16, deep=0.06, melt=1000, kelvin=1400):
    world = vt.World(lava=vt.Liquid(cell, 2600, specific_heat=1000), melt=vt.Liquid(0.01, melt), block=solid)
    fill = vt.Fill("lava", vt.Box((-side, 0, -side), (side, deep, side)), attributes={"temperature": kelvin})
    return vt.Simulation(world, [fill, *steps])


@pytest.mark.parametrize(("cell", "steps"), [(0.02, 4), (0.014, 12)])
def test_ice_recedes_at_the_heat_flux_over_its_latent_heat(cell, steps):
    block, hot = slab("ice", cell / 2), vt.Assign("lava", "temperature", 1400)
    play(lava_on(block, [hot, vt.Thaw("block", "lava", "melt", 1500), unmoved], cell), steps, fps=steps)
    assert -height(block) == pytest.approx(1500 * (1400 - 273.15) / ICE, rel=0.05)


def test_the_lava_pays_for_the_ice_and_the_water_weighs_as_much():
    block = slab("ice")
    before = block.volume
    simulation = lava_on(block, [vt.Thaw("block", "lava", "melt", 2000), unmoved])
    ledger = play(simulation, 8, fps=8).ledger
    melted, lava, water = before - block.volume, *(simulation.world[name] for name in ("lava", "melt"))
    given = 2.6e6 * lava.volume * (1400 - lava.particles["temperature"].mean(dtype=float))
    assert melted > 0.32**2 * 0.004
    assert given == pytest.approx(melted * ICE, rel=0.03)
    assert ledger["heat_j"]["melted"] == pytest.approx(given, rel=1e-3)
    assert 1000 * water.volume == pytest.approx(917 * melted, rel=0.03)
    assert (water.particles["temperature"] == 275).all()
    assert (block.distance(water.particles.world_positions) > -0.002).all()


def test_a_drop_melts_no_more_than_its_heat_allows():
    block = slab("wax")
    simulation = lava_on(block, [vt.Thaw("block", "lava", "melt", 3e4), unmoved], 0.02, 0.01, 0.01, 900, kelvin=450)
    eroded = play(simulation, 6).ledger["block"]["eroded"]
    lava = simulation.world["lava"]
    assert 0.5 < eroded * WAX / (2.6e6 * lava.volume * (450 - 319)) < 1.05
    assert lava.particles["temperature"].min() >= 319


def test_each_substance_melts_into_its_own_liquid_and_wood_stays():
    shapes = {
        name: vt.Box((x, -0.1, -0.1), (x + 0.12, 0, 0.1)) for name, x in zip("abc", (-0.18, -0.06, 0.06), strict=True)
    }
    block = vt.Solid(shapes, 0.01, substances={"a": "ice", "b": "wood", "c": "wax"})
    world = vt.World(lava=vt.Liquid(0.02, 2600), water=vt.Liquid(0.01), wax=vt.Liquid(0.01, 900), block=block)
    fill = vt.Fill("lava", vt.Box((-0.18, 0, -0.1), (0.18, 0.04, 0.1)), attributes={"temperature": 1400})
    play(vt.Simulation(world, [fill, vt.Thaw("block", "lava", {"ice": "water", "wax": "wax"}, 2000), unmoved]), 12)
    assert height(block) == pytest.approx(0, abs=1e-4)
    assert height(block, 0.12) / height(block, -0.12) == pytest.approx((1081 / WAX) / (1127 / ICE), rel=0.05)
    assert world["water"].particles["position"][:, 0].max() < -0.04
    assert world["wax"].particles["position"][:, 0].min() > 0.04


def test_hot_gas_melts_wax_by_the_same_law():
    block = slab("wax")
    world = vt.World(air=vt.Gas(0.02, expansion=0), wax=vt.Liquid(0.01, 900), block=block)
    hot = vt.Inject("air", vt.Box((-0.1, 0, -0.1), (0.1, 0.1, 0.1)), temperature=1200)
    ledger = play(vt.Simulation(world, [hot, vt.Thaw("block", "air", "wax", 2000), unmoved]), 8, fps=8).ledger
    assert -height(block) == pytest.approx(2000 * (1200 - 319) / WAX, rel=0.05)
    assert height(block, 0.25) == pytest.approx(0, abs=1e-4)
    assert ledger["wax"]["released"] == pytest.approx(ledger["block"]["eroded"], rel=0.01)


@pytest.mark.parametrize(("substance", "into", "words"), [("wood", "melt", "Nothing"), ("wax", {"wx": "melt"}, "wax")])
def test_a_solid_that_cannot_melt_so_is_refused(substance, into, words):
    with pytest.raises(vt.VitriolError, match=words):
        play(lava_on(slab(substance, 0.04), [vt.Thaw("block", "lava", into), unmoved]), 1)


def thawed_and_boiled():
    """Return the ledger's totals and the mean temperatures after lava has melted ice and boiled its water."""
    steps = [vt.Thaw("block", "lava", "melt", 4000), vt.ExchangeHeat(["lava", "melt"], 1e-3), vt.Boil("melt"), unmoved]
    simulation = lava_on(slab("ice", 0.02), steps, side=0.04, deep=0.02)
    ledger = play(simulation, 4, fps=8).ledger
    means = [simulation.world[name].particles["temperature"].mean(dtype=float) for name in ("lava", "melt")]
    return np.array([*means, ledger["block"]["eroded"], ledger["heat_j"]["melted"], ledger["heat_j"]["boiled"]])


@pytest.mark.slow
def test_heat_moves_by_the_same_bits_on_one_thread_and_two(tmp_path):
    one, two = (computed_apart(thawed_and_boiled, tmp_path, "cpu", threads) for threads in (1, 2))
    assert one.all()
    np.testing.assert_array_equal(one, two)


@pytest.mark.slow
def test_heat_moves_alike_on_a_gpu(gpu, tmp_path):
    assert computed_apart(thawed_and_boiled, tmp_path, "gpu", 1) == pytest.approx(thawed_and_boiled(), rel=0.05)
