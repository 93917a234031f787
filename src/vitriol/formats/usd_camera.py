"""Writing a stage's camera."""

from collections.abc import Mapping
from typing import Any

from vitriol.core.camera import ASPECT, Camera
from vitriol.formats.usd_frames import ROOT

_WIDTH = 0.36  # A 36 mm gate. USD measures lenses in tenths of the stage's unit.


def add_camera(stage: Any, camera: Camera, times: Mapping[int, float]) -> None:
    """Define the camera. One that moves is sampled at `times`, which are simulated seconds by frame number."""
    from pxr import Gf, Usd, UsdGeom

    lens = UsdGeom.Camera.Define(stage, f"{ROOT}/camera")
    samples = {number: camera.at(time) for number, time in times.items()} if camera.moves else {}
    samples = samples or {Usd.TimeCode.Default(): camera}
    distances = [still.distance for still in samples.values()]
    lens.CreateHorizontalApertureAttr(_WIDTH)
    lens.CreateVerticalApertureAttr(_WIDTH / ASPECT)
    lens.CreateClippingRangeAttr(Gf.Vec2f(min(distances) / 100, max(distances) * 1000))
    placing = lens.AddTransformOp()
    for number, still in samples.items():
        lens.CreateFocalLengthAttr().Set(still.focal_length(_WIDTH / ASPECT), number)
        lens.CreateFocusDistanceAttr().Set(still.distance, number)
        placing.Set(Gf.Matrix4d(still.transform.T.tolist()), number)
