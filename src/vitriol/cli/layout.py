"""`vitriol layout`."""

import time

from vitriol.cli import clock
from vitriol.cli.app import app
from vitriol.cli.options import Options
from vitriol.cli.printing import duration
from vitriol.cli.terminal import Terminal
from vitriol.shot.output.names import LAYOUT_PICTURE


@app.command
def layout(shot: str, /, *, options: Options | None = None) -> None:
    """Draw a picture of a shot's set-up, with nothing simulated.

    Parameters
    ----------
    shot
        A tagged scene, a recipe's name or a Python file.
    """
    from vitriol.shot.output.layout.writing import lay_out
    from vitriol.shot.workers.settings import RunSettings

    began = clock.command_began
    with Terminal() as terminal:
        folder = lay_out(RunSettings(shot, **(options or Options()).keywords), terminal)
        terminal.list_files(f"Done in {duration(time.perf_counter() - began)}.", folder, [LAYOUT_PICTURE])
