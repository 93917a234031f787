"""Running variants of a shot over one cache, and showing them side by side."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import re
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from vitriol.core.device import available_threads
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.memory import available_memory
from vitriol.shot.comparing import MOVIE, SHEET, compare
from vitriol.shot.crew import check_crew
from vitriol.shot.folder import OutputFolder
from vitriol.shot.loading import ShotSource, loaded
from vitriol.shot.orders import Order, Task
from vitriol.shot.parameters import Parameter, Range, as_text
from vitriol.shot.planning import planned
from vitriol.shot.pools import LocalPool, Pool, cluster_at, failure_of
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.reading import Run, open_run
from vitriol.shot.runner import carry_out
from vitriol.shot.store import Entry

REPORT = "wedge.json"
MOST_VARIANTS = 100
_SEED = Parameter("seed", int, False, 0, "", Range(0, 2**31 - 1))
_BYTES_A_WORKER = {"draft": 2e9, "final": 6e9}  # About twice what the recipes need.
_SETTINGS = ("frames", "quality", "fps", "start", "time_scale", "seed", "camera", "device", "threads", "cache")


@dataclass(frozen=True)
class Wedge:
    """A finished wedge: its folder, and each variant's run under its label."""

    out: Path
    runs: Mapping[str, Run]

    def _repr_png_(self) -> bytes:
        """Show the contact sheet in a notebook."""
        return (self.out / SHEET).read_bytes()


def wedge(
    shot: ShotSource, vary: Mapping[str, Sequence[Any] | str], *, parameters: Mapping[str, Any] | None = None,
    out: str | Path | None = None, workers: int | None = None, scheduler: str | None = None,
    progress: Progress | None = None, **settings: Any,
) -> Wedge:  # fmt: skip
    """Run every combination of some values, and make a labelled contact sheet and movie of them all.

    vary: for each of the shot's parameters, or "seed", its values, as a list or as text joined by commas.
    out: the folder to write in; by default out/NAME-wedge. Each variant is a whole run in a folder within it.
    workers: how many variants run at once on this machine. By default, one for each core, if memory allows.
    settings: `run`'s frames, quality, fps, start, time_scale, seed, camera, device, threads and cache.
    """
    began, progress = time.perf_counter(), progress or Progress()
    for name in settings.keys() - _SETTINGS:
        raise unknown("setting of a wedge", name, _SETTINGS)
    base, notices = Order(shot, parameters or {}, **settings), Notices(progress)
    check_crew(base, workers, scheduler)
    with loaded(shot) as script:
        title, variants = script.name, _variants(vary, script.parameters, base)
    path = Path(Path("out", f"{title}-wedge") if out is None else out).expanduser().absolute()
    folder = OutputFolder(path, None if base.cache is None else Path(base.cache).expanduser().absolute())
    orders, entries = {}, dict[str, int]()
    for label, order in variants.items():  # Every variant is built before any runs, so that a mistake costs nothing.
        order = dataclasses.replace(order, out=path / "variants" / _folder_name(label), cache=folder.cache)
        with planned(order, _Once(notices)) as plan:
            orders[label], on_gpu = plan.order, plan.device.is_gpu
            for bake in plan.bakes.values():
                entries[bake.node.folder_name] = max(entries.get(bake.node.folder_name, 0), plan.bakery.length)
    notices.say(f"{len(orders)} variants need {len(entries)} pass{'es' * (len(entries) != 1)} between them.")
    if workers is None:
        room = int(available_memory() / _BYTES_A_WORKER[base.quality])
        workers = min(available_threads(), room) if base.travels and not on_gpu else 1

    if (path / "shot.usda").exists():
        raise VitriolError(f"{path} holds a run. Choose another --out, and share its passes with --cache.")
    with cluster_at(scheduler) as cluster, folder.opened():
        folder.check_free([MOVIE, SHEET, REPORT])
        left = list(orders)
        if cluster or min(workers, len(orders)) > 1:
            with contextlib.nullcontext(cluster) if cluster else contextlib.closing(LocalPool(workers)) as pool:
                left = _hand_out(pool, orders, {Entry(folder.cache / n): each for n, each in entries.items()}, notices)
        for label in left:
            progress.say(label)
            try:
                carry_out(orders[label], progress, workers=1, first_look=False)
            except Exception as error:
                error.add_note(f"In the variant {label}.")
                raise
        runs = {label: open_run(order.out or path) for label, order in orders.items()}
        for label in orders.keys() - left:
            for warning in runs[label].report["warnings"]:
                notices.warn(f"{label}: {warning}")
        compare(title, runs, folder)
        rows = [
            {"label": label, "folder": run.out.relative_to(path).as_posix(), "parameters": run.report["parameters"]}
            | {"seed": run.take.seed, "passes": {name: each["key"] for name, each in run.report["passes"].items()}}
            for label, run in runs.items()
        ]
        text = json.dumps({"shot": title, "seconds": time.perf_counter() - began, "variants": rows}, indent=1)
        folder.publish(REPORT, lambda file: file.write_text(text))
    return Wedge(path, runs)


