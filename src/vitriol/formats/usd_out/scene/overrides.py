"""The attributes that turn one of the user's prims into what an effect has left of it."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vitriol.core.deforming import GIVEN
from vitriol.core.maths import unit
from vitriol.core.mesh import CUT_REST, Mesh
from vitriol.core.poses import Poses
from vitriol.core.tracks import transformed
from vitriol.formats.meshes import join_meshes
from vitriol.formats.usd_modules import UsdGeom
from vitriol.formats.usd_out.attributes import UsdAttribute, extent_of
from vitriol.formats.usd_out.compacting import shading_rounded
from vitriol.formats.usd_out.scene.binding import SLOT, divided
from vitriol.formats.usd_out.scene.locations import Location
from vitriol.formats.usd_out.scene.marks import PAINTS, SHADER_INPUTS, UNMARKED_VALUES, Painter, has_marks, new_faces
from vitriol.formats.usd_out.scene.matching import PrimSurface
from vitriol.formats.usd_out.scene.placing import PrimSpace
from vitriol.formats.usd_out.scene.polygons import NORMALS, Polygons, Primvar, deforms, is_animated, read_polygons
from vitriol.formats.usd_out.scene.restoring import STORED, Restored, restored
from vitriol.formats.usd_out.scene.stage import UserStage
from vitriol.formats.usd_out.scene.transfer import carried, carried_subset, with_normals
from vitriol.formats.usd_out.signals import INPUT
from vitriol.numerics.mesh_query import areas, interpolated
from vitriol.numerics.normals import corner_normals
from vitriol.shading.overpaint import PAINT
from vitriol.shading.shade import point_spacing

_STILL = 1e-4  # The share of a prim's size by which a point may differ from its own place, and not have moved.
_SUBFRAME = 0.01  # The share of a frame either way over which a prim's own motion is measured.
# These name points or faces by number, and plain polygons have no use for them.
_EMPTIED = (
    "creaseIndices",
    "creaseLengths",
    "creaseSharpnesses",
    "cornerIndices",
    "cornerSharpnesses",
    "accelerations",
)


@dataclass(frozen=True)
class Override:
    """A prim on one frame: its `attributes`, and the indices of its `subsets`.

    marks: the names that its elements have for the marks among those.
    """

    attributes: dict[str, UsdAttribute]
    subsets: dict[str, np.ndarray]
    marks: list[str] = field(default_factory=list)
    has_grown: bool = False


class PrimOverrides:
    """Makes the overrides of the part with an `identity` on a stage. It reads the prim only once that matters.

    poses: by frame number, those of the free body that it is in, which the layer moves.
    """

    def __init__(self, stage: UserStage, identity: str, poses: Poses | None = None) -> None:
        self._stage, self._location, self._poses = stage, Location(stage.stage, identity), poses
        self.prim = self._location.prim
        self._at_rest = self._given(stage.zero)

    def is_touched(self, meshes: Sequence[Mesh], number: int) -> bool:
        """Whether a part's elements are cut, marked or moved on a frame. Fragments that lie in place are not."""
        if (
            not all(len(mesh.faces) for mesh in meshes)
            or not meshes
            or any(has_marks(mesh, self._blanks) for mesh in meshes)
        ):
            return True
        source = self._surface
        for mesh in (mesh for mesh in meshes if not _is_bent(mesh)):  # Those move only once they are cut.
            # A mesh that was made anew follows the prim only to within its faces.
            slack = self._slack(mesh) + (0.0 if "cut" in mesh.attributes else point_spacing(mesh))
            if np.abs(self._posed(_rest(mesh), number) - mesh.world_points).max() > slack:
                return True
        if sum(len(mesh.faces) for mesh in meshes) == len(source.faces) or "cut" not in meshes[0].attributes:
            return False
        outer = [(_rest(mesh), mesh.faces[~new_faces(mesh)]) for mesh in map(Mesh.triangulated, meshes)]
        left = sum(areas(rest[faces].astype(float)).sum() for rest, faces in outer)
        return abs(left / source.areas.sum() - 1) > _STILL  # A hole in a sheet has no cut faces.

    def original(self, number: int, marks: Collection[str]) -> Override:
        """Return the prim as the user has it on a frame, with some marks that are blank."""
        polygons = self._polygons_at(number, any_faces=True)
        part, count = polygons.part, len(polygons.part.points)
        own = {"velocities": np.zeros((count, 3)) if part.velocities is None else part.velocities}
        own |= {"rest": self._polygons.part.points if count == len(self._polygons.part.points) else part.points}
        shapes: dict[str, Any] = {"cut": len(part.counts), PAINT["color"]: (count, 3)}
        own |= {name: np.full(shapes.get(name, count), UNMARKED_VALUES.get(name, 0)) for name in marks}
        paints = {label: (plain, np.zeros(len(part.indices), int)) for label, plain in self._plain.items()}
        return self._override(polygons, own, paints, np.zeros(len(part.counts), bool))

    def damaged(self, meshes: Mapping[str, Mesh], number: int, painter: Painter) -> Override:
        """Return the prim as its elements have it on a frame."""
        mesh, cut, marked = _joined(meshes, painter)
        source, result = self._polygons_at(number), restored(self._surface, mesh, cut, marked)
        space = self._space(mesh, number)
        place = space.on_deforming if self._deforms or STORED in mesh.attributes else space.on_rigid
        points, velocities, moved = place(mesh, result, source.part)

        primvars = {name: carried(each, source.part, result) for name, each in source.primvars.items()}
        for name in primvars.keys() & set(NORMALS):
            normals = unit(_normals(mesh, cut, moved) @ space.now[:3, :3])
            primvars[name] = with_normals(primvars[name], result, normals, moved)
        subsets = {name: carried_subset(each, source.part, result) for name, each in source.subsets.items()}
        part = replace(source.part, points=points, counts=result.counts, indices=result.indices)

        marks = [name for name in (*UNMARKED_VALUES, *SHADER_INPUTS, "piece") if name in mesh.attributes]
        marks += [name for name in mesh.attributes if name.startswith(INPUT)]
        own = {name: mesh.attributes[name][result.points] for name in marks}
        own |= {"cut": result.is_new} if "cut" in own else {}
        own["rest"] = transformed(np.linalg.pinv(self._at_rest), mesh.attributes["rest"][result.points])
        own["velocities"] = velocities
        paints = {label: _on_marked(mesh.attributes[label], plain, result) for label, plain in self._plain.items()}
        override = self._override(Polygons(part, primvars, subsets), own, paints, result.is_marked)
        return replace(override, marks=marks, has_grown=bool(moved.any()))

    def state(self, number: int) -> tuple[bytes, int | None]:
        """Return what differs between two frames if the same elements would give other overrides."""
        return self._transform(number).tobytes(), number if self.is_animated else None

    @functools.cached_property
    def is_animated(self) -> bool:
        return is_animated(self.prim, self._stage.skins)

    def _override(
        self, polygons: Polygons, own: Mapping[str, np.ndarray], paints: Mapping[str, tuple[np.ndarray, np.ndarray]],
        marked: np.ndarray,
    ) -> Override:  # fmt: skip
        """Add our `own` columns, and the values and indices of our `paints`, to polygons that have `marked` faces."""
        part, primvars = polygons.part, dict(polygons.primvars)
        attributes = {
            "points": UsdAttribute("point3f[]", part.points),
            "faceVertexCounts": UsdAttribute("int[]", part.counts),
            "faceVertexIndices": UsdAttribute("int[]", part.indices),
            "velocities": UsdAttribute("vector3f[]", own["velocities"]),
            "extent": UsdAttribute("float3[]", extent_of(part.points)),
        }
        for name, values in {"holeIndices": polygons.holes, **dict.fromkeys(_EMPTIED, np.zeros(0))}.items():
            if (given := self.prim.GetAttribute(name)) and given.HasAuthoredValue():
                shaped = values.reshape(-1, 3) if name == "accelerations" else values
                attributes[name] = UsdAttribute(str(given.GetTypeName()), shaped)
        for name in sorted(own.keys() - {"velocities"}):
            type_name = {"rest": "float3[]", PAINT["color"]: "float3[]", "piece": "int[]"}.get(name, "float[]")
            values = shading_rounded(name, own[name], "cut" in own)
            label = f"fx_{name}" if self._has_primvar(name) else name
            primvars[f"primvars:{label}"] = Primvar(type_name, "uniform" if name == "cut" else "vertex", values)
        for label, (values, indices) in paints.items():
            type_name = "color3f[]" if values.ndim == 2 else "float[]"
            values = shading_rounded(label, values, False)
            primvars[f"primvars:{label}"] = Primvar(type_name, "faceVarying", values, indices)
        subsets, slots = divided(self.prim, self._polygons, polygons, marked)
        primvars[f"primvars:{SLOT}"] = Primvar("int[]", "uniform", slots)
        for name, primvar in primvars.items():
            attributes |= _primvar_attributes(name, primvar)
        return Override(attributes, subsets)

    def _space(self, mesh: Mesh, number: int) -> PrimSpace:
        step = (self._transform(number + _SUBFRAME) - self._transform(number - _SUBFRAME)) / (2 * _SUBFRAME)
        fps, now = self._stage.fps, self._transform(number)
        return PrimSpace(self._at_rest, now, fps * step, fps * self._stage.frame_duration, self._slack(mesh))

    def _posed(self, rest: np.ndarray, number: int) -> np.ndarray:
        """Return where places on the prim at rest are on a frame, in the world."""
        if not self._deforms:
            return transformed(self._transform(number) @ np.linalg.pinv(self._at_rest), rest)
        triangle, weights = self._surface.closest(rest)
        points = interpolated(self._polygons_at(number).part.points, self._surface.faces[triangle], weights)
        return transformed(self._transform(number), points)

    def _transform(self, number: float) -> np.ndarray:
        """Return the 4×4 from the prim's space to the world, in metres with Y up."""
        return self._given(number) if self._poses is None else self._poses.at(number)[0] @ self._at_rest

    def _given(self, number: float) -> np.ndarray:
        return self._stage.to_world @ self._location.transform(self._stage.transforms(number), self._stage.instances)

    def _slack(self, mesh: Mesh) -> float:
        rounding = 4e-7 * float(np.abs(mesh.points).max(initial=0)) if self._deforms else 0.0  # It may have gone far.
        return _STILL * self._surface.size + 2 * self._surface.tolerance(_rest(mesh)) + rounding

    def _has_primvar(self, name: str) -> bool:
        return UsdGeom.PrimvarsAPI(self.prim).HasPossiblyInheritedPrimvar(name)

    def _primvar(self, name: str) -> Any:
        return UsdGeom.PrimvarsAPI(self.prim).FindPrimvarWithInheritance(name).Get(self._stage.code(self._stage.zero))

    def _polygons_at(self, number: int, any_faces: bool = False) -> Polygons:
        """Return the prim on a frame, or at rest if its faces are others by then, unless `any_faces` will do."""
        if not self.is_animated:
            return self._polygons
        now = read_polygons(self.prim, self._stage, number)
        return now if any_faces or np.array_equal(now.part.indices, self._polygons.part.indices) else self._polygons

    @functools.cached_property
    def _polygons(self) -> Polygons:
        return read_polygons(self.prim, self._stage, self._stage.zero)

    @functools.cached_property
    def _deforms(self) -> bool:
        return deforms(self.prim, self._stage.skins)

    @functools.cached_property
    def _blanks(self) -> dict[str, float]:
        """The most that each mark is on the untouched prim, whose elements carry its primvars of those names too."""
        blanks = UNMARKED_VALUES | {"broken": 1.0}
        for name in filter(self._has_primvar, blanks):
            values = np.array(self._primvar(name))
            if values.dtype.kind in "biuf":
                blanks[name] = float(values.max(initial=blanks[name]))
        return blanks

    @functools.cached_property
    def _surface(self) -> PrimSurface:
        return PrimSurface(self._polygons.part, self._polygons.holes, self._at_rest)

    @functools.cached_property
    def _plain(self) -> dict[str, np.ndarray]:
        """The paints of unmarked faces. Blender shows them on a prim that has no material of its own."""
        colours = np.reshape(self._primvar("displayColor") or (0.5, 0.5, 0.5), (-1, 3))
        values: dict[str, Any] = {"color": colours.mean(0), "emission": (0, 0, 0), "roughness": 0.5, "metallic": 0}
        return {PAINTS[part]: np.array([value], np.float32) for part, value in values.items()}


