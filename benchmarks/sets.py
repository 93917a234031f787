"""Time acid on tagged sets of a million triangles, and what far-off props add to its simulation.

python benchmarks/sets.py
"""

import math
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from measuring import vitriol
from pxr import Sdf, Usd, UsdGeom

import vitriol as vt

_FRAMES = 12  # Of the simulation that props are added to.


def lump(triangles: int, size: float) -> vt.Mesh:
    """Return a bumpy ball that stands on the floor."""
    angle = np.linspace(0, np.pi, round(math.sqrt(triangles / 4)) + 1)
    ball = vt.lathe(0.5 * np.stack([np.sin(angle).round(12), -np.cos(angle)], 1), segments=2 * len(angle))
    points = ball.points * (1 + 0.05 * np.sin(25 * ball.points).prod(1, keepdims=True))
    return vt.Mesh((size * (points + (0, 0.48, 0))).astype(np.float32), ball.faces)


def write_set(file: Path, target: vt.Mesh, props: Sequence[tuple[float, float]] = ()) -> Path:
    """Write a floor, a wooden target with a jet on it, and a wooden prop of 1,000 triangles at each x and z."""
    stage, size = Usd.Stage.CreateNew(str(file)), float(np.ptp(target.points))
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdGeom.SetStageUpAxis(stage, "Y")

    def tag(prim: Usd.Prim, **tags: str) -> None:
        for name, value in tags.items():
            prim.CreateAttribute(f"vitriol:{name}", Sdf.ValueTypeNames.String).Set(value)

    def add(path: str, mesh: vt.Mesh, x: float = 0.0, z: float = 0.0) -> None:
        prim = UsdGeom.Mesh.Define(stage, path)
        prim.CreatePointsAttr((mesh.points + (x, 0, z)).astype(np.float32))
        prim.CreateFaceVertexCountsAttr(np.full(len(mesh.faces), mesh.faces.shape[1], np.int32))
        prim.CreateFaceVertexIndicesAttr(mesh.faces.ravel())
        prim.CreateSubdivisionSchemeAttr("none")

    tag(UsdGeom.Xform.Define(stage, "/wood").GetPrim(), substance="wood")
    add("/floor", vt.Box((-90, -0.2, -90), (10, 0, 10)).mesh())
    add("/wood/target", target)
    prop = lump(1000, 0.8)
    for number, (x, z) in enumerate(props):
        add(f"/wood/prop{number}", prop, x, z)
    mouth = UsdGeom.Xform.Define(stage, "/mouth")
    mouth.AddTranslateOp().Set((1.3 * size, 0.7 * size, 0.9 * size))
    tag(mouth.GetPrim(), effect="acid", at="/wood/target")
    stage.Save()
    return file


def write_sets(folder: Path) -> dict[str, Path]:
    """Write every set, by its name."""
    rows = [(-1.2 * (n % 32), -1.2 * (n // 32)) for n in range(1, 1000)]
    return {
        "parts": write_set(folder / "parts.usdc", lump(1000, 0.8), rows),
        "scan": write_set(folder / "scan.usdc", lump(1_000_000, 2.0)),
        "bare": write_set(folder / "bare.usdc", lump(1000, 0.8)),
        "dressed": write_set(folder / "dressed.usdc", lump(1000, 0.8), [(x - 30, z - 30) for x, z in rows[:500]]),
    }


def seconds_until(text: str | None, *arguments: str) -> float:
    """Return the seconds until a command says some text, at which it is stopped, or else until it ends."""
    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as out:
        command, began, said = [sys.executable, "-u", "-m", "vitriol", *arguments, f"--out={out}"], time.time(), ""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
            for line in child.stdout or ():
                said += line
                if text and text in line:
                    seconds = time.time() - began
                    child.send_signal(signal.SIGINT)
                    child.communicate()
                    return seconds
        if text or child.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{said}")
        return time.time() - began


def sets() -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory(prefix="vitriol-benchmark-") as folder:
        files = {name: str(file) for name, file in write_sets(Path(folder)).items()}
        for name, label in (("parts", "1,000 parts of 1,000 triangles"), ("scan", "one mesh of a million triangles")):
            # The first try compiles the kernels.
            layout = min(seconds_until(None, "layout", files[name]) for _ in range(2))
            first = min(seconds_until("The first picture", "run", files[name], "--device=cpu") for _ in range(2))
            yield f"Acid on {label}: `layout`, and the first picture, warm", f"{layout:.1f} s, and {first:.1f} s"
        runs = [vitriol(files[name], "--pass=spit", f"--frames={_FRAMES}") for name in ("bare", "dressed") * 3]
        seconds = [min(run.report["passes"]["spit"]["seconds"] for run in runs[n::2]) for n in (0, 1)]
        megabytes = [min(run.megabytes for run in runs[n::2]) for n in (0, 1)]
        yield (
            "Acid's simulation with 500 far-off props, over that without, best of three",
            f"time {seconds[1] / seconds[0]:.2f}, memory {megabytes[1] / megabytes[0]:.2f}",
        )


if __name__ == "__main__":
    for row in sets():
        print(*row, sep=": ")
