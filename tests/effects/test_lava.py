"""The lava effect on small scenes."""

import numpy as np
import pytest
from support import delivered, play

import vitriol as vt
from vitriol import effects as fx
from vitriol.core.poses import Poses

QUIET = vt.Take(say=lambda line: None)
SHEET = vt.Mesh(np.array([(-9.0, 0, -9), (-9, 0, 9), (9, 0, 9), (9, 0, -9)]), np.array([[0, 1, 2, 3]]))
WALL = vt.Box((0.3, 0, -1), (0.6, 0.8, 1))
JET = fx.Jet((0, 0.6, 0))


def setup_of(parts, lava, **settings):
    return fx.Scene(parts, QUIET, **settings).build(lava).setups["flow"]


def flowed(parts, lava, seconds, **settings):
    simulation = setup_of(parts, lava, voxel_size=0.1, **settings).simulation()
    play(simulation, round(6 * seconds), 6)
    return simulation.world


@pytest.mark.parametrize("size", [0.05, 4.0, 50.0])
def test_its_defaults_engulf_a_thing_of_any_size_at_a_bounded_cost(size):
    block = vt.Box((-size / 2, 0, -size / 2), (size / 2, size, size / 2))
    setup = setup_of({"block": block}, fx.Lava(fx.Jet((0, 1.3 * size, 0))), floor=0)
    emit, cell = setup.operators[0], setup.elements["lava"].cell
    volume = np.pi * emit.source.radius**2 * emit.speed * emit.stop
    assert 0.03 < volume / size**3 < 0.5 and volume / cell**3 < 26_000 and emit.source.radius > 2 * cell


def test_a_vast_plane_does_not_set_the_size_of_a_pour():
    near, vast = (
        setup_of({"road": vt.Mesh(SHEET.points * times, SHEET.faces)}, fx.Lava(JET)).elements["lava"].cell
        for times in (1, 10)
    )
    assert vast == pytest.approx(near)


def test_its_limit_lies_downhill():
    slope = vt.Mesh(10 * SHEET.points + np.outer(-3 * SHEET.points[:, 0], (0, 1, 0)), SHEET.faces)
    low, high = setup_of({"slope": slope}, fx.Lava(JET, size=5)).elements["ground"].region.bounds
    assert high[0] > 5 + 1 and -4 < low[0] < -1 and low[1] < -0.3 * high[0]


@pytest.mark.parametrize(
    ("wall", "floor", "settings", "melted"),
    [
        ("stone", "stone", {}, ["wall"]),
        ("wood", "wood", {}, ["wall"]),
        ("steel", "ice", {}, ["floor"]),
        ("steel", None, {"temperature": 1900}, ["wall"]),
        ("stone", "stone", {"ground": "/wall"}, ["floor"]),
        ("stone", "stone", {"bite": 0}, []),
    ],
)
def test_it_melts_what_melts_or_burns_but_not_its_ground(wall, floor, settings, melted):
    substances = {"/wall": wall, "/floor": floor}
    elements = setup_of({"floor": SHEET, "wall": WALL}, fx.Lava(JET, **settings), substances=substances).elements
    assert (list(elements["barrier"].shapes) if "barrier" in elements else []) == melted


@pytest.mark.slow
def test_it_melts_a_stone_wall_and_hardens_on_a_stone_sheet_without_leaking():
    world = flowed({"floor": SHEET, "wall": WALL}, fx.Lava(JET, size=5.5), 5, substances={"*": "stone"})
    lava, wall = world["lava"], world["barrier"]
    assert wall.ledger["eroded"] > 0.03 * wall.ledger["initial"]
    assert lava.ledger["drained"] == 0 and lava.particles.world_positions[:, 1].min() > 0
    assert world["ground"].ledger["frozen"] == pytest.approx(lava.ledger["frozen"], rel=0.01)


@pytest.mark.slow
def test_free_lava_hardens_on_an_endless_floor_only_if_it_cools():
    cooled, hot = (flowed({}, fx.Lava(JET, size=5.5, cooling=n), 6, floor=0)["lava"].ledger for n in (1, 0))
    assert cooled["frozen"] > 0.05 * cooled["emitted"] and hot["frozen"] == 0


