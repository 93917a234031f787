"""Fuzz one of Vitriol's readers: `python fuzz/run.py vdb|ptex|cache SECONDS`. It needs atheris.

A finding is any error but the reader's own, a read that takes over `SLOW` seconds, or one that asks for more than
`MEMORY` bytes. The run goes on past it, keeps its input in a temporary folder, and ends with a status of 1.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import atheris

SLOW, HUNG = 10, 60
MEMORY = 2_000_000_000
LEAK = 150_000_000
WATCHED = (
    "vitriol.formats.vdb.encoding", "vitriol.formats.vdb.fields", "vitriol.formats.vdb.reader",
    "vitriol.formats.vdb.tree", "vitriol.formats.volumes", "vitriol.formats.ptex.encoding",
    "vitriol.formats.ptex.reader", "vitriol.formats.ptex.texture", "vitriol.shot.cache.store", "vitriol.core.record",
    "vitriol.shot.cache.packing", "vitriol.shot.cache.blobs", "vitriol.shot.cache.drafts", "vitriol.core.rounding",
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["vdb", "ptex", "cache"])
    parser.add_argument("seconds", type=float)
    parser.add_argument("--resume", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    warnings.simplefilter("ignore")
    # Kernels are compiled from their source, so the modules that hold them are left as they are.
    others = {".".join(("vitriol", *path.with_suffix("").parts)) for path in _modules()} - set(WATCHED)
    with atheris.instrument_imports(include=["vitriol"], exclude=sorted(others)):
        import targets

    place, start, runs, accepted, findings = options.resume or (None, time.time(), 0, 0, [])
    folder, fed = Path(place or tempfile.mkdtemp(prefix=f"fuzz-{options.name}-")), 0
    (folder / "corpus").mkdir(exist_ok=True)
    target = targets.TARGETS[options.name](folder)
    for number, seed in enumerate(target.seeds()):
        target.read(seed)  # A seed that is refused would test next to nothing.
        (folder / "corpus" / f"seed{number}").write_bytes(seed)

    def found(what: str, data: bytes) -> None:
        if what not in findings:
            findings.append(what)
            (kept := folder / f"finding{len(findings)}").write_bytes(data)
            print(f"FINDING {kept}: {what}", flush=True)

    def attempt(data: bytes) -> None:
        nonlocal runs, accepted, fed
        runs, fed, began = runs + 1, fed + len(data), time.process_time()
        try:
            target.read(data)
            accepted += 1
        except target.refusal as error:
            if isinstance(error.__cause__ or error.__context__, MemoryError):
                found("out of memory", data)
        except Exception as error:
            line = traceback.extract_tb(error.__traceback__)[-1]
            found(f"{type(error).__name__} at {line.filename}:{line.lineno}", data)
        if time.process_time() - began > SLOW:
            found("slow", data)
        if (seconds := time.time() - start) > options.seconds:
            print(f"{options.name}: {seconds:.0f} s ({time.process_time():.0f} s of CPU), {runs:,} executions,", end="")
            print(f" {accepted:,} accepted, {len(findings)} findings", flush=True)
            if not findings:
                shutil.rmtree(folder)
            os._exit(bool(findings))  # LibFuzzer never returns.
        if fed > LEAK:  # With a custom mutator the process grows by about each input's size, so it begins afresh.
            state = json.dumps([str(folder), start, runs, accepted, findings])
            signal.setitimer(signal.ITIMER_REAL, 0)  # The alarm for hangs would outlive its handler.
            os.execv(sys.executable, [sys.executable, __file__, options.name, str(options.seconds), "--resume", state])

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        return target.mutated(data, random.Random(seed), lambda part: atheris.Mutate(part, most))[:most]

    flags = [f"-timeout={HUNG}", "-max_len=200000", f"-artifact_prefix={folder}/", str(folder / "corpus")]
    atheris.Setup([sys.argv[0], *flags], attempt, custom_mutator=mutate)
    atheris.Fuzz()


def _modules() -> list[Path]:
    import importlib.util

    spec = importlib.util.find_spec("vitriol")
    assert spec and spec.origin
    root = Path(spec.origin).parent
    return [path.relative_to(root) for path in root.rglob("*.py")]


if __name__ == "__main__":
    main()
