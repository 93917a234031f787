"""The passes that turn a melt's particles into meshes. Nothing in them acts back on a simulation."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.poses import Poses, placed
from vitriol.core.rounding import RoundedFrame
from vitriol.effects.melting.drip_origins import DripOrigins
from vitriol.effects.melting.model import MeltModel
from vitriol.numerics.mesh_query import areas, normals
from vitriol.post.deform.animated import AnimatedMesh
from vitriol.post.deform.deformer import Deformer
from vitriol.post.deform.follow import Follow
from vitriol.post.deform.push import Push
from vitriol.post.deform.refine import refined
from vitriol.post.merge.curvature import Curvature
from vitriol.post.merge.given_pose import GivenPose
from vitriol.post.merge.grafting import Graft
from vitriol.post.merge.marbling import marbled, unpainted
from vitriol.post.merge.merging import Merge
from vitriol.post.merge.palette import Palette
from vitriol.post.merge.splitting import AssetSplit
from vitriol.shading.asset import Asset
from vitriol.shading.materials import Material
from vitriol.shot.clips import Clip, shot_pass

Frames = Callable[[int], dict[str, Mesh]]
_EDGE = 3.0  # The longest edge of a mesh that is to bend, in the liquid's cells.
_LIMB_EDGE = 2.0  # Likewise of a character, whose faces are kept or remade whole.


@dataclass(frozen=True, eq=False)
class Originals:
    """A model's assets at time zero, by the names that a pass stores them under, and the `poses` of each.

    start: when they begin to melt, in seconds.
    character: their animation, if they deform. They are then in its rest pose, and have no `poses`.
    """

    meshes: Mapping[str, Mesh]
    poses: Sequence[Poses | None]
    start: float
    character: Deforming | None = None

    def at(self, time: float) -> np.ndarray:
        """Return each one's transform from where it is at time zero, which stays as it is once the melt starts."""
        return np.array([np.eye(4) if each is None else each.at(min(time, self.start))[0] for each in self.poses])


def labelled(model: MeltModel) -> Mesh:
    """Return a model's mesh with "_asset" and "_wall"."""
    counts = [len(asset.mesh.points) for part in model.parts for asset in part.assets]
    labels = {"_asset": np.repeat(np.arange(len(counts)), counts), "_wall": model.walls}
    return replace(model.mesh, attributes=model.mesh.attributes | labels)


def bendable(model: MeltModel, pushes: Sequence[Push]) -> tuple[Mesh, list[Push]]:
    """Return a `labelled` model with its long edges split, and pushes that fit the new points."""
    mesh, riding = labelled(model), {}
    if model.character is not None:
        return _animated(model.character, mesh, model.cell).mesh, []
    for number, push in enumerate(pushes):
        push(mesh, 0.0)  # Refuses one that is for other points.
        offset = push.offset.world_points - mesh.world_points if isinstance(push.offset, Mesh) else push.offset
        for name, values, axes in (("offset", offset, 2), ("mask", push.mask, 1)):
            if np.ndim(values) == axes:  # type: ignore[arg-type]
                riding[f"_{number} {name}"] = np.asarray(values, np.float32)
    fine = refined(replace(mesh, attributes=mesh.attributes | riding), _EDGE * model.cell)
    kept: dict[str, Any] = dict(fine.attributes)
    fitted = [
        replace(push, **{name: kept.pop(f"_{n} {name}") for name in ("offset", "mask") if f"_{n} {name}" in riding})
        for n, push in enumerate(pushes)
    ]
    return replace(fine, attributes=kept), fitted


