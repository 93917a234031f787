"""Where a run's time and memory went: the "profile" of its report, and a table of that."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from vitriol.core.compute.stopwatch import REST, Stopwatch
from vitriol.core.text import counted
from vitriol.shot.files import folder_size
from vitriol.shot.output.names import SHEET
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.planning import START, Plan

_LOADING = "loading kernels"
_KERNELS_SHOWN = 6
_PARTS_SHOWN = 7
_LEAST_SHARE = 0.005  # Of the run. Smaller parts share a row.


def profile_of(watch: Stopwatch, plan: Plan) -> dict[str, Any]:
    """Return the profile so far. Sizes are in bytes, and the stages' seconds add up to the whole."""
    staging, costs, runners = (
        plan.context.staging,
        watch.costs,
        {runner.stage: runner for runner in plan.runners.values()},
    )
    extras = {name: _pass_facts(runner) for name, runner in runners.items()}
    pictures = staging.size_of("preview", SHEET)
    extras |= {"preview": {"disk": pictures}, "layers": {"disk": staging.size_of("layers/")}}
    extras["delivery"] = {"disk": staging.size_of("") - pictures - extras["layers"]["disk"]}
    watch.move_to(watch.place)
    stages: dict[str, dict[str, Any]] = {START: {}}
    stages |= {_LOADING: {"seconds": sum(costs.loading.values()), "parts": {}}} if costs.launches else {}
    for name in dict.fromkeys([START, *runners, "delivery", "layers", "preview", REST]):
        spent = {part: each for (owner, part), each in watch.spent.items() if owner == name}
        if spent:
            parts = {part: dataclasses.asdict(spent[part]) for part in sorted(spent, key=lambda p: -spent[p].seconds)}
            seconds = sum(each.seconds for each in spent.values())
            stages[name] = {"seconds": seconds, "memory": int(watch.peaks[name]), **extras.get(name, {})}
            stages[name]["parts"] = parts
    kernels = {
        name: {"seconds": costs.seconds[name], "launches": costs.launches[name], "loading": costs.loading[name]}
        for name in sorted(costs.launches, key=lambda name: -costs.seconds[name])
    }
    return {"seconds": sum(each["seconds"] for each in stages.values()), "stages": stages, "kernels": kernels}


def _pass_facts(runner: PassRunner) -> dict[str, Any]:
    cache = runner.cache
    frames: dict[str, list[Any]] = {"made": [], "by_workers": [], "cached": []}
    for frame, header in cache.headers.items():
        way = "made" if frame in cache.made else "by_workers" if frame in runner.was_missing else "cached"
        frames[way].append(header.facts["seconds"])
    return {
        "disk": folder_size(cache.folder),
        "substeps": sum(header.facts["substeps"] for frame, header in cache.headers.items() if frame in cache.made),
        **{way: {"frames": len(seconds), "seconds": sum(seconds)} for way, seconds in frames.items()},
    }


def profile_table(profile: Mapping[str, Any]) -> str:
    """Return a profile's stages, their largest parts and the top kernels, as text."""
    whole, stages, kernels = profile["seconds"], profile["stages"], profile["kernels"]

    def row(label: str, seconds: float, *more: str) -> list[str]:
        return [label, f"{seconds:.2f}", f"{seconds / whole:.0%}", *more]

    rows = [["Stage", "Seconds", "Share", "Memory", "Disk", ""]]
    for name, stage in stages.items():
        sizes = [_size(stage[key]) if key in stage and name != REST else "" for key in ("memory", "disk")]
        remark = f"{len(kernels)} loaded or compiled" if name == _LOADING else "; ".join(_remarks(stage))
        rows.append(row(name, stage["seconds"], *sizes, remark))
        large = [part for part, each in stage["parts"].items() if each["seconds"] >= _LEAST_SHARE * whole]
        shown = [part for part in large if part != REST][:_PARTS_SHOWN]
        for part in shown:
            each = stage["parts"][part]
            rows.append(row(f"  {part}", each["seconds"], "", "", _traffic([each], stage.get("substeps", 0))))
        rest = stage["seconds"] - sum(stage["parts"][part]["seconds"] for part in shown)
        if shown and rest >= _LEAST_SHARE * whole:
            rows.append(row(f"  {REST}", rest, "", "", ""))
    rows.append(row("total", whole, _size(max(each.get("memory", 0) for each in stages.values())), "", ""))
    top = [(name, each) for name, each in kernels.items() if each["seconds"]][:_KERNELS_SHOWN]
    if top:
        rows += [[""] * 6, ["Kernel", "Seconds", "Share", "Launches", "", ""]]
        rows += [row(name, each["seconds"], f"{each['launches']:,}", "", "") for name, each in top]
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([label.ljust(first), *map(str.rjust, cells, widths), remark] for label, *cells, remark in rows)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _remarks(stage: Mapping[str, Any]) -> Iterator[str]:
    if stage.get("substeps"):
        yield f"{stage['substeps']:,} substeps"
    for way, words in (("by_workers", "by workers"), ("cached", "cached")):
        if count := stage.get(way, {}).get("frames"):
            yield f"{counted(count, 'frame')} {words}, made in {stage[way]['seconds']:.1f} s"
    if traffic := _traffic(list(stage["parts"].values()), stage.get("substeps", 0)):
        yield traffic


def _traffic(parts: list[Mapping[str, Any]], substeps: int) -> str:
    """Describe the copies to and from a GPU. Each download waits for it."""
    up, down, size = (sum(each[key] for each in parts) / (substeps or 1) for key in ("uploads", "downloads", "copied"))
    return f"{up:,.0f} uploads, {down:,.0f} waits, {_size(size)}{' a substep' * bool(substeps)}" if up or down else ""


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.{int(count < 1e7)}f} MB"
