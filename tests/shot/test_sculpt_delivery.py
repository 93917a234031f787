import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Usd, UsdGeom
from sculpts import sheet
from toy_shots import bake

import vitriol as vt
from vitriol.formats.keyframes import Keyframe
from vitriol.formats.ptex.files import Ptex, load_ptex
from vitriol.post.sculpts.files import find_sculpts


def surface(n, size=1.0):
    flat = sheet(n)
    transform = np.eye(4)
    transform[:3, 3] = 1, 2, 3
    return vt.Mesh(size * flat.points, flat.faces, None, {"displacement": 0 * flat.points}, transform)


def texture(n):
    return Ptex.of(np.arange(n * n * 12, dtype=np.float32).reshape(-1, 2, 2, 3), sheet(n))


@vt.shot_pass
def flow(size):
    def frame(n):
        elements = {"liquid": surface(n, size)} | ({"liquid/displacement": texture(n)} if n < 3 else {})
        return elements | ({"keyframes/liquid": Keyframe(surface(n, size))} if n == 2 else {})

    return frame


def shot(take, size: float = 1.0):
    return vt.Delivery([flow(size)], frames=3)


def maps(out, numbers):
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    primvar = UsdGeom.PrimvarsAPI(stage.GetPrimAtPath("/shot/liquid")).GetPrimvar("displacement_ptex")
    assert primvar.GetInterpolation() == "constant"
    return [primvar.Get(number).resolvedPath for number in numbers]


@pytest.mark.parametrize("start", [-5, 1001])
def test_maps_and_keyframes_are_files_beside_the_stage_and_no_prims(tmp_path, start):
    run = bake(shot, tmp_path / "first", start=start, frames=3)[0]
    out = Path(shutil.move(run.out, tmp_path / "moved"))
    *files, none = maps(out, range(start, start + 3))
    assert files == [str(out / f"ptex/liquid-displacement.{number:04d}.ptx") for number in (start, start + 1)]
    assert not none
    np.testing.assert_array_equal(load_ptex(files[1]).texels, texture(2).texels)

    stage = Usd.Stage.Open(str(out / "shot.usda"))
    assert [prim.GetName() for prim in stage.Traverse() if prim.IsA(UsdGeom.Gprim)] == ["liquid"]
    assert len(stage.GetPrimAtPath("/shot/liquid").GetAttribute("primvars:displacement").Get(start)) == 4
    assert run.report["delivery"]["prims"] == {"liquid": "/shot/liquid"}

    (key,) = run.report["delivery"]["keyframes"]
    assert find_sculpts(out / "keyframes", start) == {2: out / key}
    rows = [line.split() for line in (out / key).read_text().splitlines()]
    np.testing.assert_array_equal(np.array([row[1:] for row in rows if row[0] == "f"], int) - 1, sheet(2).faces)
    np.testing.assert_array_equal(np.array([row[1:] for row in rows if row[0] == "v"], float), surface(2).world_points)


def test_the_preview_is_given_only_the_prims(tmp_path, monkeypatch):
    from vitriol.render.preview import Preview

    shown = []
    monkeypatch.setattr(
        Preview, "render", lambda _, frame, *rest: shown.append([*frame]) or np.zeros((36, 64, 3), "u1")
    )
    vt.run(shot, out=tmp_path)
    assert shown == [["liquid"]] * 3


def test_a_sculpt_saved_over_a_delivered_file_stays_where_it_is(tmp_path):
    bake(shot, tmp_path, frames=3)
    sculpts = [tmp_path / "keyframes/liquid.0002.obj", tmp_path / "ptex/liquid-displacement.0002.ptx"]
    exported = sculpts[0].read_text()
    for file in sculpts:
        file.write_text("a week's work")
    assert bake(shot, tmp_path, frames=3)[0].report["delivery"]["keyframes"] == ["keyframes/unsculpted/liquid.0002.obj"]
    assert (tmp_path / "keyframes/unsculpted/liquid.0002.obj").read_text() == exported
    assert maps(tmp_path, [2]) == [str(tmp_path / "ptex/unsculpted/liquid-displacement.0002.ptx")]
    assert bake(shot, tmp_path, frames=3)[0].report["delivery"]["cached"]
    bake(shot, tmp_path, frames=3, parameters={"size": 2.0})
    bake(shot, tmp_path, frames=1)
    assert [file.read_text() for file in sculpts] == ["a week's work"] * 2
    assert list((tmp_path / "keyframes").iterdir()) == sculpts[:1]


def test_a_deleted_keyframe_is_written_again_and_a_stale_one_removed(tmp_path):
    bake(shot, tmp_path, frames=3)
    (tmp_path / "keyframes/liquid.0002.obj").unlink()
    bake(shot, tmp_path, frames=3)
    assert (tmp_path / "keyframes/liquid.0002.obj").exists()
    bake(shot, tmp_path, frames=1)
    assert not (tmp_path / "keyframes").exists()


@vt.shot_pass
def given(frames):
    return lambda n: frames[n - 1]


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([{"liquid": sheet(2), "bumps": texture(2)}], "belongs to no mesh"),
        ([{"liquid": sheet(2)}, {"liquid/bumps": texture(2)}], "belongs to no mesh"),
        ([{"liquid": sheet(3), "liquid/bumps": texture(2)}], "has 4 faces of 4 sides, and its mesh 9"),
        ([{"key": Keyframe(sheet(2))}, {"key": sheet(2)}], "on some frames only"),
    ],
)
def test_a_sidecar_that_does_not_fit_is_refused(tmp_path, frames, message):
    with pytest.raises(vt.VitriolError, match=message):
        bake(lambda take: vt.Delivery([given(frames)]), tmp_path, frames=len(frames))
