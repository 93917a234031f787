"""Sources of one effect that can never meet are simulated apart, and delivered as one."""

from dataclasses import replace

import numpy as np
import pytest
from toy_shots import bake, quad, rerun

import vitriol as vt
from vitriol import effects as fx
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.core.tracks import translation
from vitriol.effects.combining import combined
from vitriol.shot.clips import recording_calls

FAR = 30.0
SLAB = vt.Box((-9, -0.2, -9), (FAR + 9, 0, 9))


def yard(take=None, apart=FAR, wood=(), more=None, **settings):
    shapes = {"left": vt.Box((0, 0, 0), (0.5, 0.5, 0.5)), "right": vt.Box((apart, 0, 0), (apart + 0.5, 0.5, 0.5))}
    substances = dict.fromkeys(("left", "right", *wood), "wood")
    return fx.Scene(shapes | {"ground": SLAB} | (more or {}), take or vt.Take(), substances=substances, **settings)


def jets(apart=FAR, **more):
    return [fx.Jet((0.2, 0.7, 0.8), "left", stop=0.3), fx.Jet((apart + 0.2, 0.7, 0.8), "right", stop=0.3, **more)]


def planned(scene, *effects):
    """Return how many live simulations some effects have, and the names that they deliver."""
    with recording_calls() as calls:
        delivery = scene.deliver(*effects)
    live = sum(call.name in ("spit", "flow", "pour", "world") for call in calls)
    return live, {name for clip in delivery.clips for name in clip.selection}


@pytest.mark.parametrize("effect", [fx.Acid, fx.Water, fx.Sand])
def test_far_sources_have_a_simulation_each_and_the_names_of_one(effect):
    apart, together = planned(yard(), effect(jets())), planned(yard(apart=1.0), effect(jets(1.0)))
    assert (apart[0], together[0]) == (2, 1) and apart[1] == together[1]


def test_sources_that_could_meet_through_a_third_stay_together():
    row = [fx.Jet((x, 0.5, 0), stop=0.3, radius=0.02) for x in (0, FAR, 1.8, 0.9)]
    assert planned(yard(), fx.Water(row, size=0.5))[0] == 2


@pytest.mark.slow
def test_a_take_that_was_pinned_before_its_sources_were_parted_is_warned_of(tmp_path):
    def shot(take, is_whole: bool = True):
        scene, acid = yard(take, voxel_size=0.03), fx.Acid(jets(), fire=0, whitewater=0)
        return scene.deliver(scene.build(acid) if is_whole else acid)

    bake(shot, tmp_path, frames=1, passes="spit")
    parted = bake(shot, tmp_path, frames=1, passes=["spit", "spit_2"], pins="spit", parameters={"is_whole": False})[0]
    assert any("'spit_2' is new" in each and "twice" in each for each in parted.report["warnings"])


def trough():
    points = [(x, y, z) for x in (0, FAR) for y, z in ((0.3, 1), (0, 1), (0, 3), (0.3, 3))]
    return vt.Mesh(np.array(points, float), np.array([[n, n + 1, n + 5, n + 4] for n in range(3)]))


KERB = {f"stone {n}": vt.Box((n, 0, 1), (n + 1, 0.2, 1.2)) for n in range(int(FAR))}
ACID = fx.Acid(jets())


@pytest.mark.parametrize(
    ("scene", "effects"),
    [
        ({"more": {"trough": trough()}}, [fx.Water(jets())]),
        ({"more": KERB}, [fx.Water(jets())]),
        ({"more": {"ball": vt.Sphere((1, 0.1, 0), 0.1)}, "dynamic": ["ball"]}, [fx.Water(jets())]),
        ({}, [fx.Water([replace(jet, radius=0.3, stop=5) for jet in jets()])]),
        ({"wood": ["ground"]}, [ACID]),
        ({}, [replace(ACID, collapse=True)]),
        ({}, [replace(ACID, limit=vt.Box((-1, 0, -1), (FAR + 1, 3, 1)))]),
        ({}, [replace(ACID, edit={"spit": lambda setup: setup})]),
        ({}, [ACID, fx.Water(jets()[0])]),
    ],
    ids=["a trough", "a kerb", "a body", "a flood", "eaten ground", "a collapse", "one gas", "an edit", "a meeting"],
)
def test_whatever_could_join_them_keeps_them_together(scene, effects):
    assert planned(yard(**scene), *effects)[0] == 1


