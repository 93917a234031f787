"""`vitriol render`, with a stand-in for Blender that paints each frame with its number."""

import json
import shutil
import sys

import av
import numpy as np
import OpenEXR
import pytest
from PIL import Image
from toy_shots import Tally, bake, quad, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.cycles import blender as finding

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
STAND_IN = """#!{python}
import json, pathlib, sys
say = lambda **message: print("VITRIOL", json.dumps(message), flush=True)
if sys.argv[-1] == "--probe":
    sys.exit(say(version={version}, lacks={lacks}))
import numpy, OpenEXR
job = json.loads(pathlib.Path(sys.argv[-1]).read_text())
pathlib.Path(sys.argv[0] + ".json").write_text(json.dumps(job))
if job["blend"]:
    pathlib.Path(job["work"], "shot.blend").write_text("scene")
    say(blend=True)
for number in job["frames"]:
    if number == {fails_at}:
        print("the last words")
        sys.exit(3)
    grey, black = (numpy.full((*job["size"][::-1], 4), value, "f") for value in (number / 8, 0))
    names = "alpha smooth_alpha normal depth vector position travel points index glow ranks_0 ranks_1 ranks_2".split()
    for kind in job["renders"]:
        images = dict.fromkeys(names, black) | dict.fromkeys(["colour", "light_sky", "lit"], grey)
        planes = {{f"{{name}}.{{'RGBA'[n]}}": each[..., n].copy() for name, each in images.items() for n in range(4)}}
        OpenEXR.File({{}}, planes).write(f"{{job['work']}}/{{number:04d}}.{{kind}}.exr")
    say(frame=number)
"""


def stand_in(file, version=(5, 0, 1), lacks=(), fails_at=None):
    file.parent.mkdir(exist_ok=True)
    file.write_text(STAND_IN.format(python=sys.executable, version=version, lacks=lacks, fails_at=fails_at))
    file.chmod(0o755)
    return file


@pytest.fixture
def blender(tmp_path):
    return stand_in(tmp_path / "bin" / "blender")


@pytest.fixture
def run(tmp_path):
    return bake(shower, tmp_path / "run", frames=3)[0].out


def rendered(run, blender, **settings):
    """Return how many frames had to be made."""
    tally = Tally()
    vt.render_run(run, "cycles", blender=blender, progress=tally, **({"size": (16, 8)} | settings))
    return tally.made.get("cycles", 0)


@pytest.mark.parametrize(("own", "given", "frames"), [((0, 0.3), None, 0.3), ((-0.4, 0), 1, 1.0), ((0, 1), 0, 0.0)])
def test_cycles_has_the_cameras_shutter_unless_another_is_given(tmp_path, blender, own, given, frames):
    camera = vt.Camera((0, 0, 9), (0, 0, 0), shutter=own)
    out = bake(lambda take: vt.Delivery([], still={"sheet": quad()}, camera=camera), tmp_path / "run", frames=1)[0].out
    rendered(out, blender, shutter=given)
    job = json.loads(blender.with_suffix(".json").read_text())
    assert job["shutter"] == frames


def test_frames_state_their_colour_space_and_the_movie_has_the_previews_curve(run, blender):
    flags = ["--renderer", "cycles", "--blender", str(blender), "--size", "16x8", "--frames", "1,2-3", "--blend"]
    assert main(["render", str(run), *flags]) == 0
    out = run / "renders" / "cycles-16x8-32spp"
    exr = OpenEXR.File(str(out / "0002.exr"))
    assert exr.header()["colorInteropID"] == "lin_rec709_scene"
    assert np.allclose(exr.header()["chromaticities"][:2], (0.64, 0.33))
    assert np.array_equal(exr.channels()["RGBA"].pixels[..., :3], np.full((8, 16, 3), 0.25))
    with av.open(str(out / "movie.mp4")) as movie:
        greys = [frame.to_ndarray(format="rgb24").mean() for frame in movie.decode(video=0)]
    assert greys == pytest.approx([99, 140, 167], abs=3)
    assert (out / "shot.blend").read_text() == "scene"


