"""What `vitriol info` prints."""

import ast
import inspect
from collections.abc import Mapping

from vitriol.cli.forecasting import describe_needs
from vitriol.cli.printing import console, print_table
from vitriol.cli.terminal import Terminal
from vitriol.core.paths import user_path
from vitriol.shot.loading import loaded, recipes
from vitriol.shot.parameters import REQUIRED, Parameter, as_text
from vitriol.shot.pass_runner import PassRunner
from vitriol.shot.planning import Plan, planned
from vitriol.shot.workers.settings import RunSettings


def is_asset(target: str) -> bool:
    path = user_path(target)
    return path.suffix.lower() not in ("", ".py") and not path.is_dir()


def describe_recipes() -> None:
    summaries = {name: ast.get_docstring(ast.parse(path.read_bytes())) for name, path in recipes().items()}
    print_table(["Recipe", "What it shows"], [(name, _summary(text)) for name, text in summaries.items()])


def describe_shot(settings: RunSettings) -> None:
    out = console()
    with loaded(settings.shot) as shot:
        out.print(shot.name, style="bold")
        out.print(f"{shot.description}\n" if shot.description else "")
        parameters = shot.parameters
        describe_parameters(parameters)
    needed = [name for name, item in parameters.items() if item.default is REQUIRED and name not in settings.parameters]
    if needed:
        out.print(f"Add --set {needed[0]}=VALUE to see the passes.")
        return
    with Terminal() as terminal, planned(settings, terminal) as plan:
        describe_passes(plan)


def describe_parameters(parameters: Mapping[str, Parameter]) -> None:
    rows = [
        (name, "required" if item.default is REQUIRED else as_text(item.default), item.accepts, item.description)
        for name, item in parameters.items()
    ]
    print_table(["Parameter", "Default", "Takes", "Meaning"], rows)


def describe_passes(plan: Plan) -> None:
    """Print a plan's passes, how much of each is cached, and what they need."""
    last = plan.context.folder.last_keys()
    passes = [
        (
            runner.node.name, ", ".join(each.name for each in runner.node.upstream),
            _summary(inspect.getdoc(call.function)),
            _state(runner, last.get(runner.node.name), plan.context.length),
        )
        for call, runner in plan.runners.items()
    ]  # fmt: skip
    print_table(["Pass", "Reads", "Meaning", "Cache"], passes)
    describe_needs(plan)


def _state(runner: PassRunner, last: Mapping[str, str] | None, length: int) -> str:
    """Return how much of a pass is cached, or why its last take will not do."""
    if runner.node.unreadable:
        return f"never: the state of its {runner.node.unreadable[0]} cannot be read"
    if made := length - len(runner.cache.missing()):
        return "whole" if made == length else f"{made} of {length} frames"
    changed = runner.node.changes(last) if last else []
    return f"stale after a change in {' and '.join(changed)}" if changed else "not run"


def _summary(docstring: str | None) -> str:
    return " ".join((docstring or "").partition("\n\n")[0].split())
