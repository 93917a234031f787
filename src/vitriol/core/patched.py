"""A large mesh that differs from frame to frame only in a box, stored so that the rest is on disk once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.mesh import Mesh, faces_near
from vitriol.core.record import record

POINT = "_point"
"""The attribute that numbers a base's points, in rising order, and says which of them a patch's point is nearest to."""


@record("patched")
@dataclass(frozen=True, eq=False)
class Patched:
    """The triangles of `base`, with `patch` in place of those whose "rest" meets a `box`. It is read back as a Mesh."""

    base: Mesh
    box: np.ndarray
    patch: Mesh

    @classmethod
    def from_record(cls, **stored: Any) -> Mesh:
        return cls(**stored).mesh()

    def mesh(self) -> Mesh:
        """Return the two as one, welded where they meet. An attribute that only the patch has is 0 elsewhere."""
        base, patch = self.base, self.patch
        kept = ~faces_near(base.attributes["rest"], base.faces, self.box)
        faces, used = base.faces.compress(kept, 0), np.zeros(len(base.points), bool)
        used[faces] = True
        twin = np.searchsorted(base.attributes[POINT], patch.attributes[POINT]).clip(max=len(used) - 1)
        own = ~(used[twin] & (base.attributes["rest"][twin] == patch.attributes["rest"]).all(1))
        numbers = np.cumsum(used, dtype=np.int32) - 1
        renumbered = np.where(own, numbers[-1] + np.cumsum(own), numbers[twin])

        def joined(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
            first = np.zeros((len(used), *second.shape[1:]), second.dtype) if first is None else first
            return np.concatenate([first.compress(used, 0), second[own]], dtype=first.dtype)

        attributes = {n: joined(base.attributes.get(n), each) for n, each in patch.attributes.items() if n != POINT}
        uv = None if base.uv is None or patch.uv is None else np.concatenate([base.uv.compress(kept, 0), patch.uv])
        faces = np.concatenate([numbers[faces], renumbered[patch.faces]], dtype=np.int32)
        return replace(patch, points=joined(base.points, patch.points), faces=faces, uv=uv, attributes=attributes)
