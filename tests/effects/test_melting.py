"""Melting, on small scenes with its defaults."""

from dataclasses import replace

import numpy as np
import pytest
from meshes import write_obj

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.melting.drips import drip_spots
from vitriol.effects.melting.model import MeltModel
from vitriol.numerics.mesh_query import MeshQuery
from vitriol.post.merge.splitting import AssetSplit

PROFILE = [(0, 0), (0.3, 0), (0.3, 0.15), (0.16, 0.4), (0.16, 0.6), (0.26, 0.8), (0.15, 0.97), (0, 1)]
BOARD = vt.Box((-1, -0.06, -1), (1, 0, 1))


def pawn(size=1.0):
    return vt.lathe([(size * radius, size * height) for radius, height in PROFILE])


def built(contents, substances=None, cell=1 / 14, **settings):
    scene = fx.Scene(contents, vt.Take(), substances=substances, voxel_size=cell)
    return scene.build(fx.Melting("/pawn", **{"drips": 0} | settings))


def advanced(build, seconds, frames):
    simulation = build.setups["slump"].simulation()
    substeps = sum(simulation.advance(seconds / frames).substeps for _ in range(frames))
    return simulation.world, substeps


def operator(build, kind):
    return next((each for each in build.setups["slump"].operators if isinstance(each, kind)), None)


@pytest.mark.slow
def test_a_chess_piece_and_a_monument_sink_alike_in_their_first_seconds_under_real_gravity():
    sunk = {}
    for size, seconds in ((0.05, 2.0), (2.0, 2.0), (50.0, 4.0)):
        build = built({"pawn": pawn(size)}, cell=size / 14, start=0)
        assert operator(build, vt.Gravity).acceleration == (0, -9.81, 0)
        world, substeps = advanced(build, seconds, 12)
        heights = world["wax"].particles.world_positions[:, 1] / size
        assert heights.min() > -0.02 and substeps < 48 * seconds
        assert world["wax"].volume == pytest.approx(pawn(size).volume, rel=0.1)
        sunk[size] = 1 - heights.max()
    assert 0.2 < min(sunk.values()) and max(sunk.values()) < 0.8 and np.ptp(list(sunk.values())) < 0.2


@pytest.mark.slow
def test_a_region_wakes_first_and_the_sweep_then_crosses_in_its_own_direction():
    head = vt.Sphere((0, 1, 0), 0.3)
    build = built({"pawn": pawn()}, start=0, first=head, sweep=(5, 0, 0), crossing=1.0)
    wax = advanced(build, 1.5, 6)[0]["wax"].particles
    rest, heat = wax["rest"] + wax.origin, wax["heat"]
    foot = rest[:, 1] < 0.3
    assert heat[head.distance(rest) < -0.05].min() > 0.4
    assert heat[foot & (rest[:, 0] < -0.2)].min() > 0 and not heat[foot & (rest[:, 0] > 0.05)].any()


@pytest.mark.parametrize(
    ("model", "board", "burns"),
    [("bronze", "wood", True), ("wax", "wood", False), ("bronze", "steel", False), ("bronze", None, False)],
)
def test_only_what_glows_burns_a_table_and_only_a_flammable_one(model, board, burns):
    build = built({"pawn": pawn(), "board": BOARD}, {"/pawn": model, "/board": board})
    assert ("scorch" in build.clips) == (operator(build, vt.Subtract) is not None) == bool(build.damage) == burns
    assert "floor" not in build.setups["slump"].elements


def test_a_thick_table_is_only_scorched_unless_a_hole_is_asked_for():
    given = {"pawn": pawn(), "block": vt.Box((-1, -0.8, -1), (1, 0, 1))}, {"/pawn": "bronze", "/block": "wood"}
    assert "scorch" in built(*given).clips and operator(built(*given), vt.Subtract) is None
    bore = operator(built(*given, hole=0.1), vt.Subtract).shape(9.0)
    assert bore.radius == 0.1 and bore.bounds[0, 1] < -0.8


def test_drips_choose_a_ridge_on_the_side_that_shows_and_more_of_them_move_none():
    ridges = [vt.Cylinder((x, 0, z), (x, 1, z), 0.07) for x, z in ((0.2, 0.15), (-0.25, -0.15))]
    wall = vt.union(vt.Box((-0.5, 0, -0.12), (0.5, 1, 0.12)), *ridges)
    scene = fx.Scene({"wall": wall}, vt.Take(), voxel_size=1 / 20)
    model = MeltModel.of(scene.parts, scene, 0.0, None)
    front, back = drip_spots(model, 0, 6), drip_spots(model, 180, 6)
    assert (front[:, 2] > 0.1).all() and (back[:, 2] < -0.1).all()
    assert abs(front[0, 0] - 0.2) < 0.07 and abs(back[0, 0] + 0.25) < 0.07 and front[0, 1] > 0.4
    assert np.array_equal(drip_spots(model, 0, 3), front[:3])
    assert min(np.linalg.norm(a - b) for n, a in enumerate(front) for b in front[:n]) > 0.1
    assert (drip_spots(model, 0, 6, [vt.Box((0, -1, -1), (1, 2, 1))])[:, 0] < 0).all()


def test_the_border_between_two_assets_runs_where_it_did_and_not_round_whole_faces():
    def sheet(*corners):
        return vt.Mesh(np.array([(x, y, 0.0) for x, y in corners]), [[0, 1, 2, 3]])

    halves = [sheet((0, 0), (0.33, 0), (0.61, 1), (0, 1)), sheet((0.33, 0), (1, 0), (1, 1), (0.61, 1))]
    grid = vt.refined(sheet((0, 0), (1, 0), (1, 1), (0, 1)), 0.1)
    left, right = AssetSplit(halves, np.array([np.eye(4)] * 2))(replace(grid, attributes={"rest": grid.points}))
    beyond = [mesh.points[:, 0] - 0.33 - 0.28 * mesh.points[:, 1] for mesh in (left, right)]
    assert beyond[0].max() < 0.005 and beyond[1].min() > -0.005
    assert len(left.faces) + len(right.faces) == len(grid.faces)


