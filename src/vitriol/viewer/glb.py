"""A mesh as binary glTF, the only form in which viser takes colours for each point, textures and gloss."""

import json
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

_UNLIT = "KHR_materials_unlit"
_NEAREST = 9728
_WRAPS = {"repeat": 10497, "mirror": 33648, "clamp": 33071, "black": 33071}


@dataclass(frozen=True, eq=False)
class DrawnMesh:
    """Triangles that are ready to draw. The browser smooths normals over the points that faces share.

    colours: (n, 3), linear, or (n, 4) with their opacity.
    uv: (n, 2), with v downward, for `texture`, which is a JPEG or PNG file.
    """

    points: np.ndarray
    faces: np.ndarray
    colours: np.ndarray
    roughness: float = 0.5
    metallic: float = 0.0
    emission: tuple[float, ...] = (0.0, 0.0, 0.0)
    uv: np.ndarray | None = None
    texture: bytes | None = None
    lit: bool = True
    wrap: tuple[str, str] = ("repeat", "repeat")

    @property
    def is_film(self) -> bool:
        """Whether what lies under it shows through."""
        return self.colours.shape[1] == 4

    def glb(self) -> bytes:
        body, views, accessors = bytearray(), [], []

        def view(data: bytes) -> int:
            views.append({"buffer": 0, "byteOffset": len(body), "byteLength": len(data)})
            body.extend(data + bytes(-len(data) % 4))
            return len(views) - 1

        def accessor(array: np.ndarray, dtype: str = "<f4", **more: Any) -> int:
            kind = {"componentType": {"<f4": 5126, "<u4": 5125}[dtype], "count": len(array)}
            shape = "SCALAR" if array.ndim == 1 else f"VEC{array.shape[1]}"
            accessors.append({"bufferView": view(array.astype(dtype).tobytes()), "type": shape, **kind, **more})
            return len(accessors) - 1

        # Normals must be there, or the mesh is shaded flat, but viser works them out afresh.
        attributes = {
            "POSITION": accessor(self.points, min=self.points.min(0).tolist(), max=self.points.max(0).tolist()),
            "NORMAL": accessor(np.broadcast_to((0.0, 1.0, 0.0), self.points.shape)),
            "COLOR_0": accessor(self.colours),
        }
        shading: dict[str, Any] = {"roughnessFactor": self.roughness, "metallicFactor": self.metallic}
        extras: dict[str, Any] = {}
        if self.texture is not None and self.uv is not None:
            attributes["TEXCOORD_0"], shading["baseColorTexture"] = accessor(self.uv), {"index": 0}
            kind = "png" if self.texture.startswith(b"\x89PNG") else "jpeg"
            extras["images"] = [{"bufferView": view(self.texture), "mimeType": f"image/{kind}"}]
            extras["textures"] = [{"source": 0, "sampler": 0}]
            exact = {} if self.lit else {"minFilter": _NEAREST, "magFilter": _NEAREST}
            extras["samplers"] = [{"wrapS": _WRAPS[self.wrap[0]], "wrapT": _WRAPS[self.wrap[1]], **exact}]
        material = {"pbrMetallicRoughness": shading, "emissiveFactor": self.emission, "doubleSided": True}
        if self.is_film:
            material["alphaMode"] = "BLEND"
        if not self.lit:
            material["extensions"], extras["extensionsUsed"] = {_UNLIT: {}}, [_UNLIT]
            material["name"] = "unlit"  # By which the page's script knows to leave its colours as they are.
        primitive = {"attributes": attributes, "indices": accessor(self.faces.ravel(), "<u4"), "material": 0}
        scene = {
            "asset": {"version": "2.0"},
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [primitive]}],
            "materials": [material],
            "accessors": accessors,
            "bufferViews": views,
            "buffers": [{"byteLength": len(body)}],
        }
        text = json.dumps(scene | extras).encode()
        text += b" " * (-len(text) % 4)
        head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(body), len(text), b"JSON")
        return b"".join([head, text, struct.pack("<I4s", len(body), b"BIN\0"), body])
