"""Rebuilding meshes from solids with regions: several runs as one, and large meshes only round their damage."""

import math

import numpy as np
import pytest
from support import play

import vitriol as vt
from vitriol.core.record import copied, encode
from vitriol.geometry.meshes.topology import is_watertight
from vitriol.post.reconstruct import assets

WALL = vt.Box((-25, -25, -0.3), (25, 25, 0)).mesh()


def bitten(solid, *cuts, fall=False):
    world = vt.World(set=copied(solid))
    play(vt.Simulation(world, [*(vt.Subtract("set", cut) for cut in cuts), *[vt.Fall("set")] * fall]), 2)
    return world["set"]


def round_about(x, half=0.2):
    return vt.Box((x - half, -half, -half), (x + half, half, half))


def pit(radius):
    return 2 / 3 * math.pi * radius**3


@pytest.mark.parametrize("coarse", [0.01, 0.016])
def test_two_runs_with_their_own_cells_regions_and_assets_give_one_mesh_with_both_pits(coarse):
    shelf = vt.Box((1, 0.15, 0), (1.1, 0.19, 0.1)).mesh()
    first = vt.Solid({"wall": WALL}, 0.01, region=round_about(0))
    second = vt.Solid({"shelf": shelf, "wall": WALL}, coarse, region=round_about(1.03))
    eaten = [bitten(first, vt.Sphere((0, 0, 0), 0.1)), bitten(second, vt.Sphere((1, 0, 0), 0.12))]
    made = vt.Reconstruction([first, second])(eaten)
    wall = made["wall"]
    assert WALL.volume - wall.volume == pytest.approx(pit(0.1) + pit(0.12), rel=0.05)
    assert is_watertight(wall.faces) and len(wall.faces) < 20_000 and made["shelf"].volume == shelf.volume
    for centre, radius in (((0, 0, 0), 0.1), ((1, 0, 0), 0.12)):
        floor = (wall.attributes["depth"] > 0.04) & (np.abs(wall.points[:, 0] - centre[0]) < 0.3)
        inward = (centre - wall.points[floor]) / radius
        assert np.einsum("nx,nx->n", wall.attributes["normal"][floor], inward).min() > 0.9


def torus(count=120):
    u, v = np.meshgrid(np.arange(count), np.arange(count), indexing="ij")
    a, b = 2 * np.pi * u / count, 2 * np.pi * v / count
    points = np.stack([(1 + 0.3 * np.cos(b)) * np.cos(a), 0.3 * np.sin(b), (1 + 0.3 * np.cos(b)) * np.sin(a)], -1)
    corners = [((u + i) % count * count + (v + j) % count).ravel() for i, j in ((0, 0), (0, 1), (1, 1), (1, 0))]
    points, faces = points.reshape(-1, 3).astype(np.float32), np.stack(corners, 1)
    return vt.Mesh(points, faces, points[faces][..., ::2])


def triangles(mesh):
    corners = mesh.points[mesh.faces].astype(np.float64)
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    return area.sum(), area @ mesh.uv.mean(1)[:, 0], area @ mesh.attributes["cut"][mesh.faces[:, 0]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::vitriol.core.errors.Assumption")
@pytest.mark.parametrize("case", ["pit", "lump", "sheet"])
def test_a_large_mesh_that_is_cut_in_a_window_is_as_it_is_when_cut_whole(monkeypatch, case):
    mesh = torus(180)
    if case == "sheet":
        upper = mesh.points[mesh.faces].mean(1)[:, 1] > 0
        mesh = vt.Mesh(mesh.points, mesh.faces[upper], mesh.uv[upper])
    solid = vt.Solid(mesh, 0.01, region=round_about(1.2, 0.3))
    cuts = [vt.Sphere((1.28, 0.1, 0), 0.08)]
    if case == "lump":
        cuts = [vt.Box((1.25, -0.28, -0.29), (1.275, 0.28, 0.29))]
    eaten, detail = bitten(solid, *cuts, fall=case == "lump"), (lambda at: np.abs(at - (1.3, 0, 0)).max(1) < 0.1, 0.01)
    assert len(eaten.pieces) == 1 + (case == "lump")
    rebuild = vt.Reconstruction(solid)
    assert len(rebuild(solid)["solid"].faces) == 2 * len(mesh.faces)
    patched = rebuild.patches(eaten, detail, [round_about(1.3, 0.1).bounds])["solid"]
    monkeypatch.setattr(assets, "LARGE", math.inf)
    whole, windowed = vt.Reconstruction(solid)(eaten, detail)["solid"], copied(patched)
    assert triangles(windowed) == pytest.approx(triangles(whole), rel=1e-4)
    assert case == "sheet" or windowed.volume == pytest.approx(whole.volume, rel=1e-5)
    # What is stored anew with each frame is a small part of the mesh.
    sizes = [[], []]
    for kept, each in zip(sizes, (patched.patch, whole), strict=True):
        encode(each, lambda array, kept=kept: kept.append(array.nbytes))
    assert sum(sizes[0]) < 0.5 * sum(sizes[1])
