"""How much of each light and of the sky reaches what the camera sees, measured at a grid of probes in the picture.

Each probe of a 3×3 block sends its few rays in different directions, and every block repeats the same ones.
Averaging any 3×3 neighbours therefore gives one fixed, even set of directions: there is no noise to hide, and
nothing changes between frames unless the scene does (Keller and Heidrich's interleaved sampling).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from vitriol.core.compute.kernels import (
    Buffer,
    Floats,
    Ints,
    Static,
    Vec,
    Vecs,
    func,
    in_runs_of,
    kernel,
    qd,
    simd_kernel,
)
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vmax
from vitriol.numerics.simd.rows import vec_at
from vitriol.numerics.simd.vectors import unit
from vitriol.render.light.environment import RoughnessLevel
from vitriol.render.light.lighting import Lamp, LightTable, broad_sky, image_level, lamp_spread, shadow_ray
from vitriol.render.light.mesh_lights import gather_mesh_light, near_emission
from vitriol.render.light.probe_filter import LightRows, ProbeGrid, set_light, smooth
from vitriol.render.light.probe_interpolation import interpolate_probes
from vitriol.render.quality import Quality
from vitriol.render.rays.ends import EndKind, PathEnd
from vitriol.render.rays.heap import number, put_number, vector
from vitriol.render.rays.paths import PathTracer, in_strips
from vitriol.render.rays.queue import Ray, Rays, limit_ray, ray_of, ray_result, set_ray
from vitriol.render.rays.tracing import trace
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.hits import colour_at
from vitriol.render.surfaces.materials import MaterialColumn
from vitriol.render.surfaces.shading import sources_of
from vitriol.render.volumes.firelight import FireLight, through_smoke
from vitriol.render.volumes.marching import cone_transmittance

_SMOOTHING = ((1, False), (1, False), (2, True))  # Each pass's step in probes, and whether it spares lamps' shadows.


class ProbesView(NamedTuple):
    """The probes, to be passed to a kernel one field at a time.

    Quadrants 1.6 takes a NumPy array of vectors inside a dataclass for a 2-D array of numbers.
    """

    places: Vecs  # Three for each: its point, its normal, and (`EndKind`, the distance to the next probe, its lift).
    # As `LightRows`: the share of each lamp and fire that arrives, light from all around less the sky's, and glow.
    light: Floats
    grid: ProbeGrid


class Probes:
    """The probes of one size of picture."""

    def __init__(self, grid: ProbeGrid, quality: Quality) -> None:
        self._quality, self._grid = quality, grid
        self._places = Buffer.zeros((3 * grid.columns * grid.rows, 3))
        self._light = self._spare = Buffer.zeros(0)
        self._directions = Buffer(np.concatenate([_disc(9 * quality.lamp_rays), _sphere(9 * quality.sky_rays)]))

    def measure(self, scene: SceneView, paths: PathTracer) -> ProbesView:
        """Light the probes for a frame, and measure the nodes of its veils."""
        grid, probes, found = self._grid, in_strips(self._grid.columns, self._grid.rows), []
        if len(self._light) < (size := -(-scene.sources // 8) * LightRows.SIZE * len(probes)):
            self._light, self._spare = Buffer.zeros(size), Buffer.zeros(size)
        middle = np.full(2, 0.5, np.float32)
        for batch, ends in paths.through(scene, probes, grid.columns, grid.spacing, middle, reflections=False):
            found.append(np.empty(len(batch), np.int32))
            _place(ends, batch, len(batch), grid, self._places, found[-1])
        paths.veils.finish()
        levels, places, table = np.concatenate(found), self._places.constant, sources_of(scene).constant
        for step in (4, 2, 1):
            chosen = probes.compress(levels == step)
            wanted = np.ones((scene.sources, len(chosen)), bool)
            if step < 4:
                wanted = interpolate_probes(
                    scene, table, places, grid, chosen, step, self._quality.tolerance, self._light
                )
            self._send_rays(scene, paths.rays, chosen, wanted)
        for step, sky_only in _SMOOTHING:
            first = scene.lamps if sky_only else 0
            smooth(places, grid.columns, grid.rows, step, first, scene.sources, self._light, self._spare)
            self._light, self._spare = self._spare, self._light
        return ProbesView(places, self._light.constant, grid)

    def _send_rays(self, scene: SceneView, rays: Rays, probes: np.ndarray, wanted: np.ndarray) -> None:
        """Measure the light of some probes from the sources for which (sources, probes) has them `wanted`."""
        quality, lights, columns = self._quality, scene.lamps + scene.fires, self._grid.columns
        places, directions = self._places.constant, self._directions.constant
        # The sky's rays also find what glows.
        chosen = [probes.compress(row) for row in (*wanted[:lights], wanted[lights:].any(0))]
        kinds = (range(scene.lamps), range(scene.lamps, lights), range(lights, lights + 1))
        for kind, each in zip(kinds, (quality.lamp_rays, (quality.lamp_rays + 3) // 4, quality.sky_rays), strict=True):
            items = np.concatenate([probes[:0], *(chosen[source] for source in kind)])
            sources = np.repeat(np.array(kind, np.int32), [len(chosen[source]) for source in kind])
            for first, count in rays.batches(len(items), each):
                some = (places, items[first : first + count], sources[first : first + count], count, each)
                _aim(scene, *some, columns, directions, quality.lamp_rays, quality.sky_rays, rays.records)
                trace(scene, rays, count, each, through_liquid=True)
                _gather(scene, *some, rays.records.constant, self._light)
        if scene.patch_count:
            spots = (directions, 9 * quality.lamp_rays, quality.sky_rays)
            gather_mesh_light(scene, rays, places, chosen[-1], columns, *spots, self._light)


def _spiral(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n = np.arange(count)
    turn = n * math.pi * (3 - math.sqrt(5))
    return (n + 0.5) / count, np.cos(turn), np.sin(turn)


def _disc(count: int) -> np.ndarray:
    area, cosine, sine = _spiral(count)
    points = np.stack([cosine, sine, 0 * area], 1) * np.sqrt(area)[:, None]
    return (points - points.mean(0)).astype(np.float32)


def _sphere(count: int) -> np.ndarray:
    area, cosine, sine = _spiral(count)
    ring = 2 * np.sqrt(area * (1 - area))
    return np.stack([ring * cosine, 1 - 2 * area, ring * sine], 1).astype(np.float32)


@kernel
def _place(ends: Ints, probes: Ints, count: int, grid: ProbeGrid, places: Vecs, found: Ints) -> None:
    """found: 0 where a probe meets nothing, or else the greatest of 4, 2 and 1 that divides its row and column."""
    in_runs_of(1024)
    for n in range(count):
        end, probe = 2 * n * PathEnd.SIZE, probes[n]
        places[3 * probe] = vector(ends, end + PathEnd.POINT)
        places[3 * probe + 1] = vector(ends, end + PathEnd.NORMAL)
        reach, lift = number(ends, end + PathEnd.WIDTH) * grid.spacing, number(ends, end + PathEnd.BULGE)
        places[3 * probe + 2] = qd.Vector([float(ends[end + PathEnd.KIND]), reach, lift])
        both = probe // grid.columns | probe % grid.columns | 4
        found[n] = qd.select(ends[end + PathEnd.KIND] == EndKind.NOTHING, 0, both & -both)


@func
def _toward_lamp(rig: Static, lamp: int, spot: Vec, normal: Vec) -> Any:
    """Return the direction of a place on a lamp's unit disc, and a number that is above 0 unless the lamp has set."""
    radius, axis = rig[lamp + Lamp.RADIUS], triple(rig, lamp + Lamp.DIRECTION)
    aside = (triple(rig, lamp + Lamp.SIDE) * spot[0] + triple(rig, lamp + Lamp.UP) * spot[1]) * radius
    return axis * qd.sqrt(qd.max(1.0 - aside.norm_sqr(), 0.0)) + aside, axis.dot(normal) + radius + 0.2


