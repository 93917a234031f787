"""The camera of a scene's file."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.boxes import bounds_of, corners_of
from vitriol.core.camera import ASPECT, Camera
from vitriol.core.errors import unknown
from vitriol.effects.scenes.parts import ScenePart
from vitriol.formats.camera_rigs import CameraRig
from vitriol.formats.cameras import choose_rig, sample_camera
from vitriol.formats.opening import reading
from vitriol.formats.scene_file import SceneFile
from vitriol.shot.take import Take


def own_camera(file: SceneFile, take: Take, name: str | None, parts: Sequence[ScenePart]) -> Camera | None:
    """Return the camera that is named, or that of the render settings, or the only one, or the first to see the set."""
    chosen = [part for part in parts if part.substance is not None] or parts
    bounds = bounds_of([part.bounds for part in chosen] or [np.zeros((1, 3))])
    rate, space = file.fps or take.fps, (file.space.metres, file.space.up)
    if name is None and file.render_camera is not None:
        name, known = file.render_camera, [rig.name for rig in file.cameras.cameras]
        if name not in known:
            raise unknown(f"camera in the render settings of {file.path.name}:", name, known)
    rig = _best(file, take, chosen) if name is None else choose_rig(file.path, file.cameras, name)
    if rig is None:
        return None
    time_scale = take.time_scale * rate / take.fps
    return sample_camera(file.path, file.cameras, rig, space, take.start - 1, rate, time_scale, bounds.mean(0))


def focused(camera: Camera, point: np.ndarray) -> Camera:
    """Return the same view with its target as far off as a point. The preview is finest there."""
    if camera.moves:
        return Camera.moving({time: focused(key, point) for time, key in camera.keys})
    distance = max(math.dist(camera.position, point), 1e-3)
    return replace(camera, target=tuple(camera.position - distance * camera.transform[:3, 2]))


def sees(camera: Camera, bounds: np.ndarray) -> bool:
    """Return whether a box may be in a camera's picture at any time."""
    keys = [key for _, key in camera.keys] or [camera]
    return any(
        _in_view(key.transform, math.tan(math.radians(key.fov) / 2) * np.array([ASPECT, 1]), bounds) for key in keys
    )


def _best(file: SceneFile, take: Take, parts: Sequence[ScenePart]) -> CameraRig | None:
    rigs, time, to_world = file.cameras.cameras, take.start / (file.fps or take.fps), np.eye(4)
    to_world[:3, :3] = file.space.to_world
    with reading(file.path):
        poses = [(rig, pose) for rig in rigs if not (pose := rig.at(time)).orthographic]
    if len(poses) == 1 and len(rigs) == 1:
        return rigs[0]
    for rig, pose in poses:
        half = pose.width / 2 * np.array([1, 1 / ASPECT])
        if any(_in_view(to_world @ pose.transform, half, part.bounds) for part in parts):
            take.say(f"{file.path.name} has {len(rigs)} cameras, and {rig.name} is the first that sees the scene.")
            return rig
    if rigs:
        take.say(f"No perspective camera of {file.path.name} sees the scene, so one is supplied.")
    return None


def _in_view(transform: np.ndarray, half: np.ndarray, bounds: np.ndarray) -> bool:
    """Return whether no side of a frustum has all of a box outside it. `half` is of its picture at a distance of 1."""
    axes = transform[:3, :3] / np.maximum(np.linalg.norm(transform[:3, :3], axis=0), 1e-300)
    seen = (corners_of(bounds) - transform[:3, 3]) @ axes
    reach = -seen[:, 2:] * half
    return not np.hstack([seen[:, :2] > reach, seen[:, :2] < -reach, seen[:, 2:] >= 0]).all(0).any()
