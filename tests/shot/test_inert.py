"""Whatever a cache or a plan says, opening it runs nothing and writes nothing."""

import contextlib
import json
import sys
import warnings

import pytest
from records import samples
from toy_shots import bake, shower

import vitriol as vt
from vitriol.core.record import decode, encode

HEARD = []
ACTS = ("open", "exec", "compile", "import", "os.", "subprocess.", "shutil.", "socket.", "pickle.", "ctypes.", "glob.")
sys.addaudithook(lambda event, details: HEARD and event.startswith(ACTS) and HEARD[-1].append((event, details)))


@contextlib.contextmanager
def listening():
    """Yield a list of the files that Python opens or changes, the text that it compiles, and the like."""
    HEARD.append([])
    try:
        yield HEARD[-1]
    finally:
        HEARD.pop()


def variants(data, put):
    """Yield some JSON with `put` in the place of each of its parts in turn."""
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        for part in (put, *variants(data[key], put)):
            changed = data.copy()
            changed[key] = part
            yield changed


def test_no_record_opens_a_stored_path_or_evaluates_stored_text(tmp_path):
    (file := tmp_path / "shot.py").write_text("1")
    with listening() as heard:
        eval(file.read_text())
    assert {"open", "compile", "exec"} <= {event for event, _ in heard}

    arrays, built = [], 0
    stored = [encode(value, lambda array: arrays.append(array) or len(arrays) - 1) for value in samples().values()]
    decode(stored, arrays.__getitem__)  # Whatever is imported on first use is imported now.
    with listening() as heard, warnings.catch_warnings(action="ignore"):
        for put in (str(file), {"path": str(file)}, "print(1), 2", "os.system"):
            for data in (changed for each in stored for changed in variants(each, put)):
                with contextlib.suppress(Exception):
                    decode(data, lambda index: arrays[index].copy())
                    built += 1
    assert built > 500
    # A refusal may import a part of a library, which reads and runs that library's own files.
    assert not [act for act in heard if any(text in str(act) for text in (str(file), "print(1)", "os.system"))]


@pytest.mark.parametrize("relative", [False, True])
def test_no_plan_makes_opening_a_run_write_anywhere(tmp_path, relative):
    bake(shower, tmp_path / "run")
    file = next(tmp_path.rglob("plan.json"))
    plan, opened, acts = json.loads(file.read_text()), 0, []
    for changed in [plan, *variants(plan, "../elsewhere" if relative else str(tmp_path / "elsewhere"))]:
        file.write_text(json.dumps(changed))
        with listening() as heard, contextlib.suppress(Exception):
            run = vt.open_run(tmp_path / "run")
            run.made(), run.is_current(), run.frame(1)
            opened += 1
        acts += heard
    aligning = {"ctypes.cdata", "ctypes.cdata/buffer", "ctypes.addressof"}  # A new buffer asks for its own address.
    assert opened > 3 and {event for event, _ in acts} - aligning <= {"open", "os.scandir", "os.listdir"}
    assert {details[1] for event, details in acts if event == "open"} == {"r"}
    assert not list(tmp_path.rglob("elsewhere"))
