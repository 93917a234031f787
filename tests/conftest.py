import os
import pickle
import shutil
import subprocess
import sys
import textwrap

import pytest
from hypothesis import settings

SYSTEM_PYTHON = "/usr/bin/python3"
OPENVDB = """
import pickle, sys
import numpy as np
try:
    import pyopenvdb as vdb
except ImportError:
    import openvdb as vdb
result = None
"""

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.pop("OCIO", None)  # A studio's config would change the colours of every picture.


def lacking(what):
    """Skip a test on a machine that lacks something, unless CI says that every test must run."""
    (pytest.fail if os.environ.get("VITRIOL_TESTS_NEED_ALL") else pytest.skip)(f"needs {what}")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in getattr(item, "fixturenames", ()):
            item.add_marker("gpu")


@pytest.fixture(scope="session", autouse=True)
def _no_workers_for_a_slow_pace():
    """Or a busy machine would decide whether a test's passes run in other processes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vitriol.shot.workers.pipeline._WORTH_SECONDS", float("inf"))
        yield


@pytest.fixture(scope="session")
def gpu():
    code = "import vitriol; vitriol.use_device('gpu')"
    if (done := subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)).returncode:
        lacking(f"a GPU, or software Vulkan (Debian: mesa-vulkan-drivers). {done.stderr[-300:]}")


@pytest.fixture(scope="session")
def blender():
    from vitriol.core.errors import VitriolError
    from vitriol.cycles.blender import find_blender

    try:
        return find_blender()
    except VitriolError as error:
        lacking(f"Blender 5, or bpy from `make blender`. {error}")


@pytest.fixture(scope="session")
def openvdb():
    """Return a function that runs code in the system's Python, with OpenVDB as `vdb`, and gives back its `result`."""

    def run(code, *arguments):
        script = f"{OPENVDB}\n{textwrap.dedent(code)}\nsys.stdout.buffer.write(pickle.dumps(result))"
        done = subprocess.run([SYSTEM_PYTHON, "-I", "-c", script, *map(str, arguments)], capture_output=True)
        assert done.returncode == 0 and not done.stderr, done.stderr.decode()
        return pickle.loads(done.stdout)

    probe = [SYSTEM_PYTHON, "-I", "-c", OPENVDB]
    if not shutil.which(SYSTEM_PYTHON) or subprocess.run(probe, capture_output=True).returncode:
        lacking(f"OpenVDB in {SYSTEM_PYTHON} (Debian: python3-openvdb and python3-numpy)")
    return run
