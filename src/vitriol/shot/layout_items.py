"""What `vitriol layout` draws of a shot's set-up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.geometry.shapes import Shape

Kind = Literal["substance", "source", "arc", "mask", "path", "limit", "voxel"]


@dataclass(frozen=True, eq=False)
class LayoutItem:
    """A piece of guide geometry, in the world at time zero.

    label: a part's substance, which is empty for an inert collider; otherwise what the item is or belongs to.
    shape: (n, 3) points for an arc or a path. A voxel is a box of its size, where the action is.
    """

    kind: Kind
    label: str
    shape: Mesh | Shape | np.ndarray
