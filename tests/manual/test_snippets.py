"""The manual's Python runs, and its commands are ones that `vitriol` takes."""

import json
import re
import shlex
import sys
import types
from pathlib import Path

import pytest
from manual import preludes
from manual.pages import PAGES, ROOT, save_shots
from meshes import write_obj

import vitriol as vt
from vitriol.cli import main, render
from vitriol.cli.commands import app
from vitriol.cli.describing import is_asset
from vitriol.cli.options import Options, assignments
from vitriol.shot import wedging
from vitriol.shot.loading import loaded, recipes, shot_file
from vitriol.shot.parameters import resolve
from vitriol.shot.workers.settings import RunSettings


def commands(page):
    lines = [line for block in page.code("sh") for line in block.text.replace("\\\n", " ").splitlines()]
    split = [shlex.split(line, comments=True) for line in lines]
    return [words[1:] for words in split if words and Path(words[0]).name == "vitriol"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_shots(tmp_path)


@pytest.fixture
def one_frame(monkeypatch):
    """Make each simulation stop after its first frame, and go on giving that. A collapse is as short."""
    advance, collapse, reports = vt.Simulation.advance, vt.collapse, {}

    def once(self, *arguments):
        if id(self) not in reports:
            reports[id(self)] = self, advance(self, *arguments)
        return reports[id(self)][1]

    monkeypatch.setattr(vt.Simulation, "advance", once)
    monkeypatch.setattr(vt, "collapse", lambda *given, duration, **more: collapse(*given, duration=1 / 24, **more))


@pytest.mark.slow
@pytest.mark.usefixtures("one_frame")
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.code("python")])
def test_a_pages_python_runs(name, monkeypatch):
    """Blocks run in order and share their names. One that defines a shot is also run as one."""
    page, module = PAGES[name], types.ModuleType(f"page_{name}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    names = vars(module)
    names |= {"vt": vt, "PARAMETERS": {}, "FRAMES": 1} | (getattr(preludes, name, dict)() or {})
    for block in page.code("python"):
        exec(compile("\n" * block.line + block.text, str(page.path), "exec"), names)
        if shot := names.pop("shot", None):
            settings = {"parameters": names["PARAMETERS"], "frames": names["FRAMES"], "out": f"line_{block.line}"}
            run = vt.run(shot, preview=False, device="cpu", workers=1, **settings)
            assert run.report["complete"] and run.frame(1)


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if commands(page)])
def test_a_pages_commands_parse(name):
    for words in commands(PAGES[name]):
        command, bound, _ = app.parse_args(words, print_error=False, exit_on_error=False)
        given = bound.arguments
        if words[0] == "new":
            command(*bound.args)
        elif words[0] == "render":
            render._numbers(given.get("frames"))
            render._pixels(given.get("size"))
        elif (source := given.get("shot") or given.get("target")) and (
            not is_asset(source) or (ROOT / source).is_file()
        ):
            check_settings(source, given)


def check_settings(source, given):
    if source not in recipes() and (ROOT / source).is_file():
        source = ROOT / source
    settings = (given.get("options") or Options()).keywords["parameters"]
    with loaded(source) as shot:
        known = shot.parameters_for(settings)
    for name in settings.keys() & known.keys():
        if known[name].kind is Path:
            Path(settings[name]).parent.mkdir(parents=True, exist_ok=True)
            Path(settings[name]).touch()
    resolve(known, settings)
    if "vary" in given:
        wedging._variants(assignments(given["vary"], "--vary"), shot, RunSettings(source, settings))
    for name in [*given.get("pins", ()), *given.get("passes", ())]:
        assert f"@vt.shot_pass\ndef {name}(" in shot_file(source).read_text(encoding="utf-8")


@pytest.mark.parametrize("recipe", recipes())
def test_a_recipes_table_of_controls_names_its_parameters(recipe):
    sections = [part for page in PAGES.values() for part in page.prose.split("\n## ")]
    (section,) = (part for part in sections if re.match(rf"The .*\b{recipe}\b.* recipes?\n", part))
    with loaded(recipe) as shot:
        known = shot.parameters
    tables = re.findall(r"^\| To get \| Set .*\n.*\n((?:\|.*\n)+)", section, re.MULTILINE)
    for row in "".join(tables).splitlines():
        assert re.search(r"`(\w+)", row.split("|")[2])[1] in known, row


def test_the_tutorials_shot_eats_a_model_and_is_recoloured_from_its_cache():
    model = vt.Box((0, 0, 0), (0.3, 0.2, 0.3)).mesh().triangulated()
    write_obj(Path("statue.obj"), model)
    first, recoloured = (words for words in commands(PAGES["tutorial"]) if words[:2] == ["run", "pour.py"])
    small = ["--set", "resolution=16", "--frames", "6", "--no-preview", "--device", "cpu", "--workers", "1"]

    assert main(first + small) == 0
    last = vt.open_run("out/pour").frame(6)
    assert last["liquid"].volume > 0 and 0.9 < last["solids/model"].volume / model.volume < 0.999
    assert Path("out/pour/shot.usda").is_file()

    assert main(recoloured + small) == 0
    report = json.loads(Path("out/pour/report.json").read_text())
    assert all(each["cached"] for each in report["passes"].values())
    assert "(0.9, 0.3, 0.05)" in Path("out/pour/shot.usda").read_text()
