"""How a run's pictures change from frame to frame, against what its velocities predict.

    python validation/flicker.py out/lava --frames 30-60 --threads 1
    python validation/flicker.py out/acid --frames 40-46 --size 1280x720 --crop 400,100,480,560 --shutter 0

It draws the frames with the preview, moves each along its motion vectors, and compares it with the next. For each
element it prints, in levels of 255:

    change    from one frame to the next at the same pixel
    residual  what is left of that once the motion is taken out. Flicker, popping and sliding patterns are in here
    detail    the contrast between neighbouring pixels, which falls where a pattern blurs
    streak    how far that contrast lies along one direction, in per cent
    level     its brightness

A pop is a frame whose residual stands far over those round it. A pulse is any figure but the change that repeats,
as on every keyframe; it takes about three periods to find one. Flames burn as they go and liquids refract, so their
residuals are never small: compare before and after a change.

In RUN/flicker, or --out, it writes strip.png (consecutive frames at full size, round the worst one or from --strip on),
residual.png (the same frames' residuals, four times as bright) and flicker.json (every frame's figures).
"""

import argparse
import functools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage, stats

import vitriol as vt
from vitriol.core.tracks import transformed
from vitriol.render.motion.shutter import projection
from vitriol.render.preview import picture_of
from vitriol.shot.output.previewing import SIZES, Renderers
from vitriol.shot.output.shutters import Shutters
from vitriol.shot.reading import Run, camera_of

FIGURES = ("change", "residual", "detail", "streak", "level")
FEWEST_PIXELS = 30
LEAST_SWING = {"residual": 0.25, "detail": 0.06, "streak": 0.06, "level": 0.04}  # Of a pulse that shows, over the mean.


@dataclass(frozen=True)
class Drawn:
    """A picture, and for each element its share of each pixel and the pixels right and down that it goes in a frame.

    glow: the picture of the volumes alone. Those named in `volumes` are judged by it, since the set shows through them.
    """

    picture: np.ndarray
    glow: np.ndarray
    volumes: Collection[str]
    shares: Mapping[str, np.ndarray]
    vectors: Mapping[str, np.ndarray]


def drawn_frames(run: Run, frames: Iterable[int], size: tuple[int, int], shutter: float | None) -> Iterator[Drawn]:
    camera, step = camera_of(run), run.take.frame_duration
    renderers = Renderers(run.delivery, size, camera, run.take.quality)
    exposures, whole = (Shutters(camera, step, len(run), run.frame, frames) for frames in (shutter, 1.0))
    for frame in frames:
        shown, preview = renderers.visible(run.frame(frame)), renderers.at(frame * step)
        aovs = preview.layers(shown, frame * step, {}, exposures.at(frame, shown))
        surfaces = preview.vectors(whole.at(frame, shown))
        radiance = aovs.beauty + aovs.backdrop
        glow = (aovs.lights["volumes"].sum(2) / (radiance.sum(2) + 1e-6)).clip(0, 1)
        shares, vectors = {}, {}
        for name, element in shown.items():
            matte = aovs.mattes.get(name, 0 * glow)
            if isinstance(element, vt.Mesh):
                shares[name] = matte * (matte > 0.6)  # Where less of it shows, the vector may be another's.
                vectors[name] = np.zeros((*glow.shape, 2)) if surfaces is None else surfaces
            else:
                there, vectors[name] = splatted(*samples_of(element), camera, frame * step, step, size)
                shares[name] = np.maximum(matte, there * (glow if isinstance(element, vt.Volume) else not matte.any()))
        volumes = [name for name, element in shown.items() if isinstance(element, vt.Volume)]
        shares = {name: each for name, each in shares.items() if each.any()}
        yield Drawn(picture_of(radiance), picture_of(aovs.lights["volumes"]), volumes, shares, vectors)


