"""Points over the picture behind them, with the wet ones shaded as one surface of water in each pixel."""

import numpy as np
from scipy import ndimage

from vitriol.core.compute.kernels import Buffer, Floats, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import eased, triple
from vitriol.numerics.simd.vectors import unit
from vitriol.render.bloom import halo_of
from vitriol.render.lens import Lens, ray_through
from vitriol.render.light.lighting import Lamp, LightTable, sky_radiance, soft_box
from vitriol.render.points.cloud import PointCloud, PointStyle
from vitriol.render.points.node_light import LightSource
from vitriol.render.points.splats import SplatPixel
from vitriol.render.rays.paths import fresnel
from vitriol.render.scene import SceneView
from vitriol.shading.point_material import WATER_IOR

_HALOS = ((180, 0.35), (60, 0.3), (20, 0.2), (8, 0.15))


def composite(
    scene: SceneView, lens: Buffer, cloud: PointCloud, film: np.ndarray, behind: np.ndarray, source: int
) -> np.ndarray:
    """Return (height, width, 3) radiance from a `LightSource`, given the same source's picture without the points."""
    if cloud.is_wet:
        height, width = film.shape[:2]
        # A round strand is as high as the root of its thickness, near enough, and the root keeps thin ones in relief.
        fineness = max(height / 360, 1.0)
        pixels = ndimage.gaussian_filter(film[..., SplatPixel.THICKNESS], fineness) / lens.read()[Lens.PIXEL]
        relief = np.sqrt(pixels * fineness)
        flat, result = np.ascontiguousarray(behind).reshape(-1, 3), np.empty((height * width, 3), np.float32)
        images = (film.reshape(-1), relief.ravel(), flat, width, height)
        outputs = np.empty_like(result), result
        _refract(scene.rig, scene.lamps, lens.constant, cloud.table.constant, *images, WATER_IOR, int(source), *outputs)
        _streak_highlights(film.reshape(-1), outputs[0], width, height, result)
        behind = result.reshape(behind.shape)
    image = film[..., :3] + (1 - film[..., SplatPixel.HIDDEN, None]) * behind
    if cloud.table.read()[PointStyle.HALO :: PointStyle.SIZE].any():
        image += halo_of(film[..., SplatPixel.HALO :], _HALOS)
    return image


@func
def _blended(image: Static, x: float, y: float, width: int, height: int) -> Vec:
    across, down = qd.min(qd.max(x, 0.0), width - 1.0), qd.min(qd.max(y, 0.0), height - 1.0)
    total = qd.Vector([0.0, 0.0, 0.0])
    for tap in range(4):
        column, row = int(across) + (tap & 1), int(down) + (tap >> 1)
        weight = (1.0 - qd.abs(across - column)) * (1.0 - qd.abs(down - row))
        total += weight * image[qd.min(row, height - 1) * width + qd.min(column, width - 1)]
    return total


@func
def _water_normal(
    film: Static, relief: Static, pixel: int, width: int, height: int, right: Vec, up: Vec, ray: Vec
) -> Vec:
    """The lattice gives the body's form, and the picture's thickness gives ripples and strands finer than that."""
    at, x, y = pixel * SplatPixel.SIZE, pixel % width, pixel // width
    west, east = relief[pixel - qd.min(x, 1)], relief[pixel + qd.min(width - 1 - x, 1)]
    north, south = relief[pixel - width * qd.min(y, 1)], relief[pixel + width * qd.min(height - 1 - y, 1)]
    body = triple(film, at + SplatPixel.NORMAL) / film[at + SplatPixel.WET]
    body -= ray * (qd.max(body.dot(ray), 0.0) + 0.35 * (1.0 - qd.min(body.norm(), 1.0)) + 0.1)
    normal = unit(unit(body) + 1.6 * ((west - east) * right + (south - north) * up))
    return unit(normal - ray * qd.max(normal.dot(ray) + 0.05, 0.0))


@kernel
def _refract(
    rig: Floats, lamps: int, lens: Floats, table: Floats, film: Floats, relief: Floats, behind: Vecs, width: int,
    height: int, ior: float, source: int, highlights: Vecs, result: Vecs,
) -> None:  # fmt: skip
    in_runs_of(256)
    for pixel in range(width * height):
        at, x, y = pixel * SplatPixel.SIZE, pixel % width, pixel // width
        wet, radiance, highlight = film[at + SplatPixel.WET], behind[pixel], qd.Vector([0.0, 0.0, 0.0])
        if wet > 0.0:
            right, up, ray = triple(lens, Lens.RIGHT), triple(lens, Lens.UP), ray_through(lens, x + 0.5, y + 0.5)
            normal = _water_normal(film, relief, pixel, width, height, right, up, ray)
            share, mirrored, inside = fresnel(ray, normal, 1.0 / ior)
            # The far side is taken to bend a ray as much again, as a ball's does. Rays bent far leave the picture.
            onward = 2.0 * inside.dot(ray) * inside - ray
            bend, lit = onward - ray, film[at + SplatPixel.LIT] / wet
            astray = eased(1.6 * bend.norm() - 0.35)
            shift = 0.06 * height
            through = _blended(behind, x + shift * bend.dot(right), y - shift * bend.dot(up), width, height)
            through *= 1.0 - astray
            share = qd.min(2.2 * share, 1.0)  # Each inner face mirrors too.
            absorption = triple(table, int(film[at + SplatPixel.STYLE]) + PointStyle.ABSORPTION)
            tint = qd.exp(-film[at + SplatPixel.THICKNESS] * absorption)
            passed = (1.0 - share) * tint
            if source == LightSource.ALL or source == LightSource.SKY:
                highlight += share * sky_radiance(rig, mirrored, 0.15, 0)
                highlight += passed * astray * sky_radiance(rig, onward, 0.3, 0)
            for n in range(lamps):
                if source == LightSource.ALL or source == n:
                    # A pixel holds many facets, so a sharp highlight has a broad, faint one round it.
                    lamp = LightTable.LAMPS + n * Lamp.SIZE
                    facets = qd.max(mirrored.dot(triple(rig, lamp + Lamp.DIRECTION)), 0.0) ** 6
                    broad = triple(rig, lamp + Lamp.COLOR) * (5.0 * share * facets + 0.08 * passed * (1.0 - tint.min()))
                    sharp = share * soft_box(rig, lamp, mirrored, 0.35)
                    highlight += lit * (broad + sharp + 0.25 * astray * passed * soft_box(rig, lamp, onward, 0.6))
            radiance += wet * (passed * through - radiance)
        result[pixel], highlights[pixel] = radiance, wet * highlight


@kernel
def _streak_highlights(film: Floats, highlights: Vecs, width: int, height: int, result: Vecs) -> None:
    """Add the highlights with motion blur, since they travel with the water."""
    in_runs_of(256)
    for pixel in range(width * height):
        at, x, y = pixel * SplatPixel.SIZE, pixel % width, pixel // width
        if film[at + SplatPixel.WET] > 0.0:
            flow = qd.Vector([film[at + SplatPixel.FLOW], film[at + SplatPixel.FLOW + 1]])
            taps, total = int(qd.min(flow.norm(), 30.0)) + 2, qd.Vector([0.0, 0.0, 0.0])
            for tap in range(taps):
                offset = flow * ((tap + 0.5) / taps - 0.5)
                total += _blended(highlights, x + offset[0], y + offset[1], width, height)
            result[pixel] = result[pixel] + total / taps
