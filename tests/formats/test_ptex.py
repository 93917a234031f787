import itertools
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from support import asset

from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.formats.ptex.files import Adjacency, Block, Ptex, PtexFilter, load_ptex, save_ptex

CORNERS = {3: np.array([[0, 0], [1, 0], [0, 1]]), 4: np.array([[0, 0], [1, 0], [1, 1], [0, 1]])}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rock.ptx"


def grid(n):
    ids = np.arange((n + 1) ** 2).reshape(n + 1, n + 1)
    faces = np.stack([ids[:-1, :-1], ids[:-1, 1:], ids[1:, 1:], ids[1:, :-1]], -1).reshape(-1, 4)
    return Mesh(np.stack([ids % (n + 1), ids // (n + 1), 0 * ids], -1).reshape(-1, 3), faces)


def spindle(rng):
    """A closed mesh of ten quads, whose points have three or five faces each."""
    ring = [(2 * k + np.arange(3)) % 10 for k in range(5)]
    faces = [[10, *three] for three in ring] + [[11, *(three[::-1] + 1) % 10] for three in ring]
    return Mesh(rng.random((12, 3)), faces)


def turned(mesh, rng):
    return Mesh(mesh.points, [np.roll(face, rng.integers(4)) for face in mesh.faces])


def positions(mesh, faces, u, v):
    weights = [1 - u - v, u, v] if mesh.faces.shape[1] == 3 else [(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v]
    return sum(weight[..., None] * mesh.points[mesh.faces[faces, k]] for k, weight in enumerate(weights))


def centres(size, sides):
    """Return u and v of each stored texel."""
    row, column = np.indices((size, size))
    if sides == 4:
        return (column + 0.5) / size, (row + 0.5) / size
    upright = row + column < size
    return (
        np.where(upright, column + 1 / 3, size - row - 1 / 3) / size,
        np.where(upright, row + 1 / 3, size - column - 1 / 3) / size,
    )


def painted(mesh, size):
    """Return texels that hold their own positions."""
    faces = np.arange(len(mesh.faces))[:, None, None]
    return positions(mesh, faces, *centres(size, mesh.faces.shape[1])).astype(np.float32)


def scatter(rng, ptex, count=5000):
    u, v = rng.random((2, count))
    fold = (u + v > 1) & (ptex.sides == 3)
    return rng.integers(len(ptex), size=count), np.where(fold, 1 - u, u), np.where(fold, 1 - v, v)


def noise(rng, shape, dtype=np.float32):
    return (rng.random(shape) * (np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1)).astype(dtype)


@pytest.mark.parametrize("compression", ["zip", "none"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32])
def test_faces_of_every_kind_come_back_bit_for_bit(rng, file, dtype, compression):
    sizes = [(1, 1), (2, 8), (4, 4), (4, 4), (4, 4), (16, 1), (32, 8), (8, 8), (256, 128)]
    faces = [noise(rng, (*size, 5), dtype) for size in sizes]
    faces[3][:] = faces[3][0, 0]
    faces[8][:128] = 1
    joined = Adjacency.of(turned(grid(3), rng))
    adjacency = Adjacency(joined.faces, joined.edges, np.arange(9) % 2)
    save_ptex(file, Ptex.of(faces, adjacency, alpha=3, borders=("black", "periodic")), compression=compression)
    back = load_ptex(file)
    assert (back.alpha, back.borders, back.dtype) == (3, ("black", "periodic"), dtype)
    assert all(np.array_equal(back.face(index), face) for index, face in enumerate(faces))
    assert all(np.array_equal(getattr(back.adjacency, name), value) for name, value in vars(adjacency).items())


def test_a_face_is_stored_as_differenced_planes(file):
    save_ptex(file, Ptex.of(np.uint8([[[[5, 9], [7, 9]], [[4, 1], [4, 2]]]])), compression="zip")
    data = file.read_bytes()
    assert struct.unpack_from("<4s3Ii2HI", data) == (b"Ptex", 1, 1, 0, -1, 2, 1, 1)
    level = 64 + sum(struct.unpack_from("<4I", data, 28))
    table = zlib.decompressobj()
    assert table.decompress(data[level:])[3] >> 6 == 2
    assert list(zlib.decompressobj().decompress(table.unused_data)) == [5, 2, 253, 0, 5, 0, 248, 1]


def test_equal_faces_are_one_array_and_constant_ones_take_no_room(rng, file):
    texels = noise(rng, (9, 4, 4, 3))
    texels[2], texels[4, 0, 0] = 0.5, (np.nan, np.inf, -np.inf)
    save_ptex(file, Ptex.of(texels))
    assert load_ptex(file).texels.tobytes() == texels.tobytes()
    vast = np.broadcast_to(np.float32(0.25), (1, 32768, 32768, 3))
    save_ptex(file, Ptex([Block(np.arange(1), vast)], Adjacency.apart(1)))
    assert file.stat().st_size < 300
    assert PtexFilter(load_ptex(file, max_bytes=1000))(0, 1, 0.3).tolist() == [0.25] * 3


def test_metadata_and_the_mesh_come_back(rng, file):
    mesh = grid(12)
    metadata = {"note": "lave fondue à cœur", "essay": "x" * 5000, "frame": 12}
    metadata |= {f"{kind}{n}": np.arange(n).astype(kind) for kind in ("i1", "i2", "i4", "f4", "f8") for n in (0, 2000)}
    save_ptex(file, Ptex.of(noise(rng, (144, 2, 2, 1)), mesh, metadata=metadata))
    back = load_ptex(file)
    assert all(np.array_equal(np.ravel(back.metadata[key]), np.ravel(value)) for key, value in metadata.items())
    assert back.metadata["i22000"].dtype == np.int16
    assert np.array_equal(back.mesh().faces, mesh.faces) and np.array_equal(back.mesh().points, mesh.points)


@pytest.mark.parametrize("reductions", [True, False])
@pytest.mark.parametrize("mesh", [grid(2), grid(2).triangulated()])
def test_reductions_of_a_ramp_are_the_ramp(file, mesh, reductions):
    sizes = [8, 32, 16, 32] * (len(mesh.faces) // 4)
    save_ptex(file, Ptex.of([painted(mesh, size)[face] for face, size in enumerate(sizes)], mesh), reductions)
    assert struct.unpack_from("<H", file.read_bytes(), 22) == (4 if reductions else 1,)
    for level in range(7):
        back = load_ptex(file, level)
        for face, size in enumerate(sizes):
            assert back.face(face) == pytest.approx(painted(mesh, max(size >> level, 1))[face], abs=1e-6)


def test_reductions_are_weighted_by_alpha(file):
    texels = np.tile(np.uint8([[200, 255, 10], [90, 0, 30]]), (1, 8, 4, 1))
    save_ptex(file, Ptex.of(texels, alpha=1))
    assert (load_ptex(file, 1).texels == [100, 128, 20]).all()


def test_adjacency_pairs_the_edges_that_share_points(rng):
    for mesh, open_edges in ((turned(grid(3), rng), 12), (spindle(rng), 0), (spindle(rng).triangulated(), 0)):
        edges = {
            (a, b): (face, edge)
            for face, points in enumerate(mesh.faces)
            for edge, (a, b) in enumerate(zip(points, np.roll(points, -1), strict=True))
        }
        found = Adjacency.of(mesh)
        assert (found.faces < 0).sum() == open_edges
        assert all((found.faces[at], found.edges[at]) == edges.get((b, a), (-1, 0)) for (a, b), at in edges.items())


@pytest.mark.parametrize(("border", "mode"), [("clamp", "nearest"), ("black", "grid-constant")])
def test_turned_quads_filter_as_one_image(rng, border, mode):
    mesh, image = turned(grid(3), rng), noise(rng, (12, 12))
    x, y, _ = np.moveaxis((painted(mesh, 4) * 4).astype(int), 3, 0)
    ptex = Ptex.of(image[y, x, None], mesh, borders=(border, border))
    x, y, _ = positions(mesh, *(where := scatter(rng, ptex))).T * 4 - 0.5
    assert PtexFilter(ptex)(*where)[:, 0] == pytest.approx(map_coordinates(image, [y, x], order=1, mode=mode), abs=1e-6)


def test_subfaces_filter_as_one_image_with_the_face_beside_them(rng):
    image = noise(rng, (8, 12))
    faces = [image[:, :8, None], image[:4, 8:, None], image[4:, 8:, None]]
    neighbours, edges = [[-1, 1, -1, -1], [-1, -1, 2, 0], [1, -1, -1, 0]], [[0, 3, 0, 0], [0, 0, 0, 1], [2, 0, 0, 1]]
    ptex = Ptex.of(faces, Adjacency(neighbours, edges, [False, True, True]))
    face, u, v = scatter(rng, ptex)
    x, y = np.where(face, 8 + 4 * u, 8 * u) - 0.5, np.where(face, 4 * (face - 1 + v), 8 * v) - 0.5
    expected = map_coordinates(image, [y, x], order=1, mode="nearest")
    assert PtexFilter(ptex)(face, u, v)[:, 0] == pytest.approx(expected, abs=1e-6)


def test_triangles_give_their_texels_at_the_centres_and_keep_a_ramp_straight(rng):
    mesh = turned(grid(3).triangulated(), rng)
    texels = noise(rng, (18, 4, 4, 2), np.uint8)
    found = PtexFilter(Ptex.of(texels, mesh))(np.arange(18)[:, None, None], *centres(4, 3))
    assert found == pytest.approx(texels / 255, abs=1e-6)
    ptex = Ptex.of(painted(mesh, 4), mesh)
    expected = positions(mesh, *(where := scatter(rng, ptex)))
    inner = (np.abs(expected[:, :2] - 1.5) < 1.25).all(1)
    assert PtexFilter(ptex)(*where)[inner] == pytest.approx(expected[inner], abs=1e-5)


@pytest.mark.parametrize("sides", [3, 4])
def test_look_ups_are_continuous_whatever_the_resolutions_and_valences(rng, sides):
    mesh = turned(spindle(rng) if sides == 4 else spindle(rng).triangulated(), rng)
    sizes = 1 << rng.integers(4, size=(len(mesh.faces), 2))
    ptex = Ptex.of([noise(rng, (h, w if sides == 4 else h, 1)) for h, w in sizes], mesh)
    look_up, corners, t = PtexFilter(ptex), CORNERS[sides], np.linspace(0, 1, 49)[:, None]
    for face, edge in itertools.product(range(len(ptex)), range(sides)):
        other, its = ptex.adjacency.faces[face, edge], ptex.adjacency.edges[face, edge]
        here = look_up(face, *(corners[edge] * (1 - t) + corners[(edge + 1) % sides] * t).T)
        there = look_up(other, *(corners[its] * t + corners[(its + 1) % sides] * (1 - t)).T)
        assert np.abs(here - there).max() < 1e-6
    walk = np.linspace(0, 1, 4000)[:, None]
    start, end = (np.array(scatter(rng, ptex, 2 * len(ptex))[1:])[:, None] for _ in range(2))
    values = look_up(np.arange(2 * len(ptex)) // 2, *(start * (1 - walk) + end * walk))
    assert 1e-4 < np.abs(np.diff(values, axis=0)).max() < 0.02


def test_the_reference_librarys_files_are_read():
    triangles = load_ptex(asset("triangle.ptx"))
    assert (triangles.sides, triangles.texels.shape) == (3, (9, 4, 4, 3))
    assert triangles.face(0).mean((0, 1)) == pytest.approx([0.455336, 0.657517, 0.507940], abs=1e-6)
    teapot = load_ptex(asset("teapot.ptx"))
    rebuilt = Adjacency.of(teapot.mesh())
    assert len(teapot) == 448
    assert np.array_equal(rebuilt.faces, teapot.adjacency.faces)
    assert np.array_equal(rebuilt.edges, teapot.adjacency.edges)
    half = load_ptex(asset("teapot.ptx"), 1)
    for index in range(448):
        height, width, _ = half.face(index).shape
        mean = teapot.face(index).reshape(height, 2, width, 2, -1).mean((1, 3))
        assert np.abs(mean - half.face(index)).max() < 1


def test_damaged_files_are_refused_by_name_in_little_memory(rng, file):
    faces = [noise(rng, (8, 8, 3)), noise(rng, (2, 4, 3)), np.ones((4, 4, 3), "f4"), np.ones((128, 64, 3), "f4")]
    faces[3][0, 0] = 0
    save_ptex(file, Ptex.of(faces, grid(2), metadata={"long": "x" * 2000}), compression="zip")
    whole = file.read_bytes()
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        file.write_bytes(whole[:length])
        with pytest.raises(VitriolError, match=r"rock\.ptx is (cut short|empty)"):
            load_ptex(file)
    tracemalloc.start()
    try:
        for at in [*range(104), *range(104, len(whole), 11)]:
            file.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
            try:
                back = load_ptex(file)
            except VitriolError as error:
                assert "rock.ptx" in str(error)
            else:  # The last face's second tile is constant, and the format gives those no checksum.
                assert all(np.array_equal(back.face(index)[:64], face[:64]) for index, face in enumerate(faces))
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_oversized_edited_and_foreign_files_are_refused(rng, file):
    save_ptex(file, Ptex.of(noise(rng, (1, 64, 64, 1))))
    with pytest.raises(VitriolError, match=r"rock\.ptx would unpack to over 9,000 bytes"):
        load_ptex(file, max_bytes=9000)
    assert load_ptex(file, 1, max_bytes=9000).texels.shape == (1, 32, 32, 1)
    data = bytearray(file.read_bytes() + bytes(40))
    struct.pack_into("<Q", data, 88, 40)
    for contents, words in ((data, "has edits"), (b"v 0 0 0\n", "is not a Ptex file")):
        file.write_bytes(contents)
        with pytest.raises(VitriolError, match=words):
            load_ptex(file)


def test_bad_input_is_refused_and_leaves_the_old_file(file):
    good, points = np.zeros((1, 4, 4, 3), np.float32), np.zeros((5, 3))
    save_ptex(file, Ptex.of(good))
    before, look_up = file.read_bytes(), PtexFilter(Ptex.of(good))
    for words, attempt in {
        "powers of two": lambda: Ptex.of(good[:, :3]),
        "float64": lambda: Ptex.of(good.astype(float)),
        "1 faces and a mesh of 4": lambda: Ptex.of(good, grid(2)),
        "square": lambda: Ptex.of(good[:, :2], Adjacency.apart(1, 3)),
        "alpha is 3": lambda: Ptex.of(good, alpha=3),
        "Did you mean 'black'": lambda: Ptex.of(good, borders=("blak", "clamp")),
        "manifold": lambda: Adjacency.of(Mesh(points, [[0, 1, 2], [1, 0, 3], [1, 0, 4]])),
        "wind": lambda: Adjacency.of(Mesh(points, [[0, 1, 2], [0, 1, 3]])),
        "metadata 'big'": lambda: save_ptex(file, Ptex.of(good, metadata={"big": 1 << 40})),
        "Cannot write": lambda: save_ptex(file.parent / "nowhere" / "a.ptx", Ptex.of(good)),
        "level is -1": lambda: load_ptex(file, -1),
        "not there": lambda: look_up(1, 0.5, 0.5),
        "outside": lambda: look_up(0, [0.5, np.nan], 0.5),
        "tangent": lambda: PtexFilter(Ptex.of(good, tangent_vectors=True)),
    }.items():
        with pytest.raises(VitriolError, match=words):
            attempt()
    assert list(file.parent.iterdir()) == [file] and file.read_bytes() == before
