import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Usd, UsdGeom, UsdShade, UsdValidation, UsdVol
from scipy.spatial.transform import Rotation
from toy_shots import bake, quad

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.post.instancing import flattened

PLACES = [
    ((1e4, 0, 0), 0, 1, 0),
    ((1e4 + 3, 1, 0), 70, 0.5, 2),
    ((1e4, 0, 9), 200, 1, 2),
    ((1e4 - 5, 0, 0), -30, 1.5, -3),
]
PLACEMENTS = [vt.Placement(at, turn, scale, start / 24) for at, turn, scale, start in PLACES]
MATERIALS = {"debris/chunk": vt.Material((0.1, 0.2, 0.3)), "debris/fire": vt.VolumeMaterial(flame=7.0)}


def puff(n):
    """Return a ball of smoke about (1, -0.1 n, 0), whose density peaks at n."""
    field = vt.Field.filled(Tiles(np.argwhere(np.ones((3, 5, 4))) + (1, -3, -2)), 0.05)
    field.values[1024:] = n * np.maximum(1 - np.linalg.norm(field.positions() - (1, -0.1 * n, 0), axis=1) / 0.35, 0)
    return vt.Volume({"density": field})


@vt.shot_pass
def library():
    def parts(world):
        return {"chunk": quad(float(world.steps)), "fire": puff(world.steps)}

    return vt.Library(vt.Simulation(vt.World(), []), 5, parts)


@vt.shot_pass
def rain(clip, placements):
    debris = vt.instanced(clip, placements)
    return lambda frame: {"debris": debris(frame)}


def shot(take, copies: int = 1):
    return vt.Delivery([rain(library(), PLACEMENTS * copies)], materials=MATERIALS)


def placed(points, at, turn, scale):
    return Rotation.from_euler("y", turn, degrees=True).apply(points) * scale + at


@pytest.mark.parametrize("frames", [2, 8])
def test_usd_shows_each_placement_at_its_own_time_in_a_shot_of_any_length(tmp_path, frames):
    out = Path(shutil.move(bake(shot, tmp_path / "first", frames=frames, start=101)[0].out, tmp_path / "moved"))
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    instancer = UsdGeom.PointInstancer(stage.GetPrimAtPath("/shot/debris"))
    prototypes, seen = instancer.GetPrototypesRel().GetTargets(), set()
    for frame in range(1, frames + 1):
        time, due = 100 + frame, [(n, frame - each[3]) for n, each in enumerate(PLACES) if 1 <= frame - each[3] <= 5]
        matrices = instancer.ComputeInstanceTransformsAtTime(time, time)
        assert len(matrices) == len(due) and list(instancer.GetIdsAttr().Get(time)) == [0, 1, 2, 3]
        for matrix, (n, age) in zip(matrices, due, strict=True):
            prototype = stage.GetPrimAtPath(prototypes[instancer.GetProtoIndicesAttr().Get(time)[n]])
            chunk, fire = UsdGeom.Mesh(prototype.GetChild("chunk")), UsdVol.Volume(prototype.GetChild("fire"))
            to_world = np.array(matrix * instancer.ComputeLocalToWorldTransform(time))
            points = np.array(chunk.GetPointsAttr().Get(time)) @ to_world[:3, :3] + to_world[3, :3]
            assert points == pytest.approx(placed(quad(age).points, *PLACES[n][:3]), abs=0.02)
            file = stage.GetPrimAtPath(fire.GetFieldPath("density")).GetAttribute("filePath").Get(time).resolvedPath
            assert vt.load_volume(file).grids["density"].values.max() == pytest.approx(age)
            bound = [
                UsdShade.MaterialBindingAPI(each).ComputeBoundMaterial()[0].GetPath().name for each in (chunk, fire)
            ]
            assert bound == ["debris_chunk", "debris_fire"]
            seen.add(age)
    assert 5 in seen and len(list(out.glob("*/*.vdb"))) == len(seen)
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert not [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)]


def test_more_placements_cost_no_simulation_and_no_copies_and_files_are_mended(tmp_path):
    bake(shot, tmp_path, frames=8)
    assert bake(shot, tmp_path, frames=8)[1].made == {}
    for folder in (tmp_path, tmp_path / "takes/0001"):
        (folder / "library/debris-fire.0002.vdb").unlink()
    assert set(bake(shot, tmp_path, frames=8)[1].made) == {"delivery"}
    assert "library" not in bake(shot, tmp_path, frames=8, parameters={"copies": 20})[1].made
    assert len(list(tmp_path.glob("*/*.vdb"))) == 5
    assert [len(list(entry.glob("arrays/*"))) for entry in tmp_path.glob("cache/rain-*")] == [5, 5]


