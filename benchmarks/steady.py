"""A steady flow round a ring, meshed, traced to a key every 48 frames, and sculpted."""

from collections.abc import Callable

import numpy as np

import vitriol as vt


@vt.shot_pass
def fields() -> Callable[[int], dict[str, vt.Volume]]:
    def ring(at: np.ndarray) -> np.ndarray:
        return np.hypot(np.hypot(at[:, 0], at[:, 2]) - 0.6, at[:, 1]) - 0.15

    surface = vt.Field.of_distance(ring, np.array([(-0.8, -0.2, -0.8), (0.8, 0.2, 0.8)]), 0.025, 0.075)
    speeds = np.pad(np.cross((0, 1.0, 0), surface.positions()).T, ((0, 0), (1024, 0)))
    x, y, z = (vt.Field(surface.tiles, part, surface.cell) for part in speeds)
    return lambda frame: {"lava": vt.Volume({"surface": surface, "vel": (x, y, z)})}


@vt.shot_pass
def traced(lava: vt.Clip) -> Callable[[int], dict[str, vt.Mesh]]:
    origins, sculpts = vt.Origins(lava, "lava", range(1, len(lava) + 1, 48)), dict[int, vt.Sculpt]()

    def mesh(frame: int) -> dict[str, vt.Mesh]:
        nonlocal sculpts
        sculpts = {
            key: sculpts.get(key) or vt.Sculpt.of(vt.field_mesh(lava[key]["lava"]), 0.01 * vt.Noise(0.1))
            for key in dict.fromkeys(origins.keys_at(frame))
        }
        return {"liquid": vt.sculpted(origins(frame), *sculpts.values())}

    return mesh


def shot(take: vt.Take) -> vt.Delivery:
    return vt.Delivery([traced(fields())], frames=96)
