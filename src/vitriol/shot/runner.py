"""Running a shot from its parameters to its delivered files."""

import contextlib
import functools
import time
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vitriol.core import unset
from vitriol.core.camera import Camera
from vitriol.core.compute.memory import return_freed_memory
from vitriol.core.compute.stopwatch import stage, timed
from vitriol.core.errors import VitriolError
from vitriol.core.text import command_line
from vitriol.shot.completing import ReportedPass, pass_report
from vitriol.shot.context import RunContext
from vitriol.shot.loading import ShotSource
from vitriol.shot.output.aovs import asked_for, layers_file
from vitriol.shot.output.delivering import MANIFEST, overlay_file
from vitriol.shot.output.delivery_stage import DeliveryStage
from vitriol.shot.output.finishing import FinishSettings
from vitriol.shot.output.frame_layers import STILL, frame_file
from vitriol.shot.output.names import FX, MOVIE, REPORT, SCENE, SHEET, STAGE
from vitriol.shot.output.preview_stage import FirstLook, ReportedPreview
from vitriol.shot.output.previewing import DRAWING, Previewer, picture_file
from vitriol.shot.output.scene_layers import scene_files
from vitriol.shot.output.sharing import share_with_take
from vitriol.shot.output.showing import begin_take, finish_take, write_report
from vitriol.shot.output.takes import size_of
from vitriol.shot.parameters import as_text
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.planning import IMPORTING, START, LostFrames, Plan, planned, reloading
from vitriol.shot.profiling import profile_of, profile_table
from vitriol.shot.progress import Progress
from vitriol.shot.reading import Run, open_run, record_plan
from vitriol.shot.restoring import restore
from vitriol.shot.workers.pipeline import complete
from vitriol.shot.workers.pools import cluster_at
from vitriol.shot.workers.settings import RunSettings
from vitriol.shot.workers.stages import Stage, pass_stages
from vitriol.shot.workers.team import Team, check_workers

