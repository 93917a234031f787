"""A scene's frame rate and first frame are the run's, unless the run states its own."""

import pytest

import vitriol as vt
from vitriol.cli.commands import app
from vitriol.shot.planning import planned
from vitriol.shot.progress import Silence
from vitriol.shot.timing import report_timing
from vitriol.shot.workers.settings import RunSettings, as_json, from_json


def shot(take):
    report_timing(30.0, 1001)
    report_timing(60.0, 7)
    return vt.Delivery(still={f"at_{take.fps:g}_from_{take.start}": vt.Box((0, 0, 0), (1, 1, 1)).mesh()})


@pytest.mark.parametrize(
    ("flags", "fps", "start"),
    [("", 30, 1001), ("--fps 24", 24, 1001), ("--start 1", 30, 1), ("--fps 48 --start 5", 48, 5)],
)
def test_a_flag_beats_the_first_scene_even_at_its_default_value(flags, fps, start, tmp_path):
    options = app.parse_args(["run", "x", "--device", "cpu", "--out", str(tmp_path), *flags.split()])[1].kwargs
    with planned(RunSettings(shot, **options["options"].keywords), Silence()) as plan:
        assert list(plan.delivery.still) == [f"at_{fps}_from_{start}"]
        assert (plan.context.take.fps, plan.context.take.start) == (fps, start)
        assert (plan.settings.fps, plan.settings.start) == (fps, start)


def test_a_worker_is_told_the_timing_that_was_settled(tmp_path):
    with planned(RunSettings("tank", {"resolution": 16}, tmp_path, device="cpu"), Silence()) as plan:
        told = from_json(as_json(plan.settings))
    assert (told.fps, told.start) == (24, 1) and (type(plan.settings.fps), type(plan.settings.start)) == (float, int)
