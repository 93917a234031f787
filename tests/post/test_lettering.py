"""Words as meshes."""

from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath

import vitriol as vt

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def euler(mesh):
    """Return two for each body less two for each hole, having checked that the mesh is closed and oriented."""
    edges = {(a, b) for face in mesh.faces.tolist() for a, b in zip(face, face[1:] + face[:1], strict=True)}
    assert len(edges) == mesh.faces.size and edges == {(b, a) for a, b in edges}
    return len(mesh.points) - len(edges) // 2 + len(mesh.faces)


@pytest.mark.parametrize(("text", "bodies", "holes"), [("L", 1, 0), ("O", 1, 1), ("B i", 3, 2), ("A\nD", 2, 2)])
def test_letters_are_closed_and_keep_their_holes(text, bodies, holes):
    mesh = vt.lettering(text, 1, 0.1)
    assert euler(mesh) == 2 * (bodies - holes) and mesh.volume > 0


def test_it_has_the_size_and_place_asked_for_and_reads_from_the_front():
    mesh = vt.lettering("L", 0.4, 0.1, (1e4, 2, 3))
    np.testing.assert_allclose(mesh.bounds.mean(0), (1e4, 2, 3), atol=1e-5)
    np.testing.assert_allclose(np.ptp(mesh.bounds, axis=0)[1:], (0.4, 0.1), rtol=0.01)
    x, y, _ = mesh.world_points.T
    assert x[y > 2].max() < 1e4 < x[y < 2].max()


def test_a_font_file_gives_the_area_of_its_own_outlines():
    def outlines(text):
        return TextPath((0, 0), text, size=100, prop=FontProperties(fname=FONT))

    loops = [loop.T for loop in outlines("Sé8").to_polygons()]
    area = abs(sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in loops)) / 2 / outlines("H").get_extents().height ** 2
    assert vt.lettering("Sé8", 1, 1, font=FONT).volume == pytest.approx(area, rel=0.03)


def test_bold_widens_a_stroke_by_its_share_of_the_height():
    plain, bold = (np.ptp(vt.lettering("I", 2, 1, bold=share).bounds[:, 0]) for share in (0, 0.1))
    assert bold - plain == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"text": " \n"}, "not all blank"),
        ({"text": 7}, "must be a string"),
        ({"text": "酸"}, "font has no '酸'"),
        ({"height": 0}, "height is 0"),
        ({"depth": -1}, "depth is -1"),
        ({"bold": 3}, "bold is 3"),
        ({"font": "missing.ttf"}, "missing.ttf does not exist"),
        ({"font": __file__}, "is not a font"),
    ],
)
def test_bad_input_is_refused(changes, said):
    with pytest.raises(vt.VitriolError, match=said):
        vt.lettering(**{"text": "A", "height": 1, "depth": 1} | changes)
