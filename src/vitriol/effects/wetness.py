"""The pass that lays a film over what is wet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.maths import sums_at, unit
from vitriol.core.mesh import Mesh
from vitriol.core.poses import Poses
from vitriol.core.tracks import transformed, translation
from vitriol.formats.meshes import join_meshes
from vitriol.geometry.solids.marks import Marks
from vitriol.numerics.mesh_query import area_vectors
from vitriol.post.wet_film import FilmBase, lifted, wet_cells
from vitriol.shading.wet_material import WetMaterial
from vitriol.shot.clips import Clip, shot_pass

WET = "wet"
_MOMENT = 0.05  # Of a frame, over which a velocity is measured.


@dataclass(frozen=True, eq=False)
class BodyMotion:
    """The motion of the free `body` of a `solid` in a `clip`."""

    clip: Clip
    solid: str
    body: str

    def pose(self, frame: int, later: float) -> np.ndarray:
        solid = self.clip[frame][self.solid]
        return solid.poses_at(solid.time + later)[solid.first_loose + list(solid.body_names).index(self.body)]


@dataclass(frozen=True, eq=False)
class WetSurface:
    """A `mesh` at rest, the name of the `marks` that lie over it, and its `motion`."""

    marks: str
    mesh: Mesh
    motion: Poses | Deforming | BodyMotion | None = None


@dataclass(frozen=True, eq=False)
class Wetted:
    """What an effect's liquids may wet: the `surfaces` of its parts, and any still mesh in its `reach`.

    clip: has the marks. Those of all that is still are named `WET`, if it `has_still` ones.
    """

    clip: Clip
    surfaces: Sequence[WetSurface]
    has_still: bool
    reach: np.ndarray
    look: WetMaterial


@shot_pass
def wet_film(clip: Clip, marks: str, meshes: Mesh | Sequence[Mesh]) -> Callable[[int], dict[str, Mesh]]:
    """A pass that lays a film, named "wet", over still `meshes` where `Wet` has kept the `marks` of a `clip` wet.

    Deliver it with a `WetMaterial`. The meshes keep their faces and materials, however coarse they are.
    """
    listed = [meshes] if isinstance(meshes, Mesh) else meshes
    if not (isinstance(clip, Clip) and isinstance(listed, Sequence) and all(isinstance(e, Mesh) for e in listed)):
        raise VitriolError('wet_film takes a clip, the name of its marks, and meshes: wet_film(flow, "marks", floor).')
    if not isinstance(clip[0].get(marks), Marks):
        raise unknown("marks for wet_film:", marks, [n for n, each in clip[0].items() if isinstance(each, Marks)])
    return _film(clip, [WetSurface(marks, mesh) for mesh in listed])


@shot_pass
def film(clip: Clip, surfaces: Sequence[WetSurface]) -> Callable[[int], dict[str, Mesh]]:
    return _film(clip, surfaces)


def _film(clip: Clip, surfaces: Sequence[WetSurface]) -> Callable[[int], dict[str, Mesh]]:
    surfaces = [each for each in surfaces if len(each.mesh.faces)]
    bases, boxes = [FilmBase(each.mesh) for each in surfaces], [each.mesh.bounds for each in surfaces]
    moves = any(each.motion is not None for each in surfaces)

    def mesh(frame: int) -> dict[str, Mesh]:
        world, films = clip[frame], []
        cells = {name: wet_cells(world[name]) for name in {each.marks for each in surfaces}}
        for surface, base, box in zip(surfaces, bases, boxes, strict=True):
            marks, found = world[surface.marks], cells[surface.marks]
            if len(near := found[((found > box[0] - 2 * marks.cell) & (found < box[1] + 2 * marks.cell)).all(1)]):
                films.append(_placed(surface, base, marks, near, frame, clip.frame_duration))
        if not (films := [each for each in films if len(each.faces)]):
            return {WET: Mesh(np.zeros((0, 3), np.float32), np.zeros((0, 3), np.int32))}
        whole, origin = join_meshes(films), getattr(world, "origin", np.zeros(3))
        kept = {n: each.astype(np.float32) for n, each in whole.attributes.items() if moves or n != "velocity"}
        points, faces = (whole.world_points - origin).astype(np.float32), whole.faces.astype(np.int32)
        return {WET: Mesh(points, faces, None, kept, translation(origin))}

    return mesh


def _placed(surface: WetSurface, base: FilmBase, marks: Marks, cells: np.ndarray, frame: int, duration: float) -> Mesh:
    """Return a surface's film where it is on a frame, with "normal", "velocity" and "wet"."""
    motion, time, moment = surface.motion, frame * duration, _MOMENT * duration
    if isinstance(motion, Deforming):
        now, before = (transformed(motion.mesh.transform, motion.points_at(time - ago)) for ago in (0, moment))
        now, before, faces = now[base.sources], before[base.sources], base.mesh.faces
        facing = unit(sums_at(faces.ravel(), area_vectors(now[faces]).repeat(3, 0), len(now)))
        made = base.film(marks, cells, {"now": now, "before": before, "facing": facing})
        now, before = made.attributes["now"], made.attributes["before"]
        normal = made.attributes["facing"] * made.attributes["side"][:, None]
    else:
        made, poses = base.film(marks, cells), [np.eye(4)] * 2
        if motion is not None:
            poses = [
                motion.at(time - ago)[0] if isinstance(motion, Poses) else motion.pose(frame, -ago)
                for ago in (0, moment)
            ]
        now, before = (transformed(pose, made.points) for pose in poses)
        normal = made.attributes["normal"] @ poses[0][:3, :3].T
    attributes = {"normal": unit(normal), "velocity": (now - before) / moment, "wet": made.attributes["wet"]}
    return Mesh(lifted(now, normal, marks.cell), made.faces, None, attributes)
