"""`vitriol view`."""

from pathlib import Path

from vitriol.cli.app import app
from vitriol.cli.options import run_folder
from vitriol.cli.printing import console


@app.command
def view(folder: Path, /, *, port: int | None = None, no_browser: bool = False) -> None:
    """Orbit, scrub and play a run in the browser, while it is made or after.

    Parameters
    ----------
    folder
        The folder that `vitriol run` or `vitriol layout` writes. An empty one is watched until a run begins.
    port
        The port on 127.0.0.1. By default, the first free one from 8080.
    no_browser
        Only print the address.
    """
    try:
        from vitriol.viewer import serving

        serving.view(run_folder(folder), port, not no_browser, console().print)
    except KeyboardInterrupt:
        console().print("Stopped.")
