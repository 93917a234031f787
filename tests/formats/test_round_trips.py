"""What is saved comes back, for inputs that Hypothesis chooses."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vitriol.core.field import Field
from vitriol.core.tiles import Tiles
from vitriol.core.volume import Volume
from vitriol.formats.ptex.files import Adjacency, Ptex, load_ptex, save_ptex
from vitriol.formats.volumes import load_volume, save_volume

coordinate = st.integers(-2, 2) | st.integers(-500_000, 500_000)
places = st.lists(st.tuples(coordinate, coordinate, coordinate), max_size=4).map(np.array)
seeds = st.integers(0, 99).map(np.random.default_rng)


@given(places, places, seeds, st.sampled_from([0, 0.01, 1]), st.booleans(), st.booleans(), st.booleans())
def test_any_volume_comes_back(tmp_path_factory, coords, inside, rng, share, vector, half, blosc):
    tiles, file = Tiles(coords, inside), tmp_path_factory.mktemp("vdb") / "a.vdb"
    fields = [Field.filled(tiles, 0.25, 0, 2, (1e4, 0, -3)) for _ in range(3 if vector else 1)]
    for field in fields:
        field.values[1024:] = rng.random(512 * len(tiles)) * (rng.random(512 * len(tiles)) < share)
    save_volume(file, Volume({"a": tuple(fields) if vector else fields[0]}), half, "blosc" if blosc else "zip")
    grid = load_volume(file).grids["a"]
    for saved, loaded in zip(fields, grid if vector else [grid], strict=True):
        everywhere = Tiles(np.concatenate([tiles.coords, tiles.inside, loaded.tiles.coords]))
        expected = saved.on(everywhere).values[1024:].astype(np.float16 if half else np.float32)
        assert np.array_equal(loaded.on(everywhere).values[1024:], expected)
        assert (loaded.cell, loaded.outside, *loaded.origin) == (0.25, 0, 1e4, 0, -3)


@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 6), st.booleans()), min_size=1, max_size=4),
    st.sampled_from(["u1", "u2", "f2", "f4"]), st.integers(1, 4), st.sampled_from([3, 4]),
    st.sampled_from(["auto", "zip", "none"]), st.text(max_size=5), seeds,
)  # fmt: skip
def test_any_texture_comes_back(tmp_path_factory, sizes, dtype, channels, sides, compression, note, rng):
    faces, file = [], tmp_path_factory.mktemp("ptex") / "a.ptx"
    for u, v, varied in sizes:
        shape = (1 << (u if sides == 3 else v), 1 << u, channels)
        faces.append(np.broadcast_to(rng.random(shape if varied else channels) * 255, shape).astype(dtype))
    across = rng.integers(-1, len(faces), (len(faces), sides))
    adjacency = Adjacency(across, rng.integers(0, sides, across.shape), np.zeros(len(faces), bool))
    save_ptex(file, Ptex.of(faces, adjacency, metadata={"note": note}), compression=compression)
    loaded = load_ptex(file)
    for index, face in enumerate(faces):
        np.testing.assert_array_equal(loaded.face(index), face, strict=True)
    assert np.array_equal(loaded.adjacency.faces, across) and np.array_equal(loaded.adjacency.edges, adjacency.edges)
    assert loaded.metadata == {"note": note}
