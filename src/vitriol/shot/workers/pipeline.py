"""Seeing a run's stages through in its own process, with workers where they pay.

The cache is their only meeting place. Workers put frames in it, the run notices them there, and whatever they fail to
make, the run makes itself.
"""

import contextlib
import time
from collections.abc import Sequence

from vitriol.core.camera import Camera
from vitriol.shot.workers.scheduler import Scheduler, laggards
from vitriol.shot.workers.stages import Order, Stage
from vitriol.shot.workers.team import Team

_FEWEST_FRAMES = 12  # Of some stage, below which no worker is started unasked.
_WORTH_SECONDS = 4.0  # Of work left, beyond what a worker must repeat, likewise.


def complete(stages: Sequence[Stage], team: Team, camera: Camera | None) -> None:
    """Make every frame of some stages: all at once with workers, and otherwise one after another.

    camera: the preview's, if that is one of them.
    """
    began, steps, was_shared = time.perf_counter(), 0, False
    with contextlib.closing(Scheduler(len(stages), team.in_step)) as scheduler, contextlib.closing(team):
        for stage in stages:
            stage.look()
        while pending := [each for each in stages if not each.is_reported]:
            if team.can_start and _is_worth_sharing(pending, team, time.perf_counter() - began, steps):
                _share(pending, team, scheduler, camera)
            if team.is_at_work():
                scheduler.simulations, was_shared = team.simulations_here, True
                scheduler.step([each for each in pending if not (each.is_shared and team.is_remote)], pending[0])
            else:
                for stage in pending[1:] if was_shared else ():
                    stage.set_aside()
                    scheduler.in_step = False  # Memory may be short.
                pending = (scheduler.in_step and laggards(pending)) or pending
                pending, was_shared = [next((each for each in pending if each.is_urgent), pending[0])], False
                scheduler.charge(pending[0])
                pending[0].open()
                pending[0].look()
                scheduler.step_alone(pending[0])
            if pending[0].made <= 1 or pending[0].is_done:  # A stage's first frame is mostly compiling.
                began, steps = time.perf_counter(), 0
            else:
                steps += 1
            for stage in pending:
                stage.look()
                stage.report()
    for stage in stages:  # A worker may have been ended between storing its last frame and freeing the lock.
        stage.locks.clear_abandoned()


def _is_worth_sharing(stages: Sequence[Stage], team: Team, seconds: float, steps: int) -> bool:
    """A solver always is, over some frames. Other work has to show its pace first."""
    left = {each: each.length - each.made for each in stages if each.is_shared and not each.is_done}
    if not left or team.is_asked_for:
        return bool(left)
    if any(count >= _FEWEST_FRAMES and each.is_solver for each, count in left.items()):
        return True
    is_timed = steps > 0 and seconds > 0.5 and max(left.values()) >= 4
    return is_timed and seconds / steps * sum(left.values()) > _WORTH_SECONDS + 2 * team.planning


def _share(stages: Sequence[Stage], team: Team, scheduler: Scheduler, camera: Camera | None) -> None:
    """Start the workers. While they load the shot, the passes take over what they can from earlier takes."""
    for stage in stages:
        scheduler.charge(stage)
        stage.look_early()
        stage.hold()
    simulations = sum(each.order is Order.SIMULATION and not each.is_done for each in stages)
    team.start(simulations, camera, stages[-1].first)
    for stage in stages:
        scheduler.charge(stage)
        stage.open()
        stage.look()
