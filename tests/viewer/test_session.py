"""The page's state as a folder changes, and the command's messages, without a browser."""

import shutil
import socket
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from toy_pages import page, use
from toy_shots import Tally, bake, quad, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.core.instances import Instances
from vitriol.core.tiles import Tiles
from vitriol.formats.movie import read_picture
from vitriol.shot.layout_items import LayoutItem
from vitriol.shot.output.layout.writing import lay_out
from vitriol.shot.workers.settings import RunSettings
from vitriol.viewer import activity, serving
from vitriol.viewer.page import wait_for_meshes
from vitriol.viewer.session import Session
from vitriol.viewer.tabs import fov_round, frame_sides
from vitriol.viewer.watching import FolderWatcher

MARKUP = "<img src=x>\"'"


@pytest.fixture
def server():
    with serving.serving(0) as server:
        yield server


def test_it_follows_a_run_from_an_empty_folder_to_the_next_run(tmp_path, server):
    session = Session(server, FolderWatcher(tmp_path))
    assert server.get_host() == "127.0.0.1"
    assert "no run yet" in page(session) and not list(tmp_path.iterdir())

    with pytest.raises(KeyboardInterrupt):
        bake(shower, tmp_path, start=1001, progress=Tally(("rain", 3)))
    assert "Frame 1003 at 0.12 s, from the pass &#x27;rain&#x27;" in page(session)
    assert session.watcher.made == {"rain": 3, "puddle": 0}
    assert len(session.watcher.frame_view(3).items["rain: particles"].element) == 15
    assert "Frame 1004 is not made yet" in page(session, ("seek", 1004))

    bake(shower, tmp_path, start=1001)
    assert "Frame 1004 at 0.17 s<" in page(session)
    assert session.watcher.frame_view(4).items.keys() == {"liquid", "particles"}

    bake(shower, tmp_path, frames=2)
    assert "Frame 2 at" in page(session) and session.panel.frame.max == 2
    shutil.rmtree(tmp_path)
    assert "no run yet" in page(session)


