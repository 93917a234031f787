"""A z-buffer, for diagrams that must be drawn sooner than a BVH could be built."""

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd


def rasterise(points: np.ndarray, faces: np.ndarray, width: int, height: int, near: float) -> tuple[np.ndarray, ...]:
    """Return the nearest triangle at each pixel's centre and one over its depth: -1 and 0 where there is none.

    points: (n, 3) homogeneous pixel coordinates: x and y from the picture's middle times the depth, and the depth.
    near: the depth in front of which everything is cut away.
    """
    nearness, found = np.zeros(width * height, np.float32), np.full(width * height, -1, np.int32)
    corners, indices = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(faces, np.int32).ravel()
    for naming in (0, 1):  # Depths first, and then which triangle has each, so that the order of threads is nothing.
        _scan(corners, indices, len(faces), width, height, near, naming, nearness, found)
    return found.reshape(height, width), nearness.reshape(height, width)


@kernel
def _scan(
    points: Vecs, faces: Ints, count: int, width: int, height: int, near: float, naming: int, nearness: Floats,
    found: Ints,
) -> None:  # fmt: skip
    """Scan in homogeneous coordinates (Olano and Greer 1997), so that no triangle needs clipping at the camera."""
    in_runs_of(256)
    for face in range(count):
        a, b, c = points[faces[3 * face]], points[faces[3 * face + 1]], points[faces[3 * face + 2]]
        low, high = qd.Vector([1e9, 1e9, 1e9]), qd.Vector([-1e9, -1e9, -1e9])
        _bound_edge(a, b, near, low, high)
        _bound_edge(b, c, near, low, high)
        _bound_edge(c, a, near, low, high)
        left, top = 0.5 - 0.5 * width, 0.5 - 0.5 * height
        first_row, last_row = qd.max(qd.ceil(low.y - top), 0.0), qd.min(qd.floor(high.y - top), height - 1.0)
        normal = (b - a).cross(c - a)
        if first_row <= last_row and normal.dot(a) != 0.0:
            plane, side = normal / normal.dot(a), qd.select(normal.dot(a) > 0.0, 1.0, -1.0)
            edges = side * a.cross(b - a), side * b.cross(c - b), side * c.cross(a - c)
            for row in range(int(first_row), int(last_row) + 1):
                y, span = row + top, qd.Vector([qd.max(low.x, left), qd.min(high.x, -left)])
                for k in qd.static(range(3)):
                    _narrow(span, edges[k].x, edges[k].y * y + edges[k].z)
                if span[0] <= span[1]:
                    for column in range(int(qd.ceil(span[0] - left)), int(qd.floor(span[1] - left)) + 1):
                        value, pixel = plane.x * (column + left) + plane.y * y + plane.z, row * width + column
                        if value > 0.0 and value >= nearness[pixel] and value * near < 1.0:
                            if naming:
                                qd.atomic_max(found[pixel], face)
                            else:
                                qd.atomic_max(nearness[pixel], value)


@func
def _bound_edge(start: Vec, end: Vec, near: float, low: Static, high: Static) -> None:
    """Grow a box in the picture by an edge's start, and by where the edge crosses the near plane."""
    if start.z >= near:
        low, high = qd.min(low, start / start.z), qd.max(high, start / start.z)
    if (start.z >= near) != (end.z >= near):
        crossing = (start + (end - start) * (near - start.z) / (end.z - start.z)) / near
        low, high = qd.min(low, crossing), qd.max(high, crossing)


@func
def _narrow(span: Static, slope: float, offset: float) -> None:
    """Cut a span of x down to where slope x + offset is not negative, with a hair to spare against cracks."""
    if slope > 0.0:
        span[0] = qd.max(span[0], -offset / slope - 0.01)
    elif slope < 0.0:
        span[1] = qd.min(span[1], -offset / slope + 0.01)
    elif offset < 0.0:
        span[1] = -1e9
