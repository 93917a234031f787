"""Wet films, and whitewater as an effect's pass."""

import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom, UsdShade
from tagging import keys, prim, write_set

import vitriol as vt
from vitriol import effects as fx
from vitriol.core.record import copied
from vitriol.effects.wetness import WetSurface, _film
from vitriol.numerics.mesh_query import areas
from vitriol.post.retime.meshes import MeshBetween
from vitriol.render.preview import Preview

CELL = 0.02
SHEET = vt.Mesh(np.array([(-9.0, 0, -9), (-9, 0, 9), (9, 0, 9), (9, 0, -9)]), np.array([(0, 1, 2), (0, 2, 3)]))


class Frames(dict):
    frame_duration = 1 / 24


def puddle(radius=0.3, height=0.0):
    points = (np.indices((80, 4, 80)).reshape(3, -1).T + 0.5) * CELL / 2 + (-0.4, height, -0.4)
    water = vt.Liquid(CELL)
    water.add("emitted", points[np.hypot(points[:, 0], points[:, 2]) < radius], {})
    return water


def wetted(water, solid, drying=12.0):
    world = vt.World(water=water, solid=solid, marks=vt.Marks(CELL))
    simulation = vt.Simulation(world, [vt.Wet("marks", "water", "solid", drying)])
    simulation.advance(1 / 24)
    return simulation


def film_of(simulation, mesh, motion=None, frame=1):
    frames = Frames({frame: {"marks": copied(simulation.world["marks"])}})
    return _film(frames, [WetSurface("marks", mesh, motion)])(frame)["wet"]


def wet_area(film):
    cover = vt.WetMaterial((0, 0, 0)).opacity(film.attributes["wet"])
    return float(areas(film.world_points[film.faces]) @ cover[film.faces].mean(1))


@pytest.mark.parametrize("is_flipped", [False, True])
def test_a_puddle_wets_its_footprint_on_one_side_of_a_floor_of_two_triangles(is_flipped):
    floor = vt.Mesh(SHEET.points, SHEET.faces[:, ::-1].copy()) if is_flipped else SHEET
    film = film_of(wetted(puddle(), vt.Walls.floor()), floor)
    assert 0.3 < np.sqrt(wet_area(film) / np.pi) < 0.3 + 1.5 * CELL
    radii, wet = np.hypot(*film.world_points.T[::2]), film.attributes["wet"]
    assert wet[radii < 0.28].min() > 0.9 and wet[radii > 0.3 + 2 * CELL].max() < 0.1
    assert (film.attributes["normal"][:, 1] > 0.99).all() and 0 < film.world_points[:, 1].min() < 0.05 * CELL
    assert len(film.points) < 2 * np.pi * (0.3 / CELL) ** 2


def test_a_wet_place_dries_and_liquid_in_the_air_wets_nothing():
    simulation = wetted(puddle(), vt.Walls.floor(), drying=0.25)
    simulation.world["water"].particles["position"][:, 1] += 0.1
    for _ in range(6):
        simulation.advance(1 / 24)
    assert film_of(simulation, SHEET).attributes["wet"].max() == pytest.approx(1 / np.e, rel=0.01)
    assert not len(film_of(wetted(puddle(height=2 * CELL), vt.Walls.floor()), SHEET).faces)


def test_a_fast_drop_leaves_a_trail_with_no_gaps():
    water = vt.Liquid(CELL)
    water.add("emitted", np.tile((0, CELL / 4, 0), (3, 1)), {"velocity": np.tile((3.0, 0, 0), (3, 1))})
    marks = wetted(water, vt.Walls.floor()).world["marks"]
    assert marks.field("wet").sample(np.linspace((-0.1, CELL, 0), (0, CELL, 0), 30)).min() > 0.5


def test_a_lone_particle_wets_no_more_by_skating_further():
    def total(speed):
        water = vt.Liquid(CELL)
        water.add("emitted", np.array([(0, CELL / 4, 0)]), {"velocity": np.array([(speed, 0, 0)])})
        return wetted(water, vt.Walls.floor()).world["marks"].grids["wet"].sum()

    assert total(3.0) == pytest.approx(total(1.0), rel=0.01)