@pytest.mark.slow
def test_it_follows_a_bend_on_level_ground_that_was_drawn_backward():
    path = [(2, 0, 3), (2, 0, 0), (0, 0, 0)]
    pulled, unpulled = (
        flowed({}, fx.Lava(JET, paths=path, pull=pull), 6, floor=0)["lava"].particles.world_positions
        for pull in (None, 0)
    )
    assert (vt.Paths([path], 1, flat=True).distance(pulled) < 0.6).mean() > 0.9
    assert (pulled[:, 2] > 1).mean() > 0.1 > (unpulled[:, 2] > 1).mean()


@pytest.mark.slow
def test_it_rides_a_moving_tray_and_is_drained_where_there_is_no_ground():
    moves = np.array([[vt.Motion((x, 0, 0)).at(0)] for x in (0, 1)])
    poses = Poses(["tray"], np.array([0.0, 2.0]), moves, np.zeros((1, 3)))
    tray = fx.ScenePart("/tray", "tray", [vt.Asset("tray", vt.Box((-2, -0.2, -2), (2, 0, 2)).mesh())], poses=poses)
    jets = [fx.Jet((0, 0.6, z), radius=0.16, speed=1.5, stop=0.5) for z in (0, 3)]  # So that they pour alike.
    with pytest.warns(vt.VitriolWarning, match="hits nothing"):
        lava = flowed([tray], fx.Lava(jets, size=5.5), 2.5)["lava"]
    assert lava.ledger["drained"] == pytest.approx(lava.ledger["emitted"] / 2, rel=0.2)
    assert lava.particles.world_positions[:, 0].mean() == pytest.approx(0.5 * (2 - 0.5), abs=0.15)


@pytest.mark.slow
def test_a_pool_is_delivered_with_keyframes_and_ptex_before_any_of_it_hardens(tmp_path):
    def shot(take):
        scene = fx.Scene({"floor": SHEET, "blob": vt.Sphere((0, 0.6, 0), 0.4)}, take, voxel_size=0.12)
        return scene.deliver(fx.Lava(fx.Pool("/blob"), keys=2, sculpt_as="ptex"))

    run = vt.run(shot, out=tmp_path, frames=3, preview=False)
    assert run.frame(3)["lava"].volume == pytest.approx(4 / 3 * np.pi * 0.4**3, rel=0.1)
    assert len(vt.load_ptex(tmp_path / "ptex/lava-displacement.0003.ptx")) == len(run.frame(3)["lava"].faces)
    assert (tmp_path / "keyframes/lava.0002.obj").exists() and "solids/blob" not in run.frame(3)
    assert np.array_equal(*(delivered(tmp_path, "lava", name)[1] for name in ("points", "primvars:rest")))


@pytest.mark.slow
@pytest.mark.parametrize(("start", "frames", "first_key"), [(0.8, 9, [4]), (0.8, 2, []), (0.55, 3, [3])])
def test_lava_may_start_after_a_keyframe_and_drain_away_before_one(tmp_path, start, frames, first_key):
    def shot(take):
        ball = fx.Pool(vt.Sphere((0, 0, 0), 0.4), start=start)
        return fx.Scene({}, take, voxel_size=0.12).deliver(fx.Lava(ball, keys=2))

    run = vt.run(shot, out=tmp_path, frames=frames, fps=4, preview=False)
    wet = [n for n in range(1, frames + 1) if len(run.frame(n)["lava"].faces)]
    found = sorted(int(file.suffixes[0][1:]) for file in tmp_path.glob("keyframes/*.obj"))
    assert 2 not in wet and 9 not in wet and set(found) <= set(wet) and found[:1] == first_key
    assert all(np.abs(run.frame(n)["lava"].attributes["displacement"]).max() > 0 for n in wet)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"paths": "/rivr"}, "/river"),
        ({"paths": [(0, 0), (1, 1)]}, "paths must be"),
        ({"width": 0.3}, "no paths"),
        ({"keys": 0}, "no keyframe"),
        ({"solver": "levelst"}, "levelset"),
    ],
)
def test_bad_settings_are_refused_before_any_work(settings, message):
    contents = [vt.Asset("floor", SHEET), fx.SceneCurve("/river", [np.array([(0.0, 0, 0), (3, 0, 0)])])]
    with pytest.raises(vt.VitriolError, match=message):
        setup_of(contents, fx.Lava(JET, **settings))
