"""Taking the samples of each pixel: a few everywhere, and more along edges."""

from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer, Floats, Ints, Static, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import eased
from vitriol.numerics.simd.lane_maths import vabs, vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import prefetch, set_vec, vec_at
from vitriol.numerics.simd.vectors import store_run
from vitriol.render.aovs import AovAccumulator
from vitriol.render.lens import pixel_of
from vitriol.render.light.lighting import sky_radiance
from vitriol.render.light.probe_filter import ProbeGrid, probes_around
from vitriol.render.light.shadows import ProbesView
from vitriol.render.motion.vectors import Foremost, Fronts
from vitriol.render.quality import Quality
from vitriol.render.rays.aov_columns import AovColumn, add_to_aov
from vitriol.render.rays.ends import EndKind, PathEnd, load_end, prefetch_ends
from vitriol.render.rays.heap import number, numbers, prefetch_hits, vector
from vitriol.render.rays.paths import PathTracer, in_strips
from vitriol.render.scene import RenderScene, SceneView
from vitriol.render.surfaces.hits import material_of, surface_at
from vitriol.render.surfaces.materials import MaterialColumn, ShadedSample
from vitriol.render.surfaces.shading import reflected_light, sources_of
from vitriol.render.surfaces.shading_cache import ShadingCache
from vitriol.render.surfaces.wet_films import WetFilms, under_film
from vitriol.render.volumes.veils import Sharing


def sample_pixels(
    scene: RenderScene, view: SceneView, probes: ProbesView, paths: PathTracer, size: tuple[int, int], quality: Quality,
    cache: ShadingCache, accumulator: AovAccumulator | None, fronts: Fronts, films: WetFilms,
) -> Buffer:  # fmt: skip
    """Return each pixel's radiance, row by row from the top. `fronts` and any `accumulator` get the same samples."""
    (width, height), stride = size, accumulator.stride if accumulator else 0
    image, count = Buffer.empty((width * height, 3)), width * height
    sources, most = sources_of(view).constant, len(quality.pattern[0])
    places = ((np.array(quality.pattern, np.float32).T + 0.5) / most).ravel()

    def take(chosen: np.ndarray, first: int, end: int) -> None:
        some = places[2 * first : 2 * end]
        sharing = Sharing.PIXELS if first else Sharing.KEPT if end == 1 else Sharing.NODES
        for batch, ends in paths.through(view, chosen, width, 1, some, True, stride, sharing):
            cache.evaluate(scene, ends, batch, first, end)
            films.coat(paths.rays, ends, len(batch) * (end - first))
            records = (ends, cache.slots.constant, cache.shaded.constant, paths.aovs, stride)
            _shade_ends(
                view, sources, *probes, paths.lens.constant, batch, len(batch), width, some, first, end, *records, image
            )
            fronts.add(batch, first, end, ends)
            if accumulator:
                accumulator.add(batch, end - first, ends, paths.aovs)

    pixels = in_strips(width, height)
    take(pixels, 0, quality.samples)
    edges = np.empty(count, np.int32)
    _find_edges(
        image.constant,
        width,
        height,
        quality.contrast,
        fronts.records.constant,
        paths.veils.slack,
        Buffer.empty(4 * count),
        edges,
    )
    take(pixels.compress(edges.take(pixels) != 0), quality.samples, most)
    return image


@simd_kernel
def _shade_ends(
    scene: SceneView, sources: Floats, probes: Vecs, light: Floats, grid: ProbeGrid, lens: Floats, pixels: Ints,
    count: int, width: int, places: Floats, before: int, after: int, ends: Ints, slots: Ints, shaded: Floats,
    aovs: Floats, stride: int, image: Vecs,
) -> None:  # fmt: skip
    """Turn pixels that are the mean of `before` samples into the mean of `after`."""
    in_runs_of(128)
    for n in range(count):
        pixel, samples = pixels[n], after - before
        radiance = qd.Vector([0.0, 0.0, 0.0])
        if before > 0:
            radiance = vec_at(image, pixel) * float(before)
        for record in range(2 * samples):
            end, is_reflection = (2 * n * samples + record) * PathEnd.SIZE, record & 1
            if not is_reflection:
                radiance += vector(ends, end + PathEnd.RADIANCE)
                soon, later = [_hit_after(ends, end, ahead, count * samples) for ahead in qd.static((2, 5))]
                prefetch_hits(scene.heap, soon, later)
                prefetch_ends(ends, n * samples + (record >> 1) + 16)
                row = slots[qd.min(2 * n * samples + record + 12, 2 * count * samples - 1)] * ShadedSample.SIZE
                for part in qd.static((0, 11)):
                    prefetch(shaded, row + part)
            if ends[end + PathEnd.KIND] != EndKind.NOTHING:
                aov_row = qd.select(stride > 0, (n * samples + (record >> 1)) * stride, -1)
                at = load_end(ends, end)
                faded = _fade_backdrop(scene, at, aovs, aov_row, radiance)
                if faded < 1.0:
                    x, y = pixel % width + places[record & ~1], pixel // width + places[record | 1]
                    if is_reflection:  # No probe follows a reflection, but the camera may see the same place directly.
                        x, y = pixel_of(lens, at.point)
                        at.kind = EndKind.SURFACE
                    taps = probes_around(probes, grid, x, y, at.point, at.normal, at.kind, at.width * grid.spacing)
                    at.weight *= 1.0 - faded
                    surface = surface_at(scene, shaded, slots[2 * n * samples + record] * ShadedSample.SIZE, at)
                    under_film(ends, end, at.normal, surface)
                    radiance += add_to_aov(aovs, aov_row, AovColumn.EMISSION, at.weight * surface.emission)
                    prior, blur = qd.select(is_reflection, 0.02, 1e-9), number(ends, end + PathEnd.CURVATURE) * at.width
                    radiance += reflected_light(scene, sources, light, taps, prior, at, surface, blur, aovs, aov_row)
        set_vec(image, pixel, radiance * (1.0 / after))


