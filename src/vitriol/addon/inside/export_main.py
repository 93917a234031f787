"""What a second Blender runs to export a copy of the artist's file: `-- JOB.json`."""

import importlib
import json
import sys
import traceback
import types
from pathlib import Path

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    # Vitriol is not on the path, and its own `__init__` needs more than Blender has.
    sys.modules["vitriol"] = package = types.ModuleType("vitriol")
    package.__path__ = [str(Path(__file__).parents[2])]
    report = importlib.import_module("vitriol.cycles.inside.main").report
    try:
        exporting = importlib.import_module("vitriol.addon.inside.exporting")
        report(**exporting.export(json.loads(Path(sys.argv[-1]).read_bytes())))
    except Exception as error:
        traceback.print_exc()
        report(error=f"it could not export the scene ({' '.join(str(error).split())[:300]})")
        sys.exit(1)
