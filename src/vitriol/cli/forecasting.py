"""The cells, memory and disk that `vitriol info SHOT` foretells."""

import shutil
from collections.abc import Sequence
from typing import Any

from vitriol.cli.printing import console, print_table, size_in_words
from vitriol.core.compute.memory import available_memory
from vitriol.core.errors import VitriolError
from vitriol.shot.planning import Plan
from vitriol.sim.forecast import Forecast, forecast

_AT_REST = 550e6  # Bytes that Python, the libraries, the kernels and a preview take.
_MESHED = 0.5  # What a pass that works on frames stores, over what the simulations that it reads do.
_CACHED, _DELIVERED = 0.13, 0.55  # What the cache and the delivered files take, over their passes' bare arrays.


def describe_needs(plan: Plan) -> None:
    """Set up each simulation, which takes no step, and print what it is likely to need."""
    context, out = plan.context, console()
    found: dict[Any, Forecast] = {}
    rows: list[Sequence[str]] = []
    out.print("Setting up the simulations to size them.\n")
    for call, runner in plan.runners.items():
        node = runner.node
        runner.read_only = True  # Its frames are read by later passes if they are cached, and never made.
        read = [found[each] for each in node.upstream if each in found]
        found[node] = Forecast(disk=sum(_MESHED * each.disk + each.meshes for each in read))
        if call.declared_kind == "function":
            continue
        try:
            found[node] = forecast(call.start(), context.length, context.take.frame_duration) or found[node]
        except VitriolError:
            lacking = [each.name for each in node.upstream if plan.runner(each.name).cache.missing()]
            if not lacking:
                raise
            found[node] = Forecast()
            rows.append((node.name, "", "", f"not counted, until --pass {lacking[0]} has run"))
        rows += [(node.name, name, f"{1000 * cell:.3g} mm", amount) for name, cell, amount in found[node].rows]
    print_table(["Pass", "Element", "Cell", "Amount"], rows)

    memory = _AT_REST + max((each.memory for each in found.values()), default=0)
    delivered = {plan.runners[clip.call].node for clip in plan.delivery.clips}
    disk = sum(each.disk * (_CACHED + _DELIVERED * (node in delivered)) for node, each in found.items())
    place = next(folder for folder in (context.folder.path, *context.folder.path.parents) if folder.exists())
    free = shutil.disk_usage(place).free
    more = ", besides what is not counted" if any(not row[1] for row in rows) else ""
    needs = f"{size_in_words(memory)} of memory and {size_in_words(disk)} of disk"
    room = f"{size_in_words(available_memory())} of memory, and {size_in_words(free)} is free in {place}"
    out.print(f"{context.length} frames need roughly {needs}{more}.\nThis machine has {room}.")
    if memory > available_memory() or disk > free:
        out.print("Warning: That may not fit. Lower the resolution, or choose another --out.", style="yellow")
