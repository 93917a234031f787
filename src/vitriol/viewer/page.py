"""The page's own script, `page.js`. Viser sends scripts, but only from its private parts, which are all used here."""

import contextlib
import json
import time
import uuid
from importlib import resources
from typing import Any

import viser
from viser._messages import RunJavascriptMessage

_TIMEOUT = 2.0  # Seconds to wait for a browser, which may be asleep.


def add_script(server: viser.ViserServer) -> None:
    """Have every tab run the script. Call it before anything is drawn."""
    source = resources.files("vitriol.viewer").joinpath("page.js").read_text("utf-8")
    server._websock_server.queue_message(RunJavascriptMessage(source))


def call_script(tab: viser.ClientHandle, function: str, argument: Any) -> None:
    """Call one of the script's functions in a tab. The argument goes as JSON, so text stays text."""
    # A tab's own messages may overtake the script, which is sent to all.
    call = f"window.vitriol ? vitriol.{function}({json.dumps(argument)}) : setTimeout(call, 10)"
    tab._websock_connection.queue_message(RunJavascriptMessage(f"(function call() {{ {call} }})()"))


def wait_for_meshes(tab: viser.ClientHandle, paths: list[str]) -> None:
    """Wait until a tab has worked through what was sent, and has loaded the glTFs at some paths."""
    key, token, deadline = f"loaded{tab.client_id}", uuid.uuid4().hex, time.monotonic() + _TIMEOUT
    call_script(tab, "load", {"paths": paths, "key": key, "token": token})
    with contextlib.suppress(RuntimeError, TimeoutError):
        while tab.local_storage.get_item(key, _TIMEOUT) != token and time.monotonic() < deadline:
            pass
