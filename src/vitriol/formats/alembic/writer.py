"""Writing meshes, particles and a camera to one Alembic file, a frame at a time."""

import errno
import importlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.core.camera import ASPECT, Camera
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tracks import translation
from vitriol.formats.alembic.archive import APPLICATION, SPACE, library
from vitriol.formats.spaces import Space, local_origin
from vitriol.formats.usd_out.names import RESERVED, identifiers
from vitriol.shading.shading_points import public_attributes

_LEAST_FREE = 32 << 20
_NO_POINTS = np.zeros((0, 3))
# For each kind of attribute, the bindings' names for its array and for its parameter.
_KINDS = {"int": "Int Int32", "float": "Float Float", "pair": "V2f V2f", "triple": "V3f V3f", "color": "V3f C3f"}


class AlembicWriter:
    """An open file whose first frame is numbered `start`. It is whole only after `close`.

    time_scale: multiplies velocities, which Alembic measures in seconds of playback.
    """

    def __init__(self, file: Path, fps: float, start: int, space: Space, time_scale: float = 1.0) -> None:
        self._geom, core = library().AbcGeom, library().AbcCoreAbstract
        self._folder, self._fps = file.parent, fps
        self._check_room([])
        description = SPACE.format(metres=space.metres, up=space.up)
        self._archive = library().Abc.CreateArchiveWithInfo(os.fsencode(file), float(fps), APPLICATION, description)
        self._sampling = self._archive.addTimeSampling(core.TimeSampling(1 / fps, start / fps))
        self._space, self._time_scale, self._frames = space, time_scale, 0
        self._groups = {"": self._geom.OXform(self._archive.getTop(), "shot")}
        self._taken: dict[str, set[str]] = {"": set(RESERVED)}
        self._shapes: dict[str, _WrittenObject] = {}
        self._camera: tuple[Any, Any] | None = None

    def add_still(self, name: str, mesh: Mesh) -> None:
        """Write a mesh that is the same on every frame."""
        self._check_room([mesh])
        _WrittenObject(name, self._transform(name), Mesh, 0).add(mesh, self._space, self._time_scale)

    def add_frame(self, elements: Mapping[str, Mesh | Particles], camera: Camera | None) -> None:
        """Write the next frame. An element is empty and hidden on the frames that lack it."""
        self._check_room(elements.values())
        for name, element in elements.items():
            if name not in self._shapes:
                kind = Mesh if isinstance(element, Mesh) else Particles
                self._shapes[name] = _WrittenObject(name, self._transform(name), kind, self._sampling)
                for _ in range(self._frames):
                    self._shapes[name].add(None, self._space, self._time_scale)
        for name, shape in self._shapes.items():
            shape.add(elements.get(name), self._space, self._time_scale)
        if camera is not None:
            self._add_camera(camera)
        self._frames += 1

    def close(self) -> None:
        """Finish the file, which the library does when it loses its last object."""
        self._shapes.clear()
        self._groups.clear()
        self._camera = self._archive = None

    def _check_room(self, elements: Iterable[Mesh | Particles]) -> None:
        """Stop while there is room to close the file, since the library ends the process if there is none."""
        needed = _LEAST_FREE
        for each in elements:
            if isinstance(each, Mesh):
                needed += 4 * (4 * each.faces.size + each.points.size + sum(map(np.size, each.attributes.values())))
            else:
                needed += 4 * len(each) * (2 + sum(each.buffer(name).width for name in each))
        if shutil.disk_usage(self._folder).free < needed:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _transform(self, name: str) -> Any:
        """Return a new transform for a name, in which "/" makes groups."""
        parent, _, step = name.rpartition("/")
        if parent not in self._groups:
            self._groups[parent], self._taken[parent] = self._transform(parent), set()
        label = identifiers([step], self._taken[parent])[0]
        self._taken[parent].add(label)
        return self._geom.OXform(self._groups[parent], label, self._sampling)

    def _add_camera(self, camera: Camera) -> None:
        if self._camera is None:
            holder = self._geom.OXform(self._groups[""], "camera", self._sampling)
            self._camera = holder, self._geom.OCamera(holder, "cameraShape", self._sampling)
        matrix, distance = camera.transform, camera.distance / self._space.metres
        matrix[:3] = self._space.from_world @ matrix[:3]
        matrix[:3, :3] *= self._space.metres
        _place(self._camera[0], matrix)
        lens = self._geom.CameraSample()
        lens.setFocalLength(camera.focal_length(camera.gate[0] / ASPECT))
        lens.setHorizontalAperture(camera.gate[0] / 10)  # Alembic measures a gate in centimetres.
        lens.setVerticalAperture(camera.gate[1] / 10)
        lens.setHorizontalFilmOffset(camera.offset[0] / 10)
        lens.setVerticalFilmOffset(camera.offset[1] / 10)
        lens.setShutterOpen(camera.shutter[0] / self._fps)  # And its shutter in seconds.
        lens.setShutterClose(camera.shutter[1] / self._fps)
        lens.setFocusDistance(distance)
        lens.setNearClippingPlane(distance / 100)
        lens.setFarClippingPlane(distance * 1000)
        self._camera[1].getSchema().set(lens)


