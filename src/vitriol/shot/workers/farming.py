"""Writing a run as a render farm's job, in Open Job Description 2023-09.

The job holds none of the user's text, which its format strings could expand. That is in an order file beside it.
"""

import contextlib
import dataclasses
import json
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vitriol.core.errors import VitriolError, check_range
from vitriol.shot.clips import Call, Kind, kind_of
from vitriol.shot.files import read_json
from vitriol.shot.loading import recipes, shot_file
from vitriol.shot.output.folder import OutputFolder
from vitriol.shot.output.names import REPORT
from vitriol.shot.output.showing import write_report
from vitriol.shot.planning import Plan, planned
from vitriol.shot.progress import Progress
from vitriol.shot.reading import record_plan
from vitriol.shot.runner import first_report
from vitriol.shot.workers.settings import RunSettings, Task, as_json, from_json
from vitriol.shot.workers.worker import Worker

JOB, ORDER = "job.json", "order.json"
_MOST_TASKS = 1024  # That the format lets one step list.


def write_job(settings: RunSettings, batch: int, progress: Progress) -> Path:
    """Write the job and its settings in the run's folder, and return the job's file. A task takes `batch` frames."""
    check_range("batch", batch, 1)
    if callable(settings.shot):
        raise VitriolError("A farm cannot load a shot that is a function. Put it in a file, and give its path.")
    if settings.shot not in recipes():
        settings = dataclasses.replace(settings, shot=shot_file(settings.shot).absolute())
    with planned(settings, progress) as plan:
        plan.check_finish()
        for runner in plan.runners.values():
            if runner.node.unreadable:
                raise VitriolError(
                    f"'{runner.node.name}' uses a {runner.node.unreadable[0]} whose state cannot be read, so no two "
                    "machines would agree on its frames. Make that inside the pass."
                )
        folder = OutputFolder(plan.context.folder.path / "farm", plan.context.folder.cache)
        with plan.context.folder.opened(), folder.opened():
            folder.check_free([JOB, ORDER])
            digest = record_plan(plan)
            if read_json(plan.context.folder.path / REPORT).get("plan") != digest:
                write_report(plan.context.folder, first_report(plan) | {"plan": digest})
            plan.props.save()
            folder.publish(ORDER, lambda file: file.write_text(as_json(plan.settings) + "\n"))
            folder.publish(JOB, lambda file: file.write_text(json.dumps(_template(plan, batch), indent=2) + "\n"))
    return folder.path / JOB


def do_step(file: Path, step: int | None, frames: str | None, progress: Progress) -> None:
    """Do one task of a job: frames of the pass with that number, or of the preview after the last; or else deliver."""
    try:
        settings = from_json(file.read_bytes(), file)
    except OSError as error:
        raise VitriolError(f"{file} cannot be read: {error.strerror}. Give the order.json of `vitriol farm`.") from None
    if not settings.directory.is_dir():
        raise VitriolError(f"This machine has no {settings.directory}. Mount the shared folders under the same paths.")
    if frames is not None and not re.fullmatch(r"[1-9]\d{0,6}-\d{1,7}", frames):
        raise VitriolError(f"--frames is '{frames}'; give the first and the last, as in 1-8.")
    chosen = None if frames is None else list(range(int(frames.split("-")[0]), int(frames.split("-")[1]) + 1))
    names, worker = list(settings.keys), Worker(progress, workers=None)
    check_range("--step", step or 0, 0, len(names))
    with contextlib.closing(worker):
        if step is None or step == len(names):
            worker.do(Task(settings, "run" if step is None else "preview", frames=chosen))
        else:
            worker.do(Task(settings, "pass", names[step], frames=chosen))


def _template(plan: Plan, batch: int) -> dict[str, Any]:
    length, numbers = plan.context.length, {name: n for n, name in enumerate(plan.settings.keys or ())}
    size = max(batch, math.ceil(length / _MOST_TASKS))
    batches = [f"{first}-{min(first + size - 1, length)}" for first in range(1, length + 1, size)]
    names = {runner.node: f"{numbers[runner.node.name]} {_plain(runner.node.name)}" for runner in plan.runners.values()}
    for runner in plan.runners.values():
        runner.read_only = True
    steps = [
        _step(
            name, [] if node.frozen else [names[source] for source in node.upstream], numbers[node.name],
            None if _kind(node.call) == "simulation" else batches,
        )
        for node, name in names.items()
    ]  # fmt: skip
    if plan.delivery.camera is not None:  # Otherwise the delivery frames the shot, and renders it too.
        steps.append(_step("preview", list(names.values()), len(numbers), batches))
    steps.append(_step("delivery", [step["name"] for step in steps], None, None))
    host = {"hostRequirements": {"amounts": [{"name": "amount.worker.gpu", "min": 1}]}} if plan.device.is_gpu else {}
    return {
        "specificationVersion": "jobtemplate-2023-09",
        "name": f"Vitriol {_plain(plan.name)}",
        "parameterDefinitions": [
            {"name": "Python", "type": "STRING", "default": sys.executable, "description": "One that has Vitriol."},
            {"name": "Order", "type": "PATH", "objectType": "FILE", "dataFlow": "IN", "default": ORDER},
        ],
        "steps": [step | host for step in steps],  # Each plans the run, and keys cover the device.
    }


def _kind(call: Call) -> Kind | None:
    """Return a pass's kind, setting it up if need be, unless that takes frames which are yet to be made."""
    try:
        return call.declared_kind or kind_of(call.start())
    except VitriolError:
        return None


def _step(name: str, after: Sequence[str], number: int | None, batches: list[str] | None) -> dict[str, Any]:
    arguments = ["-m", "vitriol", "work", "{{Param.Order}}", *([] if number is None else [f"--step={number}"])]
    step: dict[str, Any] = {"name": name}
    if after:
        step["dependencies"] = [{"dependsOn": each} for each in after]
    if batches:
        step["parameterSpace"] = {"taskParameterDefinitions": [{"name": "Frames", "type": "STRING", "range": batches}]}
        arguments.append("--frames={{Task.Param.Frames}}")
    return step | {"script": {"actions": {"onRun": {"command": "{{Param.Python}}", "args": arguments}}}}


def _plain(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)[:48]
