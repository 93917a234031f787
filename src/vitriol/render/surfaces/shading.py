"""The light that an opaque surface sends to the camera: Lambert's diffuse under a GGX gloss."""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Buffer, Floats, Static, Vec, func, kernel, qd
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vmax, vmin
from vitriol.numerics.simd.lanes import load_run
from vitriol.numerics.simd.rows import broadcast
from vitriol.numerics.simd.vectors import reduce_row, vadd
from vitriol.render.light.lighting import Lamp, LightTable, sky_radiance
from vitriol.render.light.probe_filter import LightRows, light_at, rows_of
from vitriol.render.rays.aov_columns import AovColumn, add_to_aov
from vitriol.render.scene import SceneView
from vitriol.render.volumes.firelight import FireLight


class LightRow(IntEnum):
    """The rows of a group of eight lamps or fires."""

    PLACE = 0  # A fire's centre, or a lamp's direction.
    IS_NEAR = 3
    RADIUS = 4
    COLOR = 5
    SIZE = 8


def sources_of(scene: SceneView) -> Buffer:
    """Return the table of lights that `reflected_light` takes."""
    table = Buffer.zeros(-(-scene.sources // 8) * 8 * LightRow.SIZE)
    _list_sources(scene, table)
    return table


@func
def _arriving(light: Static, found: Static, weights: Static, source: int, sources: int) -> Vec:
    total = qd.Vector([0.0, 0.0, 0.0])
    for tap in qd.static(range(4)):
        total += weights[tap] * light_at(light, found[tap], source, sources)
    return total


@func
def reflected_light(
    scene: SceneView, sources: Static, light: Static, taps: Static, prior: float, at: Static, surface: Static,
    blur: float, aovs: Static, aov_row: int,
) -> Vec:  # fmt: skip
    """Return the weighted radiance that a `surface` reflects along the path that ends `at` it, and add it to the AOVs.

    taps: the probes in `light` that hold its shadows, and their weights.
    prior: the weight of a guess that it is half in shadow.
    blur: the radians that the normal turns within the pixel, which widen a highlight so that it cannot sparkle.
    """
    scale, lights = 1.0 / (taps[1].sum() + prior), scene.lamps + scene.fires
    found, shares = taps[0], taps[1] * scale
    brdf = _brdf(at, surface, blur)
    radiance = _ambient_light(scene, light, found, shares, at, surface, brdf, aovs, aov_row)
    sheen = qd.max(brdf.grazing, brdf.head_on) - brdf.head_on
    width = surface.roughness**4 + 0.25 * brdf.blur * brdf.blur + 1e-5
    for first in range((lights + 7) >> 3):
        group = first * 8 * LightRow.SIZE
        diffuse, glossy, glancing = _lit_by(sources, group, at.point, at.view, surface.normal, brdf.facing, width)
        for channel in qd.static(range(3)):
            arriving, row = broadcast(0.5 * prior * scale), first * LightRows.SIZE + 8 * channel
            for tap in qd.static(range(4)):
                arriving += shares[tap] * load_run(light, rows_of(found[tap], scene.sources) + row, 8)
            reflectance = brdf.matte[channel] + (brdf.head_on[channel] + sheen[channel] * glancing) * glossy
            sent = load_run(sources, group + 8 * (LightRow.COLOR + channel), 8) * arriving * reflectance * diffuse
            sent = qd.select(diffuse > 0.0, at.weight[channel] * sent, 0.0)
            radiance[channel] += reduce_row(sent, vadd)
            for n in range(8 * first, qd.select(aov_row >= 0, qd.min(lights, 8 * first + 8), 0)):
                to = aov_row + qd.select(n < scene.lamps, AovColumn.LAMPS + 3 * n, AovColumn.VOLUMES) + channel
                aovs[to] = aovs[to] + sent[n & 7]
    return radiance


@func
def _brdf(at: Static, surface: Static, blur: float) -> Any:
    """Return Schlick's reflectance `head_on`, at a `grazing` angle and toward the view, and the `matte` remainder."""
    gloss = qd.select(at.submerged, 0.1, 1.0)  # A non-metal reflects less under liquid than in air.
    facing = qd.max(surface.normal.dot(at.view), 0.02)
    head_on = 0.04 * gloss * (1.0 - surface.metallic) + surface.albedo * surface.metallic
    # A rough surface has less of a sheen at its outline.
    grazing = qd.max(qd.max(gloss, surface.metallic) * (1.0 - surface.roughness) ** 2, head_on)
    mirrored = head_on + (grazing - head_on) * (1.0 - facing) ** 5
    matte = surface.albedo * (1.0 - surface.metallic) * (1.0 - mirrored)
    return qd.Struct(facing=facing, head_on=head_on, grazing=grazing, mirrored=mirrored, matte=matte, blur=blur)


@func
def _ambient_light(
    scene: SceneView, light: Static, found: Static, shares: Static, at: Static, surface: Static, brdf: Static,
    aovs: Static, aov_row: int,
) -> Vec:  # fmt: skip
    """Return the part of `reflected_light` that comes from the sky, and then from all that glows."""
    sky, blur, lights = sky_radiance(scene.rig, surface.normal, 1.0, 0), surface.roughness, scene.lamps + scene.fires
    if scene.rig[LightTable.HAS_IMAGE] != 0.0:
        blur = qd.sqrt(qd.sqrt(qd.min(surface.roughness**4 + 0.12 * brdf.blur * brdf.blur, 1.0)))
    seen = sky_radiance(scene.rig, 2.0 * brdf.facing * surface.normal - at.view, blur, 0)
    around, before, radiance = sky, qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0])
    for n in range(lights, scene.sources):
        added = _arriving(light, found, shares, n, scene.sources)
        around += added
        held = qd.max(around, 0.0)
        both = brdf.matte * held + brdf.mirrored * (seen * qd.min(held / (sky + 1e-9), 1.0) + qd.max(held - sky, 0.0))
        if n > lights and scene.patch_count > 0:  # A glowing mesh adds light, and uncovers none of the sky.
            both = (brdf.matte + brdf.mirrored) * added
        else:
            both = both - before
        before, source = both, qd.select(n == lights, AovColumn.SKY, AovColumn.EMISSION)
        radiance += add_to_aov(aovs, aov_row, source, at.weight * both)
    return radiance


