"""The staircase recipe, small."""

import numpy as np
import pytest
from support import delivered

import vitriol as vt


def staircase(folder, frames=24, fps=6, **changed):
    return vt.run("staircase", parameters=changed, out=folder, frames=frames, fps=fps, preview=False)


def check_shot(run, folder):
    last = len(run.clips["spit"])
    pieces = run.clips["spit"][last]["set"].split()
    eaten = [piece for piece in pieces if piece.field.volume() < 0.98 * piece.original.volume()]
    assert len(pieces) > 100 and sum(not np.allclose(piece.transform, np.eye(4)) for piece in eaten) > 5
    for name, high in (("beam", 3.0), ("grates", 1.0)):
        heights = [points[:, 1].mean() for points in delivered(folder, f"solids/{name}", "points")]
        assert heights[0] > high and heights[-1] < 0.6 * heights[0]
    assert (
        run.clips["blaze"][last]["gas"].ledger["burnt"] > 0 and len(run.clips["sparks"][last]["embers"].particles) > 50
    )
    assert max(len(ids) for ids in delivered(folder, "debris", "ids")) > 1
    assert max(frame["metal"].grids["density"].values.max() for frame in run.clips["shapes"]) > 100


def test_the_set_is_hit_burns_and_comes_down(tmp_path):
    check_shot(staircase(tmp_path, 12, 3, resolution=60, chunks=3), tmp_path)


@pytest.mark.validate
def test_the_default_shot_does_too_and_a_change_to_its_fire_runs_no_liquid(tmp_path):
    check_shot(staircase(tmp_path, None, 24), tmp_path)
    passes = staircase(tmp_path, 48, 24, fire=0.5).report["passes"]
    assert all(passes[name]["cached"] for name in ("rough", "wreck", "spit", "smoulder", "fume"))
    assert not passes["blaze"]["cached"]
