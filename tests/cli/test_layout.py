"""`vitriol layout`."""

import numpy as np
import pytest
from toy_shots import Tally, bake, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.formats.movie import read_picture
from vitriol.shot.output.layout.picture import FRAME, MAIN
from vitriol.shot.output.layout.writing import lay_out, stored_layout
from vitriol.shot.workers.settings import RunSettings

pytestmark = pytest.mark.slow

SHOT = """
import numpy as np
import vitriol as vt
from vitriol import effects as fx

def shot(take, far: float = 0.0):
    def at(*point):
        return tuple(np.add(point, (far, 0, far)))

    parts = {name: vt.Box(at(x - 0.4, -0.4, -0.4), at(x + 0.4, 0.4, 0)) for name, x in dict(a=-1, b=0, c=1).items()}
    camera = vt.Camera(at(0, 0, 2), at(0, 0, 0), fov=90)
    scene = fx.Scene(parts, take, substances={"a": "wood", "b": "steel"}, camera=camera, voxel_size=0.025)
    return scene.deliver(fx.Acid(fx.Jet(at(-1, 1.5, -0.2), direction=(0, -1, 0)), protect=vt.Sphere(at(2, 1, 0), 0.3)))
"""


@pytest.mark.parametrize("far", [0, 1e5])
def test_it_shows_each_thing_where_the_camera_sees_it_and_voxelises_nothing(far, tmp_path, monkeypatch):
    monkeypatch.setattr(vt.Solid, "__init__", None)
    (tmp_path / "shot.py").write_text(SHOT)
    assert main(["layout", str(tmp_path / "shot.py"), "--set", f"far={far}", "--out", str(tmp_path / "out")]) == 0
    picture = read_picture(tmp_path / "out/layout.png").astype(int)

    def seen(x, y, z=0.0):
        scale = FRAME * MAIN[3] / 2 / (2 - z)
        return picture[int(MAIN[1] + MAIN[3] / 2 - y * scale), int(MAIN[0] + MAIN[2] / 2 + x * scale)]

    wood, steel, inert, mask, arc = seen(-1, 0), seen(0, 0), seen(1, 0), seen(2, 0.85), seen(-1, 0.9, -0.2)
    assert wood[0] > 2 * wood[2] and steel[2] > 1.5 * steel[0] and np.ptp(inert) < 10 and inert.min() > 70
    assert mask[0] > mask[1] + 20 and arc[1] > arc[2] + 100
    captions = [guide.caption for guide in stored_layout(tmp_path / "out").guides]
    assert {"wood, 1 part", "inert, 1 part", "acid voxel, 2.5 cm", "protect mask"} < set(captions)
    assert not list(tmp_path.glob("out/cache/*/*.frame"))


def test_it_leaves_takes_alone_and_runs_leave_it_alone(tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and "layout" not in str(path)}

    bake(shower, tmp_path)
    before = files()
    lay_out(RunSettings(shower, out=tmp_path), Tally())
    assert files() == before and before
    picture = (tmp_path / "layout.png").read_bytes()
    bake(shower, tmp_path, frames=2)
    assert [path.read_bytes() for path in tmp_path.rglob("layout*.png")] == [picture]


def test_it_replaces_its_own_picture_and_keeps_one_that_was_drawn_on(tmp_path):
    for _ in range(2):
        lay_out(RunSettings(shower, out=tmp_path), Tally())
    assert len(list(tmp_path.glob("*.png"))) == 1
    (tmp_path / "layout.png").write_bytes(b"notes")
    lay_out(RunSettings(shower, out=tmp_path), Tally())
    assert (tmp_path / "layout.edited1.png").read_bytes() == b"notes" and (tmp_path / "layout.png").is_file()
