import codecs

import numpy as np
import pytest
from scipy.interpolate import BPoly, BSpline, CubicHermiteSpline

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.formats.curves import load_curves

pytestmark = pytest.mark.filterwarnings("error::vitriol.core.errors.VitriolWarning")

POINTS = np.array([[0, 0, 0], [1, 2, 0], [2, 0, 1], [3, 1, 3], [5, 0, 0], [6, 3, 1], [7, 0, 2.0]])
VERTICES = "".join(f"v {x} {y} {z}\n" for x, y, z in POINTS)
ARC = "[(1, 0, 0), (1, 1, 0), (0, 1, 0)]"


def load(folder, name, text, **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_curves(folder / name, **options)


def usda(body, head="metersPerUnit = 1"):
    return f"#usda 1.0\n(\n{head}\n)\n{body}\n"


def curves(points=POINTS, counts=None, more="", kind="BasisCurves", **tokens):
    rows = points if isinstance(points, str) else [tuple(row) for row in points.tolist()]
    settings = "".join(f'uniform token {name} = "{value}"\n' for name, value in tokens.items())
    sizes = f"int[] curveVertexCounts = {counts or [len(points)]}"
    return f'def {kind} "path" {{\npoint3f[] points = {rows}\n{sizes}\n{settings}{more}\n}}'


def steps(spans):
    return np.linspace(0, spans, 32 * spans + 1)


def assert_same(found, expected):
    assert len(found) == len(expected)
    for line, wanted in zip(found, expected, strict=True):
        assert line.dtype == np.float64
        np.testing.assert_allclose(line, wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ("l 3 4\nl 1 2\nl 2 3\nl 2 1\nl 4 4", [[0, 1, 2, 3]]),
        ("l 1 2\nl 3 2\nl 4 3", [[3, 2, 1, 0]]),
        ("l 1 2 3 4\nl 3 5 6", [[0, 1, 2], [2, 3], [2, 4, 5]]),
        ("l 2 3\nl 3 1\nl 1 2", [[1, 2, 0, 1]]),
        ("l 2 3 4 2\nl 1 2", [[1, 2, 3, 1], [0, 1]]),
        ("f 1 2 3\nl -3/1 -2/2 \\\n -1/3 # a path\nv 9 9 9", [[4, 5, 6]]),
    ],
)
def test_edges_are_chained_in_their_direction_and_split_at_forks(tmp_path, elements, expected):
    text = codecs.BOM_UTF8 + (VERTICES + elements).replace("\n", "\r\n").encode()
    assert_same(load(tmp_path, "a.obj", text), [POINTS[chain] for chain in expected])


def test_units_and_axes_are_as_for_meshes(tmp_path):
    turned = POINTS[:, [0, 2, 1]] * [1, 1, -1]
    assert_same(load(tmp_path, "a.obj", VERTICES + "l 1 2 3", unit="mm", up="z"), [turned[:3] / 1000])
    stage = usda(curves(type="linear"), 'upAxis = "Z"')
    assert_same(load(tmp_path, "a.usda", stage), [turned / 100])
    assert_same(load(tmp_path, "a.usda", stage, unit="m", up="y"), [POINTS])


@pytest.mark.parametrize("degree", [2, 3, 4])
@pytest.mark.parametrize("pinned", [False, True])
def test_blenders_nurbs_are_the_curves_that_were_drawn(tmp_path, degree, pinned):
    written, spans = np.linspace(0, 1, 11), 7 - degree
    knots = np.arange(-degree, 8.0)
    if pinned:
        written[: degree + 1], written[-degree - 1 :], knots = 0, 1, knots.clip(0, spans)
    text = f"cstype bspline\ndeg {degree}\ncurv 0.0 1.0 -1 -2 -3 -4 -5 -6 -7\nparm u {' '.join(map(str, written))}\nend"
    assert_same(load(tmp_path, "a.obj", VERTICES + text), [BSpline(knots, POINTS, degree)(steps(spans))])


def test_bezier_curves_follow_bernsteins_polynomials(tmp_path):
    expected = BPoly(np.stack([POINTS[:4], POINTS[3:]], 1), [0, 1, 2])(steps(2))
    text = VERTICES + "cstype bezier\ndeg 3\ncurv 0 2 1 2 3 4 5 6 7\nparm u 0 1 2\nend"
    assert_same(load(tmp_path, "a.obj", text), [expected])
    assert_same(load(tmp_path, "a.usda", usda(curves(basis="bezier"))), [expected])
    loop = BPoly(np.stack([POINTS[:4], POINTS[[3, 4, 5, 0]]], 1), [0, 1, 2])(steps(2))
    assert_same(load(tmp_path, "a.usda", usda(curves(POINTS[:6], basis="bezier", wrap="periodic"))), [loop])


