"""Store a tiny run in the present cache format, for later versions to open: `python tests/api/storing.py`."""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import vitriol as vt
from vitriol.shot.cache.store import VERSION

CELL = 0.05


def steps():
    return [vt.Gravity("water"), vt.Flip("water")]


@vt.shot_pass
def fall():
    from support import unmoved

    world = vt.World(
        water=vt.Liquid(CELL), smoke=vt.Gas(CELL), block=vt.Solid(vt.Box((1, 0, 0), (1.2, 0.2, 0.2)), CELL),
        floor=vt.Walls.floor(),
    )  # fmt: skip
    fill = vt.Fill("water", vt.Box((0, 2, 0), (0.1, 2.1, 0.1)), attributes={"acidity": 0.5})
    puff = vt.Inject("smoke", vt.Box((0.1, 0.1, 0.1), (0.3, 0.3, 0.3)), smoke=24.0)
    return vt.Simulation(world, [fill, *steps(), puff, unmoved])


@vt.shot_pass
def shelf():
    from records import samples

    return lambda frame: {"samples": samples()}


@vt.shot_pass
def card(shelved):
    return lambda frame: {"card": shelved[frame]["samples"]["mesh"]}


def lattice():
    """Enough points to be rounded and packed in a file of their own, and so regular that they take little room."""
    return np.indices((20, 20, 20)).reshape(3, -1).T * np.float32(CELL / 3)


def drift(world, clock):
    world["dust"].particles["position"] += np.float32(clock.dt)


@vt.shot_pass
def haze():
    world = vt.World(dust=vt.Liquid(CELL))
    world["dust"].particles.add(lattice())
    return vt.Simulation(world, [drift])


def shot(take):
    clips = [fall().select(drops="water", smoke="smoke"), card(shelf()), haze().select(dust="dust")]
    looks = {"card": vt.Material((0.1, 0.2, 0.3))}
    return vt.Delivery(clips, {"floor": vt.ground(4)}, looks, vt.Camera((0, 1, 5), (0, 1, 0)), frames=2)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    stored = Path(__file__).with_name(f"cache_v{VERSION}.zip")
    with tempfile.TemporaryDirectory() as out, zipfile.ZipFile(stored, "x", zipfile.ZIP_LZMA) as archive:
        vt.run(shot, out=out, preview=False, device="cpu")
        for file in sorted(path for path in Path(out).rglob("*") if path.is_file()):
            archive.writestr(file.relative_to(out).as_posix(), file.read_bytes())