class _Once(Progress):
    """Passes on what building the variants says, without the repeats."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices

    def say(self, text: str) -> None:
        if text not in self._notices.lines:
            self._notices.say(text)

    def warn(self, text: str) -> None:
        self._notices.warn(text)


def _variants(vary: Mapping[str, Sequence[Any] | str], known: Mapping[str, Parameter], base: Order) -> dict[str, Order]:
    if not isinstance(vary, Mapping) or not vary:
        raise VitriolError("A wedge needs something to vary, as in --vary speed=4,6,8.")
    choices, varied = {}, {"seed": _SEED, **known}
    for name, given in vary.items():
        if name not in varied:
            raise unknown("parameter to vary", name, varied)
        if name in base.parameters:
            raise VitriolError(f"{name} is both set and varied. Leave one out.")
        values = [varied[name].checked(value) for value in _listed(varied[name], given)]
        if not values or len(set(values)) < len(values):
            raise VitriolError(f"The values of {name} are missing, or one comes twice. Give each once.")
        choices[name] = values
    variants = {}
    for combination in itertools.islice(itertools.product(*choices.values()), MOST_VARIANTS + 1):
        chosen = dict(zip(choices, combination, strict=True))
        label = "  ".join(f"{name}={as_text(value)}" for name, value in chosen.items())
        seed = base.seed if "seed" in known else chosen.pop("seed", base.seed)
        variants[label] = dataclasses.replace(base, parameters={**base.parameters, **chosen}, seed=seed)
    if len(variants) > MOST_VARIANTS:
        raise VitriolError(f"The wedge has over {MOST_VARIANTS} variants, which no sheet can show. Vary fewer values.")
    return variants


def _listed(parameter: Parameter, given: Any) -> list[Any]:
    """Return the values in text: parted by semicolons, or else by commas, in groups of a vector's length."""
    if not isinstance(given, str):
        if not hasattr(given, "__iter__"):
            raise VitriolError(f"The values of {parameter.name} are {given!r}; give a list.")
        return list(given)
    if ";" in given:
        return [item.strip() for item in given.split(";") if item.strip()]
    items, kinds = [item.strip() for item in given.split(",")], get_args(parameter.kind)
    size = (len(items) if ... in kinds else len(kinds)) if get_origin(parameter.kind) is tuple else 1
    return [",".join(items[first : first + size]) for first in range(0, len(items), size)]


def _folder_name(label: str) -> str:
    """Return a name that any disk takes, and that stays a variant's as others come and go."""
    plain = label.replace("  ", "_").replace("=", "-")
    safe = re.sub(r"[^a-z0-9_.,+-]+", "_", plain)[-60:].strip(".")
    return safe if safe == plain else f"{safe}-{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"


def _hand_out(pool: Pool, orders: Mapping[str, Order], entries: Mapping[Entry, int], notices: Notices) -> list[str]:
    """Run each variant on a worker, and return those that failed. Claims on the cache make shared passes run once."""
    job, progress, began = uuid.uuid4().hex, notices.progress, time.perf_counter()
    pictures = [Path(order.out or "", "preview") for order in orders.values()]
    total = sum(entries.values()) + len(orders) * max(entries.values(), default=1)

    def made() -> int:
        frames = sum(min(len(entry.listed() - {0}), length) for entry, length in entries.items())
        return min(frames + sum(len(list(folder.glob("*.png"))) for folder in pictures), total - 1)

    futures = {pool.submit(Task(order, job=job)): label for label, order in orders.items()}
    busy, shown = set(futures), made()
    progress.begin("wedge", total, shown)
    while busy:
        busy = wait(busy, 0.5, FIRST_COMPLETED).not_done
        for _ in range(shown, shown := max(made(), shown)):
            progress.advance("wedge")
    progress.end("wedge", time.perf_counter() - began)
    failures = {label: failure for future, label in futures.items() if (failure := failure_of(future))}
    for label, failure in failures.items():
        notices.warn(f"The worker for {label} failed, so it goes on here. {failure}")
    return list(failures)
