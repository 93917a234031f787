"""A map times a signal, at a mesh's points, and the faces on which that is nearer to the truth than the map alone."""

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, Static, Vec, func, in_runs_of, kernel, qd
from vitriol.core.mesh import Mesh
from vitriol.formats.point_data import group_means
from vitriol.formats.texels import Atlas

_WRAPS = {"repeat": 0, "mirror": 1, "black": 2}


def map_product(
    mesh: Mesh, atlas: Atlas, signal: np.ndarray, constant: np.ndarray, highest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, width) product of a map and a signal at the points, and for each face how much better it shows.

    That is the mean error of the map times `constant` less that of the product, with values clipped to `highest`.
    """
    (count, sides), width = mesh.faces.shape, signal.shape[1]
    sizes = atlas.values.shape[1::-1]
    layout = np.array([*sizes, *(_WRAPS.get(mode, 3) for mode in atlas.wrap)], np.int32)
    texels, scale, uv, signal, constant = (
        np.ascontiguousarray(each, np.float32)
        for each in (atlas.values, np.divide(sizes, atlas.span), mesh.uv, signal, np.broadcast_to(constant, width))
    )
    lookup = texels.ravel(), layout, scale, uv.ravel(), count, sides, width
    at_corners, gain = np.empty((width, count * sides), np.float32), np.empty(count, np.float32)
    _corner_texels(*lookup, at_corners.ravel())
    at_points = group_means(mesh.faces.ravel().astype(np.intp), at_corners.T, len(mesh.points))
    product = (at_points * signal).clip(0, highest).astype(np.float32, order="C")
    faces = np.ascontiguousarray(mesh.faces, np.int32).ravel()
    _compare(*lookup, faces, signal.ravel(), product.ravel(), constant, min(highest, 3e38), gain)
    return product, gain


@func
def _middle(uv: Static, face: int, sides: int) -> Vec:
    total = qd.Vector([0.0, 0.0])
    for corner in range(face * sides, (face + 1) * sides):
        total += qd.Vector([uv[2 * corner], uv[2 * corner + 1]])
    return total / sides


@func
def _texel(layout: Static, scale: Static, uv: Static, corner: int, middle: Static, share: float) -> int:
    """Return the texel that `Atlas.at` reads `share` of the way from a face's middle to a corner, or -1 for black."""
    texel, is_black = 0, False
    for axis in qd.static((1, 0)):
        size, wrap = layout[axis], layout[2 + axis]
        place = (share * uv[2 * corner + axis] + (1 - share) * middle[axis]) * scale[axis]
        cell = int(qd.floor(qd.min(qd.max(place, -1e9), 1e9)))
        if cell < 0 or cell >= size:
            if wrap == 0:
                cell %= size
            elif wrap == 1:
                cell = qd.min(cell % (2 * size), (-1 - cell) % (2 * size))
            elif wrap == 2:
                is_black = True
        texel = texel * size + qd.min(qd.max(cell, 0), size - 1)
    return qd.select(is_black, -1, texel)


@kernel
def _corner_texels(
    texels: Floats, layout: Ints, scale: Floats, uv: Floats, count: int, sides: int, width: int, result: Floats
) -> None:
    in_runs_of(1024)
    for face in range(count):
        middle = _middle(uv, face, sides)
        for corner in range(sides):
            # Just inside the corner, the UV is on the face's own side of any seam.
            texel = _texel(layout, scale, uv, face * sides + corner, middle, 0.99)
            for channel in range(width):
                value = qd.select(texel < 0, 0.0, texels[3 * qd.max(texel, 0) + channel])
                result[(channel * count + face) * sides + corner] = value


@kernel
def _compare(
    texels: Floats, layout: Ints, scale: Floats, uv: Floats, count: int, sides: int, width: int, faces: Ints,
    signal: Floats, product: Floats, constant: Floats, highest: float, gain: Floats,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for face in range(count):
        middle, middles, total = _middle(uv, face, sides), qd.Matrix.zero(float, 2, 3), 0.0
        for corner in range(sides):
            point = faces[face * sides + corner] * width
            for channel in qd.static(range(3)):
                middles[0, channel] += signal[point + qd.min(channel, width - 1)] / sides
                middles[1, channel] += product[point + qd.min(channel, width - 1)] / sides
        # The places are just inside each corner, half way in, and in the middle.
        for ring in range(3):
            share = qd.select(ring == 0, 0.99, 1 - 0.5 * ring)
            for corner in range(qd.select(ring < 2, sides, 1)):
                texel = _texel(layout, scale, uv, face * sides + corner, middle, share)
                point = faces[face * sides + corner] * width
                for channel in qd.static(range(3)):
                    own = qd.min(channel, width - 1)
                    value = qd.select(texel < 0, 0.0, texels[3 * qd.max(texel, 0) + own])
                    true = value * (share * signal[point + own] + (1 - share) * middles[0, channel])
                    true = qd.min(qd.max(true, 0.0), highest)
                    by_map = qd.min(qd.max(value * constant[own], 0.0), highest)
                    by_points = share * product[point + own] + (1 - share) * middles[1, channel]
                    total += abs(by_map - true) - abs(by_points - true)
        gain[face] = total / (3 * (2 * sides + 1))
