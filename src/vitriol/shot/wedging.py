"""Running variants of a shot over one cache, and showing them side by side."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vitriol.core.compute.device import available_threads
from vitriol.core.compute.memory import available_memory
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.text import counted
from vitriol.shot.cache.pass_cache import PassCache
from vitriol.shot.loading import Shot, ShotSource, loaded
from vitriol.shot.output.comparing import MOVIE, compare_variants
from vitriol.shot.output.delivering import framing
from vitriol.shot.output.names import SHEET, STAGE
from vitriol.shot.parameters import Parameter, Range, as_text
from vitriol.shot.planning import output_folder, planned
from vitriol.shot.progress import Notices, Progress
from vitriol.shot.reading import Run
from vitriol.shot.workers.batch import Batch
from vitriol.shot.workers.pools import LocalPool, WorkerPool, cluster_at
from vitriol.shot.workers.settings import RunSettings
from vitriol.shot.workers.team import check_workers

REPORT = "wedge.json"
MOST_VARIANTS = 100
_SEED = Parameter("seed", int, False, 0, "", Range(0, 2**31 - 1))
_BYTES_A_WORKER = {"draft": 2e9, "final": 6e9}  # About twice what the recipes need.
_SETTINGS = (
    "frames", "quality", "guide", "detail", "fps", "start", "time_scale", "seed", "camera", "device", "threads",
    "cache", "plate", "plate_colorspace", "cg", "ocio", "colorspace", "display", "view",
)  # fmt: skip


@dataclass(frozen=True)
class Wedge:
    """A finished wedge: its folder `out`, and the variants' `runs` by their labels."""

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

    vary: for each of the shot's parameters, tags or "seed", its values, as a list or as text joined by commas.
    out: the folder to write in; by default out/NAME-wedge. Each variant is a whole run in a folder within it.
    workers: how many variants run at once on this machine. By default, one for each core, if memory allows.
    settings: `run`'s frames, quality, guide, detail, fps, start, time_scale, seed, camera, device, threads and cache,
        and those of its plate and colours.
    scheduler: as in `run`.
    progress: internal, for the command line, and free to change. Leave it out.
    """
    began, progress = time.perf_counter(), progress or Progress()
    for name in settings.keys() - _SETTINGS:
        raise unknown("setting of a wedge", name, _SETTINGS)
    base, notices = RunSettings(shot, parameters or {}, **settings), _WithoutRepeats(progress)
    check_workers(base, workers, scheduler)
    with loaded(shot) as script:
        title, variants = script.name, _variants(vary, script, base)
    folder = output_folder(out, base.cache, f"{title}-wedge")
    path = folder.path
    caches, unframed = dict[Path, PassCache](), False
    for label, variant in variants.items():  # Every variant is built before any runs, so that a mistake costs nothing.
        variant = dataclasses.replace(variant, out=path / "variants" / _folder_name(label), cache=folder.cache)
        with planned(variant, notices) as plan:
            variants[label], on_gpu = plan.settings, plan.device.is_gpu
            plan.check_finish()
            unframed |= plan.delivery.camera is None
            caches |= {runner.cache.folder: runner.cache for runner in plan.runners.values()}
    notices.say(f"{len(variants)} variants need {counted(len(caches), 'pass', 'passes')} between them.")
    if workers is None:
        room = int(available_memory() / _BYTES_A_WORKER[base.quality])
        workers = min(available_threads(), room) if base.is_portable and not on_gpu else 1

    if (path / STAGE).exists():
        raise VitriolError(f"{path} holds a run. Choose another --out, and share its passes with --cache.")
    with cluster_at(scheduler) as cluster, folder.opened():
        folder.check_free([MOVIE, SHEET, REPORT])
        pool: WorkerPool | None = cluster or (LocalPool(workers) if min(workers, len(variants)) > 1 else None)
        with contextlib.nullcontext() if cluster or pool is None else contextlib.closing(pool):
            batch = Batch(pool, list(caches.values()), folder, notices)
            if unframed:
                variants = _with_one_camera(variants, batch)
            runs = batch.run(variants, "run")
        if runs:
            compare_variants(title, runs, folder)
        rows = [_row(label, run, path) for label, run in runs.items()]
        text = json.dumps({"shot": title, "seconds": time.perf_counter() - began, "variants": rows}, indent=1)
        folder.publish(REPORT, lambda file: file.write_text(text))
    if batch.failures:
        failure = next(iter(batch.failures.values()))
        others = f" The other variants are in {path / SHEET}." if runs else ""
        failure.add_note(f"The variants that failed: {'; '.join(batch.failures)}.{others}")
        raise failure
    return Wedge(path, runs)


def _with_one_camera(variants: dict[str, RunSettings], batch: Batch) -> dict[str, RunSettings]:
    """Deliver the variants, and give them a camera that sees them all, since only then can sizes be compared."""
    runs = batch.run(variants, "delivery")
    camera = framing([corner for run in runs.values() for corner in run.report["delivery"]["bounds"]])
    return {label: dataclasses.replace(variants[label], camera=camera) for label in runs}


def _row(label: str, run: Run, within: Path) -> dict[str, Any]:
    return {
        "label": label,
        "folder": run.out.relative_to(within).as_posix(),
        "parameters": run.report["parameters"],
        "seed": run.take.seed,
        "passes": {name: each["key"] for name, each in run.report["passes"].items()},
    }


class _WithoutRepeats(Notices, Progress):
    """Passes on each line once, however many variants say it as they are built."""

    def say(self, text: str) -> None:
        if text not in self.lines:
            super().say(text)


def _variants(vary: Mapping[str, Sequence[Any] | str], shot: Shot, base: RunSettings) -> dict[str, RunSettings]:
    if not isinstance(vary, Mapping) or not vary:
        raise VitriolError("A wedge needs something to vary, as in --vary speed=4,6,8.")
    known = shot.parameters_for([name for name in vary if name != "seed"])
    choices, varied = {}, {"seed": _SEED, **known}
    for name, given in vary.items():
        if name not in varied:
            raise unknown("parameter to vary", name, varied)
        if name in base.parameters:
            raise VitriolError(f"{name} is both set and varied. Leave one out.")
        values = [varied[name].checked(value) for value in _values_in(varied[name], given)]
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


def _values_in(parameter: Parameter, given: Any) -> list[Any]:
    if not hasattr(given, "__iter__"):
        raise VitriolError(f"The values of {parameter.name} are {given!r}; give a list.")
    return parameter.split(given) if isinstance(given, str) else list(given)


def _folder_name(label: str) -> str:
    """Return a name that any disk takes, and that stays a variant's as others come and go."""
    plain = label.replace("  ", "_").replace("=", "-")
    safe = re.sub(r"[^a-z0-9_.,+-]+", "_", plain)[-60:].strip(".")
    return safe if safe == plain else f"{safe}-{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"
