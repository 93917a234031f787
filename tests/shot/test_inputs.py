"""A pass runs again when anything that it read has changed, however it read it, and not otherwise."""

import json
import os
import shutil
import struct
import threading
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
from PIL import Image
from toy_shots import Tally, bake, rerun

import vitriol as vt
from vitriol.shot.cache.inputs import Input
from vitriol.shot.cache.pruning import prune
from vitriol.shot.cache.read_hooks import recording
from vitriol.shot.cache.recorder import ReadRecorder
from vitriol.shot.parameters import parameters_of

SHOT = """
import functools, glob, importlib, os, runpy, sqlite3, subprocess, sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np, OpenEXR, vitriol as vt
from PIL import Image
from pxr import Usd
from toy_shots import quad

HERE = Path(__file__).parent
KEPT = {}

@functools.cache
def cached():
    return float((HERE / "h.txt").read_text())

def kept():
    if not KEPT:
        KEPT["h"] = float((HERE / "h.txt").read_text())
    return KEPT["h"]

def in_usd(file):
    stage = Usd.Stage.Open(file)
    return stage.GetAttributeAtPath("/a.h").Get()

@vt.shot_pass
def first(folder):
    return lambda n: {"first": quad(float(WAY))}

@vt.shot_pass
def second(folder):
    return lambda n: {"second": quad(float(WAY))}

@vt.shot_pass
def after(clip):
    return lambda n: {"after": clip[n]["first"]}

@vt.shot_pass
def bystander():
    return lambda n: {"bystander": quad()}

def shot(take, folder: Path = HERE / "data"):
    return vt.Delivery([after(first(folder)), second(folder), bystander()], frames=2)
"""
READERS = {"first", "second", "after"}


def text(name, pattern="{}"):
    return lambda value: Path(name).write_text(pattern.replace("{}", str(value)))


def variable(value):
    os.environ["HEIGHT"] = str(value)


def link(value):
    Path(f"v{value}").mkdir(exist_ok=True)
    text(f"v{value}/h.txt")(value)
    Path("latest").unlink(missing_ok=True)
    Path("latest").symlink_to(f"v{value}")


def count(value):
    for number in (1, 2):
        Path(f"data/{number}.key").touch() if number <= value else Path(f"data/{number}.key").unlink(missing_ok=True)


def layers(value):
    Path("a.usda").write_text("#usda 1.0\n(subLayers = [@data/b.usda@])\n")
    text("data/b.usda", '#usda 1.0\ndef "a" {\nfloat h = {}\n}\n')(value)


def exr(value):
    OpenEXR.File({}, {"Y": np.full((1, 1), value, np.float32)}).write("h.exr")


WAYS = {
    "(HERE / 'h.txt').read_text()": text("h.txt"),
    "np.loadtxt('h.txt')": text("h.txt"),
    "np.loadtxt(folder / f'h.{n // 9}.txt')": text("data/h.0.txt"),
    "Path(__file__).with_suffix('.json').read_text()": text("shot.json"),
    "np.loadtxt(os.environ['HOME'] + '/height')": text("height"),
    "np.loadtxt(HERE / 'latest/h.txt')": link,
    "np.loadtxt((HERE / 'latest').resolve() / 'h.txt')": link,
    "os.getenv('HEI' + 'GHT'.upper())": variable,
    "dict(os.environ)['HEIGHT']": variable,
    "os.path.expandvars('$HEIGHT')": variable,
    "1 + (folder / '2.key').exists()": count,
    "len(os.listdir(folder))": count,
    "len(list(HERE.rglob('*.key')))": count,
    "len(glob.glob('*/*.key'))": count,
    "sum(name.endswith('key') for *_, names in os.walk(folder) for name in names)": count,
    "runpy.run_path('h.py')['H']": text("h.py", "H = {}"),
    "importlib.import_module('h').H": text("h.py", "H = {}"),
    "ThreadPoolExecutor(1).submit(np.loadtxt, HERE / 'h.txt').result()": text("h.txt"),
    "subprocess.check_output(['cat', 'h.txt'])": text("h.txt"),
    "cached()": text("h.txt"),
    "kept()": text("h.txt"),
    "in_usd('a.usda')": layers,
    "OpenEXR.File(str(HERE / 'h.exr')).channels()['Y'].pixels.item()": exr,
    "OpenEXR.File('h.exr').channels()['Y'].pixels.item()": exr,
    "np.asarray(Image.open('h.png')).mean()": lambda value: Image.new("L", (1, 1), value).save("h.png"),
    "vt.load_mesh(f'{HERE}/h.obj').points.max()": text("h.obj", "v 0 0 0\nv {} 0 0\nv 0 1 0\nf 1 2 3\n"),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "shot/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shot")
    monkeypatch.setenv("HOME", str(tmp_path / "shot"))
    monkeypatch.setenv("HEIGHT", "0")

    def begin(way):
        Path("shot.py").write_text(SHOT.replace("WAY", way))
        return lambda **settings: bake("shot.py", "out/a", **settings)[0]

    return begin