@pytest.mark.slow
def test_moving_parts_follow_their_animation_melt_where_it_leaves_them_and_come_back_apart(tmp_path):
    def block(name, low):
        mesh = vt.Box((-0.3, low, -0.3), (0.3, low + 0.5, 0.3)).mesh().triangulated()
        return vt.Asset(name, replace(mesh, uv=mesh.world_points[mesh.faces][..., :2].astype(np.float32)))

    def shot(take):
        slide = np.array([[np.eye(4)], [vt.Motion(translate=(4, 0, 0)).at(0)]])
        poses = vt.Poses(["tower"], np.array([0.0, 1.0]), slide, np.zeros((1, 3)))
        tower = fx.ScenePart("/tower", "tower", [block("base", 0), block("top", 0.5)], poses=poses)
        scene = fx.Scene([tower], take, voxel_size=1 / 12)
        return scene.deliver(fx.Melting("/tower", start=0.5, pace=2, drips=0, detail=2, deformed=True))

    done = vt.run(shot, out=tmp_path, frames=6, fps=4, preview=False, workers=1)
    early, late = done.frame(1), done.frame(6)
    assert early["solids/top"].world_points == pytest.approx(block("top", 0.5).mesh.world_points + (1, 0, 0))
    assert early["model"].bounds[:, 0] == pytest.approx([0.7, 1.3]) and len(early["model"].points) == len(
        late["model"].points
    )
    top, base = late["solids/top"], late["solids/base"]
    assert top.bounds[1, 1] < 0.85 and base.bounds[0, 1] > -0.05 and abs(base.bounds[:, 0].mean() - 2) < 0.1
    assert top.attributes["rest"][:, 1].min() > 0.47 and base.attributes["rest"][:, 1].max() < 0.53
    assert np.median(np.abs(top.uv - top.attributes["rest"][top.faces][..., :2])) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("inside", [[], [(0.398, 0.8), (0.298, 0.002), (0, 0.002)]], ids=["one sheet", "thin walls"])
def test_a_cup_stays_open_and_melts(tmp_path, inside):
    def shot(take):
        cup = vt.lathe([(0, 0), (0.3, 0), (0.4, 0.8), *inside])
        return fx.Scene({"cup": cup}, take, voxel_size=0.05).deliver(fx.Melting("/cup", pace=2, drips=0, detail=1.5))

    done = vt.run(shot, out=tmp_path, frames=5, fps=4, preview=False, workers=1)
    early, late = (done.frame(n)["solids/cup"] for n in (1, 5))
    starts, ways = (
        np.array([(0.07, 1.0, 0.04), (0, 0.5, 0), (0, 0.3, 0)]),
        np.array([(0, -1.0, 0), (1, 0, 0), (0, 0, 1)]),
    )
    depths = MeshQuery(early.world_points, early.triangulated().faces).cast(starts, ways)[1]
    assert depths == pytest.approx([1, 0.36, 0.34], abs=0.06)
    assert late.bounds[1, 1] < 0.6 and late.volume > 0


def test_a_pose_is_a_prim_that_may_stand_aside_or_a_file(tmp_path):
    model = pawn().triangulated()
    bent = replace(model, points=model.points + np.outer(model.points[:, 1] > 0.9, (0.1, 0, 0)))
    build = built({"pawn": model, "nod": replace(bent, points=bent.points + (5, 0, 0))}, pose="/nod", pose_time=1.0)
    assert operator(build, vt.Steer).poses[1.0].world_points == pytest.approx(bent.world_points)
    assert {part.path for part in build.taken} == {"/pawn", "/nod"} and set(build.outputs) == {"solids/pawn"}
    files = [write_obj(tmp_path / f"{name}.obj", mesh) for name, mesh in (("pawn", model), ("nod", bent))]
    steer = operator(built({"pawn": vt.load_mesh(files[0])}, poses={2.0: files[1]}), vt.Steer)
    assert np.abs(steer.poses[2.0].world_points - steer.mesh.world_points).max(0) == pytest.approx(
        [0.1, 0, 0], abs=1e-5
    )


@pytest.mark.parametrize(
    ("substances", "settings", "message"),
    [
        ({"/pawn": "wood"}, {}, "/pawn is wood, which does not melt.*bronze"),
        (None, {"hole": 0.1}, "stands on no still mesh"),
        (None, {"sweep": (0, 0, 0)}, "sweep is zero"),
        (None, {"pose_time": 1.0}, "pose_time and no pose"),
        (None, {"protect": "/pwan"}, "Did you mean '/pawn'"),
        (None, {"push": np.zeros((7, 3))}, "7"),
    ],
)
def test_bad_settings_are_refused_before_any_simulation(substances, settings, message):
    with pytest.raises(vt.VitriolError, match=message):
        built({"pawn": pawn()}, substances, **settings)


def test_of_the_floors_that_two_melts_are_given_the_lower_is_delivered():
    shapes = {"low": vt.Box((0, 0, 0), (1, 1, 1)), "high": vt.Box((9, 2, 0), (10, 3, 1))}
    scene = fx.Scene(shapes, vt.Take(say=lambda line: None), voxel_size=0.2)
    delivery = scene.deliver(fx.Melting("/low", drips=0), fx.Melting("/high", drips=0))
    assert delivery.still["floor"].bounds[0, 1] == pytest.approx(0, abs=0.01)
