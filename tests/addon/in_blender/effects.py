"""Each effect at its defaults, from the panel to a rendered frame, which is left in the folder to be looked at."""

import sys
from pathlib import Path

import bpy

sys.path.insert(0, str(Path(__file__).parent))
import rig

SIZE = 400, 270


def baked(frames, set_up, **view):
    """Return the last frame before and after a bake."""
    rig.install()
    rig.stage(frames, **view)
    set_up()
    clean = rig.rendered(frames, SIZE, name="clean")
    bpy.ops.vitriol.bake(wait=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(rig.FOLDER / "shot.blend"))
    return clean, rig.rendered(frames, SIZE, 12)


def glowing(pixels):
    return ((pixels[..., 0] > 0.9) & (pixels[..., 0] > 1.5 * pixels[..., 1]) & (pixels[..., 1] > pixels[..., 2])).mean()


def acid():
    clean, after = baked(44, lambda: rig.source("acid", rig.crate()))
    assert rig.share(clean, 1) == glowing(clean) == 0 and glowing(after) > 0.0005
    assert rig.share(rig.rendered(6, SIZE), 1) > 0.0005, "it is green in flight"
    assert rig.share(after, 0) > 0.3 * rig.share(clean, 0)


def melt():
    def set_up():
        bpy.ops.mesh.primitive_monkey_add(size=0.9, location=(0, 0, 0.43))
        head = bpy.context.object
        head.modifiers.new("Subdivision", "SUBSURF")
        head.data.shade_smooth()
        head.data.materials.append(paint := rig.material("checks", rig.RED))
        checks = paint.node_tree.nodes.new("ShaderNodeTexChecker")
        checks.inputs["Color1"].default_value, checks.inputs["Color2"].default_value = (*rig.RED, 1), (*rig.BLUE, 1)
        paint.node_tree.links.new(checks.outputs[0], paint.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
        head.vitriol_tags.object_substance, head.vitriol_tags.object_effect = "wax", "melt"

    clean, after = baked(44, set_up)
    top = slice(0, SIZE[1] * 2 // 5)
    assert rig.share(after[top], 0) < 0.5 * rig.share(clean[top], 0), "it has sunk"
    assert min(rig.share(after, 0), rig.share(after, 2)) > 0.005, "it keeps its pattern"


def lava():
    clean, after = baked(44, lambda: rig.source("lava", rig.crate()))
    assert glowing(clean) == 0 and glowing(after) > 0.005


def fuel():
    clean, after = baked(24, lambda: rig.source("fuel", rig.crate()), eye=(3.2, -4.2, 2.0), target=(0, 0, 0.9))
    assert glowing(clean) == 0 and glowing(after) > 0.01


rig.main(vars())
