"""From radiance to the pixels of a picture."""

import numpy as np

from vitriol.core.kernels import Ints, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import eased


def develop(radiance: np.ndarray) -> np.ndarray:
    """Return (height, width, 3) linear radiance as tone-mapped, dithered uint8 sRGB."""
    height, width = radiance.shape[:2]
    packed = np.empty(height * width, np.int32)
    _develop(np.ascontiguousarray(radiance, np.float32).reshape(-1, 3), width, height, packed)
    return np.ascontiguousarray(packed.view(np.uint8).reshape(height, width, 4)[..., :3])


@func
def _fieriness(tint: Vec) -> float:
    """Return from 0 to 1 how far a colour whose largest channel is 1 is a strong red or orange."""
    strength = qd.max(tint[0] - tint[2], 0.0)
    yellowness = (tint[1] - tint[2]) / (strength + 1e-6)
    return eased(1.6 * strength - 0.3) * eased(8.0 * yellowness + 1.0) * eased(4.0 - 4.0 * yellowness)


@kernel
def _develop(radiance: Vecs, width: int, height: int, packed: Ints) -> None:
    in_runs_of(1024)
    for pixel in range(width * height):
        colour = qd.min(qd.max(radiance[pixel], 0.0), 1e6)
        # The curve acts on the brightest channel and the others keep their ratio to it, which keeps the hue.
        peak = colour.max() + 1e-9
        toe = 1.2 * peak * (peak + 0.015) / (peak + 0.04)
        shown = toe / qd.sqrt(1.0 + toe * toe)
        tint = colour / peak
        fiery = _fieriness(tint)
        # A camera's red fills first, and its green goes on rising: fire runs from red through orange to yellow.
        over = qd.max(peak - 0.6, 0.0)
        drive = fiery * over * over / (over + 0.6)
        tint[1] += (1.0 - tint[1]) * (1.0 - (1.0 + 0.24 * drive * qd.max(tint[1] - tint[2] + 0.02, 0.0)) ** -2)
        tint[2] /= 1.0 + 0.6 * drive / (1.0 + 0.1 * drive)  # Or what lies behind a flame would turn it pink.
        # Only what is several times brighter than white bleaches, as a highlight does on film. Fire does so last.
        bleach = peak * peak / (peak * peak + 60.0 + 1300.0 * fiery * fiery)
        colour = shown * (tint * (1.0 - bleach) + bleach)
        encoded = qd.select(colour < 0.0031308, 12.92 * colour, 1.055 * qd.max(colour, 1e-3) ** (1 / 2.4) - 0.055)
        # Roberts's R2 sequence: an even dither that is the same in every frame.
        dither = 0.7548777 * (pixel % width) + 0.5698403 * (pixel // width)
        code = qd.min(qd.cast(255.0 * encoded + 0.998 * (dither - qd.floor(dither)), qd.i32), 255)
        packed[pixel] = code[0] | code[1] << 8 | code[2] << 16
