"""The `vitriol` command and its flags. Each command imports the engine itself, so that help comes quickly."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import CycloptsError, Parameter

from vitriol.cli import addon, batches, cache, clock, doctor, export, layout, render, retime, takes, view  # noqa: F401
from vitriol.cli.app import app
from vitriol.cli.failures import explain
from vitriol.cli.options import Options
from vitriol.cli.printing import console, duration
from vitriol.cli.terminal import Terminal
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.paths import user_path
from vitriol.core.text import command_line
from vitriol.shot.output.names import FX, MOVIE, REPORT, SCENE, SHEET, STAGE, is_take


@app.command
def run(
    shot: str,
    /,
    *,
    options: Options | None = None,
    no_preview: bool = False,
    layers: bool = False,
    attributes: Annotated[list[str] | None, Parameter(name="--layer")] = None,
    passes: Annotated[list[str] | None, Parameter(name="--pass")] = None,
    pins: Annotated[list[str] | None, Parameter(name="--pin")] = None,
    workers: int | None = None,
    scheduler: str | None = None,
    profile: bool = False,
) -> None:
    """Simulate a shot, and deliver a USD stage and a preview movie.

    Parameters
    ----------
    shot
        A tagged scene, a recipe's name or a Python file.
    no_preview
        Skip the movie and the contact sheet.
    layers
        Also write a multi-layer OpenEXR file for each frame, for compositing.
    attributes
        Put this attribute in those files, beside heat, rest and curvature. Implies --layers. May be repeated.
    passes
        Run only this pass and those that it needs, and deliver nothing. May be repeated.
    pins
        Keep this pass's last finished take, whatever has changed. May be repeated.
    workers
        How many processes make the frames that do not depend on each other. By default, as many as pay.
    scheduler
        The address of a Dask scheduler, whose workers make those frames.
    profile
        Show where the time and memory went.
    """
    began = clock.command_began
    from vitriol.shot.runner import RunOptions, execute
    from vitriol.shot.workers.settings import RunSettings

    settings = RunSettings(shot, pins=tuple(pins or ()), **(options or Options()).keywords)
    how = RunOptions(
        not no_preview, attributes or layers, passes or (), workers, scheduler, profile=profile, began=began
    )
    with Terminal() as terminal:
        result = execute(settings, terminal, how)
        report, written = result.report, {"preview": [MOVIE, SHEET], "delivery": [STAGE], "layers": ["layers"]}
        names = [name for stage, files in written.items() if stage in report for name in files]
        names += [name for name in (SCENE, FX) if "delivery" in report and (result.out / name).exists()]
        take = f" This is take {report['delivery']['take']}." if "delivery" in report else ""
        terminal.list_files(f"Done in {duration(report['seconds'])}.{take}", result.out, [*names, REPORT])


@app.command
def new(recipe: str, folder: Path, /) -> None:
    """Copy a recipe, to edit.

    Parameters
    ----------
    recipe
        The recipe's name.
    folder
        The folder in which to make shot.py.
    """
    from vitriol.shot.loading import recipes

    if recipe not in recipes():
        raise unknown("recipe", recipe, recipes())
    file = user_path(folder) / "shot.py"
    if os.path.lexists(file):
        raise VitriolError(f"{file} exists already. Choose another folder.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(recipes()[recipe].read_bytes())
    except OSError as error:
        raise VitriolError(f"Cannot write {file}: {error.strerror}. Choose another folder.") from None
    console().print(f"Wrote {file}. Edit it, then: {command_line('vitriol', 'run', file)}")


@app.command
def info(
    target: str | None = None,
    /,
    *,
    options: Options | None = None,
    unit: Literal["m", "cm", "mm", "in"] | None = None,
    up: Literal["y", "z"] | None = None,
) -> None:
    """Show a shot's parameters, passes and needs, or what is in a scene or an asset file.

    Parameters
    ----------
    target
        A recipe's name, a Python file, a scene or model, an OpenVDB file or a take's folder. Without it, the
        recipes are listed.
    unit
        The unit of a model's numbers.
    up
        A model's upward axis.
    """
    from vitriol.cli.describing import describe_recipes, describe_shot, is_asset
    from vitriol.cli.describing_assets import describe_asset
    from vitriol.shot.loading import is_scene
    from vitriol.shot.workers.settings import RunSettings

    keywords = (options or Options()).keywords
    if target is None:
        describe_recipes()
    elif is_take(user_path(target)):
        takes.describe_take(user_path(target))
    elif is_scene(path := user_path(target)) and path.is_file():
        from vitriol.cli.describing_scenes import describe_scene

        keywords["parameters"] |= {name: value for name, value in (("unit", unit), ("up", up)) if value}
        describe_scene(path, RunSettings(path, **keywords))
    elif is_asset(target):
        if options not in (None, Options()):
            raise VitriolError(
                "--set is for shots and scenes, as are the other flags of a run. A model takes --unit and --up."
            )
        describe_asset(user_path(target), unit, up)
    elif unit or up:
        raise VitriolError("--unit and --up are for models. A shot takes --set NAME=VALUE.")
    else:
        describe_shot(RunSettings(target, **keywords))


def dispatch(arguments: Sequence[str] | None) -> int:
    """Run a command, and return 0, or 2 for an error that the user can mend."""
    errors = console(stderr=True)
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError as error:
        errors.print(f"Error: {error}\nSee vitriol --help.")
        return 2
    except Exception as error:
        if os.environ.get("VITRIOL_TRACEBACK") or (message := explain(error)) is None:
            raise
        errors.print(message)
        return 2
    return 0
