import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom, UsdUtils, UsdValidation
from toy_shots import Tally, bake, quad

import vitriol as vt
from vitriol.formats.usd_out.clips import files_shown
from vitriol.formats.usd_out.frames import write_frame
from vitriol.formats.usd_out.names import prim_paths
from vitriol.formats.usd_out.primvars import primvars_of
from vitriol.shot.output.delivery_stage import DeliveryStage
from vitriol.shot.output.elements import OutputElements

FRAMES, COUNT = 9, 2400
POINTS = np.random.default_rng(0).random((COUNT, 3), np.float32)
FACES = np.arange(COUNT, dtype=np.int32).reshape(-1, 3)
MATERIALS = {"eaten": vt.Material(vt.Attribute("char", missing=0.0) * (1.0, 0.5, 0.2))}


def mesh(shift=0.0, place=0.0, **attributes):
    return vt.Mesh(
        POINTS + np.float32(shift), FACES, POINTS[FACES // 4, :2], attributes, vt.Motion((place, 0, 0)).at(0)
    )


def elements(n, bite=4):
    """Return elements that hold, change, move, come and go in every way."""
    char = {"char": np.round(POINTS[:, 0] * min(n, 6) / 6, 1)} if n != 8 else {}
    found = {
        "spared": mesh(),
        "falling": mesh(1, place=np.clip(n, 2, 5)),
        "dormant": mesh(0.1 * (n > 7)),
        "eaten": mesh(2 + (n >= bite) + (n >= 7), **char),
        "cloth": mesh(3 + n, velocity=POINTS),
        "belt": mesh(4, velocity=POINTS * (n < 6)),
        "dust": vt.Particles({"position": POINTS * min(n, 3)}, radius=0.1),
    }
    return found | ({"visitor": mesh(5)} if n in (2, 3, 4, 7, 8) else {}) | ({"late": quad()} if n > 5 else {})


@vt.shot_pass
def series(bite):
    return lambda n: elements(n, bite)


def shot(take, bite: int = 4):
    return vt.Delivery([series(bite)], materials=MATERIALS, frames=FRAMES)


def values(stage, time):
    """Return all that the visible geometry has at a time."""
    found = {}
    for prim in stage.Traverse():
        if prim.IsA(UsdGeom.PointBased) and UsdGeom.Imageable(prim).ComputeVisibility(time) != "invisible":
            for each in prim.GetAuthoredAttributes():
                read = UsdGeom.Primvar(each).ComputeFlattened if UsdGeom.Primvar.IsPrimvar(each) else each.Get
                if not each.GetName().endswith(":indices") and (value := read(time)) is not None and np.size(value):
                    found[str(each.GetPath())] = np.array(value).tobytes()
    return found


def files(folder):
    found = [*folder.glob("*.usd?"), *folder.glob("frames/*"), *folder.glob("volumes/*")]
    return {file.relative_to(folder): file.read_bytes() for file in found}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return bake(shot, tmp_path_factory.mktemp("out"), start=11)[0].out


@pytest.mark.parametrize("frame", range(1, FRAMES + 1))
def test_the_stage_and_a_frame_alone_show_what_a_whole_frame_would(out, tmp_path, frame):
    whole, number = elements(frame), frame + 10
    paints = primvars_of(whole, MATERIALS)
    write_frame(tmp_path / "whole.usdc", whole, prim_paths(whole), 24, number, primvars=paints)
    expected = values(Usd.Stage.Open(str(tmp_path / "whole.usdc")), number)
    for file in ("shot.usda", f"frames/shot.{number:04d}.usdc"):
        assert values(Usd.Stage.Open(str(out / file)), number) == expected


def test_an_array_is_written_only_when_it_changes(out):
    layers = [Sdf.Layer.FindOrOpen(str(file)) for file in sorted(out.glob("frames/shot.*"))]

    def written(path):
        return [n for n, layer in enumerate(layers, 1) if layer.ListTimeSamplesForPath(f"/shot/{path}")]

    assert written("spared.visibility") == written("falling.points") == written("cloth.faceVertexIndices") == [1]
    assert written("falling.xformOp:transform") == [1, 3, 4, 5] and written("eaten.points") == [1, 4, 7]
    assert written("eaten.primvars:st") == written("dust.ids") == [1] and written("visitor.points") == [2, 5, 7, 9]


def test_held_values_do_not_drift_between_frames_and_velocities_lead_on_from_each(out):
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    eaten, belt, spared = (UsdGeom.Mesh.Get(stage, f"/shot/{name}") for name in ("eaten", "belt", "spared"))
    for time, shift in ((11.5, 2), (12.9, 2), (13.5, 2.5), (15.5, 3), (18.5, 4)):
        np.testing.assert_allclose(eaten.GetPointsAttr().Get(time), POINTS + shift, atol=1e-6)
    for time, speed in ((12, 1), (15, 1), (18, 0)):
        ahead = belt.ComputePointsAtTime(time + 0.24, time)
        np.testing.assert_allclose(ahead, POINTS + 4 + 0.01 * speed * POINTS, atol=1e-6)
    assert not any(each.ValueMightBeTimeVarying() for each in spared.GetPrim().GetAttributes())
    assert np.array_equal(spared.GetPointsAttr().Get(), POINTS)
    colours = eaten.GetDisplayColorPrimvar()
    assert colours.ComputeFlattened(11.5) == colours.ComputeFlattened(11)


def test_an_element_that_has_gone_is_empty_and_usd_has_no_complaint(tmp_path, capfd):
    bake(shot, tmp_path)
    stage = Usd.Stage.Open(str(tmp_path / "shot.usda"))
    visitor = UsdGeom.Mesh.Get(stage, "/shot/visitor")
    for time in (1, 5, 6, 9):
        assert visitor.ComputeVisibility(time) == "invisible" and not len(visitor.GetPointsAttr().Get(time))
    for time in (4.25, 4.75, 8.5):  # It still shows then, with the points of the frame before.
        points = np.array(visitor.GetPointsAttr().Get(time))
        assert np.array_equal(visitor.GetExtentAttr().Get(time), [points.min(0), points.max(0)])
    assert capfd.readouterr().err == ""


@vt.shot_pass
def comings():
    """Meshes far from the origin. One stays where it is, and the other moves a metre a frame."""
    return lambda n: (
        ({"leaving": mesh(place=50)} if n < 3 else {}) | ({"visitor": mesh(place=50 + n)} if n in (3, 4, 7, 9) else {})
    )


def test_an_element_does_not_streak_from_the_origin_as_it_comes_and_goes(tmp_path):
    bake(lambda take: vt.Delivery([comings()], frames=10), tmp_path)
    stage = Usd.Stage.Open(str(tmp_path / "shot.usda"))

    def places(name, *times):
        return [UsdGeom.Mesh.Get(stage, f"/shot/{name}").GetLocalTransformation(time)[3][0] for time in times]

    assert places("leaving", 1, 2, 2.25) == pytest.approx([50, 50, 50])
    assert places("visitor", 2.75, 3, 3.5, 4, 4.25, 6.75, 7) == pytest.approx([53, 53, 53.5, 54, 54, 57, 57])
    assert places("visitor", 7.25, 8.75, 9, 9.25) == pytest.approx([57.5, 59, 59, 59])


@vt.shot_pass
def stripes():
    """A mask that flips on every second frame, so that its table of colours keeps its length."""
    return lambda n: {"eaten": mesh(char=(np.arange(COUNT, dtype=np.float32) + (n - 1) // 2) % 2)}


def test_tables_of_colours_are_not_blended_between_frames_however_long_each_is_held(tmp_path):
    bake(lambda take: vt.Delivery([stripes()], materials=MATERIALS, frames=5), tmp_path)
    stage = Usd.Stage.Open(str(tmp_path / "shot.usda"))
    colours = UsdGeom.Mesh.Get(stage, "/shot/eaten").GetDisplayColorPrimvar()
    assert colours.ComputeFlattened(2) != colours.ComputeFlattened(3)
    assert all(colours.ComputeFlattened(frame + 0.5) == colours.ComputeFlattened(frame) for frame in range(1, 5))


def test_the_stage_is_valid_and_names_the_files_that_a_frame_needs(out):
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []
    assert UsdUtils.ComputeAllDependencies(stage.GetRootLayer().identifier)[2] == []
    needed = {name for name in files_shown(stage.GetRootLayer(), [15]) if "/shot." in name}
    assert needed == {f"./frames/shot.00{number}.usdc" for number in range(11, 17)}  # "late" takes its place from 16.
    assert "./frames/shot.0012.usdc" not in files_shown(stage.GetRootLayer(), [17])


def test_files_are_the_same_after_a_stop_and_a_second_run_writes_none(out, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        bake(shot, tmp_path, start=11, progress=Tally(stop_at=("delivery", 5)))
    assert bake(shot, tmp_path, start=11)[1].made == {"delivery": FRAMES - 5} and files(tmp_path) == files(out)
    assert bake(shot, tmp_path, start=11)[1].made == {}


def test_a_frame_is_written_again_if_one_before_it_no_longer_has_what_it_left_out(out, tmp_path, monkeypatch):
    monkeypatch.setattr(OutputElements, "identity", lambda self, frame: repr(self.digests(frame, self.names)))
    bake(shot, tmp_path, start=11, parameters={"bite": 5})
    made = bake(shot, tmp_path, start=11)[1].made["delivery"]
    assert 2 <= made < 5 and files(tmp_path) == files(out)


@vt.shot_pass
def rivals():
    """A later element takes the path of an earlier one."""
    return lambda n: {"a b": vt.Volume({}), "c": mesh(n)} | ({"a_b": quad()} if n > 2 else {})


@pytest.mark.parametrize("each", [shot, lambda take: vt.Delivery([rivals()], frames=4)])
def test_frames_published_as_they_come_are_those_published_at_the_end(tmp_path, monkeypatch, each):
    bake(each, tmp_path / "end")
    monkeypatch.setattr(DeliveryStage, "ready", property(lambda stage: stage.made + 1))
    bake(each, tmp_path / "early")
    assert files(tmp_path / "early") == files(tmp_path / "end")