def _rest(mesh: Mesh) -> np.ndarray:
    """Return a mesh's points in the world at time zero."""
    return next((mesh.attributes[name] for name in (GIVEN, CUT_REST, "rest") if name in mesh.attributes), mesh.points)


def _is_bent(mesh: Mesh) -> bool:
    """Whether it is a character that was cut at rest, and then posed."""
    return GIVEN in mesh.attributes and "cut" in mesh.attributes


def _joined(meshes: Mapping[str, Mesh], painter: Painter) -> tuple[Mesh, np.ndarray, np.ndarray]:
    """Return a part's elements as one painted mesh in the world, with flags for its new faces and its marked ones."""
    is_remade = all("cut" not in mesh.attributes and mesh.faces.shape[1] == 4 for mesh in meshes.values())
    parts, cut, marked = [], [np.zeros(0, bool)], [np.zeros(0, bool)]
    for name, given in meshes.items():
        mesh = given if is_remade else given.triangulated()
        paints, flags = painter.paint(name, mesh)
        points, axes = mesh.world_points, mesh.transform[:3, :3]
        normals = mesh.attributes["normal"] @ np.linalg.pinv(axes) if "normal" in mesh.attributes else 0 * points
        own = {key: mesh.attributes[key] for key in (*UNMARKED_VALUES, *SHADER_INPUTS) if key in mesh.attributes}
        own |= {"velocity": mesh.attributes["velocity"] @ axes.T} if "velocity" in mesh.attributes else {}
        own |= {STORED: mesh.attributes["rest"]} if _is_bent(mesh) else {}
        own |= {
            "rest": _rest(mesh),
            "normal": normals,
            "piece": mesh.attributes.get("piece", np.zeros(len(points), np.int32)),
        }
        parts.append(Mesh(points, mesh.faces, None, own | paints))
        cut.append(new_faces(mesh))
        marked.append(flags)
    nothing = np.zeros((0, 3), np.float32)
    empty = {"rest": nothing, "normal": nothing, "piece": np.zeros(0, np.int32)} | painter.paint(
        "", Mesh(nothing, nothing)
    )[0]
    return join_meshes(parts or [Mesh(nothing, nothing, None, empty)]), np.concatenate(cut), np.concatenate(marked)


