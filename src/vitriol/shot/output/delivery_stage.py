"""The delivery as a stage of a run. Only the run's own process works at it, since the take's journal has one writer."""

import functools
from collections.abc import Sequence
from typing import Any

from vitriol.core.camera import Camera
from vitriol.core.compute.stopwatch import REST
from vitriol.shot.cache.frame_locks import FrameLocks
from vitriol.shot.output.delivering import Columns, finish_delivery
from vitriol.shot.output.elements import OutputElements
from vitriol.shot.output.frame_layers import FrameLayers
from vitriol.shot.planning import Plan
from vitriol.shot.workers.stages import Order, Stage


class DeliveryStage(Stage):
    """camera, columns, facts: once it is done, as `finish_delivery` gives them."""

    is_shared = False
    camera: Camera
    columns: Columns
    facts: dict[str, Any]

    def __init__(self, plan: Plan, passes: Sequence[Stage]) -> None:
        super().__init__(("delivery", REST), plan.context.length, passes)
        self._plan, self.locks = plan, FrameLocks(plan.context.staging.path)
        self._output, self._counted, self._told = OutputElements(plan, 0), 0, 0

    @property
    def order(self) -> Order:
        return Order.SEQUENCE

    def has(self, frame: int) -> bool:
        return frame <= self.made

    def make(self, frame: int) -> bool:
        plan, progress = self._plan, self._plan.context.progress
        self._output.extend(self.ready)
        if not self._counted:
            self._counted = self.ready
            progress.begin("delivery", self.length, self._layers.count_current())
        is_new, self.made = self._layers.publish_next(), len(self._layers.frames)  # A new name can set it back.
        if self.made > self._told and (is_new or self.made > self._counted):
            progress.advance("delivery")
        self._told = max(self._told, self.made)
        if self.is_done:
            finished = finish_delivery(plan.delivery, self._output, self._layers, plan.context)
            (self.camera, self.columns, self.facts), self.is_reported = finished, True
            plan.recent.clear()
            del self._layers
        return True

    @functools.cached_property
    def _layers(self) -> FrameLayers:
        return FrameLayers(self._plan.delivery, self._output, self._plan.context)
