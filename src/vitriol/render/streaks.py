"""Drawing particles that are too small for rays to find, by spreading their light along their paths."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.kernels import Floats, Vecs, in_runs_of, kernel, qd
from vitriol.core.look import Camera, Light, Sky
from vitriol.core.maths import triple
from vitriol.core.paint import paint
from vitriol.core.particles import Particles
from vitriol.core.sites import Sites
from vitriol.render.embers import SparkMaterial
from vitriol.render.layers import Layers
from vitriol.render.marching import march
from vitriol.render.paths import Lens, pixel_of
from vitriol.render.preview import Frame, Preview
from vitriol.render.primitives import in_view
from vitriol.render.scene import SceneView
from vitriol.render.tracing import cast

_BATCH = 1 << 14  # Particles at a time.
_MOST_SAMPLES = 128  # Along one streak. Only one that nearly meets the lens wants more.


class StreakedPreview(Preview):
    """A preview that draws the particles that have a `SparkMaterial` as streaks, behind whatever hides them."""

    def __init__(
        self, width: int, height: int, camera: Camera, materials: Mapping[str, Any], lights: Sequence[Light], sky: Sky,
        quality: str = "draft",
    ) -> None:  # fmt: skip
        super().__init__(width, height, camera, materials, lights, sky, quality)
        self._sparks = {name: each for name, each in materials.items() if isinstance(each, SparkMaterial)}
        self._streaks = np.zeros((height, width, 3), np.float32)

    def radiance(self, frame: Frame, time: float = 0.0) -> np.ndarray:
        return super().radiance(frame, time) + self._streaks

    def layers(self, frame: Frame, time: float = 0.0, attributes: Mapping[str, int] | None = None) -> Layers:
        layers = super().layers(frame, time, attributes)
        lights = layers.lights | {"emission": layers.lights["emission"] + self._streaks}
        return dataclasses.replace(layers, beauty=layers.beauty + self._streaks, lights=lights)

    def _lit(self, frame: Frame, time: float, in_layers: bool) -> SceneView:
        view = super()._lit({name: each for name, each in frame.items() if name not in self._sparks}, time, in_layers)
        self._streaks.fill(0)
        for name in sorted(self._sparks.keys() & frame.keys()):
            if not isinstance(particles := frame[name], Particles):
                raise VitriolError(
                    f"'{name}' is a {type(particles).__name__}, and the look of embers is for particles."
                )
            if len(particles):
                self._draw(view, name, particles, time)
        return view

    def _draw(self, view: SceneView, name: str, particles: Particles, time: float) -> None:
        material, matrix, lens = self._sparks[name], self._scene.to_view.copy(), self._paths.lens
        matrix[:3, 3] += matrix[:3, :3] @ particles.origin
        centres = in_view(name, particles.buffer("position").read(), matrix)
        moves = in_view(name, particles.buffer("velocity").read(), np.eye(4) * material.shutter * matrix[0, 0])
        light = paint(name, material, Sites(particles, time), ["emission"])["emission"]
        depths = 1 - centres @ lens.read()[Lens.BACK :][:3]
        # At most 0.7 of a pixel between samples, so that a streak shows no beads.
        pixels = np.linalg.norm(moves, axis=1) / (np.maximum(depths, 1e-3) * lens.read()[Lens.PIXEL])
        counts = np.minimum(pixels / 0.7 + 1, _MOST_SAMPLES).astype(int) * (light.any(1) & (depths > 0))
        for first in range(0, len(counts), _BATCH):
            each = counts[first : first + _BATCH]
            which = np.repeat(np.arange(first, first + len(each)), each)
            along = (np.arange(len(which)) - np.repeat(each.cumsum() - each, each) + 0.5) / counts[which] - 0.5
            points = (centres[which] + along[:, None] * moves[which]).astype(np.float32)
            shares = (light[which] / counts[which, None]).astype(np.float32)
            size = float(particles.radius * matrix[0, 0]), self.width, self.height
            _spread(view, lens.constant, points, shares, len(which), *size, self._streaks.reshape(-1))


@kernel
def _spread(
    scene: SceneView, lens: Floats, points: Vecs, light: Vecs, count: int, radius: float, width: int, height: int,
    image: Floats,
) -> None:  # fmt: skip
    in_runs_of(256)
    for n in range(count):
        eye, passed = triple(lens, Lens.BACK), 0.0
        x, y = pixel_of(lens, points[n])
        if 1.0 - points[n].dot(eye) > 0.01 and -8.0 < x < width + 8.0 and -8.0 < y < height + 8.0:
            length = (points[n] - eye).norm()
            direction = (points[n] - eye) / length
            _hit, distance, _u, _v, _clear, _glow = cast(scene, eye, direction, 0, True, 0.0)
            if distance > length - radius:
                _added, through = march(scene, eye, direction, length, 2.0, 0.5, image, -1)
                passed = through
        light[n] = light[n] * passed
    qd.loop_config(serialize=True)  # One order of sums, for any number of threads.
    for n in range(count):
        if light[n].max() > 0.0:
            x, y = pixel_of(lens, points[n])
            seen = radius / ((1.0 - points[n].dot(triple(lens, Lens.BACK))) * lens[Lens.PIXEL])
            # A bell this wide sums to the same wherever it lies among the pixels, so nothing twinkles.
            variance = 0.3 + 0.25 * seen * seen
            reach = 3.5 * qd.sqrt(variance)
            for row in range(qd.max(int(y - reach), 0), qd.min(int(y + reach) + 1, height)):
                for column in range(qd.max(int(x - reach), 0), qd.min(int(x + reach) + 1, width)):
                    away = (column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2
                    share = 0.5 * seen * seen / variance * qd.exp(-0.5 * away / variance)
                    for channel in qd.static(range(3)):
                        at = 3 * (row * width + column) + channel
                        image[at] = image[at] + share * light[n][channel]
