"""Running a shot from its parameters to its delivered files."""

import contextlib
import json
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vitriol.core.device import use_device
from vitriol.core.errors import VitriolError, unknown
from vitriol.shot.baking import Bake, Bakery
from vitriol.shot.clips import Call
from vitriol.shot.delivering import MANIFEST, STAGE, STILL, Footage, deliver, frame_file
from vitriol.shot.folder import OutputFolder
from vitriol.shot.graph import Graph, changes
from vitriol.shot.layering import asked_for, layers_file
from vitriol.shot.loading import ShotSource, loaded
from vitriol.shot.parameters import resolve
from vitriol.shot.previewing import MOVIE, SHEET, Previewer, picture_file
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.reading import REPORT, Run, open_run, record_plan
from vitriol.shot.take import Delivery, Take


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
    fps: float = 24.0,
    start: int = 1,
    time_scale: float = 1.0,
    seed: int = 0,
    passes: str | Sequence[str] = (),
    pins: str | Sequence[str] = (),
    progress: Progress | None = None,
) -> Run:
    """Run a shot, which is a recipe's name, a Python file or a shot function, reusing what `out` has cached.

    parameters: values for the shot's own parameters, as Python values or as text.
    out: the folder to write in; by default out/NAME.
    layers: write a multi-layer OpenEXR file for each frame: True, or the names of further attributes to put in it.
    passes: run only these and what they need, and deliver nothing.
    pins: passes that keep their last finished take, whatever has changed since.
    The rest are as in `Take` and `use_device`.
    """
    began, progress = time.perf_counter(), progress or Progress()
    notices = Notices(progress)
    take = Take(quality, fps, start, time_scale, seed, frames, notices.say)
    passes, pins = ([names] if isinstance(names, str) else names for names in (passes, pins))
    asked = asked_for(layers)
    if passes and asked is not None:
        raise VitriolError("--pass delivers nothing, so there would be no layers. Leave out one of the two.")
    with notices.catching(), loaded(shot) as script:
        values = resolve(script.parameters, parameters or {})
        processor = use_device(device, threads)
        delivery, calls = script.build(take, values)
        folder = OutputFolder(Path(Path("out", script.name) if out is None else out).expanduser().absolute())
        with folder.opened():
            bakery = Bakery(folder, take, delivery.length(take), progress, notices)
            bakes = _plan(delivery, calls, bakery, processor.backend, passes, pins)
            folder.check_free([REPORT] if passes else _outputs(bakery, preview, asked is not None))
            report: dict[str, Any] = {"shot": script.name, "complete": False, "parameters": values}
            report["take"] = {"frames": bakery.length, "quality": quality, "fps": fps, "start": start}
            report["take"] |= {"time_scale": time_scale, "seed": seed, "pinned": list(pins)}
            report["device"] = {"backend": processor.backend, "threads": processor.threads}
            try:
                record_plan(script.name, delivery, bakes, bakery)
                _explain(bakes.values(), bakery)
                if preview and not passes:
                    _first_look(script.name, delivery, bakes, bakery)
                for bake in bakes.values():
                    bake.complete()
                    folder.remember_take(bake.node.name, bake.node.parts)
                if not passes:
                    report |= _finish(script.name, delivery, bakes, bakery, preview, asked)
                report["complete"] = True
            finally:
                bakery.is_open = False
                report["passes"] = {bake.node.name: bake.report() for bake in bakes.values()}
                report |= {"seconds": time.perf_counter() - began, "said": notices.lines, "warnings": notices.warnings}
                text = json.dumps(report, indent=1, default=_plain)
                # A report that cannot be written must not hide why the run stopped.
                with contextlib.nullcontext() if report["complete"] else contextlib.suppress(OSError):
                    folder.publish(REPORT, lambda file: file.write_text(text))
            if not passes:
                folder.remove_stale()
    return open_run(folder.path)


def _plan(
    delivery: Delivery, calls: list[Call], bakery: Bakery, backend: str, passes: Sequence[str], pins: Sequence[str]
) -> dict[Call, Bake]:
    """Return the passes to run, in order, having refused any that cannot."""
    last = bakery.folder.last_takes()
    graph = Graph(calls, bakery.take, backend, {name: last[name] for name in pins if name in last})
    for name in (*passes, *pins):
        if name not in graph.nodes:
            raise unknown("pass", name, graph.nodes)
        if name in pins and name not in last:
            raise VitriolError(f"'{name}' has not finished in {bakery.folder.path} yet. Run it once without --pin.")
    wanted = [graph.nodes[name] for name in passes] or [graph.node(clip.call) for clip in delivery.clips]
    bakes = {node.call: Bake(node, bakery) for node in graph.needed_for(wanted)}
    for call, bake in bakes.items():
        call.source = bake
        if bake.node.frozen and (missing := bake.missing()):
            raise VitriolError(
                f"The pinned take of '{bake.node.name}' has only {missing[0] - 1} of the {bakery.length} frames, and "
                "the shot has changed since. Ask for fewer frames, or leave out --pin."
            )
    return bakes


def _outputs(bakery: Bakery, preview: bool, layers: bool) -> list[str]:
    numbers = [bakery.take.number(frame) for frame in range(1, bakery.length + 1)]
    pictures = [MOVIE, SHEET, *map(picture_file, numbers)] if preview else []
    return [
        REPORT,
        STAGE,
        STILL,
        MANIFEST,
        *map(frame_file, numbers),
        *pictures,
        *map(layers_file, numbers if layers else ()),
    ]


def _explain(bakes: Iterable[Bake], bakery: Bakery) -> None:
    """Say which passes are pinned, and why others run again."""
    last = bakery.folder.last_takes()
    for bake in bakes:
        node = bake.node
        if node.frozen:
            bakery.notices.say(f"{node.name} is pinned to its last take, though the shot has changed.")
        elif node.doubts:
            bakery.notices.warn(
                f"'{node.name}' runs afresh every time, since it uses a {node.doubts[0]} whose state cannot be read. "
                "Make that inside the pass."
            )
        elif node.name in last and bake.missing() and (changed := changes(last[node.name], node.parts)):
            bakery.notices.say(f"{node.name} runs again after a change in {' and '.join(changed)}.")


def _first_look(title: str, delivery: Delivery, bakes: dict[Call, Bake], bakery: Bakery) -> None:
    """Show one early frame, so that a wrong aim or framing costs seconds and not the whole wait."""
    if delivery.first_look is None or delivery.camera is None:
        return
    frame = max(round(delivery.first_look / 24 / bakery.take.frame_duration), 1)
    if frame < bakery.length and any(bake.missing() for bake in bakes.values()):
        bakery.notices.say(f"Making frame {bakery.take.number(frame)} for a first look.")
        for bake in bakes.values():
            bake.make_first(frame)
        previewer = Previewer(title, delivery, Footage(delivery, bakes, frame), delivery.camera, bakery)
        bakery.notices.say(f"The first picture is {previewer.show(frame)}.")


def _finish(
    title: str, delivery: Delivery, bakes: dict[Call, Bake], bakery: Bakery, preview: bool, layers: Sequence[str] | None
) -> dict[str, Any]:
    footage = Footage(delivery, bakes, bakery.length)
    camera, columns, delivered = deliver(delivery, footage, bakery)
    previewer, report = Previewer(title, delivery, footage, camera, bakery), {"delivery": delivered}
    if layers is None:
        previewer.keep_current_layers()
    else:
        report["layers"] = previewer.complete_layers(columns, layers)
    if preview:
        report["preview"] = previewer.complete()
    else:
        previewer.keep_if_current()
    return report


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
