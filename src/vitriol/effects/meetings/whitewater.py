"""The whitewater of a meeting's liquids."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vitriol.core.boxes import longest_side
from vitriol.core.tracks import keyed_values
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.setup import Setup, Voxelised
from vitriol.effects.whitewater import WHITEWATER, whitewater_setup
from vitriol.geometry.shapes import Box
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.solids.walls import Walls
from vitriol.shading.looks.points import foam_and_spray
from vitriol.shot.clips import Clip
from vitriol.sim.liquids.boiling import Boil
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.replay import Replay
from vitriol.sim.solids.carve import Carve

_FINAL = 1.6  # Times as fine, that a final's points are.


def add_whitewater(meeting: Meeting, live: Clip, setup: Setup, builds: Mapping[Effect, Build]) -> None:
    """Add the pass "whitewater" for each member that has any. `setup` is the live pass's, after the user's edits."""
    met = [name for name, each in setup.elements.items() if isinstance(each, Liquid | Voxelised | Solid | Walls)]
    finer = _FINAL if meeting.scene.take.quality == "final" else 1.0
    low, high = meeting.reach
    limit = Box(low.tolist(), np.add(high, (0, 2 * longest_side(meeting.reach), 0)).tolist())  # What rises falls back.
    for member, name in meeting.names.items():
        if not (any(keyed_values(member.whitewater)) and member.surface and name in met):
            continue
        eats = any(isinstance(each, Carve) and each.by == name and each.measure for each in setup.operators)
        boils = any(isinstance(each, Boil) and each.liquid == name for each in setup.operators)
        reactions, build = ["eating"] * eats + ["boiling"] * boils, builds[member.effect]
        made = whitewater_setup(
            Replay(live, *met),
            name,
            member.scale,
            member.whitewater,
            reactions,
            finer,
            member.wind,
            limit,
            setup.preroll,
        )
        color: Any = member.surface.look.color
        look = foam_and_spray(color, shutter=min(member.scale.time, 1) / 96)
        build.show(WHITEWATER, build.simulate(WHITEWATER, made), WHITEWATER, look)