def test_of_passes_that_move_at_once_it_keeps_to_the_first_until_that_ends(tmp_path, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        bake(shower, tmp_path, frames=9, progress=Tally(("rain", 1)))
    watcher, shown = FolderWatcher(tmp_path), []
    for rain, puddle in ((4, 1), (4, 3), (6, 4), (9, 5), (9, 7)):
        monkeypatch.setattr(watcher.run, "made", {"rain": rain, "puddle": puddle}.copy)
        watcher.poll()
        shown.append(watcher.newest)
    assert shown == [4, 4, 6, 9, 7]


@pytest.mark.slow
def test_a_layout_shows_alone_and_over_a_run(tmp_path, server):
    def shot(take):
        arc = LayoutItem("arc", "acid", np.array([[0.0, 0, 0], [1, 1, 0], [2, 0, 0]]))
        return replace(shower(take), layout=[LayoutItem("substance", "wood", quad()), arc], camera=camera)

    def drawn():
        return [type(handle).__name__ for handle in session.overlay.handles]

    camera, session = vt.Camera((0, 0, 6), (0, 0, 0)), Session(server, FolderWatcher(tmp_path))
    lay_out(RunSettings(shot, out=tmp_path), Tally())
    assert "The layout, with nothing simulated" in page(session, ("view", "Shot camera"))
    assert drawn() == ["MeshHandle", "LineSegmentsHandle", "LineSegmentsHandle"]
    assert np.array_equal(session.panel.picture.image, read_picture(tmp_path / "layout.png"))

    shutil.rmtree(tmp_path / ".vitriol")
    bake(shot, tmp_path)
    assert "Frame" in page(session) and not drawn() and not session.panel.picture.visible
    session.panel.shows_guides.value = True
    page(session)
    assert drawn() == ["LineSegmentsHandle"] * 2
    assert np.allclose(session.overlay.handles[0].points[1], [[1, 1, 0], [2, 0, 0]])


def test_a_damaged_frame_is_a_message_and_nothing_is_written(tmp_path, server):
    bake(shower, tmp_path)
    next(tmp_path.glob("cache/rain*/00002.frame")).write_bytes(b"VITRIOL")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    session = Session(server, FolderWatcher(tmp_path))
    page(session)
    assert "Frame 2 cannot be shown" in page(session, ("seek", 2))
    assert "cannot" not in page(session, ("seek", 3)) and "Frame 4 at" in page(session, ("step", "Last"))
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


@vt.shot_pass
def debris():
    places = [vt.Placement((x, 0, 0)) for x in (0, 5)]
    return lambda n: {"debris": Instances(places, np.array([1, 1]), {1: {"chip": quad()}}, ("chip",), 1, "chips")}


def test_instances_are_placed_and_hidden_elements_start_off(tmp_path, server):
    bake(lambda take: vt.Delivery([debris()], {"lid": quad()}, hidden=["lid"], frames=1), tmp_path)
    session = Session(server, FolderWatcher(tmp_path))
    shown = session.panel.enabled_items(session.watcher.frame_view(1).items, None)
    assert list(shown) == ["debris/chip"]
    np.testing.assert_array_equal(shown["debris/chip"].element.bounds, [(0, 0, 0), (6, 1, 0)])


def test_the_view_rides_a_moving_camera(tmp_path, server):
    camera = vt.Camera.moving({0.0: vt.Camera((0, 0, 6), (0, 0, 0)), 1.0: vt.Camera((24, 0, 6), (24, 0, 0))})
    bake(lambda take: vt.Delivery(still={"wall": quad()}, camera=camera, frames=4), tmp_path)
    session = Session(server, FolderWatcher(tmp_path))
    page(session)
    page(session, ("seek", 4))
    space = session.scene.space
    np.testing.assert_allclose(server.initial_camera.position / space.scale + space.origin, (4, 0, 6), atol=1e-5)


def test_a_tab_that_has_left_the_shots_camera_does_not_ride_it(tmp_path, server, monkeypatch):
    def places():
        return [
            float(tab.camera.position[0] / session.scene.space.scale + session.scene.space.origin[0]) for tab in tabs
        ]

    camera = vt.Camera.moving({0.0: vt.Camera((0, 0, 6), (0, 0, 0)), 1.0: vt.Camera((24, 0, 6), (24, 0, 0))})
    bake(lambda take: vt.Delivery(still={"wall": quad()}, camera=camera, frames=4), tmp_path)
    session, tabs = Session(server, FolderWatcher(tmp_path)), [mock.MagicMock(), mock.MagicMock()]
    for tab in tabs:
        tab.camera.aspect, tab.local_storage.get_item.side_effect = 1.0, TimeoutError
    monkeypatch.setattr(server, "get_clients", lambda: dict(enumerate(tabs)))
    page(session)
    page(session, ("view", "Frame all"))
    away = places()[0]
    page(session, ("seek", 4))
    assert away != pytest.approx(1, abs=0.01) and places() == pytest.approx([away, 4])
    page(session, ("view", "Shot camera"), ("seek", 3))
    assert places() == pytest.approx([3, 3])


def test_a_frame_is_not_swapped_in_until_a_tab_has_loaded_its_meshes(monkeypatch):
    monkeypatch.setattr("vitriol.viewer.page._TIMEOUT", np.inf)
    monkeypatch.setattr("uuid.uuid4", lambda: mock.Mock(hex="this frame"))
    tab = mock.MagicMock()
    tab.local_storage.get_item.side_effect = [None, "the last frame", "this frame"]
    wait_for_meshes(tab, ["/0a"])
    assert tab.local_storage.get_item.call_count == 3


@pytest.mark.parametrize("aspect", [0.6, 16 / 9, 3.0])
def test_a_view_of_any_shape_holds_the_whole_of_a_shifted_frame(aspect):
    camera = vt.Camera((0, 0, 6), (0, 0, 0), np.degrees(2 * np.arctan(20.25 / 2 / 50)), offset=(9, 0))
    np.testing.assert_allclose(50 * frame_sides(camera), (-9, 27, -10.125, 10.125))  # Millimetres on the film back.
    half = 50 * np.tan(fov_round(camera, aspect) / 2)
    assert 1 < min(half * aspect / 27, half / 10.125) < 1.1


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="This system does not list its locks.")
def test_a_run_is_running_stopped_or_finished_and_its_lock_is_never_taken(tmp_path, server, monkeypatch):
    def state():
        with monkeypatch.context() as patch:
            patch.setattr("fcntl.flock", lambda *_: pytest.fail("It took a lock."))
            page(session)
        return session.panel.state.content

    class Watched(Tally):
        def advance(self, stage):
            during.append(state())
            super().advance(stage)

    session, during = Session(server, FolderWatcher(tmp_path)), []
    assert not state()
    with pytest.raises(KeyboardInterrupt):
        bake(shower, tmp_path, progress=Watched(("rain", 2)), workers=1)
    assert len(during) == 2 and all("Running" in each for each in during)
    assert "Stopped" in state() and "25%" in state()

    heartbeat = session.watcher.run.pass_folders[0] / "all.lock"  # As a farm's task has, which may be killed.
    heartbeat.write_bytes(b"one beat")
    assert "Running" in state()
    monkeypatch.setattr(activity, "_SILENCE", 0)
    assert "Stopped" in state()
    heartbeat.unlink()
    bake(shower, tmp_path)
    assert "Finished" in state()


def test_a_killed_run_is_stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        bake(shower, tmp_path, progress=Tally(("rain", 2)))
    (tmp_path / "report.json").unlink()
    (next(tmp_path.glob("cache/rain*")) / "all.lock").write_bytes(b"its last beat")
    assert FolderWatcher(tmp_path).state == "Stopped"


@vt.shot_pass
def blaze():
    flame = vt.Field.filled(Tiles([(0, 0, 0)]), 0.1)
    return lambda n: {"solids/log": quad(), "gas": vt.Volume({"flame": flame})}


