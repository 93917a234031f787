"""A hose of acid sweeps across a wall and back, and eats a word through it."""

from pathlib import Path

import vitriol as vt
from vitriol import effects as fx


def shot(take: vt.Take, word: str = "ACID", font: Path | None = None, resolution: int = 40) -> vt.Delivery:
    stencil = vt.lettering(word, height=0.4, depth=0.4, center=(0, 0.55, 0), font=font, bold=0.08)
    left, right = stencil.bounds[:, 0]
    wall = vt.Box((left - 0.25, 0, -0.03), (right + 0.25, 1, 0.03))
    scene = fx.Scene({"wall": wall}, take, substances={"wall": "stone"}, floor=0, voxel_size=1 / resolution)
    path = vt.Track({0: (left, 0.82, 0.5), 1.3: (right, 0.82, 0.5), 1.5: (right, 0.6, 0.5), 2.8: (left, 0.6, 0.5)})
    hose = fx.Jet(path, direction=(0, 0, -1), radius=0.035, speed=3.0, stop=2.8, fan=20)
    acid = fx.Acid(hose, within=stencil, bite=0.8, stickiness=0.2, lasts=2.0, pitting=0, steam=0.2, fire=0)
    camera, looks = vt.Camera.framing(wall.bounds, 15, 8), {"solids/wall": vt.stone(0.2, (0.5, 0.42, 0.34))}
    return scene.deliver(acid, still={"floor": vt.ground(60)}, materials=looks, camera=camera, sky=vt.Sky(), frames=90)
