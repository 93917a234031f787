"""A meeting's one steam and one fire."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from vitriol.core.tracks import keyed_values
from vitriol.effects.build import Build
from vitriol.effects.effect import Effect
from vitriol.effects.fire.air import Air, common_air
from vitriol.effects.fire.burning import sparks
from vitriol.effects.fire.debris import drop_debris
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import Member
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Box
from vitriol.shading.looks.points import embers
from vitriol.shading.materials import VolumeMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.gases.dousing import Douse
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.thermal import Cool, Dissipate
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator


def add_steam(
    meeting: Meeting, steaming: Sequence[Member], sources: Sequence[Operator], live: Clip, is_wreck: bool, build: Build
) -> None:
    """Add the pass "fume", in the air of the members that are `steaming`. Nothing in it acts back."""
    largest, *others = sorted(steaming, key=lambda member: -member.scale.size)
    air = common_air([each.air for each in (largest, *others)])
    # Steam is too soft to show that it passes through a wreck, whose many pieces are dear to flow round.
    met = [name for name in meeting.solids if name != meeting.set_name] if is_wreck else None
    is_doused = any(isinstance(each, Douse) for each in sources)
    fading = largest.steam_fading / air.scale.time
    steps: list[Operator] = [
        Replay(live, *meeting.names.values(), *meeting.solids, *["marks"] * is_doused),
        *sources,
        Dissipate("steam", 0.5 * fading, evaporation=1.2 * fading / air.scale.size),
        Cool("steam", 0.35 * fading),  # Warm air would keep its voxels after the steam had gone.
        *air.forces("steam", lift=11, stir=4),
        replace(air, wisps=0.9).flow("steam", met),
    ]
    steam = Gas(largest.steam_cell, 4, expansion=0)
    fume = build.simulate("fume", Setup({"steam": steam}, steps, cfl=3.0))
    build.show("steam", fume, "steam", VolumeMaterial((0.92, 0.92, 0.92), density=0.55))
    _draw_limit(air, build)


def add_flames(
    meeting: Meeting, sources: Sequence[Operator], live: Clip, marked: Clip | None, build: Build,
    own: Mapping[Effect, Build],
) -> None:  # fmt: skip
    """Deliver the flames, from the pass "blaze" unless they are live. Add embers, and each effect's `own` debris."""
    flames, blaze = meeting.flames, live
    assert flames is not None
    if not meeting.has_live_gas:
        replays = [Replay(live, *meeting.solids), Replay(marked, "marks")]
        steps: list[Operator] = [*replays, *sources, *flames.steps, flames.air.flow("gas")]
        blaze = build.simulate("blaze", Setup({"gas": flames.gas}, steps, cfl=3.0))
    build.show("fire", blaze, "gas", flames.look)
    _draw_limit(flames.air, build)

    fires = list(meeting.burning.values())
    if amounts := [fire.embers for fire in fires if any(keyed_values(fire.embers))]:
        inert = [name for name in meeting.solids if name != meeting.set_name]  # They are born too near to what burns.
        amount = max(amounts, key=lambda each: max(keyed_values(each)))
        flying = build.simulate("sparks", sparks(meeting.scene, flames.air, blaze, live, inert, amount))
        build.show("embers", flying, "embers", embers(shutter=min(flames.air.scale.time, 1) / 48))
    for fire in (fire for fire in fires if fire.debris):
        drop_debris(
            meeting.scene, own[fire.effect], fire.air.scale, fire.parts, fire.top, fire.time, fire.debris,
            fire.cell, fire.flames.look,
        )  # fmt: skip


def _draw_limit(air: Air, build: Build) -> None:
    drawn = [item.shape for item in build.layout if item.kind == "limit"]
    if not any(isinstance(each, Box) and np.array_equal(each.bounds, air.limit.bounds) for each in drawn):
        build.draw("limit", "gases", air.limit)