_MANY_BYTES = 10e9  # Of old takes, beyond which a run says how to prune them.


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `run` that leave the passes' frames as they are.

    began: the `time.perf_counter` from which the run's time counts.
    staged_only: leave the take unfinished, for a wedge that needs its bounds to choose the camera.
    in_step: keep the passes together, for someone who watches each frame as it is delivered.
    """

    preview: bool = True
    layers: bool | str | Sequence[str] = False
    passes: Sequence[str] = ()
    workers: int | None = None
    dask: str | None = None
    first_look: bool = True
    profile: bool = False
    began: float = field(default_factory=time.perf_counter)
    staged_only: bool = False
    in_step: bool = False

    @classmethod
    def unattended(cls, stage: str, workers: int | None) -> "RunOptions":
        """Return those of a wedge's or a farm's task, which goes as far as the "delivery" or is the whole "run"."""
        return cls(preview=stage == "run", workers=workers, first_look=False, staged_only=stage != "run")


def run(
    shot: ShotSource,
    *,
    parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    frames: int | None = None,
    preview: bool = True,
    layers: bool | str | Sequence[str] = False,
    device: str = "auto",
    threads: int | None = None,
    quality: str = "draft",
    guide: float = 1.0,
    detail: str | Sequence[float] | None = None,
    fps: float = unset.FPS,
    start: int = unset.START,
    time_scale: float = 1.0,
    seed: int = 0,
    passes: str | Sequence[str] = (),
    pins: str | Sequence[str] = (),
    camera: Camera | str | Path | None = None,
    cache: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    profile: bool = False,
    progress: Progress | None = None,
    plate: str | Path | None = None,
    plate_colorspace: str | None = None,
    cg: str | Sequence[str] = (),
    ocio: str | Path | None = None,
    colorspace: str | None = None,
    display: str | None = None,
    view: str | None = None,
) -> Run:
    """Run a shot, which is a tagged scene, a recipe's name, a Python file or a function, reusing what `out` has cached.

    parameters: values for the shot's own parameters, or a scene's tags as "PRIM.TAG", as Python values or as text.
    out: the folder to write in; by default out/NAME.
    layers: write a multi-layer OpenEXR file for each frame: True, or the names of further attributes to put in it.
    passes: run only these and what they need, and deliver nothing.
    pins: passes that keep their last finished take, whatever has changed since.
    camera: replaces the shot's: a `Camera`, or a file with one, as "scene.usd" or "scene.usd:NAME".
    cache: the folder for the passes' frames, which runs can share; by default in `out`.
    workers: how many processes work at once, on the passes and the preview. By default, as many as pay.
    scheduler: the address of a Dask scheduler, whose workers then make the passes and the preview.
    profile: say where the time and memory went, and put that in the report. By default, one process then works.
    preview: render preview.mp4 and sheet.png.
    frames, quality, fps, start, time_scale, seed: as in `Take`. If fps or start is left out, a scene's own is used.
    guide: how closely a final's effects keep to its draft, which is run first if it is not cached. 0 is a free run.
    detail: where a guided final is simulated finely: "camera", or a box's low and high corner as six numbers.
    device, threads: as in `use_device`.
    plate: footage to put behind the preview, in place of the set: an image, a movie, or a name such as "bg.####.exr".
    plate_colorspace: its colour space. By default, what an EXR states, and other files are shown as they are.
    cg: paths or patterns of the parts of the set that the plate lacks, which are drawn with the effect.
    ocio: an OpenColorIO config. By default $OCIO, or else the built-in ACES one if a colour space or view is named.
    colorspace: the linear space of EXR files, such as "ACEScg". By default Rec. 709, or a given config's scene_linear.
    display, view: the config's, for pictures and movies. By default Vitriol's tone curve, or a given config's own.
    progress: internal, for the command line, and free to change. Leave it out.
    """
    passes, pins = ((names,) if isinstance(names, str) else tuple(names) for names in (passes, pins))
    settings = RunSettings(
        shot, parameters or {}, None if out is None else Path(out), None if cache is None else Path(cache), frames,
        quality, fps, start, time_scale, seed, camera, device, threads, pins, guide=guide, detail=detail, plate=plate,
        plate_colorspace=plate_colorspace, cg=cg, ocio=ocio, colorspace=colorspace, display=display, view=view,
    )  # fmt: skip
    options = RunOptions(preview, layers, passes, workers, scheduler, profile=profile)
    done = execute(settings, progress or Progress(), options)
    if preview:
        return_freed_memory()  # Or a notebook would go on holding the renderer's gigabyte.
    return done


def execute(settings: RunSettings, progress: Progress, options: RunOptions) -> Run:
    """Do as `run` does."""
    tried = set()
    while True:
        try:
            return reloading(settings, lambda: _attempt(settings, progress, options))
        except LostFrames as lost:
            if lost.name in tried:
                raise
            tried.add(lost.name)
            restore(lost, settings, progress)


def _attempt(settings: RunSettings, progress: Progress, options: RunOptions) -> Run:
    asked, passes, began = asked_for(options.layers), options.passes, options.began
    check_workers(settings, options.workers, options.dask)
    if passes and asked is not None:
        raise VitriolError("--pass delivers nothing, so there would be no layers. Leave out one of the two.")
    with (
        timed(began, (START, IMPORTING)) if options.profile else contextlib.nullcontext() as watch,
        cluster_at(options.dask) as cluster,
        planned(settings, progress, passes) as plan,
        plan.context.folder.opened(),
    ):
        context, folder, notices = plan.context, plan.context.folder, plan.context.notices
        workers = options.workers or (1 if options.profile else None)
        team = Team(plan, list(passes), workers, cluster, time.perf_counter() - began, options.in_step)
        folder.check_free([REPORT] if passes else _outputs(plan, options.preview, asked is not None))
        if not passes:
            _warn_of_folder_name(plan)
            plan.check_finish()
        if settings.colorspace and asked is None:
            notices.warn("--colorspace is for EXR files, and this run writes none. Add --layers, or give --view.")
        report = first_report(plan)

        def summary(is_whole: bool = False) -> dict[str, Any]:
            reports = {runner.node.name: pass_report(runner, context) for runner in plan.runners.values()}
            more = {"seconds": time.perf_counter() - began, "said": notices.lines, "warnings": notices.warnings}
            profile = {"profile": profile_of(watch, plan)} if watch else {}
            return report | {"complete": is_whole, "passes": reports} | more | profile

        try:
            with stage(START):
                report["plan"] = record_plan(plan)
                write_report(folder, report)  # A run that is killed cannot say later that it did not finish.
                plan.props.save()
                if not passes:
                    begin_take(folder, context.staging, report["plan"])
                _explain(plan.runners.values(), context)
            stages = pass_stages(list(plan.runners.values()), functools.partial(ReportedPass, context=context))
            if passes:
                complete(stages, team, None)
            else:
                report |= _deliver(plan, stages, team, options, asked)
            ended = summary(is_whole=not options.staged_only)
            if passes or options.staged_only:
                write_report(folder, ended)
            else:
                finish_take(folder, context.staging, ended)
        except BaseException:
            with contextlib.suppress(OSError):  # A report that cannot be written must not hide why the run stopped.
                write_report(folder, summary())
            raise
        if not (passes or options.staged_only):
            share_with_take(plan, report)
        if not passes and (size := size_of(folder.takes.old())) > _MANY_BYTES:
            listing = f"List them with `{command_line('vitriol', 'takes', folder.path)}`"
            progress.say(f"Old takes hold {size / 1e9:.0f} GB. {listing}, and add --prune to delete them.")
    if options.profile and not (options.workers or options.dask):
        progress.say("This profile is of one process. Without it, workers may share the stages.")
    for line in profile_table(ended["profile"]).splitlines() if options.profile else ():
        progress.say(line)
    return open_run(folder.path)


def first_report(plan: Plan) -> dict[str, Any]:
    """Return the report of a run that has only begun."""
    settings, take = plan.settings, dict[str, Any](frames=plan.context.length)
    take |= {name: getattr(settings, name) for name in ("quality", "fps", "start", "time_scale", "seed")}
    take |= {"guide": settings.guide, "detail": settings.detail} if settings.quality == "final" else {}
    take |= {"camera": str(settings.camera)} if isinstance(settings.camera, str | Path) else {}
    take |= {name: as_text(value) for name in vars(FinishSettings()) if (value := getattr(settings, name))}
    return {
        "shot": plan.name,
        "complete": False,
        "parameters": plan.values,
        "take": take | {"pinned": list(settings.pins)},
        "device": {"backend": plan.device.backend, "threads": plan.device.threads},
    }


def _outputs(plan: Plan, preview: bool, layers: bool) -> list[str]:
    numbers = [plan.context.take.number(frame) for frame in range(1, plan.context.length + 1)]
    geometry = [STAGE, STILL, MANIFEST, *map(frame_file, numbers), *map(overlay_file, plan.delivery.spaces)]
    if plan.delivery.scene is not None:
        geometry += scene_files(plan.delivery.scene, numbers)
    pictures = [MOVIE, SHEET, *map(picture_file, numbers)] if preview else []
    return [REPORT, *geometry, *pictures, *map(layers_file, numbers if layers else ())]


def _warn_of_folder_name(plan: Plan) -> None:
    path, delivery, warn = plan.context.folder.path, plan.delivery, plan.context.notices.warn
    if "\\" in path.as_posix():
        warn(f"USD takes the backslash in {path} for a slash. Move the folder to open its stage.")
    referring = [*([FX, SCENE] if delivery.scene else []), *map(overlay_file, delivery.spaces)]
    if referring and any(unicodedata.category(letter) == "Cc" for letter in str(path)):
        warn(f"USD refuses the control character in {str(path)!r}. Move the folder to open {' or '.join(referring)}.")


def _explain(runners: Collection[PassRunner], context: RunContext) -> None:
    """Say which passes are pinned, and why others run again."""
    last = context.folder.last_keys()
    names = {runner.node.name for runner in runners}
    for runner in runners:
        node = runner.node
        if node.frozen:
            context.notices.say(f"{node.name} is pinned to its last take, though the shot has changed.")
            if node.call.declared_kind == "simulation" and (second := f"{node.name}_2") in names - last.keys():
                context.notices.warn(
                    f"'{second}' is new since the pinned take of '{node.name}'. If they are regions of one effect, "
                    "and that take had the sources of both, some are now there twice. Deliver scene.build(effect)."
                )
        elif node.unreadable:
            context.notices.warn(
                f"'{node.name}' runs afresh every time, since it uses a {node.unreadable[0]} whose state cannot be "
                "read. Make that inside the pass."
            )
        elif node.name in last and runner.cache.missing() and (changed := node.changes(last[node.name])):
            context.notices.say(f"{node.name} runs again after a change in {' and '.join(changed)}.")


def _deliver(
    plan: Plan, passes: Sequence[Stage], team: Team, options: RunOptions, layers: Sequence[str] | None
) -> dict[str, Any]:
    """Make the passes, the delivery and the pictures, and return the parts of the report for the last two.

    The preview comes last if the delivery's bounds frame it, or if the layers' renders give most of it.
    """
    delivery, camera, preview = DeliveryStage(plan, passes), plan.delivery.camera, None
    with contextlib.ExitStack() as stack:

        def previewing(camera: Camera, is_watched: bool) -> ReportedPreview:
            with stage("preview"):
                made = ReportedPreview(Previewer(plan, camera), passes, plan, is_watched)
            return stack.enter_context(contextlib.closing(made))

        if options.preview and camera is not None:
            preview = previewing(camera, options.first_look)
        if preview and layers is not None:
            complete([*passes, delivery, FirstLook(preview)], team, None)
        else:
            complete([*passes, delivery, *filter(None, [preview])], team, camera if preview else None)
        report = {"delivery": delivery.facts}
        preview = preview or (previewing(delivery.camera, False) if options.preview else None)
        previewer = preview.previewer if preview else Previewer(plan, delivery.camera)
        if layers is None:
            previewer.keep_current_layers()
        else:
            with stage("layers", DRAWING):
                report["layers"] = previewer.complete_layers(delivery.columns, layers)
        if preview:
            complete([preview], team, delivery.camera)
            return report | {"preview": preview.facts}
    previewer.keep_if_current()
    return report