@pytest.mark.parametrize("kind", ["rigid", "skin"])
def test_a_film_rides_on_what_moves(kind):
    slab, shift = vt.Box((-0.5, -0.1, -0.5), (0.5, 0, 0.5)).mesh(), np.array([2.0, 1, 0])
    if kind == "skin":
        solid = motion = vt.Deforming(slab, [0.0, 1.0], [slab.points, slab.points + shift])
    else:
        poses = np.array([[np.eye(4)], [vt.Motion(tuple(shift)).at(0)]])
        motion = vt.Poses(["slab"], np.array([0.0, 1.0]), poses, np.zeros((1, 3)))
        solid = vt.Solid({"slab": slab}, CELL, motion)
    film = film_of(wetted(puddle(), solid), slab, motion, 12)
    assert 0.3 < np.sqrt(wet_area(film) / np.pi) < 0.3 + 1.5 * CELL
    assert film.bounds.mean(0) == pytest.approx(shift / 2, abs=CELL)
    assert film.attributes["velocity"].mean(0) == pytest.approx(shift, abs=0.01)


def test_a_retimed_film_stays_on_its_surface_and_fades_in():
    small, large = (film_of(wetted(puddle(radius), vt.Walls.floor()), SHEET) for radius in (0.1, 0.3))
    half = MeshBetween(small, large, 1 / 24, lambda: [None, None]).at(0.5)
    radii, wet = np.hypot(*half.world_points.T[::2]), half.attributes["wet"]
    assert np.allclose(half.world_points, large.world_points, atol=1e-6)
    assert wet[radii < 0.08] == pytest.approx(1) and wet[np.abs(radii - 0.22) < 0.05] == pytest.approx(0.5)


def test_retiming_takes_no_wet_sand_for_a_film():
    def heap(x, side):
        grid, ones = np.indices((side, side)).reshape(2, -1).T / (side - 1), np.ones((side * side, 1), np.float32)
        first = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).reshape(-1, 1)
        attributes = {"normal": ones * (0, 1, 0), "velocity": ones * (0, 24 * 0.1, 0), "wet": ones[:, 0]}
        return vt.Mesh(np.insert(grid, 1, x, 1), first + (0, 1, side + 1, side), None, attributes)

    early = MeshBetween(heap(0.0, 5), heap(0.1, 6), 1 / 24, lambda: [None, None]).at(0.25)
    assert len(early.points) == 25 and early.points[:, 1] == pytest.approx(0.025, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("distance", "focus"), [(2, 2), (200, 200), (2, 0.15), (2, 300)])
def test_the_preview_darkens_only_what_is_under_a_film_whatever_the_lens(distance, focus):
    frame = {"floor": SHEET, "wet": film_of(wetted(puddle(), vt.Walls.floor()), SHEET)}
    looks = {"floor": vt.Material((0.6, 0.5, 0.4), roughness=1.0), "wet": vt.WetMaterial((0.5, 0.5, 0.5), 1.0)}
    eye, target = (length * np.array([0, 1, 0]) for length in (distance, distance - focus))
    preview = Preview(32, 32, vt.Camera(eye, target, 80 / distance, (0, 0, 1)), looks, [vt.Light((1, 1, 0))], vt.Sky())
    ratio = preview.radiance(frame) / preview.radiance({"floor": SHEET})
    assert ratio[16, 16] == pytest.approx(0.5, abs=0.06) and (ratio[:4] == 1).all()


WATER = 'string vitriol:effect = "water"\nrel vitriol:at = </World/crate>\nfloat vitriol:radius = 0.15'


def test_whitewater_and_drying_are_tags_that_run_no_liquid(tmp_path):
    file = write_set(tmp_path, WATER, "")
    usual = keys(file)
    for tag, own in (("whitewater", {"whitewater"}), ("drying", {"wetting", "film"})):
        more, none = (keys(file, {f"/World/mouth.{tag}": value}) for value in (2, 0))
        assert {name for name in usual if usual[name] != more[name]} == own == usual.keys() - none.keys()
        assert none["flow"] == usual["flow"]


@pytest.mark.slow
def test_a_wet_set_has_no_opinion_in_the_layer_and_whitewater_has_widths(tmp_path):
    file = write_set(tmp_path, WATER, "", prim("Cube", "far", at=(0, 0.5, -2)))
    vt.run(file, out=tmp_path / "out", parameters={"voxel_size": 0.1}, frames=14, preview=False, workers=1)
    assert not Sdf.Layer.FindOrOpen(str(tmp_path / "out/fx.usda")).GetPrimAtPath("/World")
    stage = Usd.Stage.Open(str(tmp_path / "out/scene.usda"))
    film, white = UsdGeom.Mesh.Get(stage, "/shot/wet"), UsdGeom.Points.Get(stage, "/shot/whitewater")
    outside = np.abs(np.array(film.GetPointsAttr().Get(14)) - (0, 0.5, 0)).max(1) - 0.5
    assert len(outside) > 20 and np.abs(outside).max() < 0.005
    shader = UsdShade.MaterialBindingAPI(film).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0]
    reader = UsdShade.Shader(shader.GetInput("opacity").GetConnectedSource()[0])
    opacity = np.array(UsdGeom.PrimvarsAPI(film).GetPrimvar(reader.GetInput("varname").Get()).Get(14))
    assert (1 - opacity.max()) ** 2 == pytest.approx(np.mean(vt.WetMaterial().color), rel=0.01)
    widths = np.array(white.GetWidthsAttr().Get(14))
    assert white.GetWidthsInterpolation() == "vertex" and len(widths) == len(white.GetIdsAttr().Get(14)) > 20
    assert widths.std() > 0.1 * widths.mean()


