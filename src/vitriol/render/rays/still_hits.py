"""The first hits of a fixed camera's rays on a set that stands still, kept from one frame to the next.

Such rays always meet the still elements first and then the others, so a kept hit is the one that tracing would find.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from vitriol.core.compute.kernels import Buffer, Ints, in_runs_of, qd, simd_kernel
from vitriol.render.rays.queue import Ray, Rays
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView, StillSplit


class StillHits:
    """The hits of the batches of rays that are the same in every frame."""

    def __init__(self) -> None:
        self._split: StillSplit | None = None
        self._kept: dict[Hashable, Buffer] = {}

    def begin(self, split: StillSplit | None) -> None:
        """Start a frame. An element is stored anew, with another link, if it or the camera has changed."""
        before, now = ([*map(id, each.branches)] if each else [] for each in (self._split, split))
        self._split, self._kept = split, self._kept if before == now else {}

    def trace(self, scene: SceneView, rays: Rays, count: int, batch: Hashable | None) -> None:
        """Trace rays to the nearest surfaces. `batch` names them, if they recur."""
        if self._split is not None and batch is not None:
            if batch in self._kept:
                _restore(self._kept[batch].constant, count, rays.records)
            else:
                trace(replace(scene, everything=self._split.still), rays, count, 1, through_liquid=False)
                _keep(rays.records.constant, count, kept := Buffer.empty(4 * count, np.int32))
                self._kept[batch] = kept
            scene = replace(scene, everything=self._split.others)
        trace(scene, rays, count, 1, through_liquid=False)


@simd_kernel
def _keep(rays: Ints, count: int, kept: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        for k in qd.static(range(4)):
            kept[4 * n + k] = rays[n * Ray.SIZE + (Ray.DISTANCE, Ray.HIT, Ray.U, Ray.V)[k]]


@simd_kernel
def _restore(kept: Ints, count: int, rays: Ints) -> None:
    in_runs_of(4096)
    for n in range(count):
        for k in qd.static(range(4)):
            rays[n * Ray.SIZE + (Ray.DISTANCE, Ray.HIT, Ray.U, Ray.V)[k]] = kept[4 * n + k]
