import numpy as np
import pytest

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.formats.vdb.trimming import trim_velocity

CELL, SECONDS = 0.1, 0.5


def air(wind=0.0):
    tiles, random = Tiles(np.indices((4, 3, 3)).reshape(3, -1).T - 1), np.random.default_rng(0)
    parts = tuple(vt.Field.filled(tiles, CELL, wind, origin=(5.05, 0.05, 0.05)) for _ in range(3))
    for part in parts:
        part.values[1024:] = random.normal(0, 0.4, 512 * len(tiles))
    return parts


@pytest.mark.parametrize(("detail", "wind"), [(1, 0), (3, 0), (4, -0.5)])
def test_velocity_is_kept_where_it_could_reach_smoke_and_not_far_beyond(detail, wind):
    velocity, fine = air(wind), CELL / detail
    density = vt.Field.filled(Tiles([(-1, 0, 0), (detail, 1, -1)]), fine, origin=np.add((5, 0, 0), fine / 2))
    trimmed = trim_velocity(vt.Volume({"density": density, "vel": velocity}), SECONDS).grids["vel"]
    before, after = (np.stack([part.values[1024:] for part in each], 1) for each in (velocity, trimmed))
    boxes, places = density.positions().reshape(2, 512, 3), velocity[0].positions()[:, None]
    gaps = np.maximum(boxes.min(1) - places, places - boxes.max(1)).max(2).min(1)
    beyond, is_kept = (gaps - np.abs(before).max(1, initial=abs(wind)) * SECONDS) / CELL, (after == before).all(1)
    assert is_kept[beyond <= 1.5].all() and not is_kept[beyond > 4.5].any() and (beyond > 4.5).mean() > 0.2
    assert (after[~is_kept] == wind).all()


def test_velocity_alone_is_whole_and_with_no_smoke_yet_is_empty():
    volume = vt.Volume({"vel": air()})
    assert trim_velocity(volume, SECONDS) is volume
    empty = trim_velocity(vt.Volume({"density": vt.Field.filled(Tiles(), CELL), "vel": air()}), SECONDS)
    assert not any(part.values.any() for part in empty.grids["vel"])
