"""A volume's emission, baked at its voxels, and the mesh light that casts it.

The emission law is steep, so applying it to interpolated grids would lose most of a thin flame's light. And Cycles
sends no shadow rays to a volume: it finds one's light by chance, and its denoiser takes those finds for fireflies.
"""

import itertools
from pathlib import Path
from typing import Any

import bpy

from .trees import (
    Step,
    add_described,
    add_modifier,
    add_node,
    calculate,
    chain_nodes,
    end_with,
    scaled,
    stored,
    storing,
)

_TRIANGLES = 4096  # In the light of each grid that glows. They face all ways evenly.
_AREA = 3**1.5 / 4  # Of a triangle whose corners are 1 from its centre.
_LUMINANCE = 0.2126, 0.7152, 0.0722


def configure_volume(item: Any, prim: dict, folder: Path) -> None:
    volume, steps = item.data, list[Step]()
    tree, geometry = add_modifier(item)
    volume.velocity_unit = "SECOND"  # Blender finds the grid "vel" itself.
    if sequence := prim["sequence"]:
        volume.filepath, volume.is_sequence = str(folder / sequence["file"]), True
        volume.frame_start, volume.frame_offset = sequence["first"], sequence["first"] - 1
        volume.frame_duration = sequence["last"] - sequence["first"] + 1
    else:  # A library's volumes crowd together, and marching through all their velocities takes many times as long.
        steps.append(("GeometryNodeGetNamedGrid", {"Name": "vel", "Remove": True, "data_type": "VECTOR"}))
    for name, glow in prim["glows"].items():
        grid = _baked(tree, geometry, glow, folder)
        steps.append(("GeometryNodeStoreNamedGrid", {"Name": name, "Grid": grid, "data_type": "VECTOR_FLOAT"}))
    end_with(tree, geometry, steps)


def _grid(tree: Any, volume: Any, name: str, kind: str = "FLOAT") -> Any:
    inputs = {0: volume, "Name": name, "Remove": False}
    return add_node(tree, "GeometryNodeGetNamedGrid", inputs, data_type=kind).outputs["Grid"]


def _sampled(tree: Any, grid: Any, kind: str = "FLOAT", away: Any = (0, 0, 0)) -> Any:
    here = add_node(tree, "GeometryNodeInputPosition", {}).outputs[0]
    place = add_node(tree, "ShaderNodeVectorMath", {0: here, 1: away}).outputs[0]
    return add_node(tree, "GeometryNodeSampleGrid", {"Grid": grid, "Position": place}, data_type=kind).outputs[0]


def _baked(tree: Any, volume: Any, glow: dict, folder: Path) -> Any:
    """Return the grid `glow["grid"]` times its colours, whose nodes with a label stand for other grids."""
    made = add_described(tree, glow["nodes"], folder)
    for node in made:
        if node.label:
            tree.links.new(_sampled(tree, _grid(tree, volume, node.label)), node.inputs[0])
    return scaled(tree, made[-1].outputs[0], calculate(tree, "MAXIMUM", _grid(tree, volume, glow["grid"]), 0.0))


