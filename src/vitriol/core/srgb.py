"""Decoding the sRGB colours that images and models hold."""

import numpy as np


def from_srgb(srgb: np.ndarray) -> np.ndarray:
    """Return sRGB values from 0 to 1 as linear ones."""
    return np.where(srgb < 0.04045, srgb / 12.92, ((np.abs(srgb) + 0.055) / 1.055) ** 2.4)