def samples_of(element: vt.Particles | vt.Volume) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the places, velocities and weights of particles, or of the voxels that show."""
    if isinstance(element, vt.Particles):
        return element.world_positions, element["velocity"], np.ones(len(element))
    places, weights = [np.zeros((0, 3))], [np.zeros(0)]
    for grid in (element.grids.get(name) for name in ("density", "flame", "fuel")):
        if isinstance(grid, vt.Field) and len(grid.tiles):
            filled = np.flatnonzero(grid.values[1024:] > 0.01 * grid.values.max()) + 1024
            places.append(grid.positions(filled))
            weights.append(grid.values[filled] / grid.values[filled].sum())
    points, wind = np.concatenate(places), element.grids.get("vel")
    velocities = np.stack([part.sample(points) for part in wind], 1) if isinstance(wind, tuple) else 0 * points
    return points, velocities, np.concatenate(weights)


def splatted(
    places: np.ndarray, velocities: np.ndarray, weights: np.ndarray, camera: vt.Camera, time: float, step: float,
    size: tuple[int, int],
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Return which pixels have samples near them, and those samples' mean motion vector."""

    def seen(shift: float) -> np.ndarray:
        x, y, z = transformed(projection(camera.at(time + shift)), places + shift * velocities).T
        return np.divide(size, 2)[:, None] + size[1] / 2 * np.array([x, -y]) / np.maximum(-z, 1e-9)

    (x, y), moves = seen(0), seen(step / 2) - seen(-step / 2)
    inside = (x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1])
    pixels = y[inside].astype(int) * size[0] + x[inside].astype(int)
    total, *sums = (
        ndimage.gaussian_filter(np.bincount(pixels, each[inside], size[0] * size[1]).reshape(size[::-1]), size[1] / 150)
        for each in (weights, *(weights * moves))
    )
    return total > 0, np.stack(sums, 2) / (total[..., None] + 1e-30)


def compared(before: Drawn, after: Drawn) -> tuple[dict[str, dict[str, float]], np.ndarray]:
    """Return each element's `FIGURES` on the later frame, and a picture of the residuals."""

    @functools.cache
    def images(is_volume: bool) -> tuple[np.ndarray, ...]:
        old, new = ((each.glow if is_volume else each.picture).astype(np.float32) for each in (before, after))
        splines = np.array([ndimage.spline_filter(old[..., k], mode="nearest") for k in range(3)])
        return old, new, splines, new.mean(2), np.abs(ndimage.laplace(new.mean(2))) / 4, coherence(new.mean(2))

    residuals, found = np.zeros(after.picture.shape[:2], np.float32), {}
    for name in sorted(before.shares.keys() & after.shares.keys()):
        old, new, splines, grey, detail, streak = images(name in after.volumes)
        here = np.nonzero(after.shares[name] > 0.02)
        arriving = after.vectors[name][here].T[::-1]
        leaving = np.array([read(before.vectors[name][..., k], here - arriving) for k in (1, 0)])
        source = here - (arriving + leaving) / 2
        # What has just come into view is not flicker, nor is what something else covers.
        weights = (after.shares[name][here] * read(before.shares[name], source)) ** 2
        if weights.sum() < FEWEST_PIXELS:
            continue
        moved = np.stack([ndimage.map_coordinates(s, source, mode="nearest", prefilter=False) for s in splines], 1)
        residual = np.abs(new[here] - moved).mean(1)
        residuals[here] = np.maximum(residuals[here], np.sqrt(weights) * residual)
        values = np.abs(new[here] - old[here]).mean(1), residual, detail[here], streak[here], grey[here]
        found[name] = {figure: float(np.average(v, weights=weights)) for figure, v in zip(FIGURES, values, strict=True)}
    return found, residuals


def coherence(grey: np.ndarray) -> np.ndarray:
    """Return from 0 to 100 how unequal the structure tensor's eigenvalues are, over a hundredth of the height."""
    y, x = np.gradient(grey)
    xx, yy, xy = (ndimage.gaussian_filter(each, len(grey) / 100) for each in (x * x, y * y, x * y))
    return 100 * np.hypot(xx - yy, 2 * xy) / (xx + yy + 1)


