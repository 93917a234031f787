import dataclasses

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from vitriol.core.errors import VitriolError
from vitriol.core.particles import Particles
from vitriol.geometry.shapes import Box
from vitriol.post.deform.follow import Follow
from vitriol.post.deform.refine import refined

SLAB = refined(Box((0, -0.3, 0), (2, 0, 1)).mesh(), 0.05)
RADIUS = 0.1
DRIPS = np.random.default_rng(0).uniform([0.2, 0, 0.2], [1.8, 0.04, 0.8], (400, 3))
CLEAR = np.concatenate([DRIPS, DRIPS + [0, 0.07, 0], DRIPS - [0, 5, 0]])


@pytest.fixture(scope="module")
def follow():
    return Follow(SLAB, RADIUS)


def posed(points, **attributes):
    return dataclasses.replace(SLAB, points=points, attributes=attributes)


def bent(points):
    x, y, z = points.T
    return np.stack([(1 + y) * np.sin(x), (1 + y) * np.cos(x), z], 1)


def test_neighbours_are_those_of_brute_force(follow):
    drip, point, distance = follow.neighbours(CLEAR)
    all_pairs = cdist(CLEAR, follow.points) / RADIUS
    assert sorted(zip(drip, point, strict=True)) == list(zip(*np.nonzero(all_pairs <= 1), strict=True))
    assert len(drip) > 4000 and np.allclose(distance, all_pairs[drip, point])


def test_translation_is_exact_near_and_far_and_the_drips_are_copied():
    place = np.eye(4)
    place[:3, 3] = 1e4
    drips = Particles({"position": CLEAR, "velocity": (0, -1, 0), "heat": CLEAR[:, 0]}, [1e4] * 3)
    ones = np.ones(len(SLAB.points))
    mesh = dataclasses.replace(
        posed(SLAB.points + [1, 2, 3], velocity=np.outer(ones, [2, 0, 0]), torn=ones), transform=place
    )
    follow = Follow(dataclasses.replace(SLAB, transform=place))
    moved = follow(drips, mesh, ["torn"])
    assert np.abs(moved["position"] - CLEAR - [1, 2, 3]).max() < 1e-5
    assert np.allclose(moved["velocity"], [2, -1, 0], atol=1e-5) and np.allclose(moved["torn"], 1)
    assert np.array_equal(moved["rest"], drips["position"]) and np.array_equal(moved["heat"], drips["heat"])
    assert "rest" not in drips and np.allclose(drips["position"], CLEAR)
    assert len(follow(Particles(), mesh, ["torn"])["torn"]) == 0


def test_drips_turn_with_the_surface(follow):
    turn, spin = Rotation.from_rotvec([1, 2, 0.5]), [0.0, 2.0, 1.0]
    points = turn.apply(SLAB.points)
    moved = follow(
        Particles({"position": DRIPS, "velocity": (1, 0, 0)}), posed(points, velocity=np.cross(spin, points))
    )
    assert np.abs(moved["position"] - turn.apply(DRIPS)).max() < 1e-5
    assert np.abs(moved["velocity"] - turn.apply([1, 0, 0]) - np.cross(spin, turn.apply(DRIPS))).max() < 1e-4


def test_the_gap_to_the_surface_holds_in_a_bend(follow):
    moved = follow(Particles({"position": DRIPS}), posed(bent(SLAB.points)))["position"]
    assert np.abs(np.hypot(moved[:, 0], moved[:, 1]) - 1 - DRIPS[:, 1]).max() < 0.03 * RADIUS
    assert np.abs(moved - bent(DRIPS)).max() < 0.05 * RADIUS


def test_a_drop_leaves_the_radius_with_no_jump_and_then_falls_straight(follow):
    path = np.array([1.5, -0.3, 0.5]) - np.outer(np.arange(2000) * 1e-3, [0, 1, 0])
    steps = np.diff(follow(Particles({"position": path}), posed(bent(SLAB.points)))["position"], axis=0)
    assert np.linalg.norm(steps, axis=1).max() < 1.5e-3
    assert np.abs(steps[1000:].mean(0) - [0, -1e-3, 0]).max() < 5e-5


def test_bad_input_is_named(follow):
    drips = Particles({"position": DRIPS})
    for act, message in (
        (
            lambda: follow(drips, Box((0, 0, 0), (1, 1, 1)).mesh()),
            f"{len(SLAB.points)} points and the deformed one has 8",
        ),
        (lambda: follow(drips, SLAB, ["torn"]), "Unknown mesh attribute 'torn'"),
        (lambda: Follow(SLAB, 0.0), "radius"),
        (lambda: Follow(SLAB, 1e-7), "memory"),
    ):
        with pytest.raises(VitriolError, match=message):
            act()
