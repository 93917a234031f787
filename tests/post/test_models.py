import numpy as np
import pytest
from support import asset, delivered, vitriol

import vitriol as vt
from vitriol.core.tiles import Tiles


def ball(centre=(1.0, 2.0, 3.0)):
    def distance(points):
        return np.linalg.norm(points - centre, axis=1) - 0.5

    return vt.Field.of_distance(distance, np.add(centre, [[-0.5], [0.5]]), 0.04, 0.12)


def fog():
    """Return a density that falls from 8 to 0, and is 4 at a radius of 0.5."""
    field = ball().on(Tiles(np.concatenate([ball().tiles.coords, ball().tiles.inside])))
    return vt.Field(field.tiles, 4 - field.values / np.float32(0.03), field.cell)


@pytest.mark.parametrize(
    "grids", [{"density": fog(), "shape": ball()}, {"heat": vt.Field.filled(Tiles(), 1), "density": fog()}]
)
def test_a_level_set_or_a_fog_becomes_its_surface(tmp_path, grids):
    vt.save_volume(tmp_path / "ball.VDB", vt.Volume(grids))
    (part,) = vt.load_assets(tmp_path / "ball.VDB", unit="cm", up="z")
    assert part.name == "ball" and part.mesh.faces.shape[1] == 3
    np.testing.assert_allclose(np.linalg.norm(part.mesh.points - (0.01, 0.03, -0.02), axis=1), 0.005, rtol=0.01)
    assert part.mesh.volume == pytest.approx(4 / 3 * np.pi * 0.005**3, rel=0.02)


def test_each_level_set_is_a_part(tmp_path):
    vt.save_volume(tmp_path / "a.vdb", vt.Volume({"left": ball(), "right": ball((3.0, 2.0, 3.0))}))
    assert [part.name for part in vt.load_assets(tmp_path / "a.vdb")] == ["left", "right"]
    np.testing.assert_allclose(vt.load_mesh(tmp_path / "a.vdb").bounds, [(0.5, 1.5, 2.5), (3.5, 2.5, 3.5)], atol=0.01)


@pytest.mark.parametrize(
    ("grids", "message"),
    [
        ({}, "has no grids"),
        ({"vel": (ball(),) * 3}, r"has 'vel' \(vec3s\), and a shape needs"),
        ({"density": vt.Field.filled(Tiles(), 1)}, "has nothing inside the grid 'density'"),
    ],
)
def test_a_volume_with_no_shape_is_refused(tmp_path, grids, message):
    vt.save_volume(tmp_path / "a.vdb", vt.Volume(grids))
    with pytest.raises(vt.VitriolError, match=f"a.vdb {message}"):
        vt.load_mesh(tmp_path / "a.vdb")


def test_a_cache_like_blenders_gives_its_liquid_and_not_its_walls(tmp_path, openvdb):
    write = """
        liquid, walls = vdb.FloatGrid(), vdb.FloatGrid()
        liquid.copyFromArray(np.linalg.norm(np.indices((24, 24, 24)) - 11.5, axis=0) - 8)
        walls.fill((0, 0, 0), (3, 3, 3), -1e9)
        for grid, name in ((liquid, "phi"), (walls, "phi_obstacle")):
            grid.name, grid.gridClass, grid.saveFloatAsHalf = name, "level set", True
        vdb.write(sys.argv[1], [walls, liquid])
    """
    openvdb(write, tmp_path / "a.vdb")
    np.testing.assert_allclose(np.linalg.norm(vt.load_mesh(tmp_path / "a.vdb").points - 11.5, axis=1), 8, rtol=0.01)
    with pytest.warns(vt.VitriolWarning, match="'phi_obstacle' has values too large for half floats"):
        assert vt.load_volume(tmp_path / "a.vdb").grids["phi_obstacle"].values.min() == -65504


def test_houdinis_fog_sphere_is_round():
    radii = np.linalg.norm(vt.load_mesh(asset("sphere.vdb")).points, axis=1)
    assert 0.5 < radii.min() and radii.max() < 1.4 and np.ptp(radii) < 0.15


@pytest.mark.validate
def test_acid_runs_on_a_volume(tmp_path):
    vt.save_volume(tmp_path / "ball.vdb", vt.Volume({"surface": ball()}))
    flags = [
        "--set",
        f"mesh={tmp_path / 'ball.vdb'}",
        "--set=steam=0",
        "--set=fire=0",
        "--set=resolution=16",
        "--frames=1",
        "--no-preview",
    ]
    done = vitriol("run", "acid", *flags, "--device=cpu", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.ptp(delivered(tmp_path / "out", "solids/ball", "points")[0], axis=0), 1, atol=0.05)
