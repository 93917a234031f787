"""The colour of a black body."""

import functools
from enum import IntEnum

import numpy as np

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.render.heap import triple

_SECOND_RADIATION_CONSTANT = 1.438777e7  # In nm K.
_XYZ_TO_REC709 = np.array([[3.24097, -1.53738, -0.49861], [-0.96924, 1.87597, 0.04156], [0.05563, -0.20398, 1.05697]])
LUMINANCE = np.array([0.2126, 0.7152, 0.0722])
"""The share that each channel has in luminance."""

# Wyman, Sloan and Shirley's fit to the CIE 1931 observer: (height, peak, width below, width above) in nm.
_LOBES = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)


class Hues(IntEnum):
    """The table's rows are even in 1 / temperature, in which hue changes evenly."""

    ROWS = 256
    COLDEST = 600  # In kelvin, for the last row.


@functools.cache
def hue_table() -> np.ndarray:
    """Return the flat table of linear Rec. 709 colours with a luminance of 1 that `hue` reads."""
    nm = np.arange(380.0, 781.0, 2.0)
    observer = [
        sum(
            height * np.exp(-0.5 * ((nm - peak) / np.where(nm < peak, *widths)) ** 2) for height, peak, *widths in lobes
        )
        for lobes in _LOBES
    ]
    coldness = np.maximum(np.linspace(0, 1 / Hues.COLDEST, Hues.ROWS), 1e-9)
    spectra = nm**-5 / np.expm1(_SECOND_RADIATION_CONSTANT * coldness[:, None] / nm)
    colours = np.maximum(spectra @ np.transpose(observer) @ _XYZ_TO_REC709.T, 0)
    return (colours / (colours @ LUMINANCE)[:, None]).astype(np.float32).ravel()


@func
def hue(table: Static, kelvin: float) -> Vec:
    """Return a black body's colour, with a luminance of 1."""
    place = qd.min(float(Hues.COLDEST) / kelvin, 0.9999) * (Hues.ROWS - 1)
    row = int(place)
    return triple(table, 3 * row) * (row + 1 - place) + triple(table, 3 * row + 3) * (place - row)
