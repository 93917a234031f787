"""Results that must not depend on the length of a step. docs/robustness.md lists all such scenes."""

import functools

import numpy as np
import pytest
from gases import total
from shortfalls import short_of_it
from support import play, unmoved

import vitriol as vt

pytestmark = pytest.mark.validate


@pytest.fixture(scope="module")
def slowed(tmp_path_factory):
    """Return a dam's front and kinetic energy on its first six frames, over those at a tenth of the speed."""

    def flow(slower):
        settings, out = {"resolution": 48, "size": "1,1,0.125", "surface": False}, tmp_path_factory.mktemp("dam")
        run = vt.run("tank", parameters=settings, out=out, frames=6 * slower, time_scale=1 / slower, preview=False)
        frames = [run.clips["flow"][n * slower]["water"].particles for n in range(1, 7)]
        return np.array([(each["position"][:, 0].max(), (each["velocity"] ** 2).mean()) for each in frames])

    return flow(1) / flow(10)


def test_a_run_at_a_tenth_of_the_speed_has_the_same_front(slowed):
    assert slowed[:, 0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "first", [short_of_it(1, by="72, 39, 12 and 6% low on frames 1 to 4: velocities are half a substep old"), 5]
)
def test_a_run_at_a_tenth_of_the_speed_has_the_same_energy(slowed, first):
    assert slowed[first - 1 :, 1] == pytest.approx(1, abs=0.05)


ACTIVE = vt.touching & vt.between("acidity", 0.1)


def eating(nozzle, speed):
    return [
        vt.Emit("acid", nozzle, speed, attributes={"acidity": 1.0}),
        vt.Gravity("acid"),
        vt.Contact("acid"),
        vt.Stick("acid"),
        vt.Consume("acid", "acidity", 2.0, vt.touching),
        vt.Carve("set", by="acid", rate=0.1, where=ACTIVE),
    ]


def stepping(world, steps, substeps, capped):
    return vt.Simulation(world, steps, min_substeps=substeps, **({"max_substeps": substeps} if capped else {}))


@functools.cache
def eaten_and_steamed(speed, substeps, capped):
    """Return the volume that a jet five cells wide eats in a second, and the steam that it makes."""
    world = vt.World(acid=vt.Liquid(0.06), set=vt.Solid(vt.Box((-1, -0.6, -1), (1, 0, 1)), 0.03), gas=vt.Gas(0.12))
    steps = eating(vt.Nozzle((0, 0.15, 0), (0, -1, 0), 0.15), speed)
    steps += [vt.Steam("gas", "set", "acid", where=ACTIVE), vt.Flip("acid"), unmoved]
    report = play(stepping(world, steps, substeps, capped), 24)
    return {"erosion": report.ledger["set"]["eroded"], "steam": total(world["gas"], "density")}


@pytest.mark.parametrize("what", ["erosion", "steam"])
@pytest.mark.parametrize(("speed", "capped"), [(0.5, True), (3.0, False), (3.0, True)])
def test_a_jet_eats_and_steams_alike_at_1_4_and_12_substeps(speed, capped, what):
    """Unless it is `capped`, the solver may take more substeps than are asked for, as it does by default."""
    one, four, twelve = (eaten_and_steamed(speed, n, capped and n < 12)[what] for n in (1, 4, 12))
    assert twelve > 0
    assert [one, four] == pytest.approx([twelve] * 2, rel=0.1)


@functools.cache
def eaten_by_a_narrow_jet(substeps, capped):
    world = vt.World(acid=vt.Liquid(0.02), set=vt.Solid(vt.Box((-0.3, -0.2, -0.3), (0.3, 0, 0.3)), 0.01))
    steps = [*eating(vt.Nozzle((0, 0.1, 0), (0, -1, 0), 0.035), 1.5), vt.Flip("acid")]
    return play(stepping(world, steps, substeps, capped), 12).ledger["set"]["eroded"]


@pytest.mark.parametrize(
    "capped", [False, short_of_it(True, by="34% less when capped at one substep, in which the jet piles up")]
)
def test_a_narrow_fast_jet_eats_alike_at_1_4_and_12_substeps(capped):
    one, four, twelve = (eaten_by_a_narrow_jet(n, capped and n < 12) for n in (1, 4, 12))
    assert [one, four] == pytest.approx([twelve] * 2, rel=0.1)