@func
def _toward_fire(fires: Static, n: int, spot: Vec, origin: Vec, normal: Vec) -> Any:
    """Return as `_toward_lamp` does for a place on a fire's unit sphere, and then how far away the fire begins."""
    toward = triple(fires, n * FireLight.SIZE + FireLight.CENTRE) - origin
    radius = fires[n * FireLight.SIZE + FireLight.RADIUS]
    distance = toward.norm() + 1e-9
    rise = (toward.dot(normal) + radius) / distance + 0.2
    return unit(toward + 0.8 * radius * spot), rise, distance - radius


@simd_kernel
def _aim(
    scene: SceneView, places: Vecs, probes: Ints, sources: Ints, count: int, each: int, columns: int, directions: Vecs,
    lamp_rays: int, sky_rays: int, rays: Ints,
) -> None:  # fmt: skip
    """Aim each probe's rays at its source: a lamp, a fire or the sky. Each notes the length that it skips."""
    in_runs_of(256)
    for turn in range(count):
        probe, source = probes[turn], sources[turn]
        normal, about = vec_at(places, 3 * probe + 1), vec_at(places, 3 * probe + 2)
        # Starting from the curved surface keeps a coarse mesh's facets out of its own shadow.
        lift = 1.5 * about[2] + 0.05 * about[1]
        origin = vec_at(places, 3 * probe) + normal * lift
        phase, is_sky = probe % columns % 3 + probe // columns % 3 * 3, source == scene.lamps + scene.fires
        for n in range(each):
            ray, direction, rise, length = ray_of(turn, n, each), normal, 1.0, 1e9
            if source < scene.lamps:
                lamp = LightTable.LAMPS + source * Lamp.SIZE
                direction, rise = _toward_lamp(scene.rig, lamp, vec_at(directions, 9 * n + phase), normal)
                direction, length = shadow_ray(scene.rig, scene.lamps, source, origin, direction)
            elif is_sky:  # Cosine-weighted.
                direction = 1.001 * normal + vec_at(directions, 9 * (lamp_rays + n) + phase)
            else:
                spot = vec_at(directions, 9 * lamp_rays + (9 * n + phase) * sky_rays // each)
                direction, rise, length = _toward_fire(scene.firelight, source - scene.lamps, spot, origin, normal)
            if not is_sky:  # Shading already dims a light that is setting, so only other things may hide it.
                direction += normal * vmax(0.05 - direction.dot(normal), 0.0)
            rays[ray + Ray.HIT] = Ray.IDLE
            if rise > 0.0 or about[0] == EndKind.PARTICLE:
                direction = unit(direction)
                set_ray(rays, ray, origin, direction, not is_sky)
                limit_ray(rays, ray, length)
                put_number(rays, ray + Ray.NOTES, lift / vmax(direction.dot(normal), 0.1))


@simd_kernel
def _gather(
    scene: SceneView, places: Vecs, probes: Ints, sources: Ints, count: int, each: int, rays: Ints, light: Floats
) -> None:
    in_runs_of(128)
    for turn in range(count):
        probe, source = probes[turn], sources[turn]
        lamp, is_lamp = LightTable.LAMPS + source * Lamp.SIZE, source < scene.lamps
        glowing, gain, is_sky = (
            qd.Vector([0.0, 0.0, 0.0]),
            qd.Vector([1.0, 1.0, 1.0]),
            source == scene.lamps + scene.fires,
        )
        if is_sky and scene.rig[LightTable.HAS_IMAGE] != 0.0:
            # Rays see a blurred sky. With this gain, all that they find hidden comes to the light of the true one.
            normal = vec_at(places, 3 * probe + 1)
            gain = image_level(scene.rig, normal, RoughnessLevel.MATTE)
            gain /= image_level(scene.rig, normal, RoughnessLevel.BROAD_MATTE) + 1e-9
        total, through = qd.Vector([0.0, 0.0, 0.0]), -1.0
        for n in range(each):
            ray = ray_of(turn, n, each)
            if rays[ray + Ray.HIT] != Ray.IDLE:
                origin, direction = vector(rays, ray + Ray.ORIGIN), vector(rays, ray + Ray.DIRECTION)
                hit, distance, passed, glow = ray_result(scene, rays, ray, number(rays, ray + Ray.NOTES))
                if scene.volumes > 0 and (is_sky or hit < 0):
                    # Smoke's shadows are soft, so one cone serves all of the rays to a light.
                    if is_sky or (is_lamp and through < 0.0):
                        axis, spread = direction, 0.5
                        if is_lamp:
                            axis, spread = triple(scene.rig, lamp + Lamp.DIRECTION), lamp_spread(scene.rig, lamp)
                        through = cone_transmittance(scene, origin, axis, 0.0, distance, spread)
                    elif through < 0.0:
                        through = through_smoke(scene, source - scene.lamps, origin)
                    passed *= through
                if is_sky and (hit >= 0 or passed.min() < 1.0):
                    sky = broad_sky(scene.rig, direction) * gain
                    beyond = sky
                    if hit >= 0:
                        beyond = colour_at(scene, hit, MaterialColumn.BOUNCE)
                        glow += passed * near_emission(scene, hit, distance)
                    glowing += glow
                    total += passed * beyond - sky
                elif hit < 0 and not is_sky:
                    total += passed
        if is_sky and scene.sources > source + 1:
            set_light(light, probe, source + 1, scene.sources, glowing / float(each))
        else:
            total += glowing
        set_light(light, probe, source, scene.sources, total / float(each))
