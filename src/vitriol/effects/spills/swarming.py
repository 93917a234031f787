"""Water as a swarm of drops."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track, number_at
from vitriol.effects.build import Build
from vitriol.effects.scenes.colliders import colliders
from vitriol.effects.setup import Setup
from vitriol.effects.sources.aiming import key_times
from vitriol.effects.sources.pouring import Pouring
from vitriol.effects.spills.limits import pouring_seconds
from vitriol.effects.wetting import add_wetting
from vitriol.shading.wet_material import WetMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.particles.emitters import Emit, Nozzle
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.contact import Contact
from vitriol.sim.swarms.swarm import Swarm

if TYPE_CHECKING:
    from vitriol.effects.spills.water import Water

SWARM = "particles"
_USUAL_RATE = 325_000  # Particles in a `Scale`'s time, at which their radius is a 1,080th of its size.


def pour(
    water: "Water", build: Build, pouring: Pouring, limit: np.ndarray, lifetime: float, scatter: float,
    steps: Sequence[Operator], **more_solids: Any,
) -> tuple[Clip, float]:  # fmt: skip
    """Add the simulation "pour", of a swarm that `steps` move, and its wet maps. Return it, and each drop's m³.

    scatter: roughens its jets, in m/s.
    """
    scene, scale = pouring.scene, pouring.scale
    # A small action takes more steps to a frame, so it has fewer particles and longer steps.
    brief = math.sqrt(min(scale.time / 0.8, 1))
    count = water.count or round(brief * (1_500_000 if scene.take.quality == "final" else 400_000))
    sources, seconds = pouring.operators(SWARM, scatter=scatter), min(lifetime, pouring_seconds(pouring))
    flows = [_mean_flow(each, seconds) for each in sources if isinstance(each, Emit)]
    volume = (pouring.volume(0) + sum(flow * lasts for flow, lasts in flows)) / count  # Of each particle.
    if not volume:
        raise VitriolError("No water would come: give its jets a speed above 0, and its pools a closed shape.")
    travel, voxel = scale.size / (19 * brief), scene.voxel_size or scale.size / 100
    if pouring.pools:
        radius, cell = 0.6 * volume ** (1 / 3), 2 * volume ** (1 / 3)  # A `Fill` puts eight in each cell.
    else:
        rate = max(sum(flow for flow, _ in flows) / volume * scale.time, 1)
        coarsest = 1 / 100 if water.count else 1 / 450  # Any larger, they would pass for rice.
        radius, cell = scale.size * min(math.sqrt(_USUAL_RATE / rate) / 1080, coarsest), travel / 2
    sources = [replace(e, rate=_rate(water, e, volume)) if isinstance(e, Emit) else e for e in sources]
    elements = {SWARM: Swarm(water.grain or radius, cell, lifetime), **colliders(scene, voxel, limit), **more_solids}
    operators: list[Operator] = [*sources, Contact(SWARM), *steps, *water.drains(scene, SWARM, limit)]
    water.draw(build, pouring, "water", voxel, limit)
    poured = build.simulate("pour", Setup(elements, operators, travel / cell, water.preroll))
    if water.drying:
        setup, parts = build.setups["pour"], scene.near(limit)
        add_wetting(build, poured, setup, [SWARM], parts, "floor", limit, voxel, water.drying, WetMaterial())
    return poured, volume


def _rate(water: "Water", emit: Emit, volume: float) -> Number:
    """Return the particles a second that keep pace with an emitter's flow, when each stands for so many m³."""
    keyed = [each for each in (_nozzle(emit).radius, emit.speed, water.amount) if isinstance(each, Track)]
    times = sorted({time for each in keyed for time in each.keys} or {0.0})
    rates = {time: _flow(emit, time) * number_at(water.amount, time) / volume for time in times}
    return Track(rates, keyed[-1].ease) if keyed else rates[0.0]


def _nozzle(emit: Emit) -> Nozzle:
    assert isinstance(emit.source, Nozzle)
    return emit.source


def _flow(emit: Emit, time: float) -> float:
    return _nozzle(emit).area_at(time) * number_at(emit.speed, time)


def _mean_flow(emit: Emit, seconds: float) -> tuple[float, float]:
    """Return an emitter's mean flow in m³/s over its fullest span of so many seconds, and how much of that it runs."""
    lasts = min(emit.stop - emit.start, seconds)
    keys = [emit.start, *key_times(emit.speed), *key_times(_nozzle(emit).radius)]
    starts = np.unique(np.linspace(emit.start, min(max(keys), emit.stop - lasts), 6))
    return max(float(np.mean([_flow(emit, t) for t in start + np.linspace(0, lasts, 25)])) for start in starts), lasts
