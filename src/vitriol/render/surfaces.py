"""What lies at a ray's hit: the shape of the surface there, and its paint."""

from typing import Any

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.core.maths import triple
from vitriol.render.heap import Ball, Corner, Face, Leaf, number, unit, vector
from vitriol.render.materials import Look, Paint
from vitriol.render.scene import SceneView
from vitriol.render.textures import sample_texture


@func
def look_of(heap: Static, hit: int) -> int:
    """Return where the `Look` of a hit's material starts."""
    return heap[hit & ~Leaf.FLAGS] * Look.SIZE


@func
def shape_at(heap: Static, hit: int, u: float, v: float, point: Vec) -> Any:
    """Return (flat, smooth, curvature, margin, bulge).

    flat and smooth: the polygon's outward normal, and the shading normal on the same side.
    margin: how far off the surface a ray must start to be clear of it.
    bulge: how far outside the polygon the curved surface that its normals describe lies; negative if inside.
    """
    record = hit & ~Leaf.FLAGS
    flat, smooth = qd.Vector([0.0, 1.0, 0.0]), qd.Vector([0.0, 1.0, 0.0])
    curvature, margin, bulge = 0.0, 4e-6 * (1.0 + qd.abs(point).max()), 0.0
    if hit & Leaf.SPHERES:
        flat = unit(point - vector(heap, record + Ball.CENTRE))
        smooth, curvature = flat, 1.0 / number(heap, record + Ball.RADIUS)
    else:
        half, corners = hit & Leaf.SECOND_HALF, heap[record + Face.CORNERS]
        a = vector(heap, record + Face.POINTS)
        ab = vector(heap, record + Face.POINTS + 3 + 3 * half) - a
        ac = vector(heap, record + Face.POINTS + 6 + 3 * half) - a
        na = vector(heap, corners)
        nab = vector(heap, corners + (1 + half) * Corner.SIZE) - na
        nac = vector(heap, corners + (2 + half) * Corner.SIZE) - na
        flat = unit(ab.cross(ac))
        smooth = na + u * nab + v * nac
        side = qd.select(smooth.dot(flat) < 0.0, -1.0, 1.0)
        smooth = unit(side * smooth + 1e-4 * flat)
        curvature = qd.sqrt((nab.norm_sqr() + nac.norm_sqr()) / (ab.norm_sqr() + ac.norm_sqr()))
        margin += 5e-7 * qd.abs(flat).dot(qd.abs(a) + qd.abs(ab) + qd.abs(ac))
        bulge = 0.5 * side * ((1.0 - u - v) * (u * nab.dot(ab) + v * nac.dot(ac)) + u * v * (nab - nac).dot(ab - ac))
    return flat, smooth, curvature, margin, bulge


@func
def paint_at(
    scene: SceneView, paints: Static, own: int, hit: int, u: float, v: float, point: Vec, normal: Vec, footprint: float
) -> Any:
    """Return (albedo, roughness, metallic, normal, emission) of an opaque surface, over `footprint` view units.

    own: where in `paints` the sample's `Paint` is, if signals drive its material.
    """
    look, record = look_of(scene.heap, hit), hit & ~Leaf.FLAGS
    albedo, emission, bumped = triple(scene.looks, look + Look.COLOR), triple(scene.looks, look + Look.EMISSION), normal
    roughness, metallic = scene.looks[look + Look.ROUGHNESS], scene.looks[look + Look.METALLIC]
    if scene.looks[look + Look.DRIVEN] != 0.0:
        albedo, emission = triple(paints, own + Paint.COLOR), triple(paints, own + Paint.EMISSION)
        roughness, metallic = paints[own + Paint.ROUGHNESS], paints[own + Paint.METALLIC]
        rise = triple(paints, own + Paint.SLOPE)
        if rise.norm_sqr() > 0.0:
            # A height is measured toward whichever side is seen.
            bumped = unit(normal - rise + normal * rise.dot(normal))
    if hit & Leaf.SPHERES == 0:
        half, corners = hit & Leaf.SECOND_HALF, scene.heap[record + Face.CORNERS] + Corner.UV
        first = vector(scene.heap, corners)
        second = vector(scene.heap, corners + (1 + half) * Corner.SIZE) - first
        third = vector(scene.heap, corners + (2 + half) * Corner.SIZE) - first
        paint = first + u * second + v * third  # u, v and cut.
        texture = int(scene.looks[look + Look.TEXTURE]) << 16 | int(scene.looks[look + Look.TEXTURE + 1])
        if texture != 0:
            a = vector(scene.heap, record + Face.POINTS)
            ab = vector(scene.heap, record + Face.POINTS + 3 + 3 * half) - a
            ac = vector(scene.heap, record + Face.POINTS + 6 + 3 * half) - a
            stretch = qd.sqrt(qd.abs(second[0] * third[1] - second[1] * third[0]) / (ab.cross(ac).norm() + 1e-30))
            albedo *= sample_texture(scene.texels, texture, paint[0], paint[1], footprint * stretch)
        cut = qd.min(paint[2], 1.0)
        if cut > 0.0:
            height, slope = _etching(scene.looks, look + Look.GRAIN, point, footprint)
            cut = qd.min(qd.max(cut + 2.0 * height * cut * (1.0 - cut), 0.0), 1.0)  # A ragged border.
            albedo += cut * (triple(scene.looks, look + Look.CUT_COLOR) * (1.0 + 0.7 * height) - albedo)
            roughness += cut * (0.75 - roughness)
            metallic *= 1.0 - 0.7 * cut
            bumped = unit(bumped - 0.6 * cut * (slope - normal * slope.dot(normal)))
    return albedo, roughness, metallic, bumped, emission


@func
def _etching(looks: Static, grain: int, point: Vec, footprint: float) -> Any:
    """Return a height within ±1 and its slope, from the octaves of value noise that are coarser than a pixel."""
    x_row, y_row, z_row = triple(looks, grain), triple(looks, grain + 4), triple(looks, grain + 8)
    place = qd.Vector([x_row.dot(point), y_row.dot(point), z_row.dot(point)])
    place += qd.Vector([looks[grain + 3], looks[grain + 7], looks[grain + 11]])
    scale = x_row.norm() + 1e-9
    height, slope = 0.0, qd.Vector([0.0, 0.0, 0.0])
    for octave in range(3):
        frequency = 1 << octave
        strength = qd.min(1.8 - 2.4 * footprint * scale * frequency, 1.0)
        if strength > 0.0:
            at = place * frequency + 0.37 * octave
            cell = qd.cast(qd.floor(at), qd.i32)
            part = at - cell
            eased, rate = part * part * (3.0 - 2.0 * part), 6.0 * part * (1.0 - part)
            for corner in range(8):
                step = qd.Vector([corner, corner >> 1, corner >> 2]) & 1
                mixed = ((cell + step) & 255).dot(qd.Vector([73856093, 19349663, 83492791])) + octave
                mixed = (mixed ^ (mixed >> 13)) * 1274126177
                value = strength * (((mixed >> 12) & 1023) / 1023.0 - 0.5)
                weight = qd.select(step == 1, eased, 1.0 - eased)
                others = qd.Vector([weight[1] * weight[2], weight[0] * weight[2], weight[0] * weight[1]])
                height += value * weight[0] * others[0] / frequency
                slope += value * (2 * step - 1) * rate * others
    return height, (x_row * slope[0] + y_row * slope[1] + z_row * slope[2]) / scale