class _WrittenObject:
    """A mesh or particles under a transform of their own."""

    def __init__(self, name: str, holder: Any, kind: type, sampling: int) -> None:
        self._geom = geom = library().AbcGeom
        self._name, self._holder, self._kind, self._sampling = name, holder, kind, sampling
        self._object = (geom.OPolyMesh if kind is Mesh else geom.OPoints)(holder, f"{holder.getName()}Shape", sampling)
        self._visible = geom.CreateVisibilityProperty(holder, sampling)
        self._scope = geom.GeometryScope.kVertexScope if kind is Mesh else geom.GeometryScope.kVaryingScope
        self._parameters: dict[str, tuple[str, Any]] = {}
        # The library repeats the last sample of what a frame omits, so what was once given is always given.
        self._given: set[str] = set()
        self._matrix, self._count = np.eye(4), 0

    def add(self, element: Mesh | Particles | None, space: Space, time_scale: float) -> None:
        if element is not None and not isinstance(element, self._kind):
            raise VitriolError(f"'{self._name}' is a mesh on some frames and particles on others. Use two names.")
        points, columns, matrix = (_NO_POINTS, {}, self._matrix) if element is None else _contents(element)
        self._matrix, turn = matrix, space.from_world
        placed = np.eye(4)
        placed[:3] = np.column_stack([turn @ matrix[:3, :3] @ space.to_world, turn @ matrix[:3, 3]])
        _place(self._holder, placed)
        self._visible.setValue(0 if element is None else -1)  # Hidden, or as its parent is.
        for label, scale in (("velocity", time_scale), ("normal", space.metres), ("rest", 1.0)):
            if label in columns and columns[label].shape[1:] == (3,):
                columns[label] = columns[label] @ (scale * turn.T)
        # A sample points into these arrays and does not own them, so they are kept until it is written.
        kept = {"points": _array("V3f", points @ turn.T)}
        if self._kind is Mesh:
            sample = self._mesh_sample(element if isinstance(element, Mesh) else None, columns, kept)
        else:
            width = 2 * element.radii / space.metres if isinstance(element, Particles) else 0.0
            kept |= {
                "ids": _array("Int", columns.pop("id", ())),
                "widths": _array("Float", np.full(len(points), width)),
            }
            sample = self._geom.OPointsSchemaSample()
            sample.setIds(kept["ids"])
            sample.setWidths(self._geom.OFloatGeomParamSample(kept["widths"], self._scope))
        sample.setPositions(kept["points"])
        if self._has("velocity", "velocity" in columns):
            kept["velocity"] = _array("V3f", columns.pop("velocity", _NO_POINTS))
            sample.setVelocities(kept["velocity"])
        self._object.getSchema().set(sample)
        self._add_attributes(columns)
        self._count += 1

    def _has(self, part: str, now: bool) -> bool:
        self._given |= {part} if now else set()
        return part in self._given

    def _mesh_sample(self, mesh: Mesh | None, columns: dict[str, np.ndarray], kept: dict[str, Any]) -> Any:
        geom, sample = self._geom, self._geom.OPolyMeshSchemaSample()
        faces, uv = (np.zeros((0, 3)), None) if mesh is None else (mesh.faces, mesh.uv)
        # Alembic's faces are clockwise.
        kept["indices"] = _array("Int", faces[:, ::-1].ravel())
        kept["counts"] = _array("Int", np.full(len(faces), faces.shape[1]))
        sample.setFaceIndices(kept["indices"])
        sample.setFaceCounts(kept["counts"])
        if self._has("uv", uv is not None):
            kept["uv"] = _array("V2f", () if uv is None else uv[:, ::-1].reshape(-1, 2))
            sample.setUVs(geom.OV2fGeomParamSample(kept["uv"], geom.GeometryScope.kFacevaryingScope))
        if self._has("normal", "normal" in columns):
            kept["normal"] = _array("V3f", columns.pop("normal", _NO_POINTS))
            sample.setNormals(geom.ON3fGeomParamSample(kept["normal"], self._scope))
        return sample

    def _add_attributes(self, columns: Mapping[str, np.ndarray]) -> None:
        typed = {label: each for name, values in columns.items() for label, each in _typed(name, values).items()}
        for label, (kind, _) in typed.items():
            if label not in self._parameters:
                name = identifiers([label], [each.getName() for _, each in self._parameters.values()])[0]
                parent = self._object.getSchema().getArbGeomParams()
                made = getattr(self._geom, f"O{_KINDS[kind].split()[1]}GeomParam")(parent, name, False, self._scope, 1)
                made.setTimeSampling(self._sampling)
                self._parameters[label] = kind, made
                for _ in range(self._count):
                    self._set(kind, made, ())
            elif self._parameters[label][0] != kind:
                raise VitriolError(f"'{label}' of '{self._name}' changes type or width between frames. Keep one dtype.")
        for label, (kind, parameter) in self._parameters.items():
            self._set(kind, parameter, typed[label][1] if label in typed else ())

    def _set(self, kind: str, parameter: Any, values: Any) -> None:
        stored, named = _KINDS[kind].split()
        array = _array(stored, values)
        array = importlib.import_module("imath").C3fArray(array) if kind == "color" else array
        parameter.set(getattr(self._geom, f"O{named}GeomParamSample")(array, self._scope))


