"""What stays of a take when a later one replaces it."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import delivered
from toy_shots import Tally, bake, quad, rerun

import vitriol as vt
from vitriol.cli import main
from vitriol.shot import runner
from vitriol.shot.output import approving, previewing
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.workers.farming import write_job
from vitriol.shot.workers.settings import RunSettings
from vitriol.viewer.watching import FolderWatcher


@vt.shot_pass
def raised(height):
    return lambda n: {"card": quad(height)}


def shot(take, height: float = 1.0):
    return vt.Delivery([raised(height)], still={"floor": quad()}, frames=3)


def take(out, height, **settings):
    return bake(shot, out, parameters={"height": height}, **settings)


def heights(folder):
    return [float(points[0][1]) for points in delivered(folder, "card", "points")]


def names(folder):
    return {each.name for each in folder.glob("[!.]*")}


@pytest.fixture(autouse=True)
def flat_pictures(monkeypatch):
    """Pictures whose grey is the card's height, which need no kernels."""
    from vitriol.render.preview import Preview

    def render(self, frame, time, shutter):
        return np.full((18, 32, 3), frame["card"].points[0, 1], "u1")

    monkeypatch.setattr(Preview, "render", render)
    for quality in ("draft", "final"):
        monkeypatch.setitem(previewing.SIZES, quality, (32, 18))


