"""Editing a texture runs again the passes that read it, however they name it, and no others."""

import numpy as np
import pytest
from PIL import Image
from toy_shots import bake, rerun

import vitriol as vt

SHOT = """
import os
from pathlib import Path
import numpy as np, vitriol as vt
from PIL import Image
from toy_shots import quad

HERE = Path(__file__).parent
MAPS = str(HERE / "art" / "maps")

@vt.shot_pass
def raised(given):
    return lambda n: {"raised": quad(float(vt.load_ptex(WAY).blocks[0].texels.mean()))}

@vt.shot_pass
def moved(clip):
    return lambda n: {"moved": clip[n]["raised"]}

@vt.shot_pass
def painted():
    return lambda n: {"painted": quad(np.asarray(Image.open(HERE / "art" / "maps" / "skin.png")).mean())}

def shot(take):
    look = {"painted": vt.Material(texture=HERE / "art/maps/look.png")}
    return vt.Delivery([moved(raised(GIVEN)), painted()], materials=look, frames=1)
"""


def paint(folder, name, value):
    (maps := folder / "art/maps").mkdir(parents=True, exist_ok=True)
    if name.endswith(".ptx"):
        vt.save_ptex(maps / name, vt.Ptex.of(np.full((1, 2, 2, 1), value, np.float32)))
    else:
        Image.new("RGB", (2, 2), (value,) * 3).save(maps / name)


def project(folder, way, given="None"):
    for name in ("height.1.ptx", "skin.png", "look.png"):
        paint(folder, name, 1)
    (folder / "shot.py").write_text(SHOT.replace("WAY", way).replace("GIVEN", given))
    return lambda: bake(folder / "shot.py", folder / "out")


@pytest.mark.parametrize(
    ("way", "given"),
    [
        ("given", "HERE / 'art/maps/height.1.ptx'"),
        ("given", "Path('~/art/maps/height.1.ptx')"),
        ("'~/art/maps/height.1.ptx'", "None"),
        ("HERE / 'art' / 'maps' / 'height.1.ptx'", "None"),
        ("os.path.join(MAPS, 'height.1.ptx')", "None"),
        ("f'{MAPS}/height.1.ptx'", "None"),
    ],
)
def test_an_edited_texture_reruns_its_readers_and_nothing_else(tmp_path, monkeypatch, way, given):
    monkeypatch.setenv("HOME", str(tmp_path))
    run = project(tmp_path, way, given)
    assert not run()[0].report["warnings"]
    for name, again in {"height.1.ptx": {"raised", "moved"}, "skin.png": {"painted"}, "look.png": set()}.items():
        paint(tmp_path, name, 2)
        assert rerun(result := run()[0]) == again
    assert [mesh.points[0, 0] for mesh in result.frame(1).values()] == [2, 2]
    (copy,) = (tmp_path / "out/textures").iterdir()
    assert copy.read_bytes() == (tmp_path / "art/maps/look.png").read_bytes()


def test_a_computed_name_gets_a_warning_on_every_run_until_its_folder_is_given(tmp_path):
    run = project(tmp_path, "f'{MAPS}/height.{n}.ptx'")
    for _ in range(2):
        (warning,) = run()[0].report["warnings"]
        assert "'raised' works out the name of a file" in warning
    run = project(tmp_path, "given / f'height.{n}.ptx'", "Path(MAPS)")
    assert not run()[0].report["warnings"]
    paint(tmp_path, "height.1.ptx", 2)
    assert rerun(run()[0]) == {"raised", "moved"}