def heights(run):
    return {run.frame(n)[name].points[0, 0] for n in (1, 2) for name in ("after", "second")}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_changed_input_reruns_its_readers_and_going_back_costs_nothing(project, way):
    run = project(way)
    WAYS[way](1)
    assert heights(run()) == {1}
    WAYS[way](2)
    assert (rerun(result := run()), heights(result), result.report["warnings"]) == (READERS, {2}, [])
    WAYS[way](1)
    Path("notes.txt").write_text("approved")
    assert (rerun(result := run()), heights(result)) == (set(), {1})


@pytest.mark.parametrize("started", ["", "POOL.submit(int).result()"])
def test_a_pool_of_threads_that_outlives_a_pass_reads_for_the_next_too(project, started):
    run = project("pool().submit(np.loadtxt, HERE / 'h.txt').result()")
    Path("pools.py").write_text("from concurrent.futures import ThreadPoolExecutor\nPOOL = ThreadPoolExecutor(1)\n")
    Path("shot.py").write_text(
        f"{Path('shot.py').read_text()}from pools import POOL\n{started}\npool = lambda: sys.modules['pools'].POOL\n"
    )
    for value in (1, 2):
        text("h.txt")(value)
        assert heights(run()) == {value}


def test_a_thread_with_the_number_of_one_that_has_ended_is_heard(tmp_path):
    (file := tmp_path / "h.txt").write_text("1")
    ending = threading.Event()
    (earlier := threading.Thread(target=ending.wait)).start()
    recorder = ReadRecorder(tmp_path, tmp_path / "cache")
    ending.set(), earlier.join()
    with recording(recorder):
        (later := threading.Thread(target=file.read_text)).start(), later.join()
    assert Input("file", str(file)) in recorder.read


def test_the_run_names_the_input_and_stores_no_variables_value(project):
    run = project("len(os.environ['HEIGHT'])")
    variable("a-secret")
    run()
    variable(1)
    assert "first runs again after a change in $HEIGHT." in run().report["said"]
    assert not any(b"a-secret" in file.read_bytes() for file in Path("out").rglob("*") if file.is_file())


def test_what_a_pass_writes_itself_is_no_input(project):
    dump = "np.savetxt(folder / f'dump.{n}', [1]) or np.loadtxt(folder / f'dump.{n}')"
    scratch = "np.savetxt(file := tempfile.mkdtemp(dir='..') + '/a', [1]) or np.loadtxt(file)"
    run = project(f"min(len(os.listdir(folder)) + 1, {dump}, {scratch})")
    run(passes="first")
    for folder in Path("..").glob("tmp*"):
        shutil.rmtree(folder)
    assert not rerun(run(passes="first"))


