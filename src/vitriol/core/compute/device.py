"""Choosing and starting the processor that runs the kernels."""

import contextlib
import importlib.util
import inspect
import io
import os
import platform
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vitriol.core.compute.cards import NAMES, GpuFault, find_card
from vitriol.core.compute.memory import keep_freed_memory
from vitriol.core.compute.probing import check_card
from vitriol.core.compute.threads import calm_blas, spreading
from vitriol.core.errors import Assumption, VitriolError, check_range, unknown

os.environ.setdefault("ENABLE_QUADRANTS_HEADER_PRINT", "False")
os.environ.setdefault("QD_ENABLE_PYBUF", "0")  # Or Quadrants takes the redirection below for a notebook, and says so.
# Quadrants 1.3 asks where each `func` is defined, and `inspect` would search every module for the importer's file.
vars(inspect).get("modulesbyfile", {}).setdefault("<frozen importlib._bootstrap>", "_frozen_importlib")
with contextlib.redirect_stdout(io.StringIO()):
    import quadrants as qd

BACKENDS = {"auto": ("cuda", "metal", "amdgpu"), "cpu": (), "gpu": tuple(NAMES)}  # The GPUs to try, in order.
DEVICES = tuple(BACKENDS)
TESTED_QUADRANTS = ("1.3.3", "1.6.0")  # SIMD kernels and the fast launch rely on private parts of it.
QUADRANTS = ".".join(map(str, qd.__version__))
_HAS_LLVM = importlib.util.find_spec("llvmlite") is not None  # The solvers also run in a host's Python, without it.
_LOCK_SECONDS = 5.0  # Quadrants holds its lock only while it reads its index or saves kernels.


@dataclass(frozen=True)
class Device:
    """The processor in use: its Quadrants back end, and how many CPU threads it may take."""

    backend: str
    threads: int

    @property
    def is_gpu(self) -> bool:
        return self.backend != "cpu"

    @property
    def keeps_machine_code(self) -> bool:
        """Whether Vitriol compiles and launches its kernels itself. Otherwise Quadrants does, more slowly."""
        return not self.is_gpu and (sys.platform, platform.machine()) == ("linux", "x86_64") and _HAS_LLVM


_current: Device | None = None


def use_device(device: str = "auto", threads: int | None = None) -> Device:
    """Run kernels on "cpu", on a "gpu", or ("auto") on a CUDA, Metal or AMD GPU if there is one that works.

    Call it before making any world or field; without it, kernels run on all CPU threads.
    A GPU must first pass a short test. If it fails, "auto" says why and takes the CPU, and "gpu" is an error.
    NumPy's matrix products are from then on kept to one thread, so as not to compete with them.
    "auto" leaves Vulkan out, because a Vulkan device may be a software one, slower than the CPU's own path.
    """
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    threads = available_threads() if threads is None else threads
    check_range("threads", threads, 1, 1024)
    faults = []
    for backend in BACKENDS[device]:
        if (wanted := Device(backend, threads)) == _current:
            return _current  # Kernels are loaded again for any other object.
        try:
            if card := find_card(backend):
                check_card(card, kernel_cache(), retry=device == "gpu")
                with card.opened():
                    return start(wanted)
        except GpuFault as fault:
            faults.append(f"{NAMES[backend]} cannot be used: {fault}.")
    if device == "gpu":
        missing = "No GPU was found for CUDA, Metal, AMD or Vulkan."
        raise VitriolError(
            f"{' '.join(faults) or missing} Check its driver with `vitriol doctor`, or use --device cpu."
        )
    if faults:
        warnings.warn(f"Running on the CPU. {' '.join(faults)}", Assumption, stacklevel=2)
    return _current if (wanted := Device("cpu", threads)) == _current else start(wanted)


def current_device() -> Device:
    """Return the device in use, starting the CPU if none was chosen."""
    return _current or use_device("cpu")


def gpu_in_use() -> bool:
    """Say whether a GPU has been started, without starting anything."""
    return _current is not None and _current.is_gpu


@contextlib.contextmanager
def configured(**settings: bool) -> Iterator[None]:
    """Change Quadrants' settings for one of our kernels, and then put them back for a user's own."""
    config = qd.lang.impl.current_cfg()
    before = {name: getattr(config, name) for name in settings}
    try:
        for name, value in settings.items():
            setattr(config, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(config, name, value)


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def kernel_cache() -> Path:
    try:
        usual = qd.lang.impl.default_cfg().offline_cache_file_path
    except UnicodeDecodeError as error:
        raise VitriolError(
            f"Quadrants cannot keep kernels in {os.fsdecode(error.object)}, whose path is not UTF-8. "
            "Set XDG_CACHE_HOME to another folder."
        ) from None
    return Path(os.environ.get("QD_OFFLINE_CACHE_FILE_PATH") or usual)


def _clear_abandoned_lock() -> None:
    """Remove the lock that a process killed at a bad moment leaves, which would turn the kernel cache off for good."""
    lock, deadline = kernel_cache() / "kernel_compilation_manager" / "qdcache.lock", time.time() + _LOCK_SECONDS
    with contextlib.suppress(OSError):  # It is gone, as it nearly always is.
        while time.time() < min(lock.stat().st_mtime + _LOCK_SECONDS, deadline):
            time.sleep(0.05)
        lock.unlink()


def start(device: Device) -> Device:
    """Run kernels on a device from now on, without testing it."""
    global _current
    if QUADRANTS not in TESTED_QUADRANTS:
        raise VitriolError(
            f"Quadrants {QUADRANTS} is installed, and Vitriol's kernels work only on {' and '.join(TESTED_QUADRANTS)}. "
            "Install Vitriol again, which brings the right one."
        )
    keep_freed_memory()
    calm_blas()
    qd.set_logging_level(qd.ERROR)
    _clear_abandoned_lock()
    # By default a loop of under 512 iterations, as most loops over tiles are, runs on one thread.
    if hasattr(qd, "CPUWorkScheduling"):
        short_loops = {"cpu_work_scheduling": qd.CPUWorkScheduling.FIXED_SIZE}
    else:
        short_loops = {"make_cpu_multithreading_loop": False}
    _current = None
    with contextlib.redirect_stdout(io.StringIO()), spreading(0 if device.is_gpu else device.threads):
        qd.init(
            arch=getattr(qd, device.backend), enable_fallback=False, cpu_max_num_threads=device.threads,
            log_level=qd.ERROR, **short_loops,
            cfg_optimization=False,  # It is most of a branching kernel's compile time, and the back ends do it again.
        )  # fmt: skip
    _current = device
    return device
