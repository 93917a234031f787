"""The light that an opaque surface sends to the camera: Lambert's diffuse under a GGX gloss."""

from vitriol.core.kernels import Static, Vec, func, qd
from vitriol.core.maths import triple
from vitriol.render.firelight import fire_from
from vitriol.render.heap import unit
from vitriol.render.lighting import Lamp, Rig, sky_radiance
from vitriol.render.scene import SceneView
from vitriol.render.tally import Tally, credit
from vitriol.render.vectors import vec_at


@func
def _arriving(light: Static, found: Static, weights: Static, source: int) -> Vec:
    total = qd.Vector([0.0, 0.0, 0.0])
    for tap in qd.static(range(4)):
        total += weights[tap] * vec_at(light, found[tap] + source)
    return total


@func
def shade(
    scene: SceneView,
    light: Static,
    probes: Static,
    weights: Static,
    doubt: float,
    point: Vec,
    view: Vec,
    normal: Vec,
    albedo: Vec,
    roughness: float,
    metallic: float,
    gloss: float,
    blur: float,
    share: Vec,
    tallies: Static,
    account: int,
) -> Vec:
    """Return `share` of the radiance reflected toward `view`, and credit it to its sources.

    probes, weights: where in `light` the shadows are. `doubt` is the weight of a guess that half is in shadow.
    gloss: the strength of a non-metal's reflection, 1 in air.
    blur: the radians that the normal turns within the pixel, which widen a highlight so that it cannot sparkle.
    """
    scale = 1.0 / (weights.sum() + doubt)
    lights = scene.lamps + scene.fires
    found, shares = probes * scene.sources, weights * scale
    facing = qd.max(normal.dot(view), 0.02)
    head_on = 0.04 * gloss * (1.0 - metallic) + albedo * metallic
    # A rough surface has less of a sheen at its outline.
    grazing = qd.max(qd.max(gloss, metallic) * (1.0 - roughness) ** 2, head_on)
    mirrored = head_on + (grazing - head_on) * (1.0 - facing) ** 5
    matte = albedo * (1.0 - metallic) * (1.0 - mirrored)

    sky, hazy = sky_radiance(scene.rig, normal, 1.0, 0), roughness
    if scene.rig[Rig.HAS_IMAGE] != 0.0:
        hazy = qd.sqrt(qd.sqrt(qd.min(roughness**4 + 0.12 * blur * blur, 1.0)))
    seen = sky_radiance(scene.rig, 2.0 * facing * normal - view, hazy, 0)
    around, before, radiance = sky, qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 0.0, 0.0])
    for n in range(lights, scene.sources):  # The sky, and then what the glow adds to that.
        added = _arriving(light, found, shares, n)
        around += added
        held = qd.max(around, 0.0)
        both = matte * held + mirrored * (seen * qd.min(held / (sky + 1e-9), 1.0) + qd.max(held - sky, 0.0))
        if n > lights and scene.glows > 0:  # A glowing mesh is a light of its own, and no gap in what hides the sky.
            both = (matte + mirrored) * added
        else:
            both = both - before
        before = both
        radiance += credit(tallies, account, qd.select(n == lights, Tally.SKY, Tally.EMISSION), share * both)
    for n in range(lights):
        direction, radius, colour = normal, 0.0, sky
        if n < scene.lamps:
            lamp = Rig.LAMPS + n * Lamp.SIZE
            direction, radius = triple(scene.rig, lamp + Lamp.DIRECTION), scene.rig[lamp + Lamp.RADIUS]
            colour = triple(scene.rig, lamp + Lamp.COLOR)
        else:
            direction, radius, colour = fire_from(scene.firelight, n - scene.lamps, point)
        cosine = normal.dot(direction)
        if cosine > -radius:
            if cosine < radius:  # A wide light sets gradually.
                cosine = (cosine + radius) ** 2 / (4.0 * radius)
            half = unit(direction + view)
            width = qd.min(roughness**4 + 0.12 * radius * radius + 0.25 * blur * blur + 1e-5, 1.0)  # α², widened.
            spread = width / (1.0 + qd.min(normal.dot(half) ** 2, 1.0) * (width - 1.0)) ** 2
            alpha = qd.sqrt(width)
            # Smith's masking, after Hammon.
            unmasked = 0.5 / ((1.0 - alpha) * 2.0 * cosine * facing + alpha * (cosine + facing))
            fresnel = head_on + (qd.max(grazing, head_on) - head_on) * qd.max(1.0 - half.dot(view), 0.0) ** 5
            arriving = _arriving(light, found, shares, n) + 0.5 * doubt * scale
            colour *= share * arriving * (matte + fresnel * (spread * unmasked)) * cosine
            radiance += credit(tallies, account, qd.select(n < scene.lamps, Tally.LAMPS + 3 * n, Tally.VOLUMES), colour)
    return radiance
