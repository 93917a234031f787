"""A cached kernel is used only while all that it was made from is the same."""

import os
import subprocess
import sys

import pytest

from vitriol.core.compute.kernel_keys import digest_of

PARTS = """
from enum import IntEnum
from vitriol.core.compute.kernels import Static, func

FIRST = 3

class Row(IntEnum):
    GAIN = FIRST + 1

@func
def put(out: Static):
    out[0] = Row.GAIN
"""
MAIN = """
import numpy as np
import parts
from vitriol.core.compute.kernels import Ints, kernel

@kernel
def user(out: Ints):
    parts.put(out)

@kernel
def bystander(out: Ints):
    out[1] = 7

user(out := np.zeros(2, np.int32))
bystander(out)
print(*out)
"""


@pytest.mark.slow
@pytest.mark.parametrize("prelude", ["", "import sys; sys.modules['llvmlite'] = None"], ids=["ours", "Quadrants'"])
def test_a_new_constant_or_last_line_compiles_again_the_kernels_that_use_it_and_no_others(prelude, tmp_path):
    (tmp_path / "main.py").write_text(prelude + MAIN)
    settings = os.environ | {"QD_OFFLINE_CACHE_FILE_PATH": str(tmp_path / "cache")}

    def run(parts):
        (tmp_path / "parts.py").write_text(parts)
        done = subprocess.run([sys.executable, "-B", tmp_path / "main.py"], env=settings, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        entries = [*tmp_path.glob("cache/python_side_cache/*"), *tmp_path.glob("cache/machine_code/*")]
        return int(done.stdout.split()[0]), len(entries)

    first, entries = run(PARTS)
    assert first == 4 and entries > 0
    each = entries // 2
    assert run(PARTS.replace("= 3", "= 5")) == (6, entries + each)
    assert run(PARTS + "    out[0] += 10\n") == (14, entries + 2 * each)


def _digest(text):
    exec(
        "from dataclasses import dataclass\nfrom vitriol.core.compute.kernels import *\n" + text,
        space := {"__name__": "__main__"},
    )
    return digest_of(space["work"])


@pytest.mark.parametrize(
    ("text", "one", "other"),
    [
        ("def work(a: {}): ...", "Floats", "Ints"),
        ("def work(a: {}): ...", "Rows", "Fours"),
        ("def part(a: {}): ...\ndef work(): part()", "Static", "Vec"),
        ("TABLE = (1, ({}, 3))\ndef work(): TABLE", "2", "4"),
        ("@dataclass\nclass Terms: a: {}\ndef work(terms: Terms): ...", "int", "float"),
        ("class Row: GAIN = {}\ndef work(): Row.GAIN", "1", "2"),
        ("def make(n): return lambda: n\nwork = make({})", "1", "2"),
        ("def f(): 1\ndef g(): return 2\nh = {}\ndef work(): f(), g(), h()", "f", "g"),
    ],
)
def test_a_key_covers_types_tables_and_closures(text, one, other):
    assert _digest(text.format(one)) == _digest("# A comment.\n" + text.format(one)) != _digest(text.format(other))