def _contents(element: Mesh | Particles) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """Return an element's points, its attributes, and its transform, which takes up any great distance from zero."""
    columns = public_attributes(element)
    if isinstance(element, Particles):
        return columns.pop("position"), columns if len(element) else {}, translation(element.origin)
    if not len(element.points):
        return element.points, {}, element.transform
    origin = local_origin(element.points.mean(0)) if element.points.dtype == np.float64 else np.zeros(3)
    return element.points - origin, columns, element.transform @ translation(origin)


def _typed(name: str, values: np.ndarray) -> dict[str, tuple[str, np.ndarray]]:
    """Return an attribute with its kind, or as numbered ones if Alembic has no usual type of its width."""
    rows, kind = values.reshape(len(values), -1), "int" if values.dtype.kind in "biu" else "float"
    if rows.shape[1] == 1:
        return {name: (kind, rows[:, 0])}
    if kind == "float" and rows.shape[1] <= 3:
        return {name: ("pair" if rows.shape[1] == 2 else "color" if name == "color" else "triple", rows)}
    return {f"{name}_{n}": (kind, column) for n, column in enumerate(rows.T)}


def _array(kind: str, values: Any) -> Any:
    array = getattr(importlib.import_module("imath"), f"{kind}Array")(len(values))
    if len(values):
        np.asarray(array)[:] = values
    return array


def _place(holder: Any, matrix: np.ndarray) -> None:
    sample = library().AbcGeom.XformSample()
    sample.setMatrix(importlib.import_module("imath").M44d(*matrix.T.ravel().tolist()))
    holder.getSchema().set(sample)
