"""Scenes as artists make them. One bake damages a row of objects, of which each is awkward in its own way."""

import sys
from pathlib import Path

import bpy
import numpy as np

sys.path.insert(0, str(Path(__file__).parent))
import rig

FRAMES, SIZE = 9, (420, 56)
ROW = []


def placed(item):
    """Put an object next in the row."""
    item.location = 0.5 * len(ROW) - 3.25, 0, 0.2
    item["vitriol:substance"] = "wood"
    ROW.append(item)
    return item


def cube(name, *materials):
    bpy.ops.mesh.primitive_cube_add(size=0.36)
    item = bpy.context.object
    item.name = name
    for material in materials:
        item.data.materials.append(material)
    return item


def node(tree, kind, given=None, **settings):
    made = tree.nodes.new(kind)
    for name, value in settings.items():
        setattr(made, name, value)
    for name, value in (given or {}).items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, made.inputs[name])
        else:
            made.inputs[name].default_value = value
    return made


def painted(colour_of):
    made = rig.material("paint", rig.RED)
    made.node_tree.links.new(colour_of(made.node_tree), made.node_tree.nodes["Principled BSDF"].inputs["Base Color"])
    return made


def with_nodes(item, geometry_of):
    tree = item.modifiers.new("Nodes", "NODES").node_group = bpy.data.node_groups.new("nodes", "GeometryNodeTree")
    tree.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
    node(tree, "NodeGroupOutput", {0: geometry_of(tree)})
    return item


def mapped(name, named):
    """Return a cube with a packed image on its second UV map, which its material has `named` or not."""
    image = bpy.data.images.new("halves", 2, 1)
    image.pixels = *rig.RED, 1, *rig.BLUE, 1
    image.pack()

    def colour_of(tree):
        given = {0: node(tree, "ShaderNodeUVMap", uv_map="UVMap.001").outputs[0]} if named else {}
        return node(tree, "ShaderNodeTexImage", given, image=image, interpolation="Closest").outputs[0]

    item = cube(name, painted(colour_of))
    layer = item.data.uv_layers.new(name="UVMap.001")
    layer.active_render = not named
    for corner, uv in zip(item.data.loops, layer.data, strict=True):
        uv.uv = 0.5 + 2 * item.data.vertices[corner.vertex_index].co.z, 0.5
    return item


def coloured(name, layer_name):
    item = cube(name, painted(lambda tree: node(tree, "ShaderNodeVertexColor", layer_name=layer_name).outputs[0]))
    for label, colour, domain in (("A dull one", rig.RED, "POINT"), ("my colours", rig.BLUE, "CORNER")):
        for each in item.data.color_attributes.new(label, "BYTE_COLOR", domain).data:
            each.color = *colour, 1
    item.data.attributes.default_color_name = "my colours"
    return item


def instancer(name, collection):
    item = rig.added(name)
    item.instance_type, item.instance_collection = "COLLECTION", collection
    return item


def gathered(name, *items):
    collection = bpy.data.collections.new(name)
    for item in items:
        item.users_collection[0].objects.unlink(item)
        collection.objects.link(item)
    return collection


def linked_asset():
    """Return an instance of a library's blue cube. The file has an object and a red material of the same names."""
    part, file = cube("asset", rig.material("shared name", rig.BLUE)), str(rig.FOLDER / "library.blend")
    bpy.data.libraries.write(file, {collection := gathered("asset", part)})
    bpy.data.batch_remove([collection, part, part.data, part.active_material])
    rig.material("shared name", rig.RED).use_fake_user = True
    with bpy.data.libraries.load(file, link=True) as (_, taken):
        taken.collections = ["asset"]
    return instancer("asset", taken.collections[0])


def line(name, start, end):
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions, spline = "3D", curve.splines.new("POLY")
    spline.points.add(1)
    spline.points[0].co, spline.points[1].co = (*start, 1), (*end, 1)
    return rig.added(name, curve)


