"""The `UNMARKED` subset of a mesh that has `MARKED` faces.

USD does not need it, and it binds nothing. But Blender reads subsets only once, and gives a face that is in none of
them the first subset's material instead of the mesh's. So the faces that are never marked are listed after the others.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.usd_modules import Sdf
from vitriol.formats.usd_out.layers import SUBSET
from vitriol.formats.usd_paths import usd_path


def never_marked(prims: Mapping[str, Mapping[str, Any]], frames: Iterable[Path]) -> dict[str, list[int]]:
    """Return the faces that no frame marks, by the path of each marked mesh that keeps its number of faces."""
    meshes = {path: path.rpartition("/")[0] for path, prim in prims.items() if prim["type"] == SUBSET}
    clean: dict[str, np.ndarray] = {}
    for file in frames:
        if not meshes:
            break
        layer = Sdf.Layer.OpenAsAnonymous(usd_path(file))
        for subset, mesh in list(meshes.items()):
            counts = layer.QueryTimeSample(f"{mesh}.faceVertexCounts", layer.startTimeCode)
            count = len(clean.get(mesh, ()) if counts is None else counts)  # A layer leaves out what has not changed.
            if len(clean.setdefault(mesh, np.ones(count, bool))) != count:
                del meshes[subset]
            elif marked := layer.QueryTimeSample(f"{subset}.indices", layer.startTimeCode):
                clean[mesh][np.asarray(marked)] = False
    return {mesh: np.flatnonzero(clean[mesh]).tolist() for mesh in meshes.values()}