def read(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(image, places, order=1)


def pops(residuals: np.ndarray) -> list[int]:
    """Return which of some consecutive residuals are over a level and over 1.75 times the median of those near."""
    near = [np.delete(residuals[max(n - 3, 0) : n + 4], min(n, 3)) for n in range(len(residuals))]
    return [n for n, each in enumerate(near) if len(each) > 1 and residuals[n] > 1.75 * np.median(each) + 1]


def pulse(values: np.ndarray, least: float) -> tuple[int, float] | None:
    """Return the period in frames with which some values repeat about their trend, and their swing over their mean."""
    steps, relative, found = np.arange(len(values)), np.log(values + 0.25), []
    trend = np.vander(np.linspace(-1, 1, len(values)), 4)

    def unexplained(basis: np.ndarray) -> tuple[float, np.ndarray]:
        fit = np.linalg.lstsq(basis, relative)[0]
        return float(((basis @ fit - relative) ** 2).sum()) + 1e-12, fit

    for period in (periods := range(2, len(values) // 2 - 1)):
        left, fit = unexplained(np.column_stack([steps[:, None] % period == np.arange(1, period), trend]))
        spare = len(values) - period - 3
        chance = stats.f.sf((unexplained(trend)[0] / left - 1) * spare / (period - 1), period - 1, spare)
        if chance * len(periods) < 1e-3 and (swing := float(np.ptp([0, *fit[: period - 1]]))) > least:
            found.append((chance, period, swing))
    return min(found)[1:] if found else None


def findings(figures: Mapping[int, Mapping[str, float]]) -> list[str]:
    """Return the pops and pulses in an element's figures by frame, over its longest run of frames."""
    numbers = np.array(sorted(figures))
    numbers = max(np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1), key=len)
    series = {figure: np.array([figures[n][figure] for n in numbers]) for figure in FIGURES}
    notes = [f"pops on {numbers[n]}" for n in pops(series["residual"])]
    for figure, least in LEAST_SWING.items():
        if found := pulse(series[figure], least):
            notes.append(f"{figure} pulses by {found[1]:.0%} every {found[0]} frames")
    return notes


def side_by_side(pictures: list[np.ndarray]) -> Image.Image:
    """Return pictures at full size, in rows of up to 2000 pixels."""
    across = min(max(2000 // pictures[0].shape[1], 1), len(pictures))
    padded = pictures + [0 * pictures[0]] * (-len(pictures) % across)
    return Image.fromarray(np.vstack([np.hstack(padded[n : n + across]) for n in range(0, len(padded), across)]))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--frames", metavar="FIRST-LAST", type=lambda text: [int(n) for n in text.split("-", 1)])
    parser.add_argument("--size", metavar="WxH", type=lambda text: tuple(int(n) for n in text.split("x", 1)))
    parser.add_argument("--crop", metavar="X,Y,W,H", type=lambda text: [int(n) for n in text.split(",", 3)])
    parser.add_argument("--shutter", type=float, help="in frames; by default, the camera's")
    parser.add_argument("--strip", type=int, metavar="FRAME", help="the strip's first frame")
    parser.add_argument("--count", type=int, default=6, help="the strip's frames")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--out", type=Path)
    given = parser.parse_args(arguments)
    run = vt.open_run(given.run)
    start, end = run.take.number(1), run.take.number(len(run))
    first, last = (given.frames[0], given.frames[-1]) if given.frames else (start, end)
    if not start <= first < last <= end:
        parser.error(f"--frames must be two or more of the run's, from {start} to {end}")
    if given.threads:
        vt.use_device("cpu", given.threads)
    size = given.size or SIZES[run.take.quality]
    x, y, width, height = given.crop or (0, 0, *size)
    figures: dict[str, dict[int, dict[str, float]]] = {}
    pictures, residuals, before = [], [], None
    frames = drawn_frames(run, range(first - start + 1, last - start + 2), size, given.shutter)
    for number, after in enumerate(frames, first):
        found, residual = compared(before, after) if before else (dict[str, dict[str, float]](), np.zeros(size[::-1]))
        for name, each in found.items():
            figures.setdefault(name, {})[number] = each
        pictures.append(after.picture[y : y + height, x : x + width])
        residuals.append((4 * residual[y : y + height, x : x + width]).clip(0, 255).astype(np.uint8))
        before = after

    print(f"{'':24}" + "".join(f"{figure:>9}" for figure in FIGURES))
    for name, rows in figures.items():
        means = "".join(f"{np.mean([row[figure] for row in rows.values()]):9.2f}" for figure in FIGURES)
        print(f"{name:24}{means}  {'; '.join(findings(rows))}".rstrip())
    totals = np.array([each.mean() for each in residuals[1:]])
    worst = 1 + int(np.argmax(totals / (ndimage.median_filter(totals, 7, mode="mirror") + 1e-3)))
    at = worst - given.count // 2 if given.strip is None else given.strip - first
    at = max(min(at, len(pictures) - given.count), 0)
    (out := given.out or given.run / "flicker").mkdir(parents=True, exist_ok=True)
    for name, images in {"strip": pictures, "residual": residuals}.items():
        side_by_side(images[at : at + given.count]).save(out / f"{name}.png")
    (out / "flicker.json").write_text(json.dumps(figures, indent=1))
    print(f"{out / 'strip.png'} begins at frame {first + at}.")


if __name__ == "__main__":
    main()