def build_row():
    red, blue = rig.material("red", rig.RED), rig.material("blue", rig.BLUE)
    for item in (mapped('é "1"', True), mapped("é '1'", False), coloured("a.b", "my colours"), coloured("a b", "")):
        placed(item)
    placed(linked_asset())

    def scattered(tree):
        shape = node(tree, "GeometryNodeMeshCube", {"Size": (0.36, 0.36, 0.17)}).outputs[0]
        shape = node(tree, "GeometryNodeSetMaterial", {0: shape, "Material": blue}).outputs[0]
        points = node(tree, "GeometryNodeMeshLine", {0: 2, "Start Location": (0, 0, -0.1), "Offset": (0, 0, 0.19)})
        return node(tree, "GeometryNodeInstanceOnPoints", {0: points.outputs[0], "Instance": shape}).outputs[0]

    placed(with_nodes(cube("scattered"), scattered))
    pipe = placed(line("pipe", (0, 0, -0.19), (0, 0, 0.18)))
    pipe.data.bevel_depth, pipe.data.use_fill_caps = 0.18, True
    pipe.data.materials.append(blue)
    bpy.ops.surface.primitive_nurbs_surface_sphere_add(radius=0.2)
    placed(bpy.context.object).data.materials.append(red)

    parent, child = placed(cube("mirrored", red, blue)), cube("child", blue)
    parent.scale.x, parent.data.polygons[3].material_index = -1, 1
    parent.modifiers.new("Bevel", "BEVEL").width = 0.05
    parent.data.shade_smooth()
    child.parent, child.location, child.scale, child["vitriol:substance"] = parent, (0, 1, 0.4), (0.5,) * 3, "none"

    keyed = placed(cube("shape keys", red))
    keyed.shape_key_add()
    key = keyed.shape_key_add()
    key.data[1].co.z += 0.1
    for frame, key.value in ((1, 0), (FRAMES, 1)):
        key.keyframe_insert("value", frame=frame)

    part = placed(cube("seen twice", blue))
    kit = gathered("kit", part)
    bpy.context.scene.collection.children.link(kit)
    instancer("nested", gathered("outer", instancer("inner", kit))).location = 0, 1, 0.6
    blinking = placed(cube("blinking", red))
    for frame, blinking.hide_render in ((1, False), (FRAMES, True)):
        blinking.keyframe_insert("hide_render", frame=frame)
    bpy.ops.object.text_add(rotation=(np.pi / 2, 0, 0))
    text = placed(bpy.context.object).data
    text.body, text.size, text.extrude, text.offset, text.align_x, text.align_y = (
        "II",
        0.5,
        0.15,
        0.04,
        "CENTER",
        "CENTER",
    )
    for material in (red, blue):
        text.materials.append(material)
    text.body_format[1].material_index, text.space_character = 1, 1.6
    placed(cube("bare"))


def awkward_objects_look_as_they_did():
    rig.install()
    rig.stage(FRAMES, eye=(0, -8, 2.0), target=(0, 0, 0.4))
    scene = bpy.context.scene
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 7.0
    build_row()
    curtain = line("curtain", (-3.3, 0.08, 0.62), (3.3, 0.08, 0.62))
    tags = {"effect": "acid", "bite": 2.0, "steam": 0.0, "fire": 0.0, "whitewater": 0.0, "speed": 2.0, "radius": 0.06}
    for name, value in (tags | {"start": 0.05}).items():
        curtain[f"vitriol:{name}"] = value
    tap, nozzle = rig.added("tap", place=(3.25, 0, 0.6)), cube("nozzle")
    tap["vitriol:effect"], tap["vitriol:start"], nozzle.parent, nozzle.location.z = "acid", 0.05, tap, 1.0
    mask = cube("mask")
    mask.parent, mask.location, curtain["vitriol:protect"] = ROW[0], (0, -0.5, 0), mask
    scene.collection.children.link(masks := gathered("masks", mask))
    masks.hide_render, scene["vitriol:voxel_size"] = True, 0.05
    clean = [rig.rendered(frame, SIZE, name=f"clean {frame}") for frame in (1, FRAMES)]
    scene.frame_set(1)
    save("a; b, #1 [100%]", "größe 'x'.blend")
    before = rig.snapshot()
    bpy.ops.vitriol.bake(wait=True)
    assert '"blinking"' in scene.vitriol.warnings and len(scene.vitriol.warnings.splitlines()) == 1
    made = [each for each in scene.vitriol_result.blocks(bpy.types.Object) if each.type != "EMPTY"]
    assert sorted(each.vitriol_original.name if each.vitriol_original else each.name for each in made) == sorted(
        [*(each.name for each in ROW), "nested", "acid", "wet"]
    )
    for item in map(rig.stand_in, ROW):
        assert len(rig.points(item, 1)) != len(rig.points(item, FRAMES)), f"{item.name} is eaten"
    assert not nozzle.hide_render, "an empty with a model is a jet, and no pool"
    assert rig.stand_in(ROW[-1]).active_material.name == "Vitriol surface"

    scene.objects["acid"].hide_render = scene.objects["wet"].hide_render = True
    first, last = (rig.rendered(frame, SIZE) for frame in (1, FRAMES))
    for item, *tiles in zip(ROW[:-1], *(np.hsplit(each, len(ROW)) for each in (*clean, first, last)), strict=False):
        for channel in (0, 2):
            was, would_be, now, left = (rig.share(tile, channel) for tile in tiles)
            assert abs(now - was) < 0.015 and left < would_be + 0.015, (item.name, channel, was, would_be, now, left)
    assert min(rig.share(last, 0), rig.share(last, 2)) > 0.01

    scene.frame_set(1)
    bpy.ops.vitriol.restore()
    assert not rig.differences(before, rig.snapshot()), rig.differences(before, rig.snapshot())


