"""`vitriol addon`."""

from pathlib import Path

from vitriol.cli.app import app
from vitriol.cli.printing import console
from vitriol.core.paths import user_path


@app.command
def addon(folder: Path, /) -> None:
    """Write the Blender extension's zip, which runs this Vitriol.

    Parameters
    ----------
    folder
        The folder in which to write vitriol.zip.
    """
    from vitriol.addon.packing import write_extension

    file = write_extension(user_path(folder))
    console().print(
        f"Wrote {file}. Drag it into Blender 5's window, and press N in the 3D viewport for the Vitriol tab."
    )