def test_frames_are_made_again_only_when_the_delivery_or_the_settings_change(run, blender, tmp_path):
    assert [rendered(run, blender, frames=[2]), rendered(run, blender), rendered(run, blender)] == [1, 2, 0]
    run = shutil.move(run, tmp_path / "moved")
    assert rendered(run, blender) == 0
    assert rendered(run, blender, samples=3, frames=[1]) == 1
    bake(shower, run, frames=3, parameters={"size": 2.0})
    assert rendered(run, blender, frames=[3]) == 1


def test_a_new_take_shares_the_frames_that_it_would_render_alike(run, blender):
    rendered(run, blender)
    bake(shower, run, frames=3, quality="final")
    assert not (run / "renders").exists() and rendered(run, blender, samples=32) == 0
    assert len(list(run.glob("takes/000[12]/renders/*/*.exr"))) == 6


def test_a_stage_that_the_user_edited_is_the_one_rendered(run, blender):
    assert rendered(run, blender) == 3
    with (run / "shot.usda").open("a") as stage:
        stage.write('def Xform "mine" {}')
    assert rendered(run, blender, blend=True) == 3
    job = json.loads(blender.with_suffix(".json").read_text())
    assert (job["stage"], job["blend"]) == (str(run / "shot.usda"), str(run / "renders/cycles-16x8-32spp/shot.blend"))


def test_a_failure_names_the_log_and_keeps_finished_frames(run, blender):
    with pytest.raises(vt.VitriolError, match=r"status 3.*blender\.log"):
        rendered(run, stand_in(blender, fails_at=3))
    assert "the last words" in (run / "renders/cycles-16x8-32spp/.vitriol/blender.log").read_text()
    assert rendered(run, stand_in(blender)) == 1


def test_a_users_files_are_never_overwritten(run, blender, tmp_path):
    (out := tmp_path / "mine").mkdir()
    (out / "0002.exr").write_text("mine")
    with pytest.raises(vt.VitriolError, match="not written by Vitriol"):
        rendered(run, blender, out=out)
    rendered(run, blender, out=out, frames=[], blend=True)
    (out / "shot.blend").write_text("my lighting")
    rendered(run, blender, out=out, frames=[], blend=True)
    assert [(out / name).read_text() for name in ("0002.exr", "shot.edited1.blend")] == ["mine", "my lighting"]


def test_an_unfit_blender_is_passed_over_or_explained(tmp_path, monkeypatch):
    old = stand_in(tmp_path / "bin" / "blender", (3, 4, 1), ["USD"])
    monkeypatch.setenv("PATH", str(old.parent))
    monkeypatch.delenv(finding.VARIABLE, raising=False)
    monkeypatch.setitem(sys.modules, "bpy", None)
    monkeypatch.setattr(finding, "own_python", lambda: tmp_path / "own" / "python")
    with pytest.raises(vt.VitriolError, match=r"(?s)3\.4\.1, which is too old and has no USD.*pip install bpy"):
        finding.find_blender()
    (tmp_path / "own").mkdir()
    (python := tmp_path / "own" / "python").write_text(stand_in(tmp_path / "new").read_text())
    python.chmod(0o755)
    assert finding.find_blender() == finding.Blender(python, "5.0.1")
    with pytest.raises(vt.VitriolError, match="too old"):
        finding.find_blender(old)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--frames 2-9", "from 1 to 3"),
        ("--frames 3-1", "no list of frames"),
        ("--frames none", "no frames"),
        ("--size big", "no size"),
        ("--size 0x9", "width"),
        ("--samples 4", "is for Cycles"),
        ("--renderer cycles --shutter -1", "shutter"),
        ("--renderer cycles --blender nowhere/blender", "not a program"),
        ("--out .", "holds a run"),
    ],
)
def test_bad_flags_are_refused_before_any_work(run, flags, words, capsys, monkeypatch):
    monkeypatch.chdir(run)
    assert main(["render", ".", *flags.split()]) == 2
    assert words in capsys.readouterr().err
    assert not (run / "renders").exists()


