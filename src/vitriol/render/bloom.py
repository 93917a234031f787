"""The glow that a lens spreads round what is much brighter than white."""

import numpy as np
from PIL import Image
from scipy import ndimage

_THRESHOLD = 1.5  # About the most that a white surface reaches under the default lights.
_CEILING = 12.0  # A glint can be thousands of times white, and its glow would flash from frame to frame.
_HALOS = ((180, 0.03), (60, 0.025), (20, 0.025))  # The rows at which each is blurred, and its share of the light.


def with_bloom(radiance: np.ndarray) -> np.ndarray:
    """Return (height, width, 3) radiance with a glow added, whose size is a share of the picture's height."""
    peak = np.maximum(np.maximum(radiance[..., 0], radiance[..., 1]), radiance[..., 2])
    if not peak.max() > _THRESHOLD:
        return radiance
    over = np.clip(peak - _THRESHOLD, 0, 1e6)
    share = over / (1 + over / _CEILING) / np.maximum(peak, _THRESHOLD)
    height, width = peak.shape
    result = radiance.copy()
    for channel in range(3):
        bright, halos = radiance[..., channel] * share, []
        for rows, strength in _HALOS:
            bright = _resized(bright, min(rows, height), max(round(width * min(rows / height, 1)), 1))
            halos.append(strength * ndimage.gaussian_filter(bright, 1.3 * len(bright) / rows, mode="constant"))
        glow = halos.pop()
        for halo in reversed(halos):
            glow = halo + _resized(glow, *halo.shape)
        result[..., channel] += _resized(glow, height, width)
    return result


def _resized(plane: np.ndarray, rows: int, columns: int) -> np.ndarray:
    return np.asarray(Image.fromarray(plane).resize((columns, rows), Image.Resampling.BILINEAR))
