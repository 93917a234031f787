"""A gas gets all that its sources are asked for and keeps it, at any cell size and beside any solid."""

import numpy as np
import pytest
from gases import centre, filled, stepped, stored, total
from support import play

import vitriol as vt
from vitriol.numerics.gas.state import GasChannel

PLATE = vt.Box((-0.1, 0, -0.1), (0.1, 0.01, 0.1))
SQUARE = vt.Mesh([(-0.1, 0, -0.1), (-0.1, 0, 0.1), (0.1, 0, 0.1), (0.1, 0, -0.1)], [(0, 1, 2, 3)])
SLAB = vt.Box((-0.4, -0.2, -0.4), (0.4, 0, 0.4))
CUBE = vt.Box((-0.1,) * 3, (0.1,) * 3)


def joined(*meshes):
    starts = np.cumsum([0] + [len(mesh.points) for mesh in meshes])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return vt.Mesh(np.concatenate([mesh.points for mesh in meshes]), np.concatenate(faces))


def given(source, cell, **solids):
    """Return the m³ that a source gives smoke to in still air, the share of its fuel that arrives, and the gas."""
    world = vt.World(gas=vt.Gas(cell), **solids)
    report = play(stepped(world, [vt.Inject("gas", source, smoke=2400, fuel=2.4e-5), vt.Flow("gas")]), 1)
    assert not report.notes
    return total(world["gas"], "density") / 100, world["gas"].vapour / 1e-6, world["gas"]


