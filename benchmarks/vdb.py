"""Time writing an OpenVDB file beside the OpenVDB library (Debian: python3-openvdb and python3-numpy).

python benchmarks/vdb.py
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import vitriol as vt
from vitriol.core.tiles import TILE, TILE_VALUES, Tiles

SIDE, SHARE, ROUNDS = 256, 0.2, 9
SYSTEM_PYTHON = "/usr/bin/python3"
# The grid is built from the array and not read from our file, so that no voxel waits on the disk to be loaded.
PEER = """
import json, sys, time
import numpy as np
try:
    import pyopenvdb as vdb
except ImportError:
    import openvdb as vdb
grid = vdb.FloatGrid()
grid.copyFromArray(np.load(sys.argv[1]))
grid.name, grid.gridClass, grid.saveFloatAsHalf = "density", "fog volume", sys.argv[3] == "True"
seconds = []
for _ in range(int(sys.argv[4])):
    began = time.perf_counter()
    vdb.write(sys.argv[2], [grid])
    seconds.append(time.perf_counter() - began)
compression = vdb.readGridMetadata(sys.argv[2], "density")["file_compression"]
print(json.dumps([seconds, compression, vdb.LIBRARY_VERSION]))
"""


def cloud() -> np.ndarray:
    """Return billows of smoke that fill `SHARE` of a cube."""
    random, steps = np.random.default_rng(0), np.linspace(-1, 1, SIDE, dtype=np.float32)
    x, y, z = np.meshgrid(steps, steps, steps, indexing="ij", sparse=True)
    values = -(x * x + y * y + z * z)
    for frequency in (4, 8, 16, 32, 64):
        a, b, c = (frequency * random.uniform(0.7, 1.3) * axis + random.uniform(0, 6) for axis in (x, y, z))
        values += np.sin(a + np.sin(b)) * np.sin(c) * np.sin(b) / frequency
    return np.maximum(values - np.quantile(values, 1 - SHARE), 0).astype(np.float32)


def tiled(values: np.ndarray) -> vt.Field:
    cubes = values.reshape((SIDE // TILE, TILE) * 3).transpose(0, 2, 4, 1, 3, 5)
    used = cubes.any((3, 4, 5))
    return vt.Field(Tiles(np.argwhere(used)), np.append(np.zeros(2 * TILE_VALUES), cubes[used]), 1 / SIDE)


def vdb() -> Iterator[tuple[str, str]]:
    values = cloud()
    volume = vt.Volume({"density": tiled(values)})
    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
        array, ours, theirs = (Path(folder, name) for name in ("cloud.npy", "ours.vdb", "theirs.vdb"))
        np.save(array, values)
        for half in (False, True):
            work = f"Writing a {SIDE}³ grid, {np.mean(values > 0):.0%} active, {'half' if half else 'full'}, blosc"
            seconds = []
            for _ in range(ROUNDS):
                began = time.perf_counter()
                vt.save_volume(ours, volume, half)
                seconds.append(time.perf_counter() - began)
            own = float(np.median(seconds))
            yield work, f"{own * 1000:.0f} ms, {ours.stat().st_size / 1e6:.1f} MB"
            command = [SYSTEM_PYTHON, "-I", "-c", PEER, str(array), str(theirs), str(half), str(ROUNDS)]
            try:
                seconds, compression, version = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
            except (OSError, subprocess.CalledProcessError):
                yield "The same in OpenVDB", f"not measured: no OpenVDB in {SYSTEM_PYTHON}"
                continue
            peer = float(np.median(seconds))
            yield (
                f"The same in OpenVDB {'.'.join(map(str, version))} ({compression})",
                f"{peer * 1000:.0f} ms, {theirs.stat().st_size / 1e6:.1f} MB: ours over theirs, {own / peer:.2f}",
            )


if __name__ == "__main__":
    for row in vdb():
        print(*row, sep=": ")