@func
def _hit_after(ends: Static, end: int, ahead: int, paths: int) -> int:
    """Return the hit of the path so many `ahead` of a `PathEnd`, or -1."""
    at = qd.min(end + 2 * ahead * PathEnd.SIZE, 2 * (paths - 1) * PathEnd.SIZE)
    return qd.select(ends[at + PathEnd.KIND] == EndKind.NOTHING, -1, ends[at + PathEnd.HIT])


@func
def _fade_backdrop(scene: SceneView, at: Static, aovs: Static, aov_row: int, radiance: Static) -> float:
    """Return how far a floor has faded into the sky at a path's end, and add that much of the sky to `radiance`."""
    fade, faded = scene.materials[material_of(scene.heap, at.hit) + MaterialColumn.FADE], 0.0
    if fade > 0.0:
        # Perspective compresses distance, so the fade runs on r / (r + 1), which is even in the picture.
        away, is_first = qd.sqrt(at.point[0] ** 2 + at.point[2] ** 2), at.kind != EndKind.REFRACTED
        faded = 1.0 - eased(1.0 - (away / (away + 1.0) - 0.15) / (fade / (fade + 1.0) - 0.15)) ** 2
        sky = at.weight * faded * sky_radiance(scene.rig, -1.0 * at.view, 0.0, 1)
        radiance += add_to_aov(aovs, aov_row, qd.select(is_first, AovColumn.BACKDROP, AovColumn.SKY), sky)
        if is_first and aov_row >= 0:
            for column in range(aov_row + AovColumn.NORMAL, aov_row + AovColumn.COVER + 1):
                aovs[column] = aovs[column] * (1.0 - faded)
    return faded


@simd_kernel
def _find_edges(
    image: Vecs, width: int, height: int, contrast: float, fronts: Ints, slack: float, seen: Floats, edges: Ints
) -> None:
    """Mark pixels that differ from the mean of their neighbours, which a smooth gradient does not.

    slack: that of `Veils`. Unless it is 0, volumes are smooth across a pixel, and only surfaces need more samples.
    """
    in_runs_of(4096)
    for pixel in range(width * height):
        store_run(seen, 4 * pixel, _perceived(_colour(image, pixel)))
    in_runs_of(8)
    for y in range(height):
        for x in range(width):
            at = 4 * (y * width + x)
            twice = 2.0 * load_run(seen, at, 4)
            across = load_run(seen, at - 4 * qd.min(x, 1), 4) + load_run(seen, at + 4 * qd.min(width - 1 - x, 1), 4)
            down = load_run(seen, at - 4 * width * qd.min(y, 1), 4)
            down += load_run(seen, at + 4 * width * qd.min(height - 1 - y, 1), 4)
            most = vmax(vabs(across - twice), vabs(down - twice))
            edges[y * width + x] = qd.select(vmax(vmax(most[0], most[1]), most[2]) > contrast, 1, 0)
            if edges[y * width + x] != 0 and slack > 0.0:
                pixel = y * width + x
                most = _surface_contrast(
                    image, fronts, slack, pixel - qd.min(x, 1), pixel, pixel + qd.min(width - 1 - x, 1)
                )
                above, below = pixel - width * qd.min(y, 1), pixel + width * qd.min(height - 1 - y, 1)
                most = vmax(most, _surface_contrast(image, fronts, slack, above, pixel, below))
                edges[pixel] = qd.select(vmax(vmax(most[0], most[1]), most[2]) > contrast, 1, 0)


@func
def _colour(image: Static, pixel: int) -> Any:
    return qd.Vector([image[pixel][0], image[pixel][1], image[pixel][2], 0.0])


@func
def _perceived(given: Static) -> Any:
    radiance = given
    return qd.sqrt(vmax(radiance, 0.0) / (1.0 + vabs(radiance)))


@func
def _surface_contrast(image: Static, fronts: Static, slack: float, before: int, pixel: int, after: int) -> Any:
    """Return the second difference of three pixels if all had the middle one's veil, or 1 where their depths break."""
    veil, own = (
        numbers(fronts, pixel * Foremost.SIZE + Foremost.VEIL, 4),
        number(fronts, pixel * Foremost.SIZE + Foremost.DEPTH),
    )
    bend, break_ = -2.0 * _perceived(_colour(image, pixel)), 0.0
    for other in qd.static((before, after)):
        beside = numbers(fronts, other * Foremost.SIZE + Foremost.VEIL, 4)
        bend += _perceived(veil + (_colour(image, other) - beside) * vmin(veil[3] / (beside[3] + 1e-4), 4.0))
        break_ += number(fronts, other * Foremost.SIZE + Foremost.DEPTH) - own
    return vabs(bend) + qd.select(qd.abs(break_) > slack, 1.0, 0.0)