@pytest.mark.parametrize("wrap", ["nonperiodic", "periodic", "pinned"])
def test_usd_bsplines_and_catmull_roms_match_scipy(tmp_path, wrap):
    points = {
        "nonperiodic": POINTS,
        "periodic": np.vstack([POINTS, POINTS[:3]]),
        "pinned": np.pad(POINTS, ((1, 1), (0, 0)), "reflect", reflect_type="odd"),
    }[wrap]
    spans = len(points) - 3
    for basis, spline in (
        ("bspline", BSpline(np.arange(-3, spans + 4), points, 3)),
        ("catmullRom", CubicHermiteSpline(np.arange(spans + 1), points[1:-1], (points[2:] - points[:-2]) / 2)),
    ):
        assert_same(load(tmp_path, "a.usda", usda(curves(basis=basis, wrap=wrap))), [spline(steps(spans))])


def test_weights_make_a_true_arc_and_a_range_cuts_it(tmp_path):
    settings = "int[] order = [3]\ndouble[] knots = [0, 0, 0, 1, 1, 1]\ndouble2[] ranges = [(0, 0.5)]\n"
    stage = usda(curves(ARC, [3], settings + f"double[] pointWeights = [1, {0.5**0.5}, 1]", "NurbsCurves"))
    text = f"v 1 0 0\nv 1 1 0 {0.5**0.5}\nv 0 1 0\ncstype rat bspline\ndeg 2\ncurv 0 .5 1 2 3\nparm u 0 0 0 1 1 1\nend"
    for (arc,) in (load(tmp_path, "a.usda", stage), load(tmp_path, "a.obj", text)):
        assert np.linalg.norm(arc, axis=1) == pytest.approx(1)
        assert arc[-1] == pytest.approx([0.5**0.5, 0.5**0.5, 0])


def test_usd_curves_are_placed_by_their_parents_and_hidden_ones_skipped(tmp_path):
    moved = 'double3 xformOp:translate = (10000, 0, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]'
    body = f'def Xform "a" {{\n{moved}\n{curves(counts=[3, 4], type="linear", wrap="periodic")}\n}}\n'
    body += 'def Sphere "ball" {}\n' + curves(more='token visibility = "invisible"')
    far = POINTS + [1e4, 0, 0]
    assert_same(load(tmp_path, "a.usda", usda(body)), [far[[0, 1, 2, 0]], far[[3, 4, 5, 6, 3]]])


def test_repeated_points_go_and_a_curve_of_no_length_is_a_warning(tmp_path):
    with pytest.warns(VitriolWarning, match="a.usda: curves of no length"):
        found = load(tmp_path, "a.usda", usda(curves(POINTS[[0, 1, 1, 2, 3, 3]], [4, 2], type="linear")))
    assert_same(found, [POINTS[:3]])


FREE = VERTICES + "cstype bspline\ndeg 2\ncurv 0 1 1 2 3\n"
BAD = {
    "empty.obj": ("", "is empty"),
    "paths.fbx": ("x", "not a kind of curve file"),
    "faces.obj": (VERTICES + "f 1 2 3\n", "no curves"),
    "beyond.obj": (VERTICES + "l 1 8\n", "beyond the 7 .* line 8"),
    "zero.obj": (VERTICES + "l 0 1\n", "beyond the 7"),
    "word.obj": (VERTICES + "l 1 x\n", "where a number belongs"),
    "cut.obj": (VERTICES + "l 1 2\nl 2", "cut short"),
    "nan.obj": ("v 0 0 0\nv nan 0 0\nl 1 2\n", "NaN"),
    "unended.obj": (FREE + "parm u 0 0", "cut short"),
    "unknotted.obj": (FREE + "end", "without the deg and parm"),
    "knots.obj": (FREE + "parm u 0 0 1 1\nend", "4 knots"),
    "range.obj": (FREE + "parm u 2 2 2 3 3 3\nend", "range"),
    "taylor.obj": (FREE.replace("bspline", "taylor") + "end", "cstype"),
    "ball.usda": (usda('def Sphere "ball" {}'), "no curves"),
    "hermite.usda": (usda('def HermiteCurves "path" {}'), "no curves.*HermiteCurves"),
    "cut.usda": (usda(curves())[:-20], "cut short"),
    "counts.usda": (usda(curves(counts=[4])), "do not add up"),
    "bezier.usda": (usda(curves(POINTS[:5])), "its 5 points"),
    "nan.usda": (usda(curves("[(0, 0, 0), (nan, 0, 0)]", [2], type="linear")), "NaN .* in 'path'"),
    "orders.usda": (usda(curves(kind="NurbsCurves")), "orders and knots"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_by_name(tmp_path, name):
    with pytest.raises(VitriolError, match=f"{name} .*{BAD[name][1]}"):
        load(tmp_path, name, BAD[name][0])