def test_a_source_above_another_stays_with_it_and_a_build_is_whole():
    stacked = [fx.Jet((0, height + 0.5, 0), stop=0.2, radius=0.01) for height in (0, 40)]
    assert planned(yard(more={"shelf": vt.Box((-1, 39.9, -1), (1, 40, 1))}), fx.Water(stacked, size=0.5))[0] == 1
    assert "spit_2" not in yard().build(ACID).clips


def blob(cell, origin, centre):
    """Return a temperature that is 300 K but for a smooth bump."""
    first = np.floor((np.subtract(centre, origin)) / (8 * cell)).astype(int)
    field = Field.filled(Tiles(first + np.indices((5, 5, 5)).reshape(3, -1).T - 2), cell, 300.0, origin=origin)
    field.values[1024:] = bump(field.positions(), centre)
    return field


def bump(points, centre):
    return 300 + 100 * np.exp(-np.square(points - centre).sum(1) / 0.25)


@vt.shot_pass
def region(number, cell):
    origin = np.array([40.0 * number, 0, 0])
    drops = vt.Particles({"position": np.full((3, 3), 0.5), f"own{number}": 1.0}, origin, radius=0.1 + number)
    field = blob(cell, origin * (cell != 0.1), origin + 0.3)
    mesh = replace(quad(), transform=translation(origin))
    return lambda frame: {"mesh": mesh, "drops": drops, "gas": vt.Volume({"temperature": field, "vel": (field,) * 3})}


@pytest.mark.parametrize(("cell", "within"), [(0.1, 1e-4), (0.13, 8.0)])
def test_regions_are_combined_in_their_places(tmp_path, cell, within):
    """Resampling errs by up to 3/8 of the squares of both voxel sizes times the bump's curvature, 800 K/m²."""

    def shot(take):
        clips = region(0, 0.1), region(1, cell)
        names = "mesh", "drops", "gas"
        return vt.Delivery([combined([c.select(whole=n) for c in clips]).select({n: "whole"}) for n in names], frames=1)

    made = bake(shot, tmp_path)[0].frame(1)
    assert made["mesh"].world_points[made["mesh"].faces].mean(1).tolist() == [[0.5, 0.5, 0], [40.5, 0.5, 0]]
    drops = made["drops"]
    assert drops.world_positions[:, 0].tolist() == [0.5] * 3 + [40.5] * 3 and len(set(drops["id"])) == 6
    assert drops.radii == pytest.approx([0.1] * 3 + [1.1] * 3) and drops["own1"].tolist() == [0] * 3 + [1] * 3
    for field in (made["gas"].grids["temperature"], made["gas"].grids["vel"][2]):
        places = field.positions()
        wanted = np.maximum(bump(places, (0.3,) * 3), bump(places, (40.3, 0.3, 0.3)))
        assert field.cell == 0.1 and np.abs(field.values[1024:] - wanted).max() < max(within, 0.01)
        assert field.sample(np.array([(0.3,) * 3, (40.3, 0.3, 0.3)])) == pytest.approx(400, abs=max(within, 0.01))


@pytest.mark.slow
def test_a_note_on_one_source_simulates_only_its_region_again(tmp_path):
    def shot(take, wander: float = 1.0):
        return yard(take, voxel_size=0.03).deliver(fx.Acid(jets(wander=wander), fire=0, whitewater=0))

    first = bake(shot, tmp_path, frames=8)[0]
    before = first.frame(8)
    noted = bake(shot, tmp_path, frames=8, parameters={"wander": 0.5})[0]
    assert {"spit_2", "fume_2", "all_acid", "solids"} <= rerun(noted) and not {"spit", "fume", "surface"} & rerun(noted)
    for frame in (before, noted.frame(8)):
        for bounds in (frame["acid"].bounds, frame["steam"].bounds):
            assert bounds[0, 0] < 1 and bounds[1, 0] > FAR
    left, right = (noted.clips[name][8]["liquid"] for name in ("surface", "surface_2"))
    assert noted.frame(8)["acid"].world_points == pytest.approx(np.r_[left.world_points, right.world_points], abs=1e-5)
    assert all(noted.clips[name][8]["set"].ledger["eroded"] > 0 for name in ("spit", "spit_2"))