def add_firelight(volume: Any, name: str, prim: dict, material: Any) -> Any:
    """Add the triangles that cast the light of a volume's grid `name`, and return their object."""
    light = bpy.data.objects.new(f"{volume.name} light", bpy.data.meshes.new(f"{volume.name} light"))
    light.parent, light.visible_camera, light.visible_shadow = volume, False, False
    light.cycles.use_motion_blur = False
    for collection in volume.users_collection:
        collection.objects.link(light)
    tree, _ = add_modifier(light)
    grids = add_node(tree, "GeometryNodeObjectInfo", {0: volume}).outputs["Geometry"]
    glow = _grid(tree, grids, name, "VECTOR")
    lattice = add_node(tree, "GeometryNodeGridInfo", {0: glow}, data_type="VECTOR").outputs["Transform"]
    cell = add_node(tree, "FunctionNodeSeparateTransform", {0: lattice}).outputs["Scale"]
    points, each = _resampled(tree, glow, cell, _escaping(tree, _grid(tree, grids, "density"), cell, prim["soot"]))
    # From all round, half of a triangle's area shows. One larger than a voxel would shine out through the soot.
    area = calculate(tree, "MULTIPLY", calculate(tree, "POWER", cell, 3.0), 2 * prim["light"] / _AREA)
    wanted = calculate(tree, "MULTIPLY", area, each)
    size = calculate(tree, "MINIMUM", calculate(tree, "SQRT", wanted), calculate(tree, "MULTIPLY", cell, 0.7))
    hue = scaled(tree, stored(tree, "hue"), calculate(tree, "DIVIDE", wanted, calculate(tree, "POWER", size, 2.0)))
    index = add_node(tree, "GeometryNodeInputIndex", {}).outputs[0]
    height = calculate(tree, "FRACT", calculate(tree, "MULTIPLY", index, 0.7548777))
    tilt, turn = calculate(tree, "ARCCOSINE", height), calculate(tree, "MULTIPLY", index, 3.5804126)  # Roberts's R2.
    facing = add_node(tree, "ShaderNodeCombineXYZ", {0: tilt, 2: turn}).outputs[0]
    box = {0: [-0.9] * 3, 1: [0.9] * 3, "ID": index}  # With a triangle's size, as far as the spline spreads a voxel.
    shift = scaled(tree, add_node(tree, "FunctionNodeRandomValue", box, data_type="FLOAT_VECTOR").outputs[0], cell)
    triangle = add_node(tree, "GeometryNodeMeshCircle", {"Vertices": 3, "Radius": 1.0}, fill_type="NGON").outputs[0]
    steps: list[Step] = [
        storing("hue", hue),
        ("GeometryNodeSetPosition", {"Offset": shift}),
        ("GeometryNodeInstanceOnPoints", {"Instance": triangle, "Rotation": facing, "Scale": size}),
        ("GeometryNodeRealizeInstances", {}),
        ("GeometryNodeSetMaterial", {"Material": material}),
    ]
    end_with(tree, points, steps)
    return light


def _escaping(tree: Any, density: Any, cell: Any, soot: float) -> Any:
    """Return a generous guess at the share of a voxel's light that gets out. `soot` makes density an extinction."""
    share: Any = 0.0
    for axis, sign in itertools.product(range(3), (-1, 1)) if soot else ():
        depth: Any = 0.0
        for cells, width in ((1, 2), (4, 4), (10, 8)):
            away = scaled(tree, [sign * cells * (axis == n) for n in range(3)], cell)
            depth = calculate(tree, "MULTIPLY_ADD", _sampled(tree, density, away=away), -0.6 * soot * width, depth)
        share = calculate(tree, "ADD", share, calculate(tree, "EXPONENT", calculate(tree, "MULTIPLY", depth, cell)))
    return calculate(tree, "ADD", calculate(tree, "DIVIDE", share, 6.0), 0.003) if soot else 1.0


def _resampled(tree: Any, glow: Any, cell: Any, importance: Any) -> tuple[Any, Any]:
    """Return `_TRIANGLES` points on voxels, by systematic resampling, and a number.

    That times the points' attribute "hue" sums to what the grid `glow` does.
    """

    def luminance(colour: Any) -> Any:
        inputs = {0: colour, 1: _LUMINANCE}
        return add_node(tree, "ShaderNodeVectorMath", inputs, operation="DOT_PRODUCT").outputs["Value"]

    inputs = {"Grid": luminance(glow), "Spacing": cell, "Threshold": 1e-12}
    voxels = add_node(tree, "GeometryNodeDistributePointsInGrid", inputs, mode="DENSITY_GRID").outputs[0]
    colour, weight = _sampled(tree, glow, "VECTOR"), stored(tree, "weight", "FLOAT")
    voxels = chain_nodes(tree, voxels, [storing("weight", calculate(tree, "MULTIPLY", luminance(colour), importance))])
    total = add_node(tree, "GeometryNodeAttributeStatistic", {0: voxels, "Attribute": weight}).outputs["Sum"]
    after, before, _ = add_node(tree, "GeometryNodeAccumulateField", {0: weight}).outputs
    each = calculate(tree, "DIVIDE", total, float(_TRIANGLES))
    ends = (calculate(tree, "ROUND", calculate(tree, "DIVIDE", end, each)) for end in (after, before))
    steps: list[Step] = [
        ("GeometryNodeDuplicateElements", {"Amount": calculate(tree, "SUBTRACT", *ends)}),
        storing("hue", scaled(tree, colour, calculate(tree, "DIVIDE", 1.0, weight))),
    ]
    return chain_nodes(tree, voxels, steps), each
