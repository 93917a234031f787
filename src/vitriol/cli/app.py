"""The application that each command joins. A command imports the engine itself, so that help comes quickly."""

import importlib.metadata

from cyclopts import App, Parameter

app = App(
    name="vitriol",
    help="Film effects in which liquids destroy things. Start with `vitriol run acid`.",
    version=lambda: importlib.metadata.version("vitriol"),
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
