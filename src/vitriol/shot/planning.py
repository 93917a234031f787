"""From an order to the passes that it needs, before any of them runs."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitriol.core.compute.device import Device, use_device
from vitriol.core.compute.stopwatch import stage
from vitriol.core.errors import VitriolError, unknown
from vitriol.shot.bakery import Bakery
from vitriol.shot.baking import Bake
from vitriol.shot.cache.props import Props
from vitriol.shot.clips import Call
from vitriol.shot.graph import Graph
from vitriol.shot.loading import loaded
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.parameters import resolve
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.take import Delivery, Take
from vitriol.shot.workers.orders import Order

START, IMPORTING = "start-up", "importing"


@dataclass(frozen=True)
class Plan:
    """A shot that is built and keyed. `order` has every choice settled, and `bakes` are in the order to run."""

    name: str
    values: dict[str, Any]
    order: Order
    delivery: Delivery
    bakes: dict[Call, Bake]
    bakery: Bakery
    device: Device
    props: Props

    def bake(self, name: str) -> Bake:
        by_name = {bake.node.name: bake for bake in self.bakes.values()}
        if name not in by_name:
            raise unknown("pass", name, by_name)
        return by_name[name]


@contextlib.contextmanager
def planned(order: Order, progress: Progress, passes: Sequence[str] = ()) -> Iterator[Plan]:
    """Plan the passes that an order delivers, or those named, having refused any that cannot run. It writes nothing."""
    notices = Notices(progress)
    take = Take(order.quality, order.fps, order.start, order.time_scale, order.seed, order.frames, notices.say)
    with notices.catching(), contextlib.ExitStack() as stack:
        with stage(START, IMPORTING):
            script = stack.enter_context(loaded(order.shot))
        values = resolve(script.parameters, order.parameters)
        with stage(START, "starting the device"):
            device = use_device(order.device, order.threads)
        out = Path(Path("out", script.name) if order.out is None else order.out).expanduser().absolute()
        folder = OutputFolder(out, None if order.cache is None else Path(order.cache).expanduser().absolute())
        props = Props(folder.cache, device.backend)
        with stage(START, "the shot function"), props.serving():
            delivery, calls = script.build(take, values)
        if order.camera is not None:
            from vitriol.shot.filming import users_camera

            delivery = dataclasses.replace(delivery, camera=users_camera(order.camera, take, delivery))
        last = folder.last_takes() if order.pinned is None else order.pinned
        pinned = {name: last[name] for name in order.pins if name in last}
        with stage(START, "cache keys"):
            graph = Graph(calls, take, device.backend, pinned)
        for name in (*passes, *order.pins):
            if name not in graph.nodes:
                raise unknown("pass", name, graph.nodes)
            if name in order.pins and name not in last:
                raise VitriolError(f"'{name}' has not finished in {out} yet. Run it once without --pin.")
        keys = {name: node.key for name, node in graph.nodes.items()}
        if changed := [name for name in order.keys or () if keys.get(name) != (order.keys or {})[name]]:
            raise VitriolError(
                f"The pass '{changed[0]}' differs from when the work was handed out. The shot, its files, Vitriol and "
                "Python must stay the same, and be the same on every machine. Start the job again."
            )
        settled = dataclasses.replace(
            order, parameters={name: values[name] for name in order.parameters}, out=out, cache=folder.cache,
            pinned=pinned, keys=None if any(node.doubts for node in graph.nodes.values()) else keys,
            device="gpu" if device.is_gpu else "cpu",
        )  # fmt: skip
        bakery = Bakery(folder, take, delivery.length(take), progress, notices)
        wanted = [graph.nodes[name] for name in passes] or [graph.node(clip.call) for clip in delivery.clips]
        bakes = {node.call: Bake(node, bakery) for node in graph.needed_for(wanted)}
        for call, bake in bakes.items():
            call.source = bake
            if bake.node.frozen and (missing := bake.missing()):
                raise VitriolError(
                    f"The pinned take of '{bake.node.name}' has only {missing[0] - 1} of the {bakery.length} frames, "
                    "and the shot has changed since. Ask for fewer frames, or leave out --pin."
                )
        try:
            yield Plan(script.name, values, settled, delivery, bakes, bakery, device, props)
        finally:
            bakery.is_open = False
            for bake in bakes.values():
                bake.maker.release()