def save(*path, **options):
    (file := rig.FOLDER.joinpath(*path)).parent.mkdir(exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(file), **options)
    return str(file)


def has_its_take():
    folders, scene = rig.module("folders"), bpy.context.scene
    return list(folders.takes_of(scene)) == ["1"] and not folders.is_missing(scene)


def a_free_body_outlives_saving_and_renaming():
    rig.install()
    rig.stage(16)
    scene, body = bpy.context.scene, mapped("body", False)
    body.location.z, body.scale.x, body.vitriol_tags.object_dynamic, body["mine"] = 1.0, -1, "True", 7
    lamp, eye = rig.added("lamp", bpy.data.lights.new("lamp", "POINT"), (0, 0, 1)), rig.added("eye", scene.camera.data)
    for item in (lamp, eye, guide := line("guide", (0, 0, 0), (0, 0, 1))):
        item.parent = body
    for frame, camera in ((1, scene.camera), (99, eye)):
        scene.timeline_markers.new("cut", frame=frame).camera = camera
    body.location.z = 0.19
    clean = rig.rendered(16, name="clean")
    body.location.z = 1.0
    scene.frame_set(1)
    save("first", "shot.blend")
    before = rig.snapshot()
    bpy.ops.vitriol.bake(wait=True)
    assert abs(rig.points(shown := rig.stand_in(body), 16)[:, 2].min()) < 0.03 and shown["mine"] == 7
    assert list(shown.data.materials) == list(body.data.materials)
    light = scene.objects["lamp (Vitriol)"]
    assert light.data == lamp.data and abs(light.matrix_world.translation.z - 1.18) < 0.03
    assert not guide.hide_render and '"eye" does not follow' in scene.vitriol.warnings
    assert 'only in view of "Camera"' in scene.vitriol.warnings
    fallen = rig.rendered(16)
    assert all(abs(rig.share(fallen, each) / rig.share(clean, each) - 1) < 0.2 for each in (0, 2))

    bpy.ops.scene.new(type="EMPTY")
    other = bpy.context.scene
    bpy.ops.vitriol.restore()
    assert other != scene and not other.vitriol.folder and body.hide_render, "a new scene has no part in the result"
    bpy.ops.scene.delete()

    copy = save("copies", "copy.blend", copy=True)
    assert has_its_take() and scene.vitriol.folder == "//shot_vitriol"
    second = save("second", "shot v2.blend")
    assert has_its_take()
    for file in (copy, second):
        bpy.ops.wm.open_mainfile(filepath=file)
        assert has_its_take()
    scene = bpy.context.scene
    scene.frame_set(1)
    scene.objects["body"].name = "renamed"
    bpy.ops.vitriol.show_take(take=1, wait=True)
    assert '"body" has been renamed' in scene.vitriol.warnings and not scene.objects["renamed"].hide_render
    scene.objects["renamed"].name = "body"
    bpy.ops.vitriol.restore()
    assert rig.differences(before, rig.snapshot()).keys() <= {"images"}, "only the render's result is new"


def spread(item, frame):
    """Return the variance in height of what an object covers, in square metres."""
    for each in bpy.context.scene.objects:
        each.hide_render = each != item
    cover = (1 - rig.rendered(frame, (24, 96), 4).mean(-1)).sum(1)
    return np.cov(np.arange(96) * 4 / 96, aweights=cover.clip(0), bias=True)


def pools_fall_with_the_blur_of_their_speed():
    rig.install()
    metre, frame, shutter = rig.stage(8, unit=0.01, eye=(0, -5, 5), target=(0, 0, 5)), 7, 6.0
    scene = bpy.context.scene
    scene.camera.data.type, scene.camera.data.ortho_scale, scene["vitriol:voxel_size"] = "ORTHO", 4 * metre, 0.06
    scene.render.motion_blur_shutter, scene.render.motion_blur_position = shutter, "START"
    pool = rig.box("pool", (0.4 * metre,) * 3, (0, 0, 5.4 * metre))
    pool["vitriol:effect"] = "water"
    bpy.ops.vitriol.bake(wait=True)
    assert scene.render.motion_blur_position == "CENTER"
    assert pool.hide_render and pool.visible_get() and pool.display_type == "WIRE"
    black = scene.view_layers[0].material_override = rig.material("black", (0, 0, 0))
    black.node_tree.nodes["Principled BSDF"].inputs["IOR"].default_value = 1.0
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = 1, 1, 1, 1
    water = scene.objects["water"]
    travel = 9.81 * frame / 24 * shutter / 24
    blurred, scene.render.use_motion_blur = spread(water, frame), False
    length = np.sqrt(12 * (blurred - spread(water, frame)))
    assert abs(length / travel - 1) < 0.15, (length, travel)


rig.main(vars())
