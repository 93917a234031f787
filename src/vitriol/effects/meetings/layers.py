"""Pools that start on top of lighter ones."""

import itertools
import math

import numpy as np

from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import Member, PouredMember
from vitriol.effects.meetings.share import Share
from vitriol.sim.masks import during
from vitriol.sim.particles.forces import CurlNoise

_RIPPLE = 0.5  # In cells.


def overturn(meeting: Meeting, heavy: Member, light: Member) -> Share:
    """Return a brief stir of each pool that lies on a lighter one, which its own noise takes seconds to tip."""
    if not (isinstance(heavy, PouredMember) and isinstance(light, PouredMember) and heavy.density > light.density):
        return Share()
    cell, atwood = meeting.cell, (heavy.density - light.density) / (heavy.density + light.density)
    forces = []
    start = max(pool.start - each.preroll for each in (heavy, light) for pool, _ in each.pouring.pools)
    for upper, lower in itertools.product(heavy.held_pools, light.held_pools):
        width = float(np.min((np.minimum(upper[1], lower[1]) - np.maximum(upper[0], lower[0]))[::2]))
        if width > cell and upper[0, 1] - cell < lower[1, 1] < upper[1, 1]:
            size = min(width, 2 * float(upper[1, 1] - lower[0, 1]))
            rate = math.sqrt(atwood * meeting.scene.gravity * math.pi / size)  # Of Rayleigh–Taylor growth, in 1/s.
            at_first = during(start, start + 1 / rate)
            forces.append(CurlNoise(meeting.names[heavy], _RIPPLE * cell * rate**2, size, 0, at_first))
    return Share(forces=forces)
