"""`vitriol wedge`, `farm` and `work`."""

from pathlib import Path

from vitriol.cli.app import app
from vitriol.cli.options import Options, assignments
from vitriol.cli.terminal import Terminal
from vitriol.core.errors import VitriolError
from vitriol.core.text import command_line


@app.command
def wedge(
    shot: str, /, *, vary: list[str], options: Options | None = None, workers: int | None = None,
    scheduler: str | None = None,
) -> None:  # fmt: skip
    """Run variants of a shot, sharing the passes that they have in common, and compare them.

    Parameters
    ----------
    shot
        A tagged scene, a recipe's name or a Python file.
    vary
        NAME=A,B,C for one of the shot's parameters, a scene's PRIM.TAG, or seed. Repeat it for every combination.
    workers
        How many variants run at once. By default, one for each core, if memory allows.
    scheduler
        The address of a Dask scheduler, whose workers run them.
    """
    from vitriol.shot import wedging
    from vitriol.shot.output import comparing

    if len(varied := assignments(vary, "--vary")) < len(vary):
        raise VitriolError("--vary names one parameter twice. Give all its values at once, as NAME=A,B,C.")
    with Terminal() as terminal:
        keywords = (options or Options()).keywords
        result = wedging.wedge(shot, varied, workers=workers, scheduler=scheduler, progress=terminal, **keywords)
        terminal.list_files("Done.", result.out, [comparing.MOVIE, comparing.SHEET, "variants", wedging.REPORT])


@app.command
def farm(shot: str, /, *, options: Options | None = None, batch: int = 8) -> None:
    """Write a shot as an Open Job Description job, for a render farm.

    Parameters
    ----------
    shot
        A tagged scene, a recipe's name or a Python file.
    batch
        How many frames one task takes, of a pass whose frames do not depend on each other.
    """
    from vitriol.shot.workers.farming import write_job
    from vitriol.shot.workers.settings import RunSettings

    with Terminal() as terminal:
        job = write_job(RunSettings(shot, **(options or Options()).keywords), batch, terminal)
        terminal.say(f"Wrote {job}. Submit it, or try it here: {command_line('openjd', 'run', job)}")


@app.command
def work(order: Path, /, *, step: int | None = None, frames: str | None = None) -> None:
    """Do one task of a farm's job. The job calls this.

    Parameters
    ----------
    order
        The order.json beside the job.
    step
        The number of a pass, or the next for the preview. Without it, the run is finished and delivered.
    frames
        FIRST-LAST, counted from 1. By default, all.
    """
    from vitriol.shot.workers.farming import do_step

    with Terminal() as terminal:
        do_step(order, step, frames, terminal)