def test_a_missing_file_is_named(run, blender):
    (run / "takes/0001/frames/shot.0002.usdc").unlink()
    with pytest.raises(vt.VitriolError, match=r"shot\.0002\.usdc is missing"):
        rendered(run, blender)


def test_frames_below_zero_are_refused(tmp_path, blender):
    with pytest.raises(vt.VitriolError, match="--start 0"):
        rendered(bake(shower, tmp_path / "run", frames=2, start=-1)[0].out, blender)


def test_blender_is_told_what_its_import_leaves_out(tmp_path, blender):
    name = 'it\'s "odd")'

    def shot(take):
        still = {name: quad(attributes={"heat": np.ones(4)}), "ghost": quad()}
        return vt.Delivery(
            [], still, {name: vt.Material("heat")}, lights=[vt.Light((0, 1, 0), intensity=2)], hidden=["ghost"]
        )

    run = bake(shot, tmp_path / "run", frames=1, start=1001)[0]
    rendered(run.out, blender)
    job = json.loads(blender.with_suffix(".json").read_text())
    odd = job["prims"][run.report["delivery"]["prims"][name]]
    assert (odd["shader"], odd["copies"], odd["hidden"]) == (name, [["heat", "vitriol_heat", 1]], False)
    assert job["prims"]["/shot/ghost"]["hidden"] and job["frames"] == [1001]
    assert [sun["strength"] for sun in job["suns"].values()] == pytest.approx([2 * np.pi])


def test_the_preview_comes_again_as_the_run_drew_it(tmp_path):
    run = vt.run(shower, out=tmp_path, frames=1, start=7, progress=Tally())
    tally = Tally()
    for _ in range(2):
        (picture,) = vt.render_run(run.out, progress=tally).pictures
    assert tally.made == {"preview": 1}
    ours, theirs = (np.asarray(Image.open(file), float) for file in (picture, run.out / "preview/0007.png"))
    assert np.abs(ours - theirs).mean() < 0.1 < theirs.std()
    assert Image.open(vt.render_run(run.out, size=(30, 40), progress=tally).pictures[0]).size == (30, 40)


def test_a_quick_look_spares_the_finals_and_an_old_takes_frames_are_named(run, blender):
    finals = vt.render_run(run, "cycles", blender=blender, size=(16, 8), progress=Tally())
    kept = [file.read_bytes() for file in (*finals.exrs, finals.movie)]
    vt.render_run(run, "cycles", blender=blender, size=(8, 4), frames=[2], progress=Tally())
    part = vt.render_run(run, "cycles", blender=blender, size=(16, 8), frames=[1, 2], progress=Tally())
    assert [file.read_bytes() for file in (*finals.exrs, finals.movie)] == kept and part.movie.name == "movie.1-2.mp4"
    rendered(run, blender, out=(out := run.parent / "apart"))
    bake(shower, run, frames=2, parameters={"size": 2})
    vt.render_run(run, "cycles", blender=blender, size=(16, 8), frames=[1], out=out, progress=(tally := Tally()))
    assert "still holds 2 of an earlier render's frames, from 2 to 3" in tally.lines[-1]


def test_a_plate_or_a_view_renders_no_exr_again_and_a_catcher_has_a_folder_of_its_own(run, blender, tmp_path):
    Image.new("RGB", (32, 16), (10, 200, 90)).save(plate := tmp_path / "bg.png")
    assert rendered(run, blender, set_as="catcher", colorspace="ACEScg") == 3
    picture = run / "renders/cycles-16x8-32spp-catcher-acescg/0001.png"
    before = picture.read_bytes()
    assert rendered(run, blender, plate=plate, colorspace="ACEScg", view="Un-tone-mapped") == 0
    assert picture.read_bytes() != before
    lens = json.loads(blender.with_suffix(".json").read_text())["lens"][0][1]
    assert lens["sensor_height"] == pytest.approx(36 / 2)  # The gate's width fills the picture's.
