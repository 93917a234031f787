"""From radiance to the pixels of a picture."""

import numpy as np

from vitriol.core.kernels import Ints, Vecs, in_runs_of, kernel, qd


def develop(radiance: np.ndarray) -> np.ndarray:
    """Return (height, width, 3) linear radiance as tone-mapped, dithered uint8 sRGB."""
    height, width = radiance.shape[:2]
    packed = np.empty(height * width, np.int32)
    _develop(np.ascontiguousarray(radiance, np.float32).reshape(-1, 3), width, height, packed)
    return np.ascontiguousarray(packed.view(np.uint8).reshape(height, width, 4)[..., :3])


@kernel
def _develop(radiance: Vecs, width: int, height: int, packed: Ints) -> None:
    in_runs_of(1024)
    for pixel in range(width * height):
        colour = qd.min(qd.max(radiance[pixel], 0.0), 1e6)
        # The curve acts on the brightest channel and the others keep their ratio to it, which keeps the hue.
        peak = colour.max() + 1e-9
        toe = 1.2 * peak * (peak + 0.015) / (peak + 0.04)
        shown = toe / qd.sqrt(1.0 + toe * toe)
        # Only what is several times brighter than white bleaches, as a highlight does on film.
        bleach = peak * peak / (peak * peak + 60.0)
        tint = colour / peak
        # A camera's red fills first, which takes bright fire from red through orange to yellow.
        if colour[0] > colour[1] > colour[2]:
            over = qd.max(peak - 0.7, 0.0)
            filled = 1.0 - qd.exp(-0.75 * over * over / (over + 0.7) * (tint[1] - tint[2]))
            tint[1] += (1.0 - tint[1]) * filled
            bleach *= 1.0 - (1.0 - colour[2] / colour[1]) * (1.0 - bleach**3 * filled)
        colour = shown * (tint * (1.0 - bleach) + bleach)
        encoded = qd.select(colour < 0.0031308, 12.92 * colour, 1.055 * qd.max(colour, 1e-3) ** (1 / 2.4) - 0.055)
        # Roberts's R2 sequence: an even dither that is the same in every frame.
        dither = 0.7548777 * (pixel % width) + 0.5698403 * (pixel // width)
        code = qd.min(qd.cast(255.0 * encoded + 0.998 * (dither - qd.floor(dither)), qd.i32), 255)
        packed[pixel] = code[0] | code[1] << 8 | code[2] << 16
