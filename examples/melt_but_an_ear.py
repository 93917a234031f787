"""A wax head melts from the top down, from one second on. One ear stays solid, and rides down with the melt."""

from pathlib import Path

import vitriol as vt
from vitriol import effects as fx

MOUSE = [vt.Sphere((0, 0.17, 0), 0.17), vt.Sphere((0, 0.13, 0.16), 0.07), vt.Sphere((0, 0.14, 0.24), 0.025)]
EYES = [vt.Sphere((x, 0.23, 0.14), 0.025) for x in (-0.06, 0.06)]
EARS = [vt.Cylinder((x, 0.26, -0.02), (x, 0.26, 0.02), 0.08) for x in (-0.21, 0.21)]


def shot(take: vt.Take, mesh: Path | None = None, resolution: int = 40, ear: float = 0.26) -> vt.Delivery:
    head = vt.load_mesh(mesh) if mesh else vt.union(*MOUSE, *EYES, *EARS)
    low, high = head.bounds
    tip = head.world_points[head.world_points[:, 0].argmax()]  # An ear reaches furthest along X.
    kept = vt.Sphere(tip, ear * (high[0] - low[0]))
    wax = vt.Material(vt.Mix((0.8, 0.75, 0.6), (0.7, 0.12, 0.03), by=2 * vt.Attribute("heat")), roughness=0.3)
    scene = fx.Scene([vt.Asset("head", head, wax)], take, voxel_size=max(high - low) / resolution)
    melting = fx.Melting("/head", start=1, crossing=1.3, pace=2.5, stiffness=4, steady=0, protect=kept, drips=2)
    return scene.deliver(melting, names={"solids/head": "wax"}, passes={"slump": "melt"}, frames=96)
