"""Odd names stay text, from a shot and its assets to the terminal, the files, the stage, the farm and the viewer."""

import json
import os
import re
from pathlib import Path

import pytest
from pxr import Sdf, Usd
from support import vitriol

import vitriol as vt
from vitriol.cli import main

ODD = "[bold]a[/bold] \"q\" 'q' <b>&@@@ {{Param.Order}} $(x) `x` %s \\ \n\x1b[2J ../../up"
SHOT = f"""
from typing import Annotated
import numpy as np, vitriol as vt
from toy_shots import quad
from vitriol.core.field import Field
from vitriol.core.tiles import Tiles

ODD = {ODD!r}

def make(label):
    smoke = Field.filled(Tiles(np.zeros((1, 3), int)), 0.1)
    smoke.values[1024:] = 1
    return lambda n: {{
        label: quad(n, attributes={{ODD: np.arange(4.0)}}),
        label + "/" + ODD.replace("/", ""): vt.Ptex.of(np.ones((1, 1, 1, 1), np.float32)),
        "drops" + label: vt.Particles({{"position": np.zeros((2, 3)), ODD: np.ones(2)}}),
        "smoke" + label: vt.Volume({{ODD: smoke}}),
        "keyframes/" + label: vt.Keyframe(quad()),
    }}

make.__name__ = ODD

def shot(take, label: Annotated[str, ODD] = ODD):
    take.say(label)
    return vt.Delivery([vt.shot_pass(make)(label)], materials={{label: vt.Material()}}, frames=2)
"""
SHOWN = "[bold]a[/bold] \"q\" 'q' <b>&@@@ {{Param.Order}} $(x) `x` %s \\"


@pytest.fixture
def call(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "600")

    def call(*arguments, status=0):
        found, text = main(list(map(str, arguments))), "".join(capsys.readouterr())
        assert found == status, text
        assert "\x1b" not in text
        return text

    return call


@pytest.fixture
def shot(tmp_path):
    (folder := tmp_path / ODD.replace("/", "")).mkdir()
    (folder / "shot.py").write_text(SHOT)
    return folder / "shot.py"


def test_a_run_says_which_stages_a_control_character_in_its_folder_keeps_shut(tmp_path):
    def card(take):
        return vt.Delivery(still={"card": vt.ground(1)}, frames=1, spaces=[vt.Space("cm", "z")])

    run = vt.run(card, out=tmp_path / "a\tb", preview=False)
    (overlay,), (warning,) = run.report["delivery"]["overlays"], run.report["warnings"]
    assert "control character" in warning and warning.endswith(f"Move the folder to open {overlay}.")
    stage = Usd.Stage.Open(str(run.out.rename(tmp_path / "ab") / overlay))
    assert stage.GetPrimAtPath("/shot/card")


def test_a_run_keeps_them_as_text_in_the_terminal_the_files_and_the_stage(call, shot, tmp_path):
    out = shot.parent / '[red]it\'s "out" #1'
    flags = "--out", out, f"--set=label={ODD}!"
    assert call("run", shot, *flags, "--no-preview").count(SHOWN) >= 3
    assert call("info", shot, *flags).count(SHOWN) == 4
    assert "needed" in call("cache", out)
    assert SHOWN in call("run", shot, *flags, f"--pass={ODD}?", status=2)
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file != shot]
    assert all(re.fullmatch(r"[\w./-]+", file.relative_to(out).as_posix()) for file in files)

    assert "USD takes the backslash" in vt.open_run(out).report["warnings"][0]
    out = shot.parent.rename(tmp_path / shot.parent.name.replace("\\", "")) / out.name
    run, stage = vt.open_run(out), Usd.Stage.Open(str(out / "shot.usda"))
    assert run.report["parameters"] == {"label": f"{ODD}!"} and list(run.clips) == [ODD]
    mesh = stage.GetPrimAtPath(run.report["delivery"]["prims"][f"{ODD}!"])
    steps = [stage.GetPrimAtPath(path).GetDisplayName() for path in mesh.GetPath().GetPrefixes()[1:]]
    assert "/".join(steps) == f"{ODD}!" and mesh.GetAttribute("points").Get(2)[0] == (2, 2, 2)
    values = [attribute.Get(2) for prim in stage.Traverse() for attribute in prim.GetAuthoredAttributes()]
    assets = [value.resolvedPath for value in values if isinstance(value, Sdf.AssetPath)]
    assert sorted(path[-3:] for path in assets) == ["ptx", "vdb"] and ODD in [v for v in values if isinstance(v, str)]
    assert SHOWN in call("info", next(out.glob("volumes/*")))


