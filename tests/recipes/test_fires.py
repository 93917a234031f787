"""The three fire recipes, small, from their parameters to their files."""

import json

import numpy as np
import pytest
from gases import stored
from support import vitriol

import vitriol as vt

pytestmark = pytest.mark.slow

SMALL = ("run", "flamethrower", "--set=resolution=32", "--frames=16", "--no-preview")


def fuel_rows(folder, name):
    frames = json.loads((folder / "report.json").read_text())["passes"][name]["frames"]
    rows = [frame["ledger"]["fuel_kg"] for frame in frames]
    for row in rows:
        assert row["liquid"] + row["vapour"] + row["burnt"] + row["outflow"] == pytest.approx(row["emitted"], rel=1e-4)
    return rows


@pytest.fixture(scope="module")
def thrown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flamethrower")
    assert vitriol(*SMALL, "--device=cpu", "--threads=2", "--out", folder).returncode == 0
    return folder


def test_the_fire_gives_its_power_and_a_movie_with_a_flame_in_it(tmp_path):
    from PIL import Image

    run = vt.run("fire", parameters={"resolution": 24, "power": 30}, out=tmp_path, frames=12)
    rows = fuel_rows(tmp_path, "burn")
    assert (rows[-1]["burnt"] - rows[-5]["burnt"]) * 6 * vt.FUELS["propane"].energy == pytest.approx(30e3, rel=0.2)
    grids = vt.load_volume(run.out / "volumes" / "gas.0012.vdb").grids
    assert {"density", "temperature", "flame", "vel"} <= grids.keys()
    assert 1200 < grids["temperature"].values.max() < 2400
    assert grids["vel"][1].sample([(0.5, 0.5, 0.5)]) > 1
    red, _, blue = np.moveaxis(np.array(Image.open(tmp_path / "preview" / "0012.png"), float), -1, 0)
    assert ((red > 200) & (blue < 0.6 * red)).mean() > 0.01


def test_the_flamethrower_burns_and_reports_what_its_coupling_costs(thrown):
    assert fuel_rows(thrown, "blaze")[-1]["burnt"] > 1e-3
    frames = json.loads((thrown / "report.json").read_text())["passes"]["blaze"]["frames"]
    assert {"Feed", "Evaporate", "Blow", "Swell"} < frames[-1]["operators"].keys()
    # A busy machine may stall any one frame between its operators.
    assert 0.5 < max(sum(each["operators"].values()) / each["seconds"] for each in frames) < 1


def test_one_thread_and_a_resume_give_the_same_files(thrown, tmp_path):
    for frames in (9, 16):
        assert (
            vitriol(
                *SMALL[:3], f"--frames={frames}", "--no-preview", "--device=cpu", "--threads=1", "--out", tmp_path
            ).returncode
            == 0
        )
    assert (tmp_path / "volumes" / "gas.0016.vdb").read_bytes() == (thrown / "volumes" / "gas.0016.vdb").read_bytes()


@pytest.mark.parametrize("resolution", [40, pytest.param(90, marks=pytest.mark.validate)])
def test_the_fireball_swells_and_contracts(resolution, tmp_path):
    clip = vt.run("explosion", parameters={"resolution": resolution}, out=tmp_path, frames=42, preview=False).clips[
        "blast"
    ]
    assert fuel_rows(tmp_path, "blast")[-1]["burnt"] > 0.6 * 0.1

    def radius(frame):
        smoke, points = stored(clip[frame]["gas"], "density")
        middle = smoke @ points / smoke.sum()
        return np.sqrt(smoke @ ((points - middle) ** 2).sum(1) / smoke.sum())

    radii = np.array([radius(frame) for frame in range(14, 43, 2)])
    peak = radii[:-3].argmax()
    assert radii[peak] > 1.1 * radii[0]
    assert radii[peak:].min() < 0.96 * radii[peak]
