"""Helpers that tests in several folders share."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ASSETS = Path(os.environ.get("VITRIOL_TEST_ASSETS") or Path(__file__).resolve().parents[2] / "shared" / "assets")


def asset(name):
    """Return a real model from beside the checkout, or skip the test."""
    if not (ASSETS / name).exists():
        pytest.skip(f"needs the third-party file {name} in VITRIOL_TEST_ASSETS; see docs/architecture.md")
    return ASSETS / name


def play(simulation, frames, fps=24):
    """Advance a simulation, and return the last frame's report with the notes of all."""
    reports = [simulation.advance(1 / fps) for _ in range(frames)]
    return dataclasses.replace(reports[-1], notes=tuple(note for report in reports for note in report.notes))


def unmoved(world, clock):
    """A solver that moves nothing, for a list that is run only to look at what its other operators do."""


def by_id(particles, name):
    """Return a column in the order of the ids."""
    return particles[name][np.argsort(particles["id"])]


def command(*arguments):
    """Return the `vitriol` command with some arguments, for a subprocess."""
    return [sys.executable, "-m", "vitriol", *map(str, arguments)]


def vitriol(*arguments):
    """Run the `vitriol` command in a process of its own."""
    return subprocess.run(command(*arguments), capture_output=True, text=True)


def computed_apart(function, tmp_path, device, threads):
    """Return the array that a test module's function gives in a process of its own, on a device."""
    script = (
        f"import sys, runpy, numpy; sys.path.append({str(Path(__file__).parent)!r});"
        f"from vitriol.core.compute.device import use_device; use_device({device!r}, {threads});"
        f"function = runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}];"
        f"numpy.save({str(tmp_path / 'out.npy')!r}, function())"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return np.load(tmp_path / "out.npy")


def delivered(folder, prim, attribute):
    """Return an attribute of a run's stage on each of its frames."""
    from pxr import Usd, UsdGeom

    stage = Usd.Stage.Open(str(Path(folder, "shot.usda")))
    found = stage.GetPrimAtPath(f"/shot/{prim}").GetAttribute(attribute)
    frames = range(int(stage.GetStartTimeCode()), int(stage.GetEndTimeCode()) + 1)
    read = UsdGeom.Primvar(found).ComputeFlattened if UsdGeom.Primvar.IsPrimvar(found) else found.Get
    return [np.array([] if (value := read(frame)) is None else value) for frame in frames]


def write_falling_beam(path):
    from pxr import Usd, UsdGeom

    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.SetStageUpAxis(stage, "Y")
    stage.SetTimeCodesPerSecond(1)
    for name, place in (("grates/left", (-1.8, 0.8, 0)), ("beam/right", (-0.35, 1.4, 0))):
        cube = UsdGeom.Cube.Define(stage, f"/World/{name}")
        cube.CreateSizeAttr(0.6)
        move = cube.AddTranslateOp()
        for time, drop in ((0, 0), (1, 0), (1.5, place[1] - 0.3)):
            move.Set((place[0], place[1] - drop, 0), time)
    stage.Save()
    return path
