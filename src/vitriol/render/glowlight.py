"""The light that glowing meshes cast on what the camera sees.

Every patch's light is summed exactly, and rays find only the share of that sum which is in shadow (Heitz, Hill and
McGuire 2018). No ray carries energy, so there are no fireflies, and what is not shadowed has no noise at all.
Close to a mesh its patches are too coarse, but it is large there, so the probes' sky rays find it instead.
"""

from vitriol.core.kernels import Ints, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import triple
from vitriol.render.emitters import Patch
from vitriol.render.heap import Face, Leaf, Shading, unit, vector
from vitriol.render.marching import cone
from vitriol.render.materials import Look
from vitriol.render.paths import Kind
from vitriol.render.scene import SceneView
from vitriol.render.surfaces import look_of
from vitriol.render.tracing import cast


@func
def _nearness(square: float, near: float) -> float:
    """Return the share of the light from a squared distance that is left to rays."""
    return near**4 / (near**4 + square * square + 1e-30)


@func
def shine_at(scene: SceneView, hit: int, distance: float) -> Vec:
    """Return the part of a hit's emission that no patch stands for."""
    look = look_of(scene.heap, hit)
    shine = triple(scene.looks, look + Look.SHINE)
    if scene.looks[look + Look.PATCHED] != 0.0:
        if scene.looks[look + Look.DRIVEN] != 0.0 and shine.sum() > 0.0:
            shine = vector(scene.heap, scene.heap[(hit & ~Leaf.FLAGS) + Face.CORNERS] + Shading.SHINE)
        shine *= _nearness(distance * distance, scene.near)
    return shine


@func
def _light_from(patches: Static, patch: int, near: float, point: Vec, normal: Vec) -> Vec:
    """Return the radiance that a patch gives a white surface, by the form factor of a disc."""
    toward = triple(patches, patch + Patch.CENTRE) - point
    rise, light = toward.dot(normal), qd.Vector([0.0, 0.0, 0.0])
    if rise > 0.0:
        square, facing = toward.norm_sqr() + 1e-14, toward.dot(triple(patches, patch + Patch.FACING))
        lobe = qd.select(facing < 0.0, -facing, facing * patches[patch + Patch.BACK])
        lobe += patches[patch + Patch.SCATTER] * qd.sqrt(square)
        falloff = (
            0.31830989
            * (1.0 - _nearness(square, near))
            / (square * (square + 2.0 * patches[patch + Patch.RADIUS] ** 2))
        )
        light = triple(patches, patch + Patch.POWER) * (rise * lobe * falloff)
    return light


@kernel
def gather_glow(
    scene: SceneView,
    places: Vecs,
    order: Ints,
    columns: int,
    count: int,
    spots: Vecs,
    first: int,
    rays: int,
    light: Vecs,
) -> None:
    """Add to each probe's last source. From `first` on, `spots` has nine points on a sphere for each ray."""
    in_runs_of(128)
    for turn in range(count):
        probe = order[turn]
        normal, about = places[3 * probe + 1], places[3 * probe + 2]
        if about[0] != Kind.NOTHING:
            lift = 1.5 * about[2] + 0.05 * about[1]
            origin, phase = places[3 * probe] + normal * lift, probe % columns % 3 + probe // columns % 3 * 3
            total, running = qd.Vector([0.0, 0.0, 0.0]), qd.Vector.zero(qd.f32, 17)
            for group in range(scene.glows // Patch.GROUP):
                for n in range(Patch.GROUP):
                    total += _light_from(
                        scene.patches, (group * Patch.GROUP + n) * Patch.SIZE, scene.near, origin, normal
                    )
                running[group + 1] = total.sum()
            arriving = qd.Vector([0.0, 0.0, 0.0])
            for ray in range(qd.select(total.sum() > 1e-5, rays, 0)):
                # A 3×3 block of probes shares the patches out evenly, by the light that each gives.
                wanted, chosen = total.sum() * (9 * ray + phase + 0.5) / (9 * rays), 0
                while running[chosen + 1] < wanted and (chosen + 1) * Patch.GROUP < scene.glows:
                    chosen += 1
                reached, patch = running[chosen], chosen * Patch.GROUP * Patch.SIZE
                for _n in range(Patch.GROUP - 1):
                    reached += _light_from(scene.patches, patch, scene.near, origin, normal).sum()
                    if reached < wanted:
                        patch += Patch.SIZE
                radius, facing = scene.patches[patch + Patch.RADIUS], triple(scene.patches, patch + Patch.FACING)
                spot = spots[first + (9 * ray + phase) * 7 % (9 * rays)]
                toward = triple(scene.patches, patch + Patch.CENTRE) - origin
                toward += 0.7 * radius * (spot - facing * spot.dot(facing))
                length, direction = toward.norm(), unit(toward)
                direction = unit(direction + normal * qd.max(0.03 - direction.dot(normal), 0.0))
                hit, distance, _u, _v, passed, _glow = cast(scene, origin, direction, 0, True, 0.0)
                if hit >= 0:  # A patch's centre may lie under the surface that it stands for.
                    shines = triple(scene.looks, look_of(scene.heap, hit) + Look.SHINE).sum() > 0.0
                    passed *= qd.select(distance < length - qd.select(shines, 2.0 * radius, 0.0), 0.0, 1.0)
                if scene.volumes > 0:
                    passed *= qd.exp(-cone(scene, origin, direction, 0.0, length, 0.5, 0.6)[1])
                arriving += passed
            at = (probe + 1) * scene.sources - 1
            light[at] = light[at] + total * arriving / rays
