"""The cameras of a USD stage."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.camera_rigs import CameraPose, CameraRig, CameraRigs
from vitriol.formats.usd_in.reader import StageReader
from vitriol.formats.usd_modules import Usd, UsdGeom

_LENS = ("focalLength", "horizontalAperture", "verticalAperture", "horizontalApertureOffset", "verticalApertureOffset")


def read_usd_cameras(path: Path) -> CameraRigs:
    """Return every camera, named by its prim's path."""
    with StageReader.opened(path) as reader:
        return stage_cameras(reader)


def stage_cameras(reader: StageReader) -> CameraRigs:
    stage, model, rate = reader.stage, reader.model, reader.rate()
    cameras = [
        CameraRig(str(prim.GetPath()), _keys(prim) / rate, functools.partial(_pose_at, stage, prim.GetPath()))
        for prim in stage.Traverse(Usd.TraverseInstanceProxies())
        if prim.IsA(UsdGeom.Camera)
    ]
    return CameraRigs(cameras, model.metres, model.up, stage_fps(stage), model.notes, lens_unit=0.1)


def stage_fps(stage: Any) -> float:
    """Return a stage's frames in a second. Time codes are frames, unless it gives its frames a rate of their own."""
    fps = stage.GetFramesPerSecond() if stage.HasAuthoredMetadata("framesPerSecond") else 0.0
    return fps if 0 < fps < np.inf else stage.GetTimeCodesPerSecond()


def _keys(prim: Any) -> np.ndarray:
    attributes, codes = [prim.GetAttribute(name) for name in _LENS], []
    while prim:
        if placed := UsdGeom.Xformable(prim):
            attributes += [operation.GetAttr() for operation in placed.GetOrderedXformOps()]
        prim = prim.GetParent()
    for attribute in attributes:
        codes += attribute.GetTimeSamples()
        if attribute.HasSpline():
            codes += list(attribute.GetSpline().GetKnots().keys())
    return np.unique(np.array(codes, np.float64))


def _pose_at(stage: Any, path: Any, time: float) -> CameraPose:
    # Rounding must not put a frame just before its own key.
    code = round(time * (rate := stage.GetTimeCodesPerSecond()), 9)
    camera = UsdGeom.Camera(stage.GetPrimAtPath(path))
    focal, width, height, *offset = (np.float64(camera.GetPrim().GetAttribute(name).Get(code)) for name in _LENS)
    return CameraPose(
        np.array(camera.ComputeLocalToWorldTransform(code)).T,
        width / focal,
        height / focal,
        (offset[0] / focal, offset[1] / focal),
        camera.GetFocusDistanceAttr().Get(code) or 0.0,
        camera.GetProjectionAttr().Get(code) == "orthographic",
        focal,
        (camera.GetShutterOpenAttr().Get(code) / rate, camera.GetShutterCloseAttr().Get(code) / rate),
    )
