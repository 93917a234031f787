"""A user's set with fire, liquid and a damaged part, and the same set clean, which stands for its plate."""

import dataclasses

import numpy as np
from layering import add_box, bitten, new_stage, paint
from pxr import UsdGeom
from toy_shots import bake

import vitriol as vt
from vitriol import effects as fx
from vitriol.core.tiles import Tiles
from vitriol.effects.assembling import look_of

RED = (0.6, 0.1, 0.1)
LOOK = {
    "camera": vt.Camera((1.6, 1.3, 4.0), (0.2, 0.1, 0), 28),
    "lights": [vt.Light((-1, 1.5, 1), intensity=0.8)],
    "sky": vt.Sky((0.15, 0.17, 0.2), (0.1, 0.1, 0.1)),
}


@vt.shot_pass
def fire_and_puddle():
    tiles = Tiles(np.indices((2, 3, 2)).reshape(3, -1).T + (2, -1, -1))
    grids = {name: vt.Field.filled(tiles, 0.05, 0.0) for name in ("flame", "density")}
    for field, (y, radius, gain) in zip(grids.values(), ((-0.1, 0.25, 1), (0.3, 0.3, 4)), strict=True):
        field.values[1024:] = gain * (1 - np.linalg.norm(field.positions() - (1.2, y, 0), axis=1) / radius).clip(0)
    return lambda frame: {"fire": vt.Volume(grids), "puddle": vt.Box((0.1, -0.52, 0.6), (0.8, -0.47, 1.0)).mesh()}


def burning_crate(folder):
    """Return the runs of a crate with a corner bitten off on frame 2, and of the set as it is in its file."""
    stage = new_stage(file := folder / "set.usda")
    paint(add_box(stage, "/World/crate", 6), "red", (0.6, 0.2, 0.1))
    floor = UsdGeom.Mesh.Define(stage, "/World/floor")
    floor.CreatePointsAttr([(x, -0.5, z) for x, z in ((-2, -2), (-2, 2), (3, 2), (3, -2))])
    floor.CreateFaceVertexCountsAttr([4]), floor.CreateFaceVertexIndicesAttr([0, 1, 2, 3])
    floor.CreateSubdivisionSchemeAttr("none")
    paint(floor, "grey", (0.4, 0.4, 0.4))
    stage.Save()

    def damaged(take):
        made = bitten(file, (-0.5, 0.5, 0.5), radius=0.4, inert=["/World/floor"], **LOOK)(take)
        looks = {
            "fire": vt.VolumeMaterial((0.3,) * 3, flame=12, light=1.5),
            "puddle": vt.LiquidMaterial((0.3, 0.9, 0.1), 0.05),
        }
        more = {"clips": [*made.clips, fire_and_puddle()], "materials": {**made.materials, **looks}}
        return dataclasses.replace(made, hidden=["acid"], **more)

    def clean(take):
        parts = fx.Scene.load(file, take).parts
        still = {part.name: part.mesh for part in parts}
        return vt.Delivery([], still, {part.name: look_of(part, part.assets[0]) for part in parts}, **LOOK)

    return [bake(shot, folder / shot.__name__, frames=2, workers=1)[0].out for shot in (damaged, clean)]


@vt.shot_pass
def slide_and_wet():
    def elements(frame):
        film, place = tile(0.2, 0.2, 1.8, 0.005), np.eye(4)
        place[0, 3] = 0.8 * (frame > 2)
        film = dataclasses.replace(film, attributes={"wet": np.ones(4), "normal": np.tile([0.0, 1, 0], (4, 1))})
        return {"solids/tile": dataclasses.replace(tile(-1.6, -1.6, 1.0, 0.1), transform=place), "wet": film}

    return elements


def tile(x, z, side, y):
    points = np.array([(x, y, z), (x, y, z + side), (x + side, y, z + side), (x + side, y, z)])
    return vt.Mesh(points, np.array([(0, 1, 2), (0, 2, 3)]))


def wet_floor(take):
    """From above, 4 m across: a film at the lower right, and at the upper left a free tile that slides on frame 3."""
    looks = {name: vt.Material(colour, roughness=1.0) for name, colour in (("floor", (0.5,) * 3), ("solids/tile", RED))}
    camera = vt.Camera((0, 100, 0), (0, 0, 0), np.degrees(2 * np.arctan(0.02 * 9 / 16)), (0, 0, -1))
    still, looks["wet"] = {"floor": tile(-3, -3, 6, 0)}, vt.WetMaterial()
    return vt.Delivery([slide_and_wet()], still, looks, camera, LOOK["lights"], sky=LOOK["sky"])


def layer(channels, name="", letters="RGB"):
    return np.stack([channels[f"{name}.{letter}".lstrip(".")] for letter in letters], -1).astype(np.float32)


def comp(channels, plate):
    """The manual's formula."""
    return layer(channels) + plate * layer(channels, "shadow") * (1 - channels["A"][..., None])


def error_of(image, wanted):
    """Return the mean absolute difference in linear light, over all pixels and channels, as a share of the mean."""
    return np.abs(image - wanted).mean() / wanted.mean()
