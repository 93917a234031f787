"""From a run's settings to the passes that it needs, before any of them runs."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vitriol.core.compute.device import Device, use_device
from vitriol.core.compute.stopwatch import stage
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.paths import user_path
from vitriol.core.unset import is_unset, plain
from vitriol.shot.cache.props import Props
from vitriol.shot.cache.recent import RecentFrames
from vitriol.shot.cache.references import has_lost_arrays
from vitriol.shot.clips import Call
from vitriol.shot.context import RunContext
from vitriol.shot.graph import PassGraph
from vitriol.shot.guiding import check_guide, check_refined, guide_by_draft
from vitriol.shot.loading import SceneShot, loaded
from vitriol.shot.output.finishing import Finisher, FinishSettings, config_of
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.set_roles import set_roles
from vitriol.shot.parameters import resolve
from vitriol.shot.pass_code import ProcessMemory
from vitriol.shot.pass_runner import ChangedGlobals, PassRunner
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.take import Delivery, Take
from vitriol.shot.timing import with_scene_timing
from vitriol.shot.workers.settings import RunSettings

START, IMPORTING = "start-up", "importing"
T = TypeVar("T")


class LostFrames(VitriolError):
    """The pinned take of the pass `name`, in `entry`, had some `frames` in delivered files that were overwritten."""

    def __init__(self, runner: PassRunner, frames: list[int], context: RunContext) -> None:
        self.name, self.entry, self.frames, self.folder = runner.node.name, runner.cache.folder, frames, context.folder
        super().__init__(
            f"The pinned take of '{self.name}' has lost frame {context.take.number(frames[0])}, whose delivered file "
            "was overwritten. To make it again, run the shot once as it was then, with no --pin."
        )


@dataclass(frozen=True)
class Plan:
    """A shot that is built and keyed. `settings` has every choice settled, and `runners` are in the order to run."""

    name: str
    values: dict[str, Any]
    settings: RunSettings
    delivery: Delivery
    runners: dict[Call, PassRunner]
    context: RunContext
    device: Device
    props: Props
    recent: RecentFrames

    @functools.cached_property
    def finisher(self) -> Finisher:
        """What finishes its pictures."""
        settings = FinishSettings(**{name: getattr(self.settings, name) for name in vars(FinishSettings())})
        take, delivery = self.context.take, self.delivery
        numbers = range(take.number(1), take.number(self.context.length) + 1)
        finisher = Finisher(settings, numbers, numbers, take.fps)
        if finisher.cg and not finisher.plate:
            raise VitriolError("--cg names the parts that a plate lacks. Add --plate, or leave it out.")
        if all(clip.selection for clip in delivery.clips):  # Otherwise the elements' names are not known yet.
            named = [name for clip in delivery.clips for name in clip.selection or ()]
            set_roles(delivery, [*delivery.still, *named], finisher.cg)
        return finisher

    def check_finish(self) -> None:
        """Refuse a bad plate or colour setting before any work, and say what a config has decided."""
        if self.finisher.note:
            self.context.notices.say(self.finisher.note)

    def runner(self, name: str) -> PassRunner:
        by_name = {runner.node.name: runner for runner in self.runners.values()}
        if name not in by_name:
            raise unknown("pass", name, by_name)
        return by_name[name]


@contextlib.contextmanager
def planned(settings: RunSettings, progress: Progress, passes: Sequence[str] = ()) -> Iterator[Plan]:
    """Plan the passes that a run delivers, or those named, having refused any that cannot run. It writes nothing."""
    notices = Notices(progress)
    fps, start = plain(settings.fps), plain(settings.start)
    take = Take(settings.quality, fps, start, settings.time_scale, settings.seed, settings.frames, notices.say)
    check_guide(settings)
    with notices.catching(), contextlib.ExitStack() as stack:
        with stage(START, IMPORTING):
            script = stack.enter_context(loaded(settings.shot))
        values = resolve(script.parameters_for(settings.parameters), settings.parameters)
        with stage(START, "starting the device"):
            device = use_device(settings.device, settings.threads)
        folder = output_folder(settings.out, settings.cache, script.name)
        if isinstance(script, SceneShot):
            folder.check_spares(script.file)
        props = Props(folder.cache, script.folder, device.backend)
        with stage(START, "the shot function"), props.serving():
            unstated = [name for name in ("fps", "start") if is_unset(getattr(settings, name))]
            take, (delivery, calls) = with_scene_timing(lambda take: script.build(take, values), take, unstated)
        if delivery.scene is not None:  # A Python shot's is known only now.
            folder.check_spares(delivery.scene.file)
        if settings.camera is not None:
            from vitriol.shot.user_camera import users_camera

            delivery = dataclasses.replace(delivery, camera=users_camera(settings.camera, take, delivery))
        with stage(START, "the shot function"), props.serving(), warnings.catch_warnings(action="ignore"):
            drafts = guide_by_draft(settings, take, delivery, calls, lambda take: script.build(take, values)[1])
        graph, pinned = _keyed(settings, calls, drafts, take, device, folder, script.folder, passes)
        if drafts:
            check_refined(settings, take, calls)
        keys = {name: node.key for name, node in graph.nodes.items()}
        _check_unchanged(settings.keys or {}, keys)
        settled = dataclasses.replace(
            settings, parameters={name: values[name] for name in settings.parameters}, out=folder.path,
            cache=folder.cache, pinned=pinned, device="gpu" if device.is_gpu else "cpu", fps=take.fps, start=take.start,
            keys=None if any(node.unreadable for node in graph.nodes.values()) else keys, ocio=config_of(settings.ocio),
        )  # fmt: skip
        context = RunContext(folder, take, delivery.length(take), progress, notices)
        wanted = [graph.nodes[name] for name in passes] or [graph.node(clip.call) for clip in delivery.clips]
        memory = ProcessMemory(passes=list(graph.needed_for(wanted)))
        runners: dict[Call, PassRunner] = {}
        for node in memory.passes:
            read = [runners[each.call].cache for each in graph.read_by(node) if each.call in runners]
            runners[node.call] = PassRunner(node, context, memory, read)
        for call, node in graph.calls.items():
            call.source = runners.get(node.call, call.source)
        for runner in runners.values():
            if runner.node.frozen:
                _check_pinned(runner, context)
        try:
            yield Plan(script.name, values, settled, delivery, runners, context, device, props, memory.recent)
        finally:
            for runner in runners.values():
                runner.read_only = True
                runner.release()


def reloading(settings: RunSettings, work: Callable[[], T], unload: Callable[[], None] = lambda: None) -> T:
    """Do work that plans a run, and begin it again whenever a pass needs its shot's file loaded afresh."""
    met = set()
    while True:
        try:
            return work()
        except ChangedGlobals as error:
            if callable(settings.shot) or str(error) in met:
                raise
            met.add(str(error))
        unload()