@pytest.mark.slow
def test_whitewater_and_a_film_are_one_line_over_a_liquid_of_ones_own(tmp_path):
    @vt.shot_pass
    def spill():
        world = vt.World(water=vt.Liquid(0.04), floor=vt.Walls.floor(), marks=vt.Marks(0.04))
        drop = vt.Fill("water", vt.Sphere((0, 0.2, 0), 0.15), velocity=(0, -4, 0))
        return vt.Simulation(world, [drop, vt.Gravity("water"), vt.Flip("water"), vt.Wet("marks", "water", "floor")])

    def shot(take):
        flow = spill()
        clips = [vt.whitewater(flow, "water", 1.0), vt.wet_film(flow, "marks", SHEET)]
        return vt.Delivery(clips, materials={"whitewater": vt.foam_and_spray(), "wet": vt.WetMaterial()})

    frame = vt.run(shot, out=tmp_path, frames=3, preview=False, workers=1).frame(3)
    assert len(frame["whitewater"]) > 100 and frame["whitewater"].world_positions[:, 1].min() >= 0
    assert np.pi * 0.15**2 < wet_area(frame["wet"]) < 3


@pytest.mark.parametrize("far", [0, 5000])
def test_drops_wet_what_they_land_on_however_far_it_is_from_zero(tmp_path, far):
    def shot(take):
        slab = vt.Box((far - 0.5, far - 0.1, -0.5), (far + 0.5, far, 0.5))
        jet = fx.Jet((far + 0.2, far + 0.1, 0), direction=(0, -1, 0), speed=1, radius=0.03)
        rain = fx.Water(jet, form="drops", count=2000, size=1, bounce=0, surface=False, particles=True)
        return fx.Scene({"slab": slab}, take, voxel_size=CELL).deliver(rain)

    run = vt.run(shot, out=tmp_path, frames=3, preview=False, workers=1)
    film = run.frame(3)["wet"]
    assert not len(run.frame(1)["wet"].faces) and np.pi * 0.03**2 < wet_area(film) < np.pi * 0.2**2
    assert film.bounds.mean(0) == pytest.approx((far + 0.2, far, 0), abs=2 * CELL)
    assert film.world_points[:, 1] - far == pytest.approx(0.02 * CELL, rel=0.05)


@pytest.mark.slow
def test_a_shot_with_a_preroll_opens_with_about_the_whitewater_of_a_longer_one(tmp_path):
    def count(preroll, frame):
        def shot(take):
            jet = fx.Jet((0, 0.3, 0), direction=(0, -1, 0), speed=3, radius=0.08, stop=9, roughness=0)
            water = fx.Water(jet, size=1, preroll=preroll, drying=0, surface=False, particles=True)
            return fx.Scene([], take, floor=0.0, voxel_size=0.05).deliver(water)

        run = vt.run(shot, out=tmp_path / str(frame), frames=frame, preview=False, workers=1)
        return len(run.frame(frame)["whitewater"])

    assert 0.5 < count(0.5, 1) / count(0, 13) < 2


def test_spray_is_blown_by_its_effects_wind():
    for effect in (fx.Water, fx.Acid):
        scene = fx.Scene({"slab": vt.Box((-1, -0.1, -1), (1, 0, 1))}, vt.Take(), substances={"slab": "wood"})
        built = scene.build(effect(fx.Jet((0, 1, 1), "slab"), wind=(3, 0, 0)))
        assert tuple(built.setups["whitewater"].operators[-1].wind) == (3, 0, 0)


def test_fuel_that_glows_wets_nothing_and_refuses_a_drying():
    with pytest.raises(vt.VitriolError, match="drying"):
        fx.Fuel(fx.Jet((0, 1, 0)), glow=(0, 1, 0), drying=3)
