import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pxr import Usd, UsdGeom

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.formats.usd_out.compacting import distinct
from vitriol.formats.usd_out.frames import write_frame
from vitriol.formats.vdb.writer import write_vdb

COUNT = 30_000
RANDOM = np.random.default_rng(0).random((COUNT, 3), np.float32)
FACES = np.arange(COUNT).reshape(-1, 3)


def read_back(folder, attributes=None, paints=None, uv=None):
    """Return a mesh's primvars as USD flattens them, and the bytes for each point that they take."""
    sizes = []
    for file, given_uv, own, painted in (("bare", None, None, None), ("full", uv, attributes, paints)):
        mesh = vt.Mesh(RANDOM, FACES, given_uv, own or {})
        write_frame(folder / f"{file}.usdc", {"a": mesh}, {"a": "/shot/a"}, 24, primvars={"a": painted or {}})
        sizes.append((folder / f"{file}.usdc").stat().st_size)
    stage = Usd.Stage.Open(str(folder / "full.usdc"))
    primvars = UsdGeom.PrimvarsAPI(stage.GetPrimAtPath("/shot/a")).GetAuthoredPrimvars()
    return {each.GetPrimvarName(): np.array(each.ComputeFlattened()) for each in primvars}, np.ptp(sizes) / COUNT


@given(st.lists(st.integers(0, 30) | st.integers(0, 2**64 - 1) | st.integers(0, 9).map(lambda n: n << 60)))
def test_distinct_keys_are_numbered_as_they_first_occur(keys):
    rows, numbers = distinct(np.array(keys, np.uint64))
    seen = list(dict.fromkeys(keys))
    assert rows.tolist() == list(map(keys.index, seen)) and numbers.tolist() == list(map(seen.index, keys))


@pytest.mark.parametrize(
    ("name", "values", "error"),
    [
        ("wet", RANDOM[:, 0], 0.003),
        ("curvature", 600 * RANDOM[:, 0] - 300, 0.9),
        ("temperature", 2e3 * RANDOM[:, 0], 0.5),
    ],
)
def test_shading_values_keep_their_bound_in_half_the_bytes(tmp_path, name, values, error):
    values = np.where(np.arange(COUNT) % 1000 < 300, 0, values)
    found, size = read_back(tmp_path, {name: values})
    assert np.abs(found[name] - values).max() <= error and not found[name][values == 0].any() and size < 2


def test_other_values_and_those_that_a_spike_would_drown_are_exact(tmp_path):
    own = {name: RANDOM[:, 0].copy() for name in ("born", "depth", "curvature", "wet")}
    own["curvature"][7], own["wet"][7] = 1e6, np.nan
    found, _ = read_back(tmp_path, own, {"materialDisplacement": RANDOM[:, :1]})
    for name, values in (own | {"materialDisplacement": RANDOM[:, 0]}).items():
        np.testing.assert_array_equal(found[name], values)


@pytest.mark.parametrize("gain", [1e-4, 1, 500])
def test_colours_are_within_half_a_step_of_8_bits_at_any_exposure(tmp_path, gain):
    def display(linear):
        return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)

    colours = RANDOM[:, :1] ** 4 * np.float32([1, 0.5, 0.1]) * gain
    found, size = read_back(tmp_path, paints={"displayColor": colours})
    assert np.abs(display(found["displayColor"] / gain) - display(colours / gain)).max() < 0.5
    assert size < 4 or gain > 1


def test_uvs_and_odd_colours_are_exact(tmp_path):
    uv = RANDOM[FACES // 6, :2]
    found, size = read_back(tmp_path, uv=uv)
    assert np.array_equal(found["st"], uv.reshape(-1, 2)) and size < 2
    found, _ = read_back(tmp_path, paints={"displayColor": RANDOM - 0.5, "materialEmission": RANDOM * 1e9})
    assert np.array_equal(found["displayColor"], RANDOM - 0.5)
    assert np.array_equal(found["materialEmission"], RANDOM * 1e9)


@pytest.mark.parametrize(
    ("name", "background", "scale", "is_half"),
    [
        ("density", 0, 40, True),
        ("temperature", 293.15, 1500, True),
        ("temperature", 293.15, 2, False),
        ("density", 0, 1e5, False),
        ("density", 0, 1e-7, False),
        ("age", 0, 40, False),
    ],
)
def test_a_grid_has_half_floats_where_they_are_enough(tmp_path, name, background, scale, is_half):
    field = vt.Field.filled(Tiles([(x, 200 * (x % 2), -x) for x in range(50)]), 0.1, background, background)
    field.values[1024:] += scale * RANDOM[: 50 * 512, 0] ** 12
    write_vdb(tmp_path / "a.vdb", vt.Volume({name: field}), half=None)
    found = vt.load_volume(tmp_path / "a.vdb", unit="m", up="y").grids[name].on(field.tiles).values
    np.testing.assert_array_equal(found, field.values.astype(np.float16) if is_half else field.values)
    assert np.abs(found - field.values).max() <= 0.002 * scale