def test_a_farm_job_holds_none_of_them_and_still_gets_them(call, shot):
    out = shot.parent / "out"
    call("farm", shot, "--out", out, f"--set=label={ODD}!")
    job = json.loads((out / "farm/job.json").read_text())
    assert all(re.fullmatch(r"[\w .-]+", each["name"]) for each in (job, *job["steps"]))
    assert not set("<&@$`%'") & set(json.dumps(job["steps"]))
    call("work", out / "farm/order.json", "--step=0")
    assert f"{ODD}!" in vt.open_run(out).clips[ODD][2]


def test_the_viewer_escapes_them(call, shot):
    from vitriol.viewer import serving
    from vitriol.viewer.session import Session
    from vitriol.viewer.watching import FolderWatcher

    call("run", shot, "--out", shot.parent / "out", "--no-preview")
    with serving.serving(0) as server:
        session = Session(server, FolderWatcher(shot.parent / "out"))
        for attribute in (None, ODD):
            if attribute:
                session.colouring.choice.value = attribute
                session.panel.events.put(("other", attribute, 0))
            session.poll()
            session.step(0)
        for part in (session.panel.status, session.panel._progress, session.colouring.legend):
            assert "&lt;b&gt;&amp;" in part.content and "<b>&" not in part.content


def test_a_models_names_cannot_command_the_terminal_and_a_path_need_not_be_utf_8(call, tmp_path):
    file = tmp_path / os.fsdecode(b"S\xe4ure.obj")
    file.write_text("o [red]a\x1b[2J\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    text = call("info", file)
    assert r"[red]a\x1b[2J" in text and r"S\udce4ure.obj" in text


LATIN = os.fsdecode(b"S\xe4ure")
LOADER = """
import vitriol as vt
from pathlib import Path

@vt.shot_pass
def load(file):
    parts = {part.name: part.mesh for part in vt.load_assets(file)}
    return lambda n: parts

def shot(take, file: Path):
    return vt.Delivery([load(file)], frames=1)
"""


@pytest.mark.slow
def test_a_shot_its_layers_its_output_and_the_working_folder_need_not_be_utf_8(call, tmp_path, monkeypatch):
    (tmp_path / LATIN / "sets").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / LATIN)
    cube, head = tmp_path / "cube.usda", '#usda 1.0\n(metersPerUnit = 1\nupAxis = "Y")\n'
    Path(f"{LATIN}.py").write_text(LOADER)
    Path(f"sets/{LATIN}.usda").write_text(head + 'def "a" (references = @../../cube.usda@</c>) {}')
    for size, is_cached in ((2, False), (2, True), (3, False)):
        cube.write_text(head + f'def Cube "c" {{\ndouble size = {size}\n}}')
        done = vitriol(
            "run", f"{LATIN}.py", f"--set=file=sets/{LATIN}.usda", "--out", LATIN, "--no-preview", "--device=cpu"
        )
        assert done.returncode == 0 and ("load: 1 frame, cached" in done.stdout) == is_cached, done
        assert vt.load_mesh(f"{LATIN}/shot.usda").volume == pytest.approx(size**3)
    call("export", LATIN, "--to", f"{LATIN}.abc")
    assert vt.load_mesh(f"{LATIN}.abc").volume == pytest.approx(27)


def test_a_model_finds_the_files_that_it_names_in_windows_1252(tmp_path):
    (tmp_path / f"{LATIN}.mtl").write_text("newmtl red\nKd 1 0 0\n")
    (tmp_path / "a.obj").write_bytes(b"mtllib S\xe4ure.mtl\nusemtl red\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert vt.load_assets(tmp_path / "a.obj")[0].material.color == (1, 0, 0)
