"""Starting a USD layer, declaring its prims and saving it."""

import errno
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vitriol.formats.saving import errno_in
from vitriol.formats.usd_modules import Gf, Sdf, Tf, Vt
from vitriol.formats.usd_out.instances import INSTANCER, declare_prototypes
from vitriol.formats.usd_out.names import ROOT
from vitriol.formats.usd_paths import usd_message

TRANSFORM = "xformOp:transform"
FIELD = "OpenVDBAsset"
SUBSET = "GeomSubset"


def new_layer(fps: float) -> Any:
    """Return a layer in memory that states its units, rate and default prim."""
    layer = Sdf.Layer.CreateAnonymous()
    layer.timeCodesPerSecond = layer.framesPerSecond = float(fps)
    layer.pseudoRoot.SetInfo("upAxis", "Y")
    layer.pseudoRoot.SetInfo("metersPerUnit", 1.0)
    layer.defaultPrim = Sdf.PrimSpec(layer, ROOT[1:], Sdf.SpecifierDef, "Xform").name
    return layer


def declare(layer: Any, path: str, prim: Mapping[str, Any]) -> Any:
    """Define a prim as `write_frame` described it, with all that is not animated, and return its spec."""
    spec = Sdf.CreatePrimInLayer(layer, path)
    for prefix in spec.path.GetPrefixes():
        ancestor = layer.GetPrimAtPath(prefix)
        ancestor.specifier, ancestor.typeName = Sdf.SpecifierDef, ancestor.typeName or "Xform"
    spec.typeName = prim["type"]
    uniform: dict[str, tuple[str, Any]] = {}
    if prim["type"] == FIELD:
        Sdf.RelationshipSpec(spec.nameParent, f"field:{spec.name}", False).targetPathList.explicitItems = [spec.path]
        Sdf.AttributeSpec(spec, "fieldIndex", Sdf.ValueTypeNames.Int).default = 0
        for name, token in prim["tokens"].items():
            Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Token).default = token
    elif prim["type"] == SUBSET:
        uniform |= {"elementType": ("token", "face"), "familyName": ("token", "materialBind")}
        family = "subsetFamily:materialBind:familyType", Sdf.ValueTypeNames.Token, Sdf.VariabilityUniform
        if family[0] not in spec.nameParent.attributes:
            Sdf.AttributeSpec(spec.nameParent, *family).default = "nonOverlapping"
    else:
        uniform["xformOpOrder"] = "token[]", [TRANSFORM]
    if prim["type"] == "Mesh":
        uniform["subdivisionScheme"] = "token", "none"
    if prim["type"] == INSTANCER:
        declare_prototypes(spec, prim["length"])
    for name, (type_name, value) in uniform.items():
        Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Find(type_name), Sdf.VariabilityUniform).default = value
    for name, (type_name, metadata) in prim["attributes"].items():
        attribute = Sdf.AttributeSpec(spec, name, Sdf.ValueTypeNames.Find(type_name))
        for key, value in metadata.items():
            attribute.SetInfo(key, value)
    return spec


def absent_value(attribute: Any) -> Any:
    """Return the value of an attribute's spec on a frame that lacks it: empty and hidden."""
    absent = {"visibility": "invisible", TRANSFORM: Gf.Matrix4d(1), "extent": Vt.Vec3fArray(2)}
    return absent.get(attribute.name, attribute.typeName.defaultValue)


def save(layer: Any, file: Path) -> None:
    """Write a layer in the format of the file's suffix, and report a failure as Python's own writes do."""
    try:
        if layer.Export(os.fsencode(file)):
            return
        reason = "USD gave no reason"
    except Tf.ErrorException as error:
        reason = " ".join(usd_message(error.__str__).split())
    code = errno.ENOSPC if file.parent.is_dir() and shutil.disk_usage(file.parent).free < 1 << 20 else errno_in(reason)
    raise OSError(code, reason if code == errno.EIO else os.strerror(code), str(file))