def test_the_preview_is_given_each_placement_turned_and_scaled(tmp_path, monkeypatch):
    seen = []

    class Preview:
        def __init__(self, *settings):
            pass

        def render(self, elements, time, shutter):
            seen.append(elements)
            return np.zeros((18, 32, 3), np.uint8)

    monkeypatch.setattr("vitriol.render.preview.Preview", Preview)
    run = bake(shot, tmp_path, frames=8, preview=True)[0]
    due = list(zip((4, 2, 2), PLACES, strict=False))
    points = np.concatenate([placed(quad(age).points, *each[:3]) for age, each in due])
    assert seen[3]["debris/chunk"].world_points == pytest.approx(points, abs=1e-5)
    smoke = seen[3]["debris/fire"].grids["density"]
    for age, each in due:
        assert smoke.sample(placed([(1.175, -0.1 * age, 0)], *each[:3])) == pytest.approx(age / 2, rel=0.08)
    whole = sum(age * each[2] ** 3 for age, each in due) * np.pi * 0.35**3 / 3
    assert smoke.values.sum() * smoke.cell**3 == pytest.approx(whole, rel=0.01)
    assert seen[7] == {} and flattened(run.clips["rain"][8]["debris"], "fire") is None


def test_a_library_keeps_each_frame_of_a_fire_that_lags_its_falling_source():
    fall = vt.Motion(vt.Track({0: (0, 0, 0), 1: (0, -4, 0)}))
    source = vt.Inject("gas", vt.Sphere((0, 0, 0), 0.1), fuel=0.002, temperature=1100, motion=fall)
    simulation = vt.Simulation(vt.World(gas=vt.Gas(0.08)), [source, vt.Burn("gas"), vt.Flow("gas")])
    library = vt.Library(simulation, 3, lambda world: {"fire": world["gas"]})
    library.advance(1 / 48)
    flames = [parts["fire"].grids["flame"] for parts in library.world["reel"].frames]
    heights = np.array([np.average(each.positions()[:, 1], weights=each.values[1024:]) for each in flames[1:]])
    assert len(flames) == 6 and (np.diff(heights) < 0).all() and (heights > 0.05 - 4 * np.arange(2, 7) / 48).all()
    assert library.advance(1 / 48).substeps == 0 and "reel" not in library.world


@vt.shot_pass
def shower():
    steps = [
        vt.Emit("embers", vt.Nozzle((0, 3, 0), (1, 0, 0), 0.1), 2.0, attributes={"temperature": 1500}),
        vt.Fly("embers"),
    ]
    return vt.Simulation(vt.World(embers=vt.Swarm(0.004), runner=vt.running_figure(1.8, [(0, 0, 0), (0, 0, 2)])), steps)


def test_a_swarm_and_a_character_are_delivered_with_velocities(tmp_path):
    bake(lambda take: vt.Delivery([shower()], materials={"embers": vt.embers()}), tmp_path, frames=3)
    stage = Usd.Stage.Open(str(tmp_path / "shot.usda"))
    embers, runner = (
        UsdGeom.Points(stage.GetPrimAtPath("/shot/embers")),
        UsdGeom.Mesh(stage.GetPrimAtPath("/shot/runner")),
    )
    assert np.mean(embers.GetVelocitiesAttr().Get(3), 0) == pytest.approx((2, 0, 0))
    assert list(embers.GetWidthsAttr().Get(3)) == pytest.approx([0.008])
    travel = np.subtract(runner.GetPointsAttr().Get(3), runner.GetPointsAttr().Get(1)).mean(0)
    assert np.mean(runner.GetVelocitiesAttr().Get(2), 0) == pytest.approx(travel * 12, abs=0.2) and travel[2] > 0.3


@pytest.mark.parametrize(
    ("clip", "materials", "message"),
    [
        (lambda: rain(library(), PLACEMENTS), {"debris": vt.Material()}, "each part: 'debris/chunk'"),
        (lambda: rain(library(), PLACEMENTS), {"debris/fire": vt.Material()}, "give it a VolumeMaterial"),
        (lambda: rain(library(), [(0, 0, 0)]), {}, "a list of Placement"),
        (lambda: rain(rain(library(), []), PLACEMENTS), {}, "no library"),
    ],
)
def test_mistakes_are_named(tmp_path, clip, materials, message):
    with pytest.raises(vt.VitriolError, match=message):
        bake(lambda take: vt.Delivery([clip()], materials=materials), tmp_path, frames=1)
