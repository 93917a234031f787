import os
import subprocess
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def gpu():
    """Skip a test on a machine with neither a GPU nor software Vulkan, unless CI says that it must run."""
    code = "import vitriol; vitriol.use_device('gpu')"
    if subprocess.run([sys.executable, "-c", code], capture_output=True).returncode:
        stop = pytest.fail if os.environ.get("VITRIOL_TESTS_NEED_GPU") else pytest.skip
        stop("needs a GPU, or software Vulkan (Debian: mesa-vulkan-drivers)")
