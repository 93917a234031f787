"""Taking the samples of each pixel: a few everywhere, and more along edges."""

import numpy as np

from vitriol.core.kernels import Buffer, Floats, Ints, Vec, Vecs, func, kernel, qd
from vitriol.render.heap import triple
from vitriol.render.lighting import sky_radiance, smoothstep
from vitriol.render.materials import Look
from vitriol.render.paths import camera_ray, follow, pixel_of
from vitriol.render.quality import Quality
from vitriol.render.scene import SceneView
from vitriol.render.shading import shade
from vitriol.render.shadows import Kind, ProbesView, kind_of, probes_around
from vitriol.render.surfaces import look_of, paint_at


def expose(scene: SceneView, probes: ProbesView, lens: Buffer, width: int, height: int, quality: Quality) -> Buffer:
    """Return the radiance of each pixel, row by row from the top."""
    image, count = Buffer.zeros((width * height, 3)), width * height
    places = _places_in_pixel(quality.samples, quality.samples + quality.edge_samples)

    def take(pixels: np.ndarray, first: int, end: int) -> None:
        _sample(scene, probes, lens.constant, pixels, len(pixels), width, places, first, end, quality.crossings, image)

    take(np.arange(count, dtype=np.int32), 0, quality.samples)
    edges = np.empty(count, np.int32)
    _find_edges(image.constant, width, height, quality.contrast, edges)
    take(np.flatnonzero(edges).astype(np.int32), quality.samples, quality.samples + quality.edge_samples)
    return image


def _places_in_pixel(first: int, count: int) -> np.ndarray:
    """Return (x, y) pairs of a lattice with one sample in each row and column, whose `first` are also spread evenly."""
    n = np.arange(count)
    step = min(
        range(1, count), key=lambda s: -np.hypot(*(abs((k * n[1:] / count + 0.5) % 1 - 0.5) for k in (1, s))).min()
    )
    n = n[np.argsort(n % (count // first), kind="stable")]
    lattice = np.stack([n, n * step % count], 1)
    lattice = (lattice + np.floor((count - 1) / 2 - lattice[:first].mean(0))) % count
    return ((lattice + 0.5) / count).astype(np.float32).ravel()


@kernel
def _sample(
    scene: SceneView,
    probes: ProbesView,
    lens: Floats,
    pixels: Ints,
    count: int,
    width: int,
    places: Floats,
    first: int,
    end: int,
    crossings: int,
    image: Vecs,
) -> None:
    """Average the samples from `first` to `end` into pixels that hold the mean of those before."""
    qd.loop_config(block_dim=128)
    for n in range(count):
        pixel = pixels[n]
        radiance = image[pixel] * first
        for sample in range(first, end):
            x, y = pixel % width + places[2 * sample], pixel // width + places[2 * sample + 1]
            ray, mirror = camera_ray(lens, x, y, 0.8), qd.Matrix.zero(qd.f32, 4, 3)
            # One call serves the ray and its reflection, since each call is compiled anew.
            for branch in range(2):
                limit = qd.select(branch == 0, crossings, crossings >> 1)
                hit, u, v, smooth, curvature, _lift, submerged = follow(scene, ray, mirror, limit, radiance)
                if hit >= 0:
                    point, view, size = ray[0, :], -ray[1, :], ray[3, 0]
                    look, kind = look_of(scene.heap, hit), kind_of(hit, ray[3, 2])
                    if branch == 1:  # No probe follows a reflection, but the camera may see the same place directly.
                        x, y = pixel_of(lens, point)
                        kind = Kind.SURFACE
                    found, weights = probes_around(probes, x, y, point, smooth, kind, 1.25 * size * probes.spacing)
                    footprint = size / qd.sqrt(qd.max(smooth.dot(view), 0.02))
                    albedo, roughness, metallic, normal = paint_at(scene, hit, u, v, point, smooth, footprint)
                    doubt, gloss = qd.select(branch == 0, 1e-9, 0.02), qd.select(submerged, 0.1, 1.0)
                    colour = triple(scene.looks, look + Look.EMISSION) + shade(
                        scene,
                        probes.light,
                        found,
                        weights,
                        doubt,
                        view,
                        normal,
                        albedo,
                        roughness,
                        metallic,
                        gloss,
                        curvature * size,
                    )
                    fade = scene.looks[look + Look.FADE]
                    if fade > 0.0:
                        faded = smoothstep((qd.sqrt(point[0] ** 2 + point[2] ** 2) / fade - 0.15) / 0.85)
                        colour += faded * (sky_radiance(scene.rig, -view[1], 0.0) - colour)
                    radiance += ray[2, :] * colour
                if mirror[3, 2] == 0.0:
                    break
                ray = mirror
        image[pixel] = radiance / end


@func
def _as_seen(radiance: Vec) -> Vec:
    return qd.sqrt(qd.max(radiance, 0.0) / (1.0 + qd.abs(radiance)))


@kernel
def _find_edges(image: Vecs, width: int, height: int, contrast: float, edges: Ints) -> None:
    """Mark pixels that differ from the mean of their neighbours, which a smooth gradient does not."""
    qd.loop_config(block_dim=1024)
    for pixel in range(width * height):
        x, y = pixel % width, pixel // width
        twice = 2.0 * _as_seen(image[pixel])
        across = _as_seen(image[pixel - qd.min(x, 1)]) + _as_seen(image[pixel + qd.min(width - 1 - x, 1)])
        down = _as_seen(image[pixel - width * qd.min(y, 1)]) + _as_seen(
            image[pixel + width * qd.min(height - 1 - y, 1)]
        )
        edges[pixel] = qd.select(qd.max(qd.abs(across - twice), qd.abs(down - twice)).max() > contrast, 1, 0)
