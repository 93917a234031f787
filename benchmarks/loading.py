"""Time reading a dense scan and making it a collider, against its number of triangles.

python benchmarks/loading.py
"""

import math
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import vitriol as vt

COUNTS = (200_000, 2_000_000)


def write_scan(file: Path, triangles: int) -> None:
    """Write a bumpy ball a metre across, as binary PLY."""
    angle = np.linspace(0, np.pi, round(math.sqrt(triangles / 4)) + 1)
    profile = 0.5 * np.stack([np.sin(angle).round(12), -np.cos(angle)], 1)
    ball = vt.lathe(profile, segments=2 * len(angle)).triangulated()
    points = ball.points * (1 + 0.05 * np.sin(25 * ball.points).prod(1, keepdims=True))
    faces = np.empty(len(ball.faces), [("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, ball.faces
    header = (
        f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    file.write_bytes(header.encode() + points.astype("<f4").tobytes() + faces.tobytes())


def loading() -> Iterator[tuple[str, str]]:
    seconds = []
    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder, warnings.catch_warnings(action="ignore"):
        for count in (2000, *COUNTS):  # The first loads the kernels.
            write_scan(file := Path(folder, f"{count}.ply"), count)
            began = time.process_time()
            vt.Solid(vt.load_mesh(file), cell=0.008)
            seconds.append(time.process_time() - began)
    yield (
        f"A PLY scan to a collider 125 cells across: {COUNTS[0]:,} triangles, and {COUNTS[1]:,}",
        f"{seconds[1]:.1f} s of CPU, and {seconds[2]:.1f} s: {seconds[2] / seconds[1]:.1f} times as long",
    )


if __name__ == "__main__":
    for row in loading():
        print(*row, sep=": ")
