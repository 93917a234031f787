"""Kernels that Vitriol compiles, keeps and launches itself."""

import ctypes
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from vitriol.core.compute.device import current_device, qd, use_device
from vitriol.core.compute.kernels import Floats, Ints, in_runs_of, kernel

pytestmark = pytest.mark.skipif(not current_device().keeps_machine_code, reason="needs Linux on x86-64")

PROGRAM = """
import os, sys
import numpy as np
from vitriol.core.compute import translating
from vitriol.core.compute.device import use_device
from vitriol.numerics.noise import noise

use_device("cpu", int(sys.argv[1]))
translated, translate = [], translating.llvm_text
translating.llvm_text = lambda *given: translated.append(given) or translate(*given)
print(noise(np.linspace(0, 9, 30_000).reshape(-1, 3)).sum(), len(translated), flush=True)
os._exit(0)
"""


@kernel
def visit_twice(first: int, count: int, visits: Ints) -> None:
    in_runs_of(2)
    for n in range(first, count):
        qd.atomic_add(visits[n], n + 1)
    last = count - 1
    in_runs_of(8)
    for n in range(first, count):
        visits[last + first - n] = 2 * visits[last + first - n]


@kernel
def mix(values: Floats, count: int, mixed: Floats) -> None:
    in_runs_of(256)
    for n in range(count):
        x = values[n]
        mixed[n] = (x + 0.1 + x * x + 1.0 / qd.sqrt(x)) / (x + 3.0) + qd.exp(x)


@kernel
def square(values: Floats, squares: Floats) -> None:
    for n in range(1):
        squares[n] = values[n] * values[n]


@kernel
def wait_for_a_sign(signs: Ints) -> None:
    for _ in range(1):
        signs[0] = 1
        while qd.atomic_add(signs[1], 0) == 0 and qd.atomic_add(signs[2], 1) < 2_000_000_000:
            pass


@pytest.fixture(params=[1, 2, 7])
def threads(request):
    before = current_device().threads
    use_device("cpu", request.param)
    yield
    use_device("cpu", before)


def _visits_each_once(seed):
    for first, count in np.random.default_rng(seed).integers(0, [4, 80], (1500, 2)).tolist():
        visit_twice(first, count, visits := np.zeros(90, np.int32))
        if visits.tolist() != [2 * n + 2 if first <= n < count else 0 for n in range(90)]:
            return False
    return True


def test_each_iteration_runs_once_and_before_the_next_loop_whichever_threads_launch(threads):
    assert _visits_each_once(0)
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(_visits_each_once, range(3)))


def test_python_runs_while_a_kernel_does():
    wait_for_a_sign(np.ones(3, np.int32))
    (waiter := threading.Thread(target=wait_for_a_sign, args=[signs := np.zeros(3, np.int32)])).start()
    while not signs[0]:
        pass
    signs[1] = 1
    waiter.join()
    assert signs[2] < 2_000_000_000


def test_a_result_does_not_depend_on_its_place_in_a_vector():
    values = np.random.default_rng(0).uniform(0.1, 3, 300).astype(np.float32)
    mix(values, 300, together := np.zeros_like(values))
    alone = np.zeros_like(values)
    for n in range(300):
        mix(values[n:], 1, alone[n:])
    assert np.array_equal(together, alone)


def test_a_thread_that_is_older_than_the_device_gives_the_same_bits():
    def squared():
        square(np.full(1, 1e-20, np.float32), found := np.ones(1, np.float32))
        return found.tobytes()

    with ThreadPoolExecutor(1) as older:
        older.submit(ctypes.CDLL(None).fesetenv, ctypes.c_void_p(-1)).result()  # As a process begins.
        assert squared() == older.submit(squared).result() == bytes(4)


def test_arrays_may_be_read_only_or_have_gaps():
    values, wide = np.linspace(1, 2, 20, dtype=np.float32), np.zeros(40, np.float32)
    values.flags.writeable = False
    mix(values, 20, wide[::2])
    assert np.allclose(wide[::2], (values + 0.1 + values**2 + values**-0.5) / (values + 3) + np.exp(values))
    assert not wide[1::2].any()


@pytest.mark.slow
def test_machine_code_outlives_a_kill_serves_any_threads_and_is_made_again_if_damaged(tmp_path):
    def run(threads, folder=tmp_path):
        settings = os.environ | {"QD_OFFLINE_CACHE_FILE_PATH": str(folder)}
        done = subprocess.run([sys.executable, "-c", PROGRAM, str(threads)], env=settings, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.split()

    total, translated = run(1)
    assert translated == b"1" and run(3) == [total, b"0"]
    for file in tmp_path.glob("machine_code/*"):
        file.write_bytes(file.read_bytes()[:-9])
    assert run(2) == [total, b"1"]
    assert run(2, folder=file / "cannot be made") == [total, b"1"]
