"""Time marching octahedra beside scikit-image's marching cubes, from the same dense array.

python benchmarks/meshing.py
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import vitriol as vt
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.geometry.octahedra import contour

SIDE, ROUNDS = 256, 7


def noisy_sphere() -> np.ndarray:
    """Return the distance, in cells, to a sphere 0.7 of the cube across, plus three octaves of smooth noise."""
    from scipy.ndimage import zoom

    random, steps = np.random.default_rng(0), np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
    x, y, z = np.meshgrid(steps, steps, steps, indexing="ij", sparse=True)
    noise = np.zeros((1, 1, 1), np.float32)
    for nodes in (8, 16, 32):
        noise = zoom(noise, nodes / len(noise)) + random.uniform(-1, 1, (nodes,) * 3) * SIDE / nodes / 3
    stretch = np.stack([zoom(row, SIDE / len(noise)) for row in np.eye(len(noise))], 1)
    noise = np.einsum("ijk,ai,bj,ck->abc", noise, stretch, stretch, stretch, optimize=True)
    return np.ascontiguousarray(np.sqrt(x * x + y * y + z * z) - 0.35 * SIDE + noise, np.float32)


def tiled(values: np.ndarray) -> vt.Field:
    """Return every sample as a field, so that the mesher has to search the whole cube, as its peer does."""
    cubes = values.reshape((SIDE // TILE, TILE) * 3).transpose(0, 2, 4, 1, 3, 5)
    tiles = Tiles(np.argwhere(np.ones(cubes.shape[:3], bool)))
    stored = np.empty((tiles.slots, TILE_VALUES), np.float32)
    stored[:2] = [[SIDE], [-SIDE]]
    stored[2:] = cubes[tuple(tiles.coords.T)].reshape(-1, TILE_VALUES)
    return vt.Field(tiles, stored, 1.0)


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, np.ndarray]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return result, np.array([time.perf_counter() - wall, time.process_time() - cpu])


def meshing() -> Iterator[tuple[str, str]]:
    from skimage import __version__
    from skimage.measure import marching_cubes

    values, rounds = noisy_sphere(), []
    for _ in range(1 + ROUNDS):  # The first compiles the kernels.
        field, tiling = _timed(tiled, values)
        mesh, marching = _timed(contour, field)
        (points, triangles, *_), peer = _timed(marching_cubes, values, 0.0)
        rounds.append([marching, tiling, tiling + marching, peer])
    medians = np.median(rounds[1:], 0)
    alone, tiles, total, theirs = (f"{1000 * wall:.0f} ms ({1000 * cpu:.0f} ms of CPU)" for wall, cpu in medians)
    volumes = mesh.volume(), abs(vt.Mesh(points, triangles).volume())
    if not np.isclose(*volumes, rtol=0.005):
        raise SystemExit(f"The two meshes hold {volumes[0]:.0f} and {volumes[1]:.0f} cells, so they differ.")
    yield f"Meshing a {SIDE}³ sphere with noise, from tiles, with normals", f"{alone}, {len(mesh.faces):,} quads"
    yield "Copying the dense array into those tiles, which a simulation does not need", tiles
    yield "Both together, from the dense array", total
    wall, cpu = medians[2] / medians[3]
    yield (
        f"The same in scikit-image {__version__}, from the dense array, with normals",
        f"{theirs}, {len(triangles):,} triangles: ours together over theirs, {wall:.2f} ({cpu:.2f} in CPU)",
    )


if __name__ == "__main__":
    for row in meshing():
        print(*row, sep=": ")
