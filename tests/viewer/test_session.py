"""The page's state as a folder changes, and the command's messages, without a browser."""

import shutil
import socket
from dataclasses import replace

import numpy as np
import pytest
from toy_shots import Tally, bake, quad, shower

import vitriol as vt
from vitriol.cli import main
from vitriol.core.instances import Instances
from vitriol.formats.movie import read_picture
from vitriol.shot.layout_items import LayoutItem
from vitriol.shot.output.layout.writing import lay_out
from vitriol.shot.workers.settings import RunSettings
from vitriol.viewer import serving
from vitriol.viewer.session import Session
from vitriol.viewer.watching import FolderWatcher

MARKUP = "<img src=x>\"'"


@pytest.fixture
def server():
    with serving.serving(0) as server:
        yield server


def page(session, *events):
    """Let the session catch up, and return its status."""
    for event in events:
        session.panel.events.put(event)
    session.poll()
    session.step(0)
    return session.panel.status.content


def test_it_follows_a_run_from_an_empty_folder_to_the_next_run(tmp_path, server):
    session = Session(server, FolderWatcher(tmp_path))
    assert server.get_host() == "127.0.0.1"
    assert "no run yet" in page(session) and not list(tmp_path.iterdir())

    with pytest.raises(KeyboardInterrupt):
        bake(shower, tmp_path, start=1001, progress=Tally(("rain", 3)))
    assert "Frame 1003 at 0.12 s, from the pass &#x27;rain&#x27;" in page(session)
    assert session.watcher.made == {"rain": 3, "puddle": 0}
    assert len(session.watcher.frame_view(3).items["rain: drops"].element) == 15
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


def test_names_stay_text(tmp_path, server):
    from vitriol.viewer.colours import ColourScale

    panel = Session(server, FolderWatcher(tmp_path)).panel
    panel.say(MARKUP, [MARKUP])
    panel.show_progress({MARKUP: 1}, 2)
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
