"""The preview's effect over a plate, from its AOVs and those of the clean set."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from vitriol.core.mesh import Mesh
from vitriol.render.aovs import Aovs
from vitriol.render.compositing import catch, holes_in, through_liquid

INTACT = "vitriol_intact"


def with_intact(mesh: Mesh, original: Mesh | None, tolerance: float) -> Mesh:
    """Return a mesh whose attribute `INTACT` is 1 where it is uncut and within so many metres of its "rest".

    One that has no "rest", such as a free body, is intact while all of it is that near its `original`.
    """
    intact = np.zeros(len(mesh.points), np.float32)
    if (rest := mesh.attributes.get("rest")) is not None and rest.shape == mesh.points.shape:
        intact = (np.linalg.norm(mesh.world_points - rest, axis=1) < tolerance).astype(np.float32)
    elif original is not None and original.points.shape == mesh.points.shape:
        intact[:] = (np.linalg.norm(mesh.world_points - original.world_points, axis=1) < tolerance).all()
    intact *= np.ravel(mesh.attributes.get("cut", 0.0)) < 0.5
    return replace(mesh, attributes={**mesh.attributes, INTACT: intact})


def split_from_set(
    full: Aovs, clean: Aovs, whole: Collection[str], damaged: Collection[str], kinds: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the light to add to a plate, and what to multiply it by first.

    whole, damaged: the elements that are all set, and that are set where they are `INTACT`.
    kinds: that of each element's material.
    """
    volumes, liquids = ([name for name in kinds if kinds[name] == kind] for kind in ("volume", "liquid"))

    def cover(names: Collection[str], aovs: Aovs = full) -> np.ndarray:
        return sum((matte for name, matte in aovs.mattes.items() if name in names), np.zeros_like(full.alpha))

    held = cover(whole) + np.minimum(full.attributes[INTACT][..., 0], cover(damaged))
    surfaces = np.maximum(full.alpha - cover(volumes), 1e-6)
    showing = np.clip(held + 1 - full.alpha, 0, 1)
    own_glow = np.minimum(full.lights["emission"], clean.lights["emission"])
    light = (full.beauty - full.lights["volumes"] - full.lights["emission"] + own_glow) / surfaces[..., None]
    lit = light * np.minimum(held, surfaces)[..., None] + full.backdrop
    before = clean.beauty + clean.backdrop
    caught = catch(lit, np.zeros_like(lit), before, showing, holes_in(full.depth, clean.depth))
    through = caught.shadow * (showing - caught.hole)[..., None]
    wet, may_go = np.minimum(cover(liquids), surfaces), cover(clean.mattes.keys() - set(whole), clean) > 0
    through += through_liquid(light * wet[..., None], before, wet, may_go)
    return np.maximum(full.beauty + full.backdrop - through * before, 0), through
