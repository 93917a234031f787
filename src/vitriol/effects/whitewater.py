"""Whitewater as a later pass over a liquid."""

import math
from collections.abc import Sequence

from vitriol.core.errors import VitriolError, check_positive, unknown
from vitriol.core.tracks import Number, Vector, check_number, scaled
from vitriol.effects.scale import Scale
from vitriol.effects.setup import Setup
from vitriol.geometry.shapes import Box
from vitriol.geometry.solids.solid import Solid
from vitriol.geometry.solids.walls import Walls
from vitriol.shot.clips import Clip, shot_pass
from vitriol.sim.liquids.liquid import Liquid
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator, Simulation
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.whitewater.froth import Froth
from vitriol.sim.whitewater.sources import Aerate, Fizz

WHITEWATER = "whitewater"
_EDDIES, _POINTS = 20, 680  # Across the action: eddies, and the radii of a draft's points.
_GAS = {"eating": 12.0, "boiling": 170.0}  # The area of points for each volume that reacts, times the action's size.


def whitewater_setup(
    replay: Replay, liquid: str, scale: Scale, amount: Number, reactions: Sequence[str], finer: float = 1.0,
    wind: Vector | None = None, limit: Box | None = None, preroll: float = 0.0,
) -> Setup:  # fmt: skip
    """Return the whitewater of a liquid. `reactions` are the attributes by which it fizzes.

    preroll: the liquid's. Only its end is stored, so whitewater builds up on that, as if the flow had been steady.
    """
    size, gravity, lifetime = scale.size, scale.gravity, 0.8 * scale.time**0.5
    # Bubbles do not grow with the action, so a large one's air has more area. Their number must still be bounded.
    smaller = min(max(size, 1.0) ** 0.4, 1.8)
    steps: list[Operator] = [
        replay,
        Aerate(WHITEWATER, liquid, size / _EDDIES, scaled(amount, smaller), gravity=gravity),
        *(Fizz(WHITEWATER, liquid, by, scaled(amount, _GAS[by] / size), 0.3 * scale.speed) for by in reactions),
        Froth(WHITEWATER, liquid, gravity=gravity, wind=(0.0, 0.0, 0.0) if wind is None else wind, limit=limit),
    ]
    swarm = Swarm(size / (_POINTS * smaller * finer), lifetime=lifetime)
    return Setup({WHITEWATER: swarm}, steps, preroll=min(preroll / 2, lifetime))  # A flow takes time to get going.


@shot_pass
def whitewater(
    clip: Clip, liquid: str, size: float, amount: Number = 1.0, *, gravity: float = 9.81, detail: float = 1.0
) -> Simulation:
    """A pass that makes the spray, foam, bubbles and mist of a liquid of a simulation's `clip`, as "whitewater".

    It meets the world's solids and walls, and fizzes if the liquid has the attribute "eating" or "boiling". Deliver it
    with the material `foam_and_spray()`.

    size: of the action, in metres, which the eddies, the points and their lifetime follow.
    amount: as in `Aerate`.
    gravity: the liquid's, in m/s².
    detail: divides the points' radius. They cover the same area, so their number goes as its square.
    """
    if not isinstance(clip, Clip):
        raise VitriolError(f"whitewater's clip is a {type(clip).__name__}; give what calling a @shot_pass returns.")
    for name, value in (("size", size), ("gravity", gravity), ("detail", detail)):
        check_positive(f"whitewater's {name}", value)
    check_number("whitewater's amount", amount, 0, 100)
    world = clip[1]
    if not isinstance(world.get(liquid), Liquid):
        raise unknown("liquid for whitewater:", liquid, [n for n, each in world.items() if isinstance(each, Liquid)])
    replay = Replay(clip, *(name for name, each in world.items() if isinstance(each, Liquid | Solid | Walls)))
    reactions = [by for by in _GAS if by in world[liquid].particles]
    scale, preroll = Scale(size, gravity), math.inf if getattr(clip[0], "steps", 0) else 0.0
    return whitewater_setup(replay, liquid, scale, amount, reactions, detail, preroll=preroll).simulation()