def output_folder(out: str | Path | None, cache: str | Path | None, name: str) -> OutputFolder:
    """Return the folder that a user asked for, or else out/NAME."""
    path = user_path(Path("out", name) if out is None else out).absolute()
    return OutputFolder(path, None if cache is None else user_path(cache).absolute())


def _keyed(
    settings: RunSettings, calls: list[Call], drafts: list[Call], take: Take, device: Device, folder: OutputFolder,
    root: Path | None, passes: Sequence[str],
) -> tuple[PassGraph, dict[str, Any]]:  # fmt: skip
    """Return the graph of passes, and the last take of each that is pinned."""
    last = folder.last_keys() if settings.pinned is None else settings.pinned
    pinned = {name: last[name] for name in settings.pins if name in last}
    with stage(START, "cache keys"):
        graph = PassGraph(calls, take, device.backend, folder.cache, root, pinned, drafts)
    for name in (*passes, *settings.pins):
        if name not in graph.nodes:
            raise unknown("pass", name, graph.nodes)
        if name in settings.pins and name not in last:
            raise VitriolError(f"'{name}' has not finished in {folder.path} yet. Run it once without --pin.")
    return graph, pinned


def _check_unchanged(handed_out: Mapping[str, str], keys: Mapping[str, str]) -> None:
    for name, key in handed_out.items():
        if keys.get(name) != key:
            raise VitriolError(
                f"The pass '{name}' differs from when the work was handed out. The shot, its files, Vitriol and "
                "Python must stay the same, and be the same on every machine. Start the job again."
            )


def _check_pinned(runner: PassRunner, context: RunContext) -> None:
    if has_lost_arrays(runner.cache.folder):
        if lost := [frame for frame in runner.cache.lost() if frame in runner.cache.listed()]:
            raise LostFrames(runner, lost, context)
    if missing := runner.cache.missing():
        raise VitriolError(
            f"The pinned take of '{runner.node.name}' has only {missing[0] - 1} of the {context.length} frames, "
            "and the shot has changed since. Ask for fewer frames, or leave out --pin."
        )