@shot_pass
def deform(model: Mesh, originals: Originals, coarse: Clip, liquid: str, filled: float, pushes: list[Push]) -> Frames:
    """Move the model by the coarse melt, which is `filled` at so many seconds, and push its features."""
    first, deformer = _bound(model, coarse, liquid, filled)
    to_zero = np.linalg.inv(originals.at(originals.start))

    def mesh(frame: int) -> dict[str, Mesh]:
        time = coarse.time(frame)
        if deformer is None or frame < first or time <= originals.start:
            points = placed((originals.at(time) @ to_zero)[model.attributes["_asset"]], model.world_points)
            moved = _cold(replace(model, points=(points - model.transform[:3, 3]).astype(np.float32)), model)
            moved.attributes["torn"] = moved.attributes["heat"]
            return {"model": _exported(moved)}
        moved = deformer((melt := coarse[frame][liquid]).particles, attributes=["heat", "molten"])
        for push in pushes:
            moved = push(moved, time)
        # Runny liquid keeps no sculpted detail.
        moved.attributes["torn"] = np.maximum(moved.attributes["torn"], moved.attributes.pop("molten"))
        return RoundedFrame({"model": _exported(moved)}, melt.cell / 32)  # Its faces are far finer than the voxels.

    return mesh


@shot_pass
def deform_character(character: Deforming, rest: Mesh, cell: float, coarse: Clip, liquid: str, filled: float) -> Frames:
    """Move a `labelled` character by its animation, and as it softens by the coarse melt, of voxel size `cell`."""
    animated = _animated(character, rest, cell)
    first, deformer = _bound(animated.mesh, coarse, liquid, filled)

    def mesh(frame: int) -> dict[str, Mesh]:
        time = coarse.time(frame)
        if deformer is None or frame < first:
            moved = _unmelted(animated.at(time), animated.mesh)
            moved.attributes["torn"] = moved.attributes["heat"]
        else:
            moved = animated.blended(deformer(coarse[frame][liquid].particles, ["heat", "molten", "bound"]), time)
            moved.attributes["torn"] = np.maximum(moved.attributes["torn"], moved.attributes.pop("molten"))
        return {"model": _exported(moved)}

    return mesh


@shot_pass
def merge(
    model: Mesh, originals: Originals, cell: float, coarse: Clip, liquid: str, moved: Clip, drips: list[Clip],
    drip_size: float, level: float, paints: list[Material] | None = None,
) -> Frames:  # fmt: skip
    """Join the model, its drips and the pool, which is at the height `level`, and split that into the assets again.

    paints: the assets' materials, if they have a pattern for the melt to carry.
    """
    merger = Merge(
        replace(model, uv=None), cell, crease=_crease(model), walls=model.attributes["_wall"][model.faces[:, 0]]
    )
    follow, meshes = Follow(model, 0.045 * drip_size), list(originals.meshes.values())
    split = AssetSplit(meshes, originals.at(originals.start))
    graft = None if originals.character is None else Graft(model, cell, split)
    whole = [_cold(each, each) for each in meshes]
    for each in whole:
        each.attributes["curvature"] = Curvature(each, cell)(each)
    palette, origins = None, [DripOrigins(each, liquid) for each in drips]
    if paints is not None:
        assets = [Asset(*each) for each in zip(originals.meshes, meshes, paints, strict=True)]
        palette = Palette(assets, originals.at(originals.start), cell)
        whole = [unpainted(each, palette) for each in whole]

    given = None if originals.character is None else GivenPose(meshes, originals.character.mesh.world_points)

    def named(made: list[Mesh]) -> dict[str, Mesh]:
        return dict(zip(originals.meshes, made if given is None else given(made), strict=True))

    @functools.lru_cache(maxsize=5)
    def deformed(frame: int) -> Mesh:
        return moved[frame]["model"]

    def melted(frame: int, particles: Particles) -> list[Mesh]:
        before, now, after = [deformed(max(frame - n, 1)) for n in (2, 1)], deformed(frame), []
        with contextlib.suppress(IndexError):  # The last frames have fewer after them.
            for n in (1, 2):
                after.append(deformed(frame + n))
        running = [(each[frame][liquid], origin) for each, origin in zip(drips, origins, strict=True)]
        carried = [follow(origin(each.particles), now, ["torn"]) for each, origin in running if each.volume]
        for drops in carried:  # The pool takes what reaches it.
            drops.keep((drops["torn"] < 0.3) & (drops.world_positions[:, 1] > level + 0.02 * drip_size))
            if graft is not None:
                drops["bound"] = 0.0
        if palette is None:
            merged = merger(now, carried, liquid=particles, before=before, after=after)
        else:
            merged = marbled(merger, palette, now, particles, carried, before, after)
        return split(merged) if graft is None else graft(merged, now)

    def has_begun(frame: int, melt: Any) -> bool:
        if not melt.ledger["emitted"]:
            return False
        is_cold = graft is not None and melt.volume and (melt.particles.buffer("bound").read() == 1).all()
        return not is_cold or any(each[frame][liquid].volume for each in drips)

    def mesh(frame: int) -> dict[str, Mesh]:
        time = coarse.time(frame)
        if time > originals.start and has_begun(frame, melt := coarse[frame][liquid]):
            made = named(melted(frame, melt.particles))
            return RoundedFrame(made, 2 * cell) if graft is None else made  # A character's cold parts are exact.
        posed = [replace(m, transform=pose @ m.transform) for m, pose in zip(whole, originals.at(time), strict=True)]
        posed = posed if originals.character is None else _in_pose(whole, originals.character.at(time))
        return named(posed)

    return mesh