@vt.shot_pass
def joined(clip):
    return lambda n: clip[n]


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_passs_fire_is_called_fire_and_its_switch_comes_before_the_sets_and_the_bars(tmp_path, server, is_joined):
    def shot(take):
        clip = blaze()
        fire = joined(clip.select(flames="gas")).select(fire="flames") if is_joined else clip.select(fire="gas")
        return vt.Delivery([fire], {"floor": quad()}, {"fire": vt.VolumeMaterial()}, frames=2)

    bake(shot, tmp_path)
    panel = (session := Session(server, FolderWatcher(tmp_path))).panel
    use(panel._source, "blaze")
    page(session)
    order = sorted(panel._switches, key=lambda label: panel._switches[label].order)
    assert order == ["blaze: fire", "blaze: solids/log", "floor"]
    assert panel._elements.order < panel._progress.order
    assert "Done: blaze" in panel._progress.content and "2 of 2" not in panel._progress.content


def test_takes_can_be_chosen_trimmed_or_not_and_nothing_is_written(tmp_path, server):
    def height():
        return session.scene.shapes["liquid"].points[0, 1] / session.scene.space.scale + session.scene.space.origin[1]

    def shot(take, size: float = 1.0):
        return replace(shower(take, size=size), camera=vt.Camera((0, 0, 6), (0, 0, 0)))

    first = bake(shot, tmp_path)[0].frame(3)["liquid"].world_points[0, 1]
    bake(shot, tmp_path, parameters={"size": 2})
    assert not (tmp_path / "takes/0001/shot.usda").exists()
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    page(session := Session(server, FolderWatcher(tmp_path)))
    page(session, ("seek", 3))
    choice = session.panel.take
    assert choice.options == ("(latest run)", "2 size=2.0", "1 size=1.0") and height() == pytest.approx(
        2 * first, abs=1e-5
    )
    use(choice, "1 size=1.0")
    assert "Frame 3 at" in page(session) and height() == pytest.approx(first, abs=1e-5)
    assert session.tabs.title == "shot, take 1 - Vitriol"
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    assert Session(server, FolderWatcher(tmp_path / "takes/0001")).watcher.takes().keys() == {*choice.options[1:]}

    assert main(["cache", str(tmp_path), "--prune"]) == 0
    assert "cache" in page(session, ("seek", 2))
    assert main(["takes", str(tmp_path), "--prune"]) == 0
    assert "Frame 2 at" in page(session) and choice.value == "(latest run)" and len(choice.options) == 2


def test_names_stay_text(tmp_path, server):
    from vitriol.viewer.colours import ColourScale

    panel = Session(server, FolderWatcher(tmp_path)).panel
    panel.say(MARKUP, [MARKUP])
    panel.show_progress("Running", {MARKUP: 1, f"{MARKUP}2": 2}, 2)
    for markup in (panel.status.content, panel._progress.content, ColourScale(MARKUP, 0, 1).legend()):
        assert "<img" not in markup and "&lt;img src=x&gt;&quot;&#x27;" in markup


def test_a_wrong_folder_or_a_busy_port_is_a_short_message(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["view", str(tmp_path), "--port", str(taken.getsockname()[1])]) == 2
    assert main(["view", str(tmp_path), "--port", "70000"]) == 2
    assert main(["view", str(tmp_path / "gone")]) == 2
    (tmp_path / "notes.txt").touch()
    assert main(["view", str(tmp_path)]) == 2
    lines = capsys.readouterr().err.splitlines()
    for line, words in zip(lines, ("Choose another --port", "65535", "Cannot read", "holds no run"), strict=True):
        assert words in line


@pytest.mark.parametrize(("display", "flags", "opens"), [(":0", [], 1), (":0", ["--no-browser"], 0), ("", [], 0)])
def test_the_browser_opens_only_on_a_display(tmp_path, monkeypatch, capsys, display, flags, opens):
    def interrupt(self):
        raise KeyboardInterrupt

    opened = []
    monkeypatch.setattr(serving.sys, "platform", "linux")
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setattr(serving.webbrowser, "open", opened.append)
    monkeypatch.setattr(Session, "step", interrupt)
    assert main(["view", str(tmp_path), "--port", "0", *flags]) == 0
    assert len(opened) == opens and capsys.readouterr().out.endswith("Stopped.\n")


@vt.shot_pass
def crowd():
    return lambda n: {"dust": vt.Particles({"position": np.random.default_rng(0).random((500_000, 3))})}


def test_a_huge_frame_says_that_it_is_thinned_and_a_pass_may_go_with_its_run(tmp_path, server):
    bake(lambda take: vt.Delivery([crowd()], frames=1), tmp_path)
    session = Session(server, FolderWatcher(tmp_path))
    assert "of its 500,000 particles" in page(session)
    session.panel._source.value = "crowd"
    assert "from the pass" in page(session)
    bake(shower, tmp_path)
    assert "Frame 1 at 0.04 s</div></div>" in page(session)