def _normals(mesh: Mesh, cut: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Return a joined mesh's normals, with any that its new faces and moved points lack worked out."""
    normals = mesh.attributes["normal"].copy()
    lacking = np.abs(normals).sum(1) == 0
    if len(faces := mesh.faces[(cut | moved[mesh.faces].any(1)) & lacking[mesh.faces].any(1)]):
        normals[faces] = corner_normals(mesh.points, faces)
    return normals


def _on_marked(values: np.ndarray, plain: np.ndarray, mesh: Restored) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and indices of a face-varying primvar that is `plain` off the marked faces."""
    corners, indices = np.repeat(mesh.is_marked, mesh.counts), np.zeros(len(mesh.indices), np.int64)
    points, which = np.unique(mesh.corner_points[corners], return_inverse=True)
    indices[corners] = which + 1
    return np.concatenate([plain, values[points]]), indices


def _primvar_attributes(name: str, primvar: Primvar) -> dict[str, UsdAttribute]:
    values, metadata = primvar.values, dict[str, Any](interpolation=primvar.interpolation)
    if primvar.element_size > 1:
        values, metadata["elementSize"] = values.reshape(-1, *values.shape[2:]), primvar.element_size
    indices = {} if primvar.indices is None else {f"{name}:indices": UsdAttribute("int[]", primvar.indices)}
    return {name: UsdAttribute(primvar.type_name, values, metadata), **indices}