@func
def strengths_at(sources: Static, group: int, point: Vec, normal: Vec) -> Any:
    """Return a row of the mean radiance that a group of lights would give a white, matt surface with no shadows."""
    at = group * 8 * LightRow.SIZE
    red, green, blue = [load_run(sources, at + 8 * (LightRow.COLOR + k), 8) for k in qd.static(range(3))]
    return vmax(_lit_by(sources, at, point, normal, normal, 1.0, 1.0)[0], 0.0) * (red + green + blue) / 3.0


@func
def _lit_by(sources: Static, at: int, point: Vec, view: Vec, normal: Vec, facing: float, own_width: float) -> Any:
    """Return rows for eight lights: how strongly each falls on a surface, its gloss, and Schlick's fifth power.

    own_width: GGX's α², before a light's size widens it.
    """
    is_near, size = load_run(sources, at + 8 * LightRow.IS_NEAR, 8), load_run(sources, at + 8 * LightRow.RADIUS, 8)
    x, y, z = [load_run(sources, at + 8 * axis, 8) - is_near * point[axis] for axis in qd.static(range(3))]
    square = x * x + y * y + z * z
    # The inverse square, levelling off inside a fire.
    falloff = qd.select(is_near > 0.0, 0.31830989 / qd.sqrt(square * square + size * size * size * size + 1e-36), 1.0)
    radius = qd.select(is_near > 0.0, size / qd.sqrt(size * size + square + 1e-36), size)
    inverse = 1.0 / qd.sqrt(square + 1e-36)
    x, y, z = x * inverse, y * inverse, z * inverse
    cosine = x * normal[0] + y * normal[1] + z * normal[2]
    risen = vmax(cosine + radius, 0.0)
    cosine = qd.select(cosine < radius, risen * risen / (4.0 * radius + 1e-30), cosine)  # A wide light sets gradually.
    x, y, z = x + view[0], y + view[1], z + view[2]
    inverse = 1.0 / qd.sqrt(x * x + y * y + z * z + 1e-36)
    upright = (x * normal[0] + y * normal[1] + z * normal[2]) * inverse
    slant = vmax(1.0 - (x * view[0] + y * view[1] + z * view[2]) * inverse, 0.0)
    width = vmin(own_width + 0.12 * radius * radius, 1.0)
    narrowed, alpha = 1.0 + vmin(upright * upright, 1.0) * (width - 1.0), qd.sqrt(width)
    masking = (1.0 - alpha) * 2.0 * cosine * facing + alpha * (cosine + facing)  # Smith's, after Hammon.
    return cosine * falloff, 0.5 * width / (narrowed * narrowed * masking), slant * slant * slant * slant * slant


@kernel
def _list_sources(scene: SceneView, table: Floats) -> None:
    for n in range(scene.lamps + scene.fires):
        place, colour, radius = qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0]), 0.0
        if n < scene.lamps:
            lamp = LightTable.LAMPS + n * Lamp.SIZE
            place, colour = triple(scene.rig, lamp + Lamp.DIRECTION), triple(scene.rig, lamp + Lamp.COLOR)
            radius = scene.rig[lamp + Lamp.RADIUS]
        else:
            fire = (n - scene.lamps) * FireLight.SIZE
            place = triple(scene.firelight, fire + FireLight.CENTRE)
            colour = triple(scene.firelight, fire + FireLight.INTENSITY)
            radius = scene.firelight[fire + FireLight.RADIUS]
        at = (n & ~7) * LightRow.SIZE + (n & 7)
        table[at + 8 * LightRow.IS_NEAR], table[at + 8 * LightRow.RADIUS] = qd.select(n < scene.lamps, 0.0, 1.0), radius
        for k in qd.static(range(3)):
            table[at + 8 * (LightRow.PLACE + k)], table[at + 8 * (LightRow.COLOR + k)] = place[k], colour[k]
