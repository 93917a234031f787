"""The shadow catcher: what an effect changes in a plate, from renders of the set with it and without.

This is differential rendering (Debevec 1998). Light that the effect takes away is a ratio, which keeps the plate's
detail. Light that it gives is a sum, since a ratio could not light a set that is dark.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_BRIGHTEST = 4.0  # The most by which a plate is multiplied, where a hole lets light into a shadow.
_DEEPER = 0.003  # The share of its distance by which a surface must give way, to be a hole.


@dataclass(frozen=True)
class Caught:
    """The set's part of a picture. The whole is the effect, plus `cast` and `fill`, over the plate times `shadow`.

    hole: the alpha of `fill`, which is the set as rendered where the plate hides it behind something that has gone.
    """

    shadow: np.ndarray
    cast: np.ndarray
    fill: np.ndarray
    hole: np.ndarray


def catch(lit: np.ndarray, glow: np.ndarray, clean: np.ndarray, showing: np.ndarray, holes: np.ndarray) -> Caught:
    """Compare a set under an effect with the `clean` one. Colours are (height, width, 3), and the others have one.

    lit, glow: the light that reaches the camera from the set and the sky: by its own lights, and by the effect's.
    showing: one less the effect's alpha.
    holes: as `holes_in` gives them.
    """
    under, kept = clean * showing[..., None], 1 - holes[..., None]
    faint = (
        _faint(clean) + 0.02 * np.abs(clean) * (1 - showing[..., None]) ** 8
    )  # Where little shows, a ratio is noise.
    shadow = np.clip((lit + faint) / (np.maximum(under, 0) + faint), 0, _BRIGHTEST)
    cast = glow + np.maximum(lit - under * shadow, 0)
    return Caught(np.where(kept > 0, shadow, np.float32(1)), kept * cast, (1 - kept) * (lit + glow), holes * showing)


def through_liquid(light: np.ndarray, clean: np.ndarray, cover: np.ndarray, damaged: np.ndarray) -> np.ndarray:
    """Return the share of the plate that shows through clear liquid, unbent. It stands for that share of `clean`.

    light: what the set's own lights send from the liquid, of which all beyond the clean set's is a highlight.
    cover: the liquid's. damaged: where the plate has a part that may be gone, and so must not show.
    """
    allowed = 1 - _dilated(damaged, 3)
    tint = (light + _faint(clean) * cover[..., None]) / (np.maximum(clean, 0) + _faint(clean))
    return np.clip(tint, 0, cover[..., None]) * allowed[..., None]


def _faint(clean: np.ndarray) -> float:
    """Return the light below which a set counts as black. There the plate stays as it is."""
    return 1e-3 * float(np.abs(clean).mean()) + 1e-12


def holes_in(depth: np.ndarray, clean_depth: np.ndarray) -> np.ndarray:
    """Return from 0 to 1 where a picture sees past the clean set, with a soft margin. A depth of 0 is no surface."""
    now, before = (np.where(each > 0, each, np.float32(1e30)) for each in (depth, clean_depth))
    gone = now > ndimage.maximum_filter(before, 3) * (1 + _DEEPER)
    return _dilated(gone, 7)


def _dilated(mask: np.ndarray, width: int) -> np.ndarray:
    """Return a matte of a mask, dilated by a square so many pixels wide, with a soft edge. It is exact at 0 and 1."""
    return ndimage.uniform_filter(ndimage.maximum_filter(mask, width) * 9.0, 3).round().astype(np.float32) / 9
