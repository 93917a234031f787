"""Following a ray from the camera through liquid to the opaque surface or the sky that it shows."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.core.look import Camera
from vitriol.render.heap import triple, unit
from vitriol.render.lighting import sky_radiance, soft_boxes
from vitriol.render.materials import Look
from vitriol.render.scene import SceneView
from vitriol.render.surfaces import look_of, shape_at
from vitriol.render.tracing import cast


class Lens(IntEnum):
    """The layout of the camera's table."""

    RIGHT = 0
    UP = 3
    BACK = 6  # Also its position, in view units.
    PIXEL = 9  # A pixel's side at a distance of 1.
    CENTRE = 10


def lens_table(camera: Camera, width: int, height: int) -> np.ndarray:
    """Return the table that kernels read."""
    pixel = 2 * math.tan(math.radians(camera.fov) / 2) / height
    return np.array([*camera.transform[:3, :3].T.ravel(), pixel, width / 2, height / 2], np.float32)


@func
def ray_through(lens: Static, x: float, y: float) -> Vec:
    """Return the direction of a place in the picture, in pixels from its top left corner."""
    across = triple(lens, Lens.RIGHT) * (x - lens[Lens.CENTRE]) - triple(lens, Lens.UP) * (y - lens[Lens.CENTRE + 1])
    return unit(across * lens[Lens.PIXEL] - triple(lens, Lens.BACK))


@func
def pixel_of(lens: Static, point: Vec) -> Any:
    """Return where in the picture a point lies."""
    scale = 1.0 / (qd.max(1.0 - point.dot(triple(lens, Lens.BACK)), 1e-3) * lens[Lens.PIXEL])
    x, y = point.dot(triple(lens, Lens.RIGHT)) * scale, point.dot(triple(lens, Lens.UP)) * scale
    return lens[Lens.CENTRE] + x, lens[Lens.CENTRE + 1] - y


@func
def meet_liquid(direction: Vec, normal: Vec, ratio: float) -> Any:
    """Return (Fresnel's reflected share, mirrored direction, refracted direction) for unpolarised light.

    The normal faces the ray, and `ratio` is the index of refraction before the surface over that beyond it.
    """
    incident = -direction.dot(normal)
    square = 1.0 - ratio * ratio * (1.0 - incident * incident)
    onward = qd.sqrt(qd.max(square, 0.0))
    share = 1.0
    if square > 0.0:
        across = (ratio * incident - onward) / (ratio * incident + onward)
        along = (incident - ratio * onward) / (incident + ratio * onward)
        share = 0.5 * (across * across + along * along)
    return share, direction + 2.0 * incident * normal, ratio * direction + (ratio * incident - onward) * normal


@func
def _kept_above(direction: Vec, flat: Vec) -> Vec:
    """Bend a direction that a shading normal sent to the wrong side of the polygon."""
    return unit(direction + flat * qd.max(0.02 - direction.dot(flat), 0.0))


@func
def follow(scene: SceneView, ray: Static, mirror: Static, crossings: int, radiance: Static) -> Any:
    """Carry a `ray` through at most `crossings` surfaces of liquid, adding what it gathers to `radiance`.

    A ray is a 4×3 matrix: origin, direction, weight, and (cone's width, cone's angle, surfaces met so far).
    It is left as it arrives, with its origin just clear of the surface. The reflection off the first surface of
    liquid is put in `mirror`. Returns (hit, u, v, normal, curvature, bulge, submerged), where hit is -1 for none.
    """
    origin, direction, weight = ray[0, :], ray[1, :], ray[2, :]
    width, angle, met = ray[3, 0], ray[3, 1], ray[3, 2]
    found, found_u, found_v, normal, bend, lift = -1, 0.0, 0.0, qd.Vector([0.0, 1.0, 0.0]), 0.0, 0.0
    medium, unglowed = -1, 1.0
    for crossing in range(crossings + 1):
        hit, distance, u, v, _, _ = cast(scene, origin, direction, 0, False)
        done = True
        if hit >= 0:
            origin += distance * direction
            width += distance * angle
            look = look_of(scene.heap, hit)
            ior = scene.looks[look + Look.IOR]
            flat, smooth, curvature, margin, bulge = shape_at(scene.heap, hit, u, v, origin)
            leaving = flat.dot(direction) > 0.0
            if leaving:
                flat, smooth, bulge = -flat, -smooth, -bulge
                if ior > 0.0:
                    medium = look
            if medium >= 0:
                remaining = qd.exp(-distance / scene.looks[medium + Look.DEPTH])
                radiance += weight * triple(scene.looks, medium + Look.EMISSION) * (unglowed * (1.0 - remaining))
                unglowed *= remaining
                weight *= qd.exp(-distance * triple(scene.looks, medium + Look.ABSORPTION))
            # Near an outline a shading normal can face away from the ray.
            smooth = unit(smooth - direction * qd.max(smooth.dot(direction) + 0.02, 0.0))
            if ior == 0.0:
                found, found_u, found_v, normal, bend, lift = hit, u, v, smooth, curvature, qd.max(bulge, 0.0)
                origin += margin * flat
            elif leaving or medium != look:
                share, mirrored, refracted = meet_liquid(direction, smooth, qd.select(leaving, ior, 1.0 / ior))
                mirrored = _kept_above(mirrored, flat)
                fan = curvature * width / qd.sqrt(-smooth.dot(direction))
                done = crossing == crossings
                if share >= 1.0:
                    origin, direction, angle = origin + margin * flat, mirrored, qd.min(angle + fan, 1.0)
                else:
                    if met == 0.0 and not leaving:
                        mirror[0, :], mirror[1, :], mirror[2, :] = origin + margin * flat, mirrored, weight * share
                        mirror[3, :] = qd.Vector([width, qd.min(angle + 2.0 * fan, 1.0), 1.0])
                    else:
                        radiance += weight * share * sky_radiance(scene.rig, mirrored[1], 0.0)
                        if not leaving:
                            radiance += weight * share * soft_boxes(scene.rig, scene.lamps, mirrored, angle + 2.0 * fan)
                    origin, direction = origin - margin * flat, _kept_above(refracted, -flat)
                    weight, angle = weight * (1.0 - share), qd.min(angle + 0.5 * fan, 1.0)
                    medium = qd.select(leaving, -1, look)
                met += 1.0
                if done:  # Light trapped this long is taken to come from deep in the liquid.
                    radiance += weight * sky_radiance(scene.rig, direction[1], 1.0)
                    if medium >= 0:
                        radiance += weight * triple(scene.looks, medium + Look.EMISSION) * (0.5 * unglowed)
            else:  # Where a liquid overlaps itself there is no surface.
                origin, done = origin - margin * flat, False
        else:
            radiance += weight * sky_radiance(scene.rig, direction[1], 0.0)
            if met > 0.0:
                radiance += weight * soft_boxes(scene.rig, scene.lamps, direction, angle)
        if done:
            break
    ray[0, :], ray[1, :], ray[2, :], ray[3, :] = origin, direction, weight, qd.Vector([width, angle, met])
    return found, found_u, found_v, normal, bend, lift, medium >= 0


@func
def camera_ray(lens: Static, x: float, y: float, pixels: float) -> Any:
    """Return the ray for `follow` through a place in the picture, as a cone `pixels` wide."""
    ray = qd.Matrix.zero(qd.f32, 4, 3)
    ray[0, :], ray[1, :], ray[2, :] = triple(lens, Lens.BACK), ray_through(lens, x, y), qd.Vector([1.0, 1.0, 1.0])
    ray[3, 1] = pixels * lens[Lens.PIXEL]
    return ray