@pytest.fixture
def call(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")

    def call(*words, status=0):
        assert main([*map(str, words)]) == status
        return "".join(capsys.readouterr())

    return call


def render(folder, **settings):
    return vt.render_run(folder, **{"size": (32, 18), "device": "cpu", "progress": Tally()} | settings)


def export(folder, path=None):
    return vt.export_alembic(folder, path, say=lambda line: None)


def greys(pictures):
    from vitriol.formats.movie import read_picture

    return [int(read_picture(file)[0, 0, 0]) for file in pictures]


def test_a_final_stays_whole_with_its_exports_and_renders_which_leave_the_top_level(tmp_path, call):
    take(tmp_path, 1, quality="final", preview=True)
    assert [export(tmp_path), export(tmp_path, tmp_path / "maya.abc")] == [tmp_path / "shot.abc", tmp_path / "maya.abc"]
    pictures = render(tmp_path).pictures
    assert pictures[0] == tmp_path / "renders/preview-32x18-final/0001.png" and greys(pictures) == [1] * 3
    before = names(tmp_path) - {"cache", "takes"}
    take(tmp_path, 5, frames=2)
    call("cache", tmp_path, "--prune")
    final = tmp_path / "takes/0001"
    assert names(tmp_path) == {"shot.usda", "still.usdc", "frames", "report.json", "cache", "takes"}
    assert names(final) == before and heights(final) == [1] * 3 and heights(tmp_path) == [5] * 2
    assert (final / "still.usdc").samefile(tmp_path / "takes/0002/still.usdc")

    run = vt.open_run(final)
    assert run.report["complete"] and run.frame(3)["card"].points[0, 1] == 1
    assert export(final) == final / "shot.abc" and greys(render(final, size=(8, 8)).pictures) == [1] * 3
    assert not (tmp_path / "shot.abc").exists() and not (tmp_path / "renders").exists()
    assert "final" in call("info", final) and FolderWatcher(final).frame_view(3).items["card"].element.points[0, 1] == 1
    with pytest.raises(vt.VitriolError, match="saved take"):
        take(final, 2)


def test_a_draft_leaves_its_movie_sheet_settings_and_renders_and_comes_back_whole(tmp_path):
    take(tmp_path, 1, preview=True)
    render(tmp_path)
    movie = (tmp_path / "preview.mp4").read_bytes()
    take(tmp_path, 2)
    draft = tmp_path / "takes/0001"
    assert names(draft) == {"preview.mp4", "sheet.png", "report.json", "renders"}
    assert (draft / "preview.mp4").read_bytes() == movie and not (tmp_path / "preview.mp4").exists()
    assert json.loads((draft / "report.json").read_text())["parameters"] == {"height": 1}
    assert take(tmp_path, 1)[0].report["delivery"]["take"] == 1
    assert heights(draft) == heights(tmp_path) == [1] * 3 and (tmp_path / "preview.mp4").read_bytes() == movie
    assert greys(tmp_path.glob("renders/*/*.png")) == [1] * 3 and names(tmp_path / "takes/0002") == {"report.json"}


def test_a_drafts_pictures_are_stored_once_and_one_that_is_painted_on_is_kept_and_drawn_again(tmp_path):
    take(tmp_path, 1, preview=True)
    top, own = (folder / "preview/0002.png" for folder in (tmp_path, tmp_path / "takes/0001"))
    assert top.samefile(own)
    top.write_bytes(b"a note")
    take(tmp_path, 1, preview=True)
    assert greys([top, own]) == [1, 1] and top.with_name("0002.edited1.png").read_bytes() == b"a note"


def test_a_run_that_changes_nothing_or_only_adds_a_preview_makes_no_new_take(tmp_path):
    take(tmp_path, 1)
    export(tmp_path)
    for settings in ({}, {"preview": True}, {}, {"passes": "raised"}):
        take(tmp_path, 1, **settings)
    assert names(tmp_path / "takes") == {"0001"}
    assert {"preview.mp4", "shot.abc"} <= names(tmp_path) & names(tmp_path / "takes/0001")


@pytest.mark.parametrize("stop", [("delivery", 2), ("preview", 2)])
def test_an_interrupted_take_is_unseen_and_its_files_are_used_by_the_next_run(tmp_path, stop):
    take(tmp_path, 1)
    with pytest.raises(KeyboardInterrupt):
        take(tmp_path, 2, preview=True, progress=Tally(stop))
    assert heights(tmp_path) == [1] * 3 and not (tmp_path / "preview").exists()
    assert take(tmp_path, 2, preview=True)[1].made[stop[0]] == 1 and heights(tmp_path) == [2] * 3


def test_files_that_were_staged_for_other_settings_are_not_delivered(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        take(tmp_path, 2, preview=True, progress=Tally(("preview", 2)))
    take(tmp_path, 1, frames=1)
    assert names(tmp_path / "takes/0001/frames") == names(tmp_path / "frames") == {"manifest.usda", "shot.0001.usdc"}
    assert not list(tmp_path.rglob("*.png"))


def test_the_first_look_does_not_join_the_last_take(tmp_path):
    def looked_at(take, height: float = 1.0):
        return vt.Delivery([raised(height)], camera=vt.Camera((0, 0, 9), (0, 0, 0)), frames=3, first_look=1)

    bake(looked_at, tmp_path, preview=True)
    with pytest.raises(KeyboardInterrupt):
        bake(looked_at, tmp_path, preview=True, parameters={"height": 7}, progress=(tally := Tally(("raised", 3))))
    (line,) = (line for line in tally.lines if line.startswith("The first picture is "))
    assert greys([line.removeprefix("The first picture is ")[:-1], tmp_path / "preview/0001.png"]) == [7, 1]


@pytest.mark.parametrize("kept", ["approved", "final"])
def test_no_file_that_is_saved_in_place_at_the_top_level_reaches_a_kept_take(tmp_path, kept):
    def looked_at(take):
        return vt.Delivery([raised(1)], camera=vt.Camera((0, 0, 9), (0, 0, 0)), frames=3, first_look=1)

    bake(looked_at, tmp_path, preview=True)
    assert (tmp_path / "frames/shot.0001.usdc").samefile(tmp_path / "takes/0001/frames/shot.0001.usdc")
    if kept == "final":  # It has the draft's frames.
        bake(looked_at, tmp_path, preview=True, quality="final")
    else:
        approving.approve(approving.folder_of_takes(tmp_path), 1)
    export(tmp_path), render(tmp_path)
    saved = max((tmp_path / "takes").iterdir())
    before = {file: file.read_bytes() for file in saved.glob("[!.]*/**/*.*") if file.is_file()}
    before |= {file: file.read_bytes() for file in saved.glob("[!.]*.*")}
    for file in before:
        (tmp_path / file.relative_to(saved)).write_text("retouched")
    assert len(before) > 14 and before == {file: file.read_bytes() for file in before}


def test_edits_are_kept_aside_and_a_takes_damaged_frame_is_made_again(tmp_path):
    take(tmp_path, 1, quality="final")
    (tmp_path / "shot.usda").write_text("edited")
    (tmp_path / "frames/shot.0002.usdc").write_text("retouched")
    (tmp_path / "takes/0001/frames/shot.0002.usdc").write_text("damaged")
    assert len(take(tmp_path, 1, quality="final")[0].report["warnings"]) == 3
    assert heights(tmp_path) == heights(tmp_path / "takes/0001") == [1] * 3
    assert (tmp_path / "frames/shot.0002.edited1.usdc").read_text() == "retouched"


def test_a_render_keeps_to_its_take_while_later_runs_replace_it_and_prune(tmp_path, call):
    class Overtaken(Tally):
        def advance(self, stage):
            super().advance(stage)
            assert len(list(tmp_path.glob("renders/*/*.png"))) == (self.made[stage] == 1)
            take(tmp_path, 1 + self.made[stage])
            assert "A render or export is reading take 1" in call("takes", tmp_path, "--prune")
            call("cache", tmp_path, "--prune")
            assert heights(tmp_path / "takes/0001") == [1] * 3

    take(tmp_path, 1)
    made = render(tmp_path, progress=Overtaken())
    assert made.out.parent == tmp_path / "takes/0001/renders" and greys(made.pictures) == [1] * 3
    assert not (tmp_path / "renders").exists()
    take(tmp_path, 4)
    assert names(tmp_path / "takes/0001") == {"report.json", "renders"}


def test_a_farm_job_for_another_take_marks_the_report_incomplete(tmp_path):
    (file := tmp_path / "s.py").write_text(
        "import vitriol as vt\ndef shot(take): return vt.Delivery(still={'a': vt.Box((0, 0, 0), (1, 1, 1)).mesh()})"
    )
    bake(file, tmp_path / "out", frames=1)
    for frames in (1, 2):
        write_job(RunSettings(file, out=tmp_path / "out", frames=frames, device="cpu"), 8, Tally())
        assert vt.open_run(tmp_path / "out").report["complete"] == (frames == 1)


def test_a_delivery_of_the_release_becomes_take_one_with_its_exports_and_renders(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "api/cache_v1.zip") as archive:
        archive.extractall(tmp_path / "out")
        archive.extractall(tmp_path / "copy")
    out = tmp_path / "out"
    shutil.copy(export(tmp_path / "copy"), out)
    with (rendered := OutputFolder(out / "renders/cycles")).opened():
        rendered.publish("0001.exr", lambda file: file.write_text("hours"), "stamp")
    rendered.cache.rmdir()
    files = (file for file in out.rglob("*.*") if file.is_file() and not {"cache", ".vitriol"} & {*file.parts})
    before = {file.relative_to(out): file.read_bytes() for file in files}
    (out / "notes.txt").write_text("mine")
    take(out, 1), take(out, 2)
    assert len(before) == 10 and before == {name: (out / "takes/0001" / name).read_bytes() for name in before}
    assert names(out) == {"shot.usda", "still.usdc", "frames", "report.json", "cache", "takes", "notes.txt"}
    assert len(vt.open_run(out / "takes/0001").frame(2)["drops"]) == 64


def test_the_takes_may_be_deleted_and_the_folder_copied(tmp_path):
    take(tmp_path / "a", 1), take(tmp_path / "a", 2, quality="final")
    out = shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    shutil.rmtree(out / "takes")
    assert take(out, 2, quality="final")[1].made == {}
    take(out, 3)
    assert names(out / "takes") == {"0002", "0003"} and heights(out / "takes/0002") == [2] * 3


def test_takes_are_listed_with_what_differs_and_pruning_spares_the_approved_and_users_files(tmp_path, call):
    take(tmp_path, 1)
    assert "approved" in call("takes", tmp_path, "--approve", 1)
    take(tmp_path, 2, quality="final")
    render(tmp_path)
    take(tmp_path, 3), take(tmp_path, 4)
    (tmp_path / "takes/0003/notes.txt").write_text("mine")
    rows = [line.split() for line in call("takes", tmp_path).splitlines()]
    assert rows[1][5:] == ["approved,", "whole", "--quality=draft", "height=1.0"]
    assert [row[5] for row in rows[2:5]] == ["whole", "trimmed", "current,"] and "--prune" in rows[-1]
    text = call("takes", tmp_path, "--prune")
    assert "Deleted takes 2 (whole), 3" in text and "0003 still holds" in text
    assert names(tmp_path / "takes") == {"0001", "0003", "0004"} and names(tmp_path / "takes/0003") == {"notes.txt"}
    call("cache", tmp_path, "--prune")
    assert heights(tmp_path / "takes/0001") == [1] * 3
    assert [rerun(take(tmp_path, height)[0]) for height in (1, 2, 4)] == [set(), {"raised"}, set()]
    assert "which has 1, 4, 5" in call("takes", tmp_path, "--approve", 9, status=2)


def test_approving_a_trimmed_draft_says_what_is_left_and_how_to_make_it_whole(tmp_path, call):
    for height in (1, 2, 3):
        take(tmp_path, height, preview=True)
    text = call("takes", tmp_path, "--approve", 1)
    assert "holds only preview.mp4, report.json, sheet.png" in text and "--set=height=1" in text
    call("cache", tmp_path, "--prune")
    assert "no longer in the cache" in call("takes", tmp_path, "--approve", 2)
    assert vt.load_mesh(export(tmp_path / "takes/0001")).bounds[1, 1] == 2
    assert greys(render(tmp_path / "takes/0001").pictures) == [1] * 3
    take(tmp_path, 1), take(tmp_path, 3)
    assert heights(tmp_path / "takes/0001") == [1] * 3


def test_a_run_says_when_old_takes_are_large_and_deletes_none(tmp_path, monkeypatch):
    take(tmp_path, 1, quality="final")
    size = sum(file.stat().st_size for file in tmp_path.glob("takes/0001/frames/*"))
    monkeypatch.setattr(runner, "_MANY_BYTES", size)
    assert not take(tmp_path, 1, quality="final")[1].lines
    assert "--prune" in take(tmp_path, 2)[1].lines[-1] and heights(tmp_path / "takes/0001") == [1] * 3
