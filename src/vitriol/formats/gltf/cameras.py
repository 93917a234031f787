"""The cameras of a glTF file."""

import functools
import math
from pathlib import Path

import numpy as np

from vitriol.core.camera import ASPECT
from vitriol.formats.camera_rigs import CameraPose, CameraRig, CameraRigs
from vitriol.formats.gltf.animation import AnimationChannel, Json, Pose, target_of
from vitriol.formats.gltf.reader import Document, validating


def read_gltf_cameras(path: Path) -> CameraRigs:
    """Return the camera of every node that has one, named by the node."""
    with validating():
        document, names = Document(path), {}
        for n in (n for n, node in enumerate(document.nodes) if "camera" in node):
            line = reversed(document.rest.ancestry(n))
            names[n] = "/".join(str(document.nodes[step].get("name") or f"node_{step}") for step in line)
        return document_cameras(document, names)


def document_cameras(document: Document, names: dict[int, str]) -> CameraRigs:
    """Return the cameras of the nodes that are named."""
    rigs = CameraRigs([])
    for n, name in names.items():
        if (camera := document.nodes[n].get("camera")) is not None:
            channels = _channels(document, document.rest.ancestry(n), camera, rigs.notes)
            keys = np.unique(np.concatenate([[], *(channel.times for channel in channels)]))
            pose_at = functools.partial(_pose_at, document, n, document.json["cameras"][camera], channels)
            rigs.cameras.append(CameraRig(name, keys, pose_at))
    return rigs


def _channels(document: Document, line: list[int], camera: int, notes: list[str]) -> list[AnimationChannel]:
    """Return what moves a camera's node and its ancestors. Blender gives each object a clip, so all of them play."""
    pointers = {("nodes", n, path): (n, path) for n in line for path in ("translation", "rotation", "scale")}
    pointers["cameras", camera, "yfov"] = line[0], "yfov"
    found: dict[tuple[int, str], AnimationChannel] = {}
    for animation in document.json.get("animations", []):
        for channel in animation["channels"]:
            sampler = animation["samplers"][channel["sampler"]]
            if (moved := pointers.get(target_of(channel))) in found:
                notes.append("several clips move the camera, and the first is played.")
            elif moved:
                found[moved] = document.channel(*moved, sampler)
    return list(found.values())


def _pose_at(document: Document, node: int, lens: Json, channels: list[AnimationChannel], time: float) -> CameraPose:
    with validating():
        pose = Pose(document.nodes, document.parents, channels, time)
        if lens["type"] == "orthographic":
            return CameraPose(pose.world(node), 1.0, 1.0, orthographic=True)
        height = 2 * math.tan(pose.nodes[node].get("yfov", [lens["perspective"]["yfov"]])[0] / 2)
        return CameraPose(pose.world(node), height * lens["perspective"].get("aspectRatio", ASPECT), height)
