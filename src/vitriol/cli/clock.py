"""When the command began. It is imported before any library, so that a run's time includes theirs."""

import time

command_began = time.perf_counter()


def restart() -> None:
    global command_began
    command_began = time.perf_counter()
