import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vitriol.core.camera import Camera
from vitriol.core.compute.kernels import kernel
from vitriol.core.errors import VitriolError
from vitriol.core.field import Field
from vitriol.core.particles import Particles
from vitriol.core.record import decode, encode
from vitriol.core.tiles import AROUND, Tiles, TilesView
from vitriol.core.tracks import Motion, Track, transformed
from vitriol.geometry.shapes import Box, Cylinder, Sphere

coordinate = st.integers(-3, 3) | st.integers(-500_000, 500_000)


@pytest.mark.slow
@given(st.lists(st.tuples(coordinate, coordinate, coordinate), min_size=1, max_size=60))
def test_neighbours_match_a_dictionary(coords):
    tiles = Tiles(np.array(coords))
    slots = {coord: slot for slot, coord in enumerate(sorted(set(coords)), 2)}
    for coord, slot in slots.items():
        assert tiles.neighbours[slot].tolist() == [slots.get(tuple(coord + step), 0) for step in AROUND]
    assert tiles.find(np.array(coords)).tolist() == [slots[coord] for coord in coords]


@pytest.mark.parametrize("count", [0, 1, 40])
def test_a_grown_set_has_every_neighbour_and_finds_the_slots_of_another(count):
    coords, inside = np.split(np.random.default_rng(count).integers(-6, 6, (2 * count, 3)), 2)
    tiles = Tiles(coords, inside)
    wanted = sorted({tuple(each) for each in (coords[:, None] + AROUND).reshape(-1, 3).tolist()})
    assert list(map(tuple, (grown := tiles.grown()).coords.tolist())) == wanted
    assert set(map(tuple, grown.inside.tolist())) == set(map(tuple, inside.tolist())) - set(wanted)
    slots = dict.fromkeys(map(tuple, inside.tolist()), 1)
    slots |= {coord: slot for slot, coord in enumerate(sorted(set(map(tuple, coords.tolist()))), 2)}
    assert tiles.slots_of(grown).tolist() == [0, 0, *(slots.get(coord, 0) for coord in wanted)]


@pytest.mark.parametrize("side", [-1, 1])
def test_a_set_cannot_begin_or_grow_beyond_the_reach_of_its_keys(side):
    last = Tiles(np.array([[0, side * (2**20 - 2), 0]]))
    assert last.coords.tolist() == [[0, side * (2**20 - 2), 0]]
    for make in (last.grown, lambda: Tiles(last.coords + side), lambda: Tiles(np.array([[-(2**63), 0, 0]]))):
        with pytest.raises(VitriolError, match="cells from the origin"):
            make()


def test_a_distance_field_reads_true_near_its_surface_and_constant_elsewhere():
    ball = Sphere((1e4, -3.0, 0.2), 0.5)
    field = Field.of_distance(ball.distance, ball.bounds, 0.02, 0.06, origin=(1e4, 0, 0))
    points = ball.center + np.random.default_rng(0).uniform(-0.8, 0.8, (20000, 3))
    values, gradients = field.sample_with_gradient(points)
    exact = ball.distance(points)
    near = np.abs(exact) < 0.025
    assert np.abs(values - exact)[near].max() < 5e-4
    assert np.abs(gradients - (points - ball.center) / (exact[:, None] + 0.5))[near].max() < 0.05
    assert np.abs(values - np.clip(exact, -0.06, 0.06)).max() < 0.02
    assert len(field.tiles.inside) > 0
    assert field.volume == pytest.approx(4 / 3 * np.pi * 0.5**3, rel=2e-3)


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (Sphere((1, 2, 3), 0.5), np.pi / 6),
        (Box((0, 1, 2), (1, 3, 5)), 6),
        (Cylinder((0, 0, 0), (1, 2, 2), 0.5), 0.75 * np.pi),
    ],
)
def test_a_shapes_mesh_distance_and_bounds_agree(shape, volume):
    mesh = shape.mesh()
    assert mesh.volume == pytest.approx(volume, rel=0.01)
    assert np.abs(shape.distance(mesh.points)).max() < 1e-9
    assert mesh.bounds == pytest.approx(shape.bounds, abs=0.01)


def test_a_new_column_follows_emission_deletion_and_storage():
    particles = Particles({"position": np.zeros((4, 3))})
    particles["tint"] = np.arange(12.0).reshape(4, 3)
    particles.add(np.ones((2, 3)), heat=5)
    particles.keep(particles["id"] % 2 == 1)
    particles.add(np.ones((1, 3)))
    arrays = []
    stored = json.dumps(encode(particles, lambda array: arrays.append(array) or len(arrays) - 1))
    restored = decode(json.loads(stored), lambda n: arrays[n].copy())
    assert restored["id"].tolist() == [1, 3, 5, 6]
    assert restored["tint"][:, 0].tolist() == [3, 9, 0, 0]
    assert restored["heat"].tolist() == [0, 0, 5, 0]
    with pytest.raises(VitriolError, match="Did you mean 'heat'"):
        restored["haet"]


def test_tracks_interpolate_and_hold():
    keys = {1: 2.0, 3: 6.0}
    assert [Track(keys).at(time) for time in (0, 1, 1.5, 3, 9)] == [2, 2, 3, 6, 6]
    assert Track(keys, "step").at(2.9) == 2
    assert Track(keys, "smooth").at(1.5) == pytest.approx(2 + 4 * 0.15625)
    with pytest.raises(VitriolError, match="finite"):
        Track({0: float("nan")})


def test_motion_turns_about_its_pivot():
    motion = Motion(translate=(0, 5, 0), rotate=Track({0: (0, 0, 0), 1: (0, 0, 180)}), pivot=(1, 0, 0))
    assert transformed(motion.at(0.5), np.array([[2.0, 0, 0]])) == pytest.approx(np.array([[1, 6, 0]]))


def test_a_framing_camera_just_sees_its_subject():
    box = Box((3, 0, 1), (4, 5, 2))
    camera = Camera.framing(box.bounds, margin=1.0)
    x, y, z = transformed(np.linalg.inv(camera.transform), box.mesh().points).T
    assert np.maximum(np.abs(x / z) * 9 / 16, np.abs(y / z)).max() == pytest.approx(np.tan(np.radians(15)))


def test_a_gpu_finds_every_tile_in_a_crowded_table(gpu):
    code = """
import numpy as np, vitriol as vt
from vitriol.core.tiles import Tiles
vt.use_device("gpu")
random = np.random.default_rng(0)
tiles, asked = Tiles(random.integers(0, 12, (600, 3))), random.integers(0, 12, (5000, 3))
field = vt.Field(tiles, np.arange(tiles.slots).repeat(512), 1.0)
assert np.array_equal(field.sample(asked * 8.0), tiles.find(asked))
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_kernel_whose_launches_would_be_cached_by_id_is_refused():
    def cached(tiles: TilesView, count: int) -> None: ...

    with pytest.raises(TypeError, match="outside its dataclasses"):
        kernel(cached)


@pytest.mark.slow
def test_kernels_are_cached_again_after_a_kill_left_the_caches_lock(tmp_path):
    (lock := tmp_path / "kernel_compilation_manager/qdcache.lock").parent.mkdir()
    lock.touch()
    os.utime(lock, (0, 0))
    code = "import numpy; from vitriol.numerics.noise import noise; noise(numpy.zeros((1, 3)))"
    code = f"import sys; sys.modules['llvmlite'] = None; {code}"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"QD_OFFLINE_CACHE_FILE_PATH": str(tmp_path)}, check=True
    )
    assert not lock.exists() and (lock.parent / "qdcache.qdb").is_file()
