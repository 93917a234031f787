"""The preview's effect over a plate, from its AOVs and those of the clean set."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.render.aovs import Aovs
from vitriol.render.compositing import catch, holes_in

INTACT = "vitriol_intact"


def with_intact(mesh: Mesh, tolerance: float) -> Mesh:
    """Return a mesh whose attribute `INTACT` is 1 where it is uncut and within so many metres of its "rest"."""
    intact = np.zeros(len(mesh.points), np.float32)
    if np.shape(rest := mesh.attributes.get("rest")) == mesh.points.shape:
        intact = (np.linalg.norm(mesh.world_points - rest, axis=1) < tolerance).astype(np.float32)
    intact *= np.ravel(mesh.attributes.get("cut", 0.0)) < 0.5
    return replace(mesh, attributes={**mesh.attributes, INTACT: intact})


def split_from_set(
    full: Aovs, clean: Aovs, whole: Collection[str], damaged: Collection[str], volumes: Collection[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the light to add to a plate, and what to multiply it by first.

    whole, damaged, volumes: the elements that are all set, that are set where they are `INTACT`, and that are volumes.
    """

    def cover(names: Collection[str]) -> np.ndarray:
        return sum((matte for name, matte in full.mattes.items() if name in names), np.zeros_like(full.alpha))

    held = cover(whole) + np.minimum(full.attributes[INTACT][..., 0], cover(damaged))
    share = np.minimum(held / np.maximum(full.alpha - cover(volumes), 1e-6), 1)[..., None]
    showing = np.clip(held + 1 - full.alpha, 0, 1)
    own_glow = np.minimum(full.lights["emission"], clean.lights["emission"])
    lit = share * (full.beauty - full.lights["volumes"] - full.lights["emission"] + own_glow) + full.backdrop
    before = clean.beauty + clean.backdrop
    caught = catch(lit, np.zeros_like(lit), before, showing, holes_in(full.depth, clean.depth))
    through = caught.shadow * (showing - caught.hole)[..., None]
    return np.maximum(full.beauty + full.backdrop - through * before, 0), through