SOURCES = {
    "plate": (PLATE, 4e-4),
    "foil": (vt.Box((-0.1, 0, -0.1), (0.1, 2e-4, 0.1)).mesh(), 8e-6),
    "wire": (vt.Cylinder((0, 0, 0), (0.3, 0.2, 0.1), 0.002), np.pi * 4e-6 * 0.14**0.5),
    "speck": (vt.Sphere((0.01, 0.02, 0.03), 0.004), 4 / 3 * np.pi * 0.004**3),
    "sheet": (SQUARE, 0.04 * 0.2 / 10),
    "overlap": (joined(CUBE.mesh(), vt.Box((0, -0.1, -0.1), (0.2, 0.1, 0.1)).mesh()), 0.012),
    "field": (vt.Field.of_distance(PLATE.distance, PLATE.bounds, 0.002, 0.006), 4e-4),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("cell", [0.08, 0.015])
def test_a_source_gives_smoke_to_its_own_volume_at_any_cell_size(name, cell):
    source, volume = SOURCES[name]
    assert given(source, cell)[:2] == pytest.approx((volume, 1), rel=0.03)


GROUNDS = {
    "floor": vt.Walls.floor,
    "slab": lambda: vt.Solid(SLAB, 0.02),
    "fine slab": lambda: vt.Solid(vt.Box((-0.2, -0.03, -0.2), (0.2, 0, 0.2)), 0.004),
    "sheet": lambda: vt.Solid(vt.Mesh(4 * SQUARE.points, SQUARE.faces), 0.02),
}


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("cell", [0.07, 0.02])
def test_a_thin_source_on_a_solid_gives_all_it_has_to_its_own_side(ground, cell):
    volume, fuel, gas = given(PLATE, cell, ground=GROUNDS[ground]())
    assert (volume, fuel) == pytest.approx((4e-4, 1), rel=0.03)
    smoke, points = stored(gas, "density")
    assert not smoke[points[:, 1] < 0].any()
    assert centre(gas)[1] < 0.02 + 1.5 * cell


@pytest.mark.parametrize("cell", [0.08, 0.02])
def test_a_half_buried_source_gives_all_its_fuel_and_the_smoke_of_its_other_half(cell):
    found = given(vt.Sphere((0, 0, 0), 0.1), cell, ground=vt.Solid(SLAB, 0.02))
    assert found[:2] == pytest.approx((2 / 3 * np.pi * 0.1**3, 1), rel=0.03)


@pytest.mark.parametrize("cell", [0.08, 0.04, 0.02])
@pytest.mark.parametrize(
    ("source", "showing"),
    [
        (vt.Sphere((0, -0.07, 0), 0.1), np.pi * 0.03**2 * 0.09),
        (vt.Box((-0.1, -0.185, -0.1), (0.1, 0.015, 0.1)), 6e-4),
        (vt.Box((-0.1, -0.2, -0.1), (0.1, 0, 0.1)), 8e-3),  # Flush, so it gives all.
    ],
)
def test_a_mostly_sunk_source_gives_the_smoke_of_what_shows(source, showing, cell):
    assert given(source, cell, floor=vt.Walls.floor())[:2] == pytest.approx((showing, 1), rel=0.15)


def test_a_source_that_is_also_a_solid_gives_all_from_its_surface():
    assert given(CUBE, 0.03, log=vt.Solid(CUBE, 0.015))[:2] == pytest.approx((0.008, 1), rel=0.03)


def test_a_finely_sampled_vessel_has_room_for_gas():
    cup = vt.lathe([(0, 0), (0.16, 0), (0.16, 0.2), (0.14, 0.2), (0.14, 0.02), (0, 0.02)])
    volume, _, gas = given(vt.Sphere((0, 0.1, 0), 0.04), 0.04, cup=vt.Solid(cup, 0.005))
    assert volume == pytest.approx(4 / 3 * np.pi * 0.04**3, rel=0.03)
    assert centre(gas) == pytest.approx((0, 0.1, 0), abs=0.01)


@pytest.mark.slow
def test_a_source_that_rides_on_a_thin_wall_stays_on_its_side():
    motion = vt.Motion(vt.Track({0: (0, 0, 0), 1: (0, -2, 0)}))
    world = vt.World(gas=vt.Gas(0.04), wall=vt.Solid(vt.Mesh(6 * SQUARE.points, SQUARE.faces), 0.02, motion))
    play(vt.Simulation(world, [vt.Inject("gas", PLATE, smoke=1000, motion=motion), vt.Flow("gas")]), 4)
    smoke, points = stored(world["gas"], "density")
    assert total(world["gas"], "density") == pytest.approx(4e-4 * 1000 / 6, rel=0.03)
    assert not smoke[points[:, 1] < -2 / 6].any()


def test_vapour_from_a_film_on_a_solid_reaches_the_air():
    world = vt.World(gas=vt.Gas(0.08), film=vt.Liquid(0.01), ground=vt.Solid(SLAB, 0.02))
    steps = [vt.Fill("film", PLATE, attributes={"fuel": 1.0, "warmth": 1.0}), vt.Evaporate("film", "gas", 0.002)]
    fuel = play(stepped(world, [*steps, vt.Flip("film"), vt.Flow("gas")]), 4).ledger["fuel_kg"]
    lost = (1 - world["film"].particles["fuel"].astype(float)).sum() * world["film"].particle_mass
    assert 0 < fuel["vapour"] == pytest.approx(lost, rel=0.03)


@pytest.mark.parametrize("depth", [0.01, 0.06])
@pytest.mark.parametrize("cell", [0.08, 0.01])
def test_a_pool_gives_vapour_by_its_area_whatever_the_gas_s_cells(depth, cell):
    world = vt.World(gas=vt.Gas(cell), pool=vt.Liquid(0.02), pan=vt.Walls((-0.2, 0, -0.2), (0.2, 1, 0.2)))
    pool, clock = vt.Box((-0.2, 0, -0.2), (0.2, depth, 0.2)), vt.Clock(0, 0.01)
    vt.Fill("pool", pool, attributes={"fuel": 1.0, "warmth": 1.0})(world, clock)
    vt.Evaporate("pool", "gas", 0.05)(world, clock)
    assert world["gas"].vapour == pytest.approx(0.05 * 0.4**2 * 0.01, rel=0.15)


@pytest.mark.parametrize(("detail", "speed"), [(1, 0.5), (1, 3.0), (2, 3.0)])
def test_a_ball_that_crosses_a_sealed_room_keeps_its_smoke_heat_and_fuel_even(detail, speed):
    room, seconds = vt.Box((0, 0, 0), (0.96, 0.48, 0.48)), 0.5 / speed
    ball = vt.Solid(
        vt.Sphere((0.22, 0.24, 0.24), 0.13), 0.02, vt.Motion(vt.Track({0: (0, 0, 0), seconds: (0.5, 0, 0)}))
    )
    world = vt.World(gas=vt.Gas(0.04, detail), ball=ball, room=vt.Walls(*room.bounds))
    fog = vt.Inject("gas", room, smoke=5000, fuel=1.0, temperature=330, stop=1e-3)
    simulation, gas = vt.Simulation(world, [fog, vt.Flow("gas")]), world["gas"]

    def amounts():
        return [gas.channel(each).sum(dtype=float) for each in (GasChannel.SMOKE, GasChannel.HEAT, GasChannel.FUEL)]

    simulation.advance(1e-3)
    before = amounts()
    play(simulation, round(24 * seconds))
    assert amounts() == pytest.approx(before, rel=0.03)
    wake = gas.field("density").sample([(x, 0.24, 0.24) for x in np.arange(0.3, 0.5, 0.02)])
    assert wake == pytest.approx(np.full(len(wake), 5), rel=0.1)


def kept_by_two_puffs(puff, detail, frames, **solids):
    """Return the shares of smoke, heat and fuel that a puff keeps in each frame, and one far from the solids."""
    world = vt.World(gas=vt.Gas(0.04, detail), **solids)
    far = vt.Sphere((3.5, 0.24, 0.24), 0.12)
    puffs = [vt.Inject("gas", each, smoke=5000, fuel=0.2, temperature=330, stop=1e-3) for each in (puff, far)]
    simulation, gas, found = vt.Simulation(world, [*puffs, vt.Flow("gas")]), world["gas"], []
    for seconds in [1e-3] + [1 / 24] * frames:
        simulation.advance(seconds)
        is_far = stored(gas, "density")[1][:, 0] > 2.5
        amounts = [gas.channel(each)[-len(is_far) :] for each in (GasChannel.SMOKE, GasChannel.HEAT, GasChannel.FUEL)]
        found.append([each[side].sum(dtype=float) for side in (~is_far, is_far) for each in amounts])
    return np.array(found) / found[0]


@pytest.mark.parametrize("detail", [1, 2])
def test_a_ball_that_crosses_a_puff_takes_nothing_from_it_and_gives_nothing_to_another(detail):
    ball = vt.Solid(vt.Sphere((0.2, 0.24, 0.24), 0.13), 0.02, vt.Motion(vt.Track({0: (0, 0, 0), 0.5: (0.5, 0, 0)})))
    assert kept_by_two_puffs(vt.Sphere((0.5, 0.24, 0.24), 0.12), detail, 12, ball=ball) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("detail", [1, 2])
def test_a_box_that_lands_in_a_puff_squeezes_all_of_it_out(detail):
    fall = vt.Motion(vt.Track({0: (0, 0, 0), 0.3: (0, -0.3, 0)}))
    box, puff = vt.Box((-0.2, 0.3, -0.2), (0.2, 0.5, 0.2)), vt.Box((-0.15, 0, -0.15), (0.15, 0.12, 0.15))
    kept = kept_by_two_puffs(puff, detail, 11, box=vt.Solid(box, 0.02, fall), floor=vt.Walls.floor())
    assert kept == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("detail", [1, 2])
def test_a_thin_fast_piston_pushes_smoke_along_and_none_passes_it(detail):
    sheet = vt.Mesh([(0.1, -0.2, -0.2), (0.1, 0.5, -0.2), (0.1, 0.5, 0.5), (0.1, -0.2, 0.5)], [(0, 1, 2, 3)])
    piston = vt.Solid(sheet, 0.02, vt.Motion(vt.Track({0: (0, 0, 0), 1: (3, 0, 0)})))
    world = vt.World(gas=vt.Gas(0.04, detail), piston=piston, tube=vt.Walls((-np.inf, 0, 0), (np.inf, 0.32, 0.32)))
    puff = vt.Inject("gas", vt.Box((0.14, 0, 0), (0.4, 0.32, 0.32)), smoke=5000, stop=1e-3)
    play(vt.Simulation(world, [puff, vt.Flow("gas")]), 6)
    smoke, points = stored(world["gas"], "density")
    assert total(world["gas"], "density") == pytest.approx(5 * 0.26 * 0.32**2, rel=0.03)
    assert not smoke[points[:, 0] < 0.85].any()
    assert centre(world["gas"])[0] == pytest.approx(0.27 + 0.75, abs=0.04)


def test_smoke_where_a_solid_is_put_moves_to_the_cells_beside_it():
    world, channels, points = filled(vt.Box((-0.3,) * 3, (0.3,) * 3))
    channels[GasChannel.SMOKE] = 5.0 * (np.linalg.norm(np.abs(points) - (0.2, 0, 0), axis=1) < 0.05)
    gas, before = world["gas"], total(world["gas"], "density")
    vt.Flow("gas")(vt.World(gas=gas, rock=vt.Solid(vt.Sphere((0.2, 0, 0), 0.06), 0.02)), vt.Clock(0, 0.01))
    smoke, points = stored(gas, "density")
    assert smoke[points[:, 0] > 0].sum() * 0.02**3 == pytest.approx(before / 2, rel=0.01)
    assert not smoke[np.linalg.norm(points - (0.2, 0, 0), axis=1) < 0.06].any()


@pytest.mark.parametrize("cfl", [0.02, 0.15, 0.35, 0.6, 1.4])
@pytest.mark.parametrize(("radius", "smoke"), [(0.075, 5.0), (0.15, 0.1)])
def test_a_puff_moves_at_its_own_velocity_however_short_the_step(cfl, radius, smoke):
    world, channels, points = filled(vt.Box((-0.2,) * 3, (0.2,) * 3), 0.05)
    channels[GasChannel.SMOKE] = smoke * np.clip(0.5 + (radius - np.linalg.norm(points - 0.01, axis=1)) / 0.05, 0, 1)
    wind, start, steps = np.array([2.0, -0.8, 0]), centre(world["gas"]), round((2 if cfl < 0.1 else 7) / cfl)
    stepped(world, [vt.Flow("gas", wind=wind)], steps).advance(seconds := steps * cfl * 0.05 / 2)
    assert np.linalg.norm((centre(world["gas"]) - start) / seconds - wind) < 0.03 * np.linalg.norm(wind)


def test_sources_that_an_operator_makes_anew_each_step_are_not_taken_for_the_last():
    world = vt.World(gas=vt.Gas(0.05))
    for x in range(30):
        vt.Inject("gas", vt.Sphere((x, 0, 0), 0.1), smoke=1.0)(world, vt.Clock(0.1 * x, 0.1))
    values, points = stored(world["gas"], "density")
    assert np.unique(points[values > 0, 0].round()).tolist() == list(range(30))
