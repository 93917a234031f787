"""A long steady pour, meshed and delivered."""

import os
import subprocess
from pathlib import Path

import pytest
from support import command

FOUNTAIN = Path(__file__).parents[2] / "benchmarks/fountain.py"


@pytest.mark.validate
def test_a_thousand_frames_take_little_more_memory_than_a_hundred(tmp_path):
    def peak(frames):
        flags = f"--frames={frames}", "--no-preview", "--device=cpu", "--workers=1", "--out", tmp_path / str(frames)
        with subprocess.Popen(command("run", FOUNTAIN, *flags), stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return usage.ru_maxrss

    peak(12)  # Compiling takes more memory than running does.
    short, long = peak(100), peak(1000)
    print(short, long)
    assert long < 1.15 * short
