"""Colour by: the range, the legend and what is grey, without a browser."""

import io

import numpy as np
import pytest
from PIL import Image
from toy_pages import choose, page, switch, use
from toy_shots import Tally, bake, quad

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.viewer import serving
from vitriol.viewer.colours import NOT_A_NUMBER, RAMP, ColourScale
from vitriol.viewer.session import Session
from vitriol.viewer.space import ViewSpace
from vitriol.viewer.surfaces import surface_of
from vitriol.viewer.watching import FolderWatcher

PEAKS = [1, 2, 50, 4, 5, 6, 7, 90, 9]


@vt.shot_pass
def warming():
    """Beads whose age is 1 throughout frame 1, with a card and a puff that have only a temperature."""

    def frame(n):
        grids = {name: vt.Field.filled(Tiles([(0, 0, 0)]), 0.1) for name in ("density", "temperature")}
        grids["density"].values[1024:], grids["temperature"].values[1024:] = 20, 1000 + n
        return {
            "beads": vt.Particles({"position": np.eye(3)[:2], "age": np.array([1.0, PEAKS[n - 1]])}),
            "card": quad(attributes={"temperature": np.full(4, 300.0 + n, np.float32)}),
            "puff": vt.Volume(grids),
        }

    return frame


def shot(take):
    green = {name: vt.Material((0, 1, 0)) for name in ("beads", "card", "floor")}
    return vt.Delivery([warming()], {"floor": quad()}, green | {"puff": vt.VolumeMaterial(color=(0, 1, 0))}, frames=9)


@pytest.fixture
def server():
    with serving.serving(0) as server:
        yield server


@pytest.fixture
def session(tmp_path, server):
    bake(shot, tmp_path)
    page(session := Session(server, FolderWatcher(tmp_path)))
    return session


def ends(session):
    return tuple(end.value for end in session.colouring.ends)


def is_grey(shape):
    return getattr(shape, "texture", None) is None and not np.ptp(shape.colours, axis=1).any()


def test_every_kind_of_element_that_lacks_the_attribute_is_grey_and_named(session):
    def grey():
        return {name for name, shape in session.scene.shapes.items() if is_grey(shape)}

    assert not grey()
    choose(session, "age")
    assert grey() == {"floor", "card", "puff"} and ": floor, card, puff." in session.colouring.caption.content
    choose(session, "temperature")
    assert grey() == {"floor", "beads"} and ": floor, beads." in session.colouring.caption.content
    along = (1001 - 301) / (1009 - 301)
    np.testing.assert_allclose(
        session.scene.shapes["puff"].colours[0], ColourScale("", 0, 1).colours(np.array([along]))[0], atol=1
    )
    choose(session, "(material)")
    assert not grey() and not session.colouring.legend.content


def test_the_range_is_the_whole_runs_and_is_read_a_frame_at_a_time(session, monkeypatch):
    read, frame_view = [], session.watcher.frame_view
    monkeypatch.setattr(session.watcher, "frame_view", lambda *given: read.append(given[0]) or frame_view(*given))
    use(session.colouring.choice, "age")
    session.step(0)
    assert read == [9] and "Fitting the range: 1 of 9" in session.colouring.caption.content
    page(session)
    assert sorted(read) == list(range(1, 10)) and ends(session) == ("1", "90")
    assert "age (s)" in session.colouring.legend.content and "whole run" in session.colouring.caption.content
    page(session, ("seek", 2))
    page(session, ("fit", "Frame"))
    page(session, ("seek", 8))
    assert ends(session) == ("1", "2")
    page(session, ("fit", "Run"))
    assert ends(session) == ("1", "90")


@pytest.mark.parametrize("typed", [False, True])
def test_the_range_follows_a_run_unless_it_was_typed(tmp_path, server, typed):
    with pytest.raises(KeyboardInterrupt):
        bake(shot, tmp_path, progress=Tally(("warming", 4)))
    page(session := Session(server, FolderWatcher(tmp_path)))
    choose(session, "age")
    assert ends(session) == ("1", "50") and "the 4 frames made so far" in session.colouring.caption.content
    if typed:
        use(session.colouring.ends[1], "20")
    bake(shot, tmp_path)
    page(session)
    assert ends(session) == ("1", "20" if typed else "90")


def test_the_legend_is_of_what_is_shown_and_a_typed_range_outlasts_everything(session):
    colouring = session.colouring
    choose(session, "temperature")
    assert ends(session) == ("301", "1009") and "temperature (K)" in colouring.legend.content
    switch(session, "puff", False)
    assert ends(session) == ("301", "309")

    switch(session, "beads", False)
    choose(session, "age")
    assert ends(session) == ("", "") and not colouring.legend.content
    assert "Nothing that is shown has" in colouring.caption.content and all(map(is_grey, session.scene.shapes.values()))
    use(colouring.ends[0], "3")
    use(colouring.ends[1], "7")
    switch(session, "beads", True)
    assert ends(session) == ("3", "7") and "<span>7</span>" in colouring.legend.content
    switch(session, "beads", False)
    assert not colouring.legend.content

    choose(session, "temperature")
    assert ends(session) == ("301", "309")
    use(colouring.ends[0], "warm")
    page(session)
    assert not colouring.legend.content and "two numbers" in colouring.caption.content
    choose(session, "age")
    assert ends(session) == ("3", "7")


@pytest.mark.parametrize("most", [10_000, 200])
def test_a_mesh_reads_its_colours_from_the_ramp(most):
    ball = vt.Sphere((0, 0, 0), 1.0).mesh()
    heights = np.where(ball.world_points[:, 0] > 0.9, np.nan, ball.world_points[:, 1])
    ball = vt.Mesh(ball.world_points, ball.faces, attributes={"height": heights})
    space = ViewSpace(np.zeros(3), 1.0)
    drawn = surface_of("ball", ball, vt.Material(), 0, ColourScale("height", -1, 1), space, most=most)
    sound = drawn.uv[:, 1] == 0
    assert len(drawn.faces) <= most and not drawn.lit and (drawn.colours == 1).all() and 0.5 < sound.mean() < 1
    np.testing.assert_allclose(2 * drawn.uv[sound, 0] - 1, drawn.points[sound, 1], atol=1e-5)
    ramp = np.asarray(Image.open(io.BytesIO(drawn.texture)))
    np.testing.assert_array_equal([ramp[0, 0], ramp[0, -1], ramp[1, 0]], [RAMP[0], RAMP[-1], NOT_A_NUMBER])
