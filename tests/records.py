"""One of every class that a cache can hold, for the tests and for the fuzzer's seeds."""

import importlib
from pathlib import Path

import numpy as np

from vitriol.core import record


def samples():
    """Return a sound value for each registered tag."""
    importlib.import_module("vitriol._api")
    importlib.import_module("vitriol.shot.cache.record_classes")
    made = {}

    def add(tag, *arguments, by=None, **settings):
        kind = record._classes[tag]
        made[tag] = (getattr(kind, by) if by else kind)(*arguments, **settings)
        return made[tag]

    for tag in ("motion", "material", "liquid_material", "volume_material", "point_material", "sky", "walls", "swarm"):
        add(tag)
    add("wet_material")
    zero, one, eye = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0), np.eye(4)
    points = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    mesh = add("mesh", points, [[0, 1, 2, 3]], None, {"velocity": points})
    tiles = add("tiles", np.array([[0, 0, 0]]), np.array([[1, 0, 0]]))
    field = add("field", tiles, 0.1, 1.0, -1.0, by="filled")
    signal, rest = add("signal_attribute", "cut"), add("signal_rest")
    ptex = add("ptex", np.zeros((1, 2, 2, 3), np.float32), mesh, by="of")
    made["ptex_adjacency"] = ptex.adjacency
    for tag, *arguments in [
        ("camera", one, zero), ("track", {0: 0.0, 1: 2.0}), ("light", one), ("volume", {"density": field}),
        ("signal_ramp", "cut", {0: 0.0, 1: 1.0}), ("signal_mix", 0.0, 1.0, signal), ("signal_noise", 0.1),
        ("signal_combined", "add", signal, 1.0), ("signal_glow", 1200.0), ("signal_cylinder", zero, 1.0),
        ("signal_cells", 0.1), ("signal_crust_sculpt", 0.1, 0), ("signal_crust", 0.1, 1.0, 1.0, 1.0, 1.0, 0),
        ("signal_crust_wrinkles", 0.1, 0), ("signal_part", rest, 0), ("signal_speckle",),
        ("signal_facing",),
        ("signal_nearby", signal, 0.1), ("signal_layer", 0.0, 1.0, signal), ("substance", "wood", 1.0, 1.0, 500.0),
        ("deforming", mesh, [0.0, 1.0], [points, points]), ("remeshed", [mesh, mesh], [0.0, 1.0]),
        ("reel", [{"a": mesh}], "digest"), ("particles", {"position": points}), ("keyframe", mesh),
        ("instances", [add("placement", zero)], np.zeros(1, int), {0: {"a": mesh}}, ("a",), 1, "digest"),
        ("poses", ["a"], np.arange(2.0), np.tile(eye, (2, 1, 1, 1)), np.zeros((1, 3))),
        ("task", add("order", "shot.py", directory=Path("shots")), "run"), ("sphere", zero, 1.0), ("box", zero, one),
        ("cylinder", zero, one, 1.0), ("hits", points), ("marks", 0.1), ("sculpt", mesh, ptex),
        ("pieces", 1, points[:1], points[None, :2], np.zeros(1, int), np.zeros(1, int)),
        ("flights", 0.0, eye[None], *[points[:1]] * 3),
        ("mass_properties", np.zeros(1, int), np.ones(1), eye[None, :3, :3], np.ones(1), points[:1],
         np.array([4]), points, points, points[:, 0]),
        ("fuel", 15.0, 4e7, 2000.0, 0.1, 300.0, 700.0), ("gas", 0.1), ("liquid", 0.1), ("world",),
        ("layout_item", "arc", "acid", points),
        ("liquid_grids", tiles, field.values, np.stack([field.values] * 3)), ("texture", np.zeros((2, 2, 3), np.uint8)),
    ]:  # fmt: skip
        add(tag, *arguments)
    numbered = type(mesh)(points, [[0, 1, 2]], None, {"rest": points, "_point": np.arange(4)})
    add("lasting", numbered)
    add("compact", numbered, 0.1)
    add("patched", numbered, points[:2] + 2, numbered)
    add("skin", *[{"a": made["deforming"]}] * 2, field.on(type(tiles)(tiles.coords)), by="of")
    add("overpaint")
    made["cage"] = made["skin"].cage
    solid = record._classes["solid"]
    made["solid"] = solid.from_record(tiles, np.array([2]), np.zeros((1, 512), np.float32), original=field)
    return made
