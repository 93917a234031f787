"""Draw one pour of particles plain, under each shaping force, and under a mix; then four sets of forces in a plane.

python docs/pictures/shaping.py docs/pictures/shaping.jpg
"""

import sys
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import vitriol as vt

SIDE = 360
POURS: list[dict[str, Any]] = [
    {},
    {"toward_center": 6},
    {"toward_major": 9, "around_major": 6},
    {"along_major": -8},
    {"along_middle": -8},
    {"along_minor": -14},
    {"toward_major": 7},
    {"toward_middle": 7},
    {"toward_minor": 6},
    {"around_major": 7},
    {"around_middle": 7},
    {"around_minor": 9},
]
PLANES: list[dict[str, Any]] = [
    {},
    {"toward_major": 2},
    {"toward_major": 2.5, "along_major": 2, "around_minor": 1},
    {"toward_center": 2.5, "around_minor": 2},
]


def pour(weights: dict[str, Any], particles: int = 130_000) -> np.ndarray:
    """Return the positions in a thick, stirred curtain that falls for a second."""
    lip = vt.Nozzle((0, 0.5, 0), (0, -1, 0), 0.022, stretch=17)
    steps: list[vt.Operator] = [
        vt.Emit("dust", lip, 0.35, scatter=0.02, rate=particles),
        vt.Gravity("dust", (0, -1.25, 0)),
        vt.CurlNoise("dust", 0.4, size=0.15),
        vt.Shaping("dust", 0.032, settle=6 * bool(weights), where=vt.between("age", 0.5, soft=0.25), **weights),
    ]
    return _played(vt.World(dust=vt.Swarm()), steps)


def plane(weights: dict[str, Any], particles: int = 60_000) -> np.ndarray:
    """Return the positions in a flat, random disc after a second."""
    world, (area, turn) = vt.World(dust=vt.Swarm()), np.random.default_rng(0).random((2, particles))
    disc = 0.46 * np.sqrt(area) * np.array([np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn), 0 * turn])
    world["dust"].particles.add(disc.T, lifetime=9.0)
    return _played(world, [vt.Shaping("dust", 0.04, settle=8, plane=(0, 0, 1), **weights)])


def _played(world: vt.World, steps: list[vt.Operator]) -> np.ndarray:
    simulation = vt.Simulation(world, [*steps, vt.Fly("dust")], min_substeps=2)
    for _ in range(24):
        simulation.advance(1 / 24)
    return world["dust"].particles["position"]


def panel(points: np.ndarray, title: str) -> np.ndarray:
    """Return a labelled picture of the metre about zero, in which each particle adds light."""
    counts = np.histogram2d(-points[:, 1], points[:, 0], 2 * SIDE, [[-0.53, 0.53]] * 2)[0]
    light = counts.reshape(SIDE, 2, SIDE, 2).sum((1, 3))[..., None] * (0.07, 0.14, 0.24) + 0.003
    image = Image.fromarray((255 * (-np.expm1(-light)) ** 0.55).astype(np.uint8))
    ImageDraw.Draw(image).text((8, SIDE - 20), title, "white", ImageFont.load_default(13))
    return np.asarray(image)


def _title(weights: dict[str, Any]) -> str:
    return ", ".join(f"{name}={weight}" for name, weight in weights.items()) or "plain"


if __name__ == "__main__":
    pours = [panel(pour(weights), _title(weights)) for weights in POURS]
    planes = [panel(plane(weights), _title(weights)) for weights in PLANES]
    rows = [[pours[row], *pours[3 + 3 * row : 6 + 3 * row]] for row in range(3)] + [planes]
    Image.fromarray(np.vstack([np.hstack(row) for row in rows])).save(sys.argv[1], quality=80)
