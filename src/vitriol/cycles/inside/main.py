"""What Blender runs: `-- --probe` describes it, and `-- JOB.json` renders.

Old versions must be able to answer a probe.
"""

import importlib.util
import json
import sys
import traceback
from pathlib import Path
from typing import Any

import bpy

_NEEDED = {"usd": "USD", "openvdb": "OpenVDB", "cycles": "Cycles"}


def report(**message: Any) -> None:
    print(f"\nVITRIOL {json.dumps(message)}", flush=True)


def script(name: str) -> Any:
    """Import one of the scripts beside this. Their package gets a name of its own, since Vitriol is not on the path."""
    spec = importlib.util.spec_from_file_location("vitriol_inside", Path(__file__).with_name("__init__.py"))
    assert spec is not None
    sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    return importlib.import_module(f"{spec.name}.{name}")


def set_up(scene: Any, job: dict) -> None:
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    (render.resolution_x, render.resolution_y), render.resolution_percentage = job["size"], 100
    render.fps = max(round(job["fps"]), 1)
    render.fps_base = render.fps / job["fps"]
    scene.frame_start, scene.frame_end = job["range"]
    render.use_motion_blur, render.motion_blur_shutter = job["shutter"] > 0, job["shutter"]
    render.image_settings.file_format, render.image_settings.color_mode = "OPEN_EXR", "RGB"
    render.image_settings.color_depth = "32"
    scene.view_settings.view_transform = "Khronos PBR Neutral"  # Like the preview's curve, it keeps hues.
    cycles.samples, cycles.use_denoising, cycles.use_animated_seed = job["samples"], job["denoise"], True
    cycles.max_bounces = cycles.transmission_bounces = 24
    cycles.transparent_max_bounces, cycles.volume_bounces = 1024, 6
    cycles.sample_clamp_indirect = 100.0  # The default would dim flames in mirrors and behind liquid.
    cycles.caustics_reflective = cycles.caustics_refractive = False
    cycles.volume_biased, cycles.volume_step_rate = True, 2.0  # Marching finds thin flame in few samples.


def choose_device(scene: Any, job: dict) -> None:
    if job["threads"]:
        scene.render.threads_mode, scene.render.threads = "FIXED", job["threads"]
    preferences = bpy.context.preferences.addons["cycles"].preferences
    offered = {kind[0] for kind in preferences.get_device_types(bpy.context)} if job["device"] != "cpu" else set()
    for kind in ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI"):
        if kind in offered and any(device.type == kind for device in preferences.get_devices_for_type(kind)):
            preferences.compute_device_type, scene.cycles.device = kind, "GPU"
            return
    if job["device"] == "gpu":
        raise RuntimeError("Cycles finds no GPU; use --device cpu")


def save(scene: Any, job: dict) -> None:
    """Save the scene in the working folder, with paths that lead from where it will be put."""
    home = Path(job["blend"])
    users = [each for each in (*bpy.data.cache_files, *bpy.data.volumes, *bpy.data.images) if each.filepath]
    paths = [each.filepath for each in users]
    for each in users:
        try:
            each.filepath = bpy.path.relpath(each.filepath, start=str(home.parent))
        except ValueError:  # Windows has no relative path between drives.
            continue
    scene.render.filepath = "//blender/"
    bpy.ops.wm.save_as_mainfile(filepath=str(Path(job["work"], home.name)), copy=True, relative_remap=False)
    for each, path in zip(users, paths):  # noqa: B905
        each.filepath = path


def work(job: dict) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    cast, objects = script("building").build(job)
    report(objects=objects)
    scene, passes = bpy.context.scene, script("passes")
    set_up(scene, job)
    if job["blend"]:
        save(scene, job)
        report(blend=True)
    choose_device(scene, job)
    if job["set_as"]:
        passes.add_originals(scene, cast)
    for number in job["frames"]:
        scene.frame_set(number)
        passes.find_resting(cast, job["in_place"])
        for kind in job["renders"]:
            passes.render(scene, cast, job, kind, number)
        report(frame=number)


def main(argument: str) -> None:
    if argument == "--probe":
        lacks = [name for option, name in _NEEDED.items() if not getattr(bpy.app.build_options, option)]
        report(version=list(bpy.app.version), lacks=lacks)
        return
    try:
        work(json.loads(Path(argument).read_text(encoding="utf-8")))
    except Exception as error:
        traceback.print_exc()
        report(error=" ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__)
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[-1])