@pytest.mark.parametrize(
    ("opened", "way"),
    [
        ("open('h.txt')", "(HELD.seek(0), HELD.read())[1]"),
        ("io.BytesIO(Path('h.txt').read_bytes())", "HELD.getvalue()"),
        ("np.load('h.npz')", "HELD['h']"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_file_that_the_shot_holds_open_counts(project, opened, way):
    run = project(way)
    Path("shot.py").write_text(f"{Path('shot.py').read_text()}import io\nHELD = {opened}\n")
    for value in (1, 2):
        text("h.txt")(value), np.savez("h.npz", h=value)
        assert heights(run()) == {value}


@pytest.mark.parametrize(
    "making",
    [
        "Path('h.txt').exists() or Path('h.txt').write_text('1')",
        "(f := open('h.txt', 'a+')).tell() or f.write('1'), f.close()",
    ],
)
def test_default_settings_that_a_pass_wrote_count_once_they_are_edited(project, making):
    run = project(f"({making}) and Path('h.txt').read_text()")
    assert heights(run()) == {1} and not rerun(run())
    text("h.txt")(2)
    assert heights(run()) == {2}


def test_saving_an_older_file_makes_it_the_newest(project):
    run = project("max(folder.iterdir(), key=os.path.getmtime).read_text()")
    for value, name in enumerate("aba", 1):
        text(f"data/{name}")(value), os.utime(f"data/{name}", (value, value))
        assert heights(run()) == {value}


@pytest.mark.parametrize(
    "way",
    [
        "np.loadtxt(HERE / 'h.txt')",
        "Path('progress.txt').write_text('1')",
        "LOG.write_text(tempfile.mktemp()) > 0",
        "__import__('shutil').get_terminal_size().lines > 0",
        "1 + subprocess.call(['true'], env={**os.environ, 'A': '1'})",
    ],
)
def test_logs_and_another_terminal_run_nothing_again(project, tmp_path, monkeypatch, way):
    run, shot = project(way), Path("shot.py").absolute()
    shot.write_text(f"{shot.read_text()}LOG = HERE / 'stats.csv'\n")
    text("h.txt")(1)
    run()
    monkeypatch.chdir(tmp_path)
    for name in ("PATH", "COLUMNS", "JOB_ID"):
        monkeypatch.setenv(name, "77", prepend=os.pathsep)
    assert not rerun(bake(shot, shot.parent / "out/a")[0])


def test_an_input_that_changes_under_a_running_pass_stops_it(project):
    class Meddler(Tally):
        def advance(self, stage):
            text("h.txt")(2)

    run = project("np.loadtxt('h.txt')")
    text("h.txt")(1)
    with pytest.raises(vt.VitriolError, match=r"change in .*h\.txt while"):
        run(progress=Meddler())
    assert heights(run()) == {2}


def test_a_pass_is_stale_even_if_the_entry_that_it_was_made_from_has_gone(project):
    run = project("np.loadtxt('h.txt')")
    text("h.txt")(1)
    run()
    shutil.rmtree(next(Path("out/a/cache").glob("first-*")))
    text("h.txt")(2)
    assert heights(run()) == {2}


def test_a_damaged_record_of_inputs_is_not_trusted(project):
    run = project("np.loadtxt('h.txt')")
    text("h.txt")(1)
    run()
    next(Path("out/a/cache").glob("second-*/inputs/*")).write_text("{}")
    assert rerun(run()) == {"second"}


def test_a_pin_outlasts_its_input_and_pruning_takes_old_editions(project):
    run = project("np.loadtxt('h.txt')")
    text("h.txt")(1)
    run()
    text("h.txt")(2)
    assert (rerun(result := run(pins="first")), heights(result)) == ({"second"}, {1, 2})
    assert heights(run()) == {2}
    assert {each.name for each in prune(Path("out/a"))} >= READERS
    assert not rerun(run())


def test_folders_of_one_name_are_told_apart(project):
    run = project("np.loadtxt(folder / 'h.txt')")
    keys = set()
    for value in (1, 2):
        Path(f"v{value}/data").mkdir(parents=True)
        text(f"v{value}/data/h.txt")(value)
        keys.add((result := run(parameters={"folder": f"v{value}/data"})).report["passes"]["first"]["key"][:20])
        assert heights(result) == {value}
    assert len(keys) == 2  # So a wedge can run both at once.


@pytest.mark.parametrize("way", ["np.loadtxt('h.txt')", "np.loadtxt(Path('h.txt').absolute())"])
def test_another_working_folder_has_other_files(project, tmp_path, monkeypatch, way):
    project(way)
    for value, folder in enumerate([".", "data"]):
        monkeypatch.chdir(folder)
        text("h.txt")(value)
        assert heights(bake(tmp_path / "shot/shot.py", tmp_path / "out")[0]) == {value}


def test_a_copied_shot_keeps_its_cache_and_reads_its_own_files(project, tmp_path, monkeypatch):
    run = project("np.loadtxt(HERE / 'h.txt') + np.loadtxt(os.environ['HOME'] + '/g.txt')")
    text("h.txt")(1), text("g.txt")(0)
    run()
    monkeypatch.chdir(shutil.copytree(tmp_path / "shot", tmp_path / "copy"))
    assert not rerun(run())
    text("../shot/g.txt")(4)
    assert heights(run()) == {5}
    text("h.txt")(2)
    assert heights(run()) == {6}


def glb(scene):
    data = json.dumps(scene).encode().ljust(1024)
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(data), len(data), b"JSON") + data


TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"
MESH = "int[] faceVertexCounts = [3]\nint[] faceVertexIndices = [0, 1, 2]\npoint3f[] points = [(0,0,0),(1,0,0),(0,1,0)]"
USD = f'#usda 1.0\n(subLayers = [@./b.usda@])\ndef Mesh "a" CLIPS {{\n{MESH}\n}}\n'
CLIPS = '(clips = {dictionary default = {asset[] assetPaths = [@./c.1.usda@]\nstring primPath = "/a"}})'
GLTF = {
    "asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}], "buffers": [{"uri": "my%20data", "byteLength": 36}],
    "bufferViews": [{"buffer": 0, "byteLength": 36}],
    "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
}  # fmt: skip


@pytest.mark.parametrize(
    ("model", "files", "changed"),
    [
        ("a.glb", {"a.glb": glb(GLTF), "my data": np.eye(3, dtype="f").tobytes()}, "my data"),
        ("cow.obj", {"cow.obj": TRIANGLE}, "cow_basecolor.png"),
        ("a.obj", {"a.obj": f"mtllib É.MTL\n{TRIANGLE}".encode("utf-16")}, "é.mtl"),
        ("a.obj", {"a.obj": f"mtllib a.mtl\nusemtl m\n{TRIANGLE}", "a.mtl": "newmtl m\nmap_Kd b c.png"}, "b c.png"),
        ("a.usda", {"a.usda": USD.replace("CLIPS", "").encode("utf-8-sig")}, "b.usda"),
        ("a.usda", {"a.usda": USD.replace("CLIPS", CLIPS)}, "c.1.usda"),
        ("a.####.obj", {"a.0001.obj": TRIANGLE, "a.0002.obj": TRIANGLE}, "a.0003.obj"),
    ],
)
def test_a_model_counts_every_file_that_its_reader_looks_for(project, model, files, changed):
    for name, data in files.items():
        Path("data", name).write_bytes(data.encode() if isinstance(data, str) else data)
    run = project(f"bool(vt.load_{'animation' if '#' in model else 'assets'}(f'{{folder}}/{model}'))")
    run(passes="first")
    start = {".usda": b"#usda 1.0\n", ".obj": TRIANGLE.encode()}.get(Path(changed).suffix, files.get(changed, b""))
    for name, more, again in ((changed, b"#1", {"first"}), (changed, b"#2", {"first"}), ("other.png", b"", set())):
        Path("data", name).write_bytes(start + more)
        assert rerun(run(passes="first")) == again


def test_an_edited_texture_is_delivered_again_with_no_pass_run(tmp_path):
    def shot(take):
        look = {"a": vt.Material(texture=tmp_path / "look.png")}
        return vt.Delivery(still={"a": vt.Box((0, 0, 0), (1, 1, 1)).mesh()}, materials=look, frames=1)

    for value in (1, 2):
        Image.new("RGB", (2, 2), (value,) * 3).save(tmp_path / "look.png")
        bake(shot, tmp_path / "out")
    (copy,) = (tmp_path / "out/textures").iterdir()
    assert copy.read_bytes() == (tmp_path / "look.png").read_bytes()


def test_a_file_parameter_takes_a_pattern(tmp_path):
    def shot(take, mesh: Path): ...

    parameter, pattern = parameters_of(shot)["mesh"], tmp_path / "a.####.obj"
    with pytest.raises(vt.VitriolError, match="no numbered files"):
        parameter.checked(str(pattern))
    (tmp_path / "a.1001.obj").touch()
    assert parameter.checked(str(pattern)) == pattern