def _animated(character: Deforming, rest: Mesh, cell: float) -> AnimatedMesh:
    return AnimatedMesh(character, rest, _LIMB_EDGE * cell)


def _bound(model: Mesh, coarse: Clip, liquid: str, filled: float) -> tuple[int, Deformer | None]:
    """Return the first frame that has the liquid and, unless the shot ends before then, the model's deformer."""
    first = math.ceil(filled / coarse.frame_duration + 0.501)
    with contextlib.suppress(IndexError):
        return first, Deformer(model, coarse[first][liquid].particles)
    return first, None


def _exported(mesh: Mesh) -> Mesh:
    return replace(mesh, attributes={name: values for name, values in mesh.attributes.items() if name[0] != "_"})


def _in_pose(assets: Sequence[Mesh], character: Mesh) -> list[Mesh]:
    """Return the assets of a character with the points and velocities that it has."""
    ends = np.cumsum([len(each.points) for each in assets])[:-1]
    columns = np.split(character.points, ends), np.split(character.attributes["velocity"], ends)
    return [
        replace(
            mesh,
            points=points,
            attributes=mesh.attributes | {"velocity": velocity, "bound": np.ones(len(points), np.float32)},
        )
        for mesh, points, velocity in zip(assets, *columns, strict=True)
    ]


def _unmelted(posed: Mesh, rest: Mesh) -> Mesh:
    """Return a character's mesh, which has its velocities, with the other attributes that it will have."""
    added = {"velocity": posed.attributes["velocity"], "bound": np.ones(len(posed.points), np.float32)}
    return replace(posed, attributes=_cold(posed, rest).attributes | added)


def _crease(model: Mesh) -> float:
    """Return the degrees up to which edges are rounded: few if a model is shaded in facets, or it would pop."""
    if "normal" not in model.attributes:
        return 50.0
    corners = model.points[model.faces]
    is_flat = np.abs(np.einsum("fcx,fx->fc", model.attributes["normal"][model.faces], normals(corners))).min(1) > 0.9999
    return 20.0 if np.average(is_flat, weights=areas(corners)) > 0.6 else 50.0


def _cold(mesh: Mesh, rest: Mesh) -> Mesh:
    """Return a mesh with the attributes that it will have once it melts, which a stage needs on every frame."""
    points = rest.world_points.astype(np.float32)
    added = {"rest": points, "velocity": np.zeros_like(points), "heat": np.zeros(len(points), np.float32)}
    return replace(mesh, attributes=mesh.attributes | added)
