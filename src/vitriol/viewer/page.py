"""The page's own script, `page.js`. Viser sends scripts, but only from its private parts, which are all used here."""

import json
from importlib import resources
from typing import Any

import viser
from viser._messages import RunJavascriptMessage


def add_script(server: viser.ViserServer) -> None:
    """Have every tab run the script. Call it before anything is drawn."""
    source = resources.files("vitriol.viewer").joinpath("page.js").read_text("utf-8")
    server._websock_server.queue_message(RunJavascriptMessage(source))


def call_script(tab: viser.ClientHandle, function: str, argument: Any) -> None:
    """Call one of the script's functions in a tab. The argument goes as JSON, so text stays text."""
    # A tab's own messages may overtake the script, which is sent to all.
    call = f"window.vitriol ? vitriol.{function}({json.dumps(argument)}) : setTimeout(call, 10)"
    tab._websock_connection.queue_message(RunJavascriptMessage(f"(function call() {{ {call} }})()"))
