"""Time meshing beside its peers: a dense array beside scikit-image, and particles beside Mantaflow and pysplashsurf.

"The same resolution" is the same cell, half the simulation's, which is the reading that is hardest for us. Marching
octahedra sample each cube's centre too, so on that cell they make more faces than marching cubes do. Our default cell,
1.5 particle spacings, is three quarters of the simulation's. Every mesher has all the machine's threads.

python benchmarks/meshing.py
"""

import functools
import importlib
import importlib.metadata
import importlib.util
import shutil
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from measuring import mantaflow

import vitriol as vt
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles
from vitriol.geometry.meshing.octahedra import contour

SIDE, ROUNDS = 256, 7
TANK = vt.Walls((0, 0, 0), (1, 1, 1))
SPLASHSURF = {"smoothing_length": 2.0, "iso_surface_threshold": 0.6}
POLISHED = {
    "mesh_cleanup": True,
    "mesh_smoothing_weights": True,
    "mesh_smoothing_iters": 25,
    "compute_normals": True,
    "normals_smoothing_iters": 10,
}
"""With `SPLASHSURF`, the settings of the example in pysplashsurf's README."""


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


def dense() -> Iterator[tuple[str, str]]:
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
    volumes = mesh.volume, abs(vt.Mesh(points, triangles).volume)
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


def _median(work: Callable[[], Any]) -> tuple[Any, float]:
    runs = [_timed(work) for _ in range(3)]
    return runs[0][0], float(np.median([seconds[0] for _, seconds in runs]))


def _splashsurf(particles: vt.Particles, cell: float, ours: float) -> Iterator[tuple[str, str]]:
    if importlib.util.find_spec("pysplashsurf") is None:
        yield "The same frame and cell in pysplashsurf", "not measured: it is not installed"
        return
    pipeline = importlib.import_module("pysplashsurf").reconstruction_pipeline
    position = particles.world_positions.astype(np.float32)
    settings = SPLASHSURF | {"particle_radius": particles.radius, "cube_size": cell / particles.radius}
    bare = f"pysplashsurf {importlib.metadata.version('pysplashsurf')}, with smoothing length 2 and threshold 0.6"
    for name, more in (
        (f"The same frame and cell in {bare}: no normals or velocities", {"mesh_smoothing_weights": False}),
        ("The same with its README's clean-up, 25 rounds of weighted smoothing, and normals smoothed 10", POLISHED),
    ):
        (mesh, _), seconds = _median(functools.partial(pipeline, position, **settings, **more))
        yield name, f"{1000 * seconds:.0f} ms, {mesh.ncells:,} triangles: {seconds / ours:.1f} times as long"


def surface(cells: int = 64, frames: int = 24) -> Iterator[tuple[str, str]]:
    """Mesh every frame of the `tank` recipe's dam, and look closer at the one three quarters through, mid-splash."""
    steps: list[vt.Operator] = [
        vt.Fill("water", vt.Box((0, 0, 0), (0.4, 0.6, 1))),
        vt.Gravity("water"),
        vt.Flip("water"),
    ]
    dam, cell, times = vt.Simulation(vt.World(water=vt.Liquid(1 / cells), tank=TANK), steps, cfl=2.0), 0.5 / cells, []
    for frame in range(1, frames + 1):
        dam.advance(1 / 24)
        particles = dam.world.liquid("water").particles
        fine = functools.partial(vt.liquid_surface, particles, walls=TANK, cell=cell)
        if frame == 1:
            fine()  # It loads the kernels.
        last, seconds = _timed(fine)
        times.append(seconds[0])
        if frame == max(3 * frames // 4, 1):
            usual, coarse = _median(functools.partial(fine, cell=None))
            yield (
                f"The surface of the dam's {len(particles):,} particles on frame {frame}, with normals and velocities",
                f"{1000 * coarse:.0f} ms, {len(usual.faces):,} quads, on the default cell of 1/{cells / 0.75:.0f} m",
            )
            mesh, splash = _median(fine)
            yield f"The same on a cell of 1/{2 * cells} m", f"{1000 * splash:.0f} ms, {len(mesh.faces):,} quads"
            yield from _splashsurf(particles, cell, splash)
    pace = float(np.mean(times))
    yield (
        f"The surfaces of all {frames} frames, on a cell of 1/{2 * cells} m",
        f"{1000 * pace:.0f} ms a frame; {len(last.faces):,} quads on the last",
    )
    if shutil.which("blender") is None:
        yield "The same in Mantaflow", "not measured: no blender on the PATH"
        return
    peer = mantaflow("dam_mesh", cells, frames)
    theirs = peer["phase_s_per_frame"]["step_mesh"]
    yield (
        "The same in Mantaflow, from its own dam's band of particles, with no velocities and no file written",
        f"{1000 * theirs:.0f} ms a frame; {peer['mesh'][-1]['faces']:,} triangles on the last: "
        f"{theirs / pace:.1f} times as long, and {theirs / splash:.1f} times our mid-splash frame",
    )


def meshing() -> Iterator[tuple[str, str]]:
    yield from dense()
    yield from surface()


if __name__ == "__main__":
    for row in meshing():
        print(*row, sep=": ")
