"""Writing the layer of overrides and new elements, and the stage that puts it over the user's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.usd_in.layers import capturing_diagnostics
from vitriol.formats.usd_modules import Gf, Sdf, Usd, UsdGeom
from vitriol.formats.usd_out.clips import clip_set
from vitriol.formats.usd_out.layers import save
from vitriol.formats.usd_out.names import ROOT, identifiers
from vitriol.formats.usd_out.scene.binding import add_subsets
from vitriol.formats.usd_out.scene.clips import Described
from vitriol.formats.usd_out.scene.locations import Location, Uninstancer, block_extents_hints
from vitriol.formats.usd_out.scene.motion import MotionWriter, MovedPrim
from vitriol.formats.usd_out.scene.skinning import grow_roots, unbind
from vitriol.formats.usd_out.scene.stage import LAYER_KEYS, UserStage

_CLIP_SET = "vitriol"


@dataclass(frozen=True)
class TouchedPrim:
    """A part that an effect touches. Its values are at `path` in the clips, of which `files` has one for each frame.

    extents: its own, by frame number.
    """

    identity: str
    path: str
    files: Mapping[int, str]
    described: Described
    extents: Mapping[int, Sequence[Sequence[float]]]


@dataclass(frozen=True)
class LayerContents:
    """What the layer holds. Files are from its folder, and `numbers` are the delivered frames.

    hidden, standing: the identities of the parts that became liquid, and of those that did not.
    elements, fps: the stage of the new elements, and its rate. unseen: the paths in that of those that are not drawn.
    """

    touched: Sequence[TouchedPrim]
    hidden: Sequence[str]
    standing: Sequence[str]
    manifest: str
    elements: str
    fps: float
    unseen: Sequence[str]
    numbers: Sequence[int]


def root_of(user: UserStage) -> str:
    """Return the path of the new elements' group, which is not one of the user's prims."""
    return "/" + identifiers([ROOT[1:]], user.stage.GetPseudoRoot().GetAllChildrenNames())[0]


def write_layer(file: Path, user: UserStage, contents: LayerContents, moved: Sequence[MovedPrim]) -> None:
    """Write the layer that goes over the user's file, with the free bodies that have `moved`."""
    layer, root, numbers = Sdf.Layer.CreateAnonymous(), root_of(user), contents.numbers
    codes = [user.code(number) for number in range(numbers[0] - 1, numbers[-1] + 2)]
    with capturing_diagnostics([]):  # What USD says of the user's file was reported when that was loaded.
        stage = Usd.Stage.Open(user.stage.GetRootLayer(), layer)
        stage.SetEditTarget(layer)
        parts = Uninstancer(stage, codes)
        carried = {part for body in moved for part in body.parts}
        others = [identity for identity in contents.standing if identity not in carried]
        MotionWriter(stage, user, parts, [user.zero, *numbers]).write(moved, others)
        hidden = [parts.editable(identity) for identity in contents.hidden]
        paths = [parts.editable(touched.identity) for touched in contents.touched]
        matrix = Gf.Matrix4d(np.linalg.inv(user.to_world).T.tolist())
        UsdGeom.Xform.Define(stage, root).AddTransformOp().Set(matrix)
        for path in hidden:
            UsdGeom.Imageable(stage.GetPrimAtPath(path)).CreateVisibilityAttr("invisible")
        pairs = zip(map(stage.GetPrimAtPath, paths), contents.touched, strict=True)
        grow_roots({prim: {user.code(n): box for n, box in touched.extents.items()} for prim, touched in pairs})
        for path, touched in zip(paths, contents.touched, strict=True):
            _make_plain_mesh(stage.GetPrimAtPath(path))
            if Location(user.stage, touched.identity).prim in user.skins:
                unbind(stage.GetPrimAtPath(path))
            add_subsets(stage.GetPrimAtPath(path), touched.described["subsets"], root)
            if touched.described["grown"]:
                block_extents_hints(stage.GetPrimAtPath(path))
        for path in contents.unseen:
            unseen = stage.OverridePrim(Sdf.Path(path).ReplacePrefix(ROOT, root))
            unseen.CreateAttribute("visibility", Sdf.ValueTypeNames.Token, False).Set("invisible")
        del stage, parts, pairs  # A layer in memory has no folder to resolve relative paths from.
    for path, touched in zip(paths, contents.touched, strict=True):
        files = {user.code(number): name for number, name in touched.files.items()}
        _declare(
            Sdf.CreatePrimInLayer(layer, path), touched.described, clip_set(touched.path, files, contents.manifest)
        )
    # USD fits a reference's seconds to the stage's, and it is the frame numbers that must agree.
    offset = Sdf.LayerOffset(scale=contents.fps / user.fps)
    layer.GetPrimAtPath(root).referenceList.Prepend(Sdf.Reference(f"./{contents.elements}", layerOffset=offset))
    _set_conventions(layer, user, numbers)
    layer.defaultPrim = root[1:]
    save(layer, file)


def write_scene(file: Path, user: UserStage, layers: Sequence[str], numbers: Sequence[int]) -> None:
    """Write a stage of some `layers`, with the metadata of the user's, which USD reads only from the root layer."""
    layer, given = Sdf.Layer.CreateAnonymous(), user.stage.GetRootLayer()
    for key in set(given.pseudoRoot.ListInfoKeys()) - set(LAYER_KEYS):
        layer.pseudoRoot.SetInfo(key, given.pseudoRoot.GetInfo(key))
    _set_conventions(layer, user, numbers)
    if given.startTimeCode < given.endTimeCode:
        layer.startTimeCode = min(layer.startTimeCode, given.startTimeCode)
        layer.endTimeCode = max(layer.endTimeCode, given.endTimeCode)
    for name in layers:
        layer.subLayerPaths.append(name)
    save(layer, file)


def _set_conventions(layer: Any, user: UserStage, numbers: Sequence[int]) -> None:
    layer.timeCodesPerSecond, layer.framesPerSecond = user.rate, user.fps
    layer.startTimeCode, layer.endTimeCode = user.code(numbers[0]), user.code(numbers[-1])
    layer.pseudoRoot.SetInfo("upAxis", user.space.up.upper())
    layer.pseudoRoot.SetInfo("metersPerUnit", user.space.metres)


def _make_plain_mesh(prim: Any) -> None:
    """Stop a shape or a cage from being shaped again, since the clips hold its surface as it is shown."""
    if not prim.IsA(UsdGeom.Mesh):
        is_double_sided = UsdGeom.Gprim(prim).GetDoubleSidedAttr().Get()
        prim.SetTypeName("Mesh")
        UsdGeom.Mesh(prim).CreateOrientationAttr("rightHanded")
        UsdGeom.Mesh(prim).CreateDoubleSidedAttr(is_double_sided)
    if (scheme := UsdGeom.Mesh(prim).GetSubdivisionSchemeAttr()).Get() not in ("none", "bilinear"):
        scheme.Set("none")


def _declare(spec: Any, described: Described, clips: Mapping[str, Any]) -> None:
    """Declare a prim's attributes and its clips, which beat all of the user's layers since they are anchored here."""
    for name, (type_name, metadata) in described["attributes"].items():
        attribute = Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Find(type_name))
        for key, value in metadata.items():
            attribute.SetInfo(key, value)
    for subset in spec.nameChildren:
        if subset.name in described["subsets"]:
            Sdf.AttributeSpec(subset, "indices", Sdf.ValueTypeNames.IntArray)
    spec.SetInfo("clips", {_CLIP_SET: clips})
