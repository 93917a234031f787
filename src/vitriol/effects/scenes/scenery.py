"""The parts of a scene that no effect changes, as they are delivered."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from vitriol.core.deforming import Deforming
from vitriol.core.mesh import Mesh
from vitriol.core.poses import Poses
from vitriol.effects.scenes.parts import by_material
from vitriol.shot.clips import shot_pass


@shot_pass
def scenery(
    rigid: Mapping[str, tuple[Mesh, Poses]], deforming: Mapping[tuple[str, ...], Deforming], frame_duration: float
) -> Callable[[int], dict[str, Mesh]]:
    """Pose the parts that move. A deforming one is listed under the names of its assets."""

    def meshes(frame: int) -> dict[str, Mesh]:
        time = frame * frame_duration
        posed = {n: replace(mesh, transform=poses.at(time)[0] @ mesh.transform) for n, (mesh, poses) in rigid.items()}
        for names, animation in deforming.items():
            posed |= by_material(animation.at(time), names)
        return {f"solids/{name}": mesh for name, mesh in posed.items()}

    return meshes
