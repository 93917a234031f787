"""Keeping kernels as machine code between runs, and launching them on the CPU without Python's lock.

Quadrants caches only LLVM's text, which it compiles again at every start, and saves that only at exit. Here each kernel
is a file from the moment that it is compiled, which serves every process and any number of threads.
"""

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import json
import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from vitriol.core.compute import codegen, thread_pool, translating
from vitriol.core.compute.device import QUADRANTS, configured, current_device, kernel_cache, qd
from vitriol.core.compute.kernel_keys import digest_of
from vitriol.core.compute.launching import Argument, address_of, first_byte, slots_of

_MOST_BYTES = 200e6  # Of files, beyond which the oldest go. All of one version's kernels take a twentieth of it.
_THREADS = "parallel_for"  # The pool's library, and the function of it that kernels call.
_loading = threading.RLock()
_linked: dict[str, tuple[int, list[Any]]] = {}  # By symbol: a kernel's address, and the fields that it reads.


def _flush_to_zero() -> None:
    """Have this thread, and those that it starts, flush subnormal results. Quadrants does so only for its own."""
    libm, state = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
    libm.fegetenv(state)
    state[7] |= 0x8000  # In MXCSR.
    libm.fesetenv(state)


class _Runtime(threading.local):
    """A stand-in for Quadrants' runtime, of which our kernels read only the address of some scratch memory.

    That lies at another offset in each version, so every word holds it.
    """

    def __init__(self) -> None:
        self._scratch = np.zeros(1 << 20, np.uint8)
        self._words = np.full(1 << 14, self._scratch.ctypes.data + -self._scratch.ctypes.data % 64, np.uint64)
        self.address = self._words.ctypes.data
        _flush_to_zero()


_runtime = _Runtime()


class NativeLaunch:
    """A loaded kernel, and where each of its words comes from among the arguments."""

    def __init__(
        self, name: str, address: int, kinds: dict[str, Any], slots: Sequence[Argument], example: Sequence[Any]
    ) -> None:
        self._name, self._names, self._run = name, list(kinds), ctypes.CFUNCTYPE(None, ctypes.c_char_p)(address)
        self._slots = [(*slot, *_array_type(kinds, slot, example)) for slot in slots]
        layout = "".join("P" + "q" * slot.axes if slot.axes else "q" if slot.kind is int else "d" for slot in slots)
        self._pack = struct.Struct(f"P{layout}").pack

    def __call__(self, arguments: Sequence[Any]) -> bool:
        words, packed = [_runtime.address], []
        for place, field, kind, axes, dtype, row in self._slots:
            value = arguments[place] if field is None else getattr(arguments[place], field)
            if kind:
                words.append(value)
                continue
            shape = value.shape
            if value.dtype != dtype or shape[axes:] != row:
                what = self._names[place] + (f".{field}" if field else "")
                raise TypeError(
                    f"In {self._name}, {what} holds {value.dtype} {shape}, and not {dtype} in rows of {row}."
                )
            try:
                words.append(address_of(first_byte(value)))
            except (TypeError, ValueError, BufferError):  # It is read-only or empty, or has gaps.
                packed.append((value, np.ascontiguousarray(value)))
                words.append(packed[-1][1].ctypes.data)
            words += shape[:axes]
        self._run(self._pack(*words))
        for array, copy in packed:
            if copy is not array and array.flags.writeable:
                array[...] = copy
        return True


def _array_type(kinds: dict[str, Any], slot: Argument, example: Sequence[Any]) -> tuple[Any, tuple[int, ...]]:
    """Return the dtype that a slot is declared with, and the shape of its vectors."""
    if slot.kind:
        return None, ()
    kind = list(kinds.values())[slot.place]
    element = (kind.__dataclass_fields__[slot.field].type if slot.field else kind).dtype
    if element is None:
        return slot.of(example).dtype, ()
    number, row = (element.dtype, element.get_shape()) if hasattr(element, "n") else (element, ())
    return np.dtype(qd.lang.util.to_numpy_type(number)), row


def native_launch(
    function: Callable[..., Any], kinds: dict[str, Any], variant: tuple[Any, ...], simd: bool, example: Sequence[Any]
) -> NativeLaunch:
    """Return the launch of a variant of a kernel, which is compiled only if it is not on disk."""

    def compiled(symbol: str) -> tuple[bytes, Any]:
        with configured(real_matrix_scalarize=not simd, offline_cache=False, make_thread_local=False):
            text, used = translating.llvm_text(function, kinds, example)
        text = codegen.with_entry(text, symbol, slots_of(kinds, example), slots_of(kinds, example, used))
        return codegen.object_file(text), used

    with _loading:
        _pool().use(current_device().threads)
        if (symbol := _symbol(digest_of(function, variant, simd))) not in _linked:
            code, used = _stored(symbol, compiled)
            _linked[symbol] = _link(code, [symbol], _THREADS)[symbol], [tuple(each) for each in used]
    address, used = _linked[symbol]
    return NativeLaunch(function.__name__, address, kinds, slots_of(kinds, example, used), example)


@functools.cache
def _pool() -> thread_pool.ThreadPool:
    code, _ = _stored(_symbol(_THREADS), lambda _: (codegen.object_file(thread_pool.SOURCE), []))
    return thread_pool.ThreadPool(_link(code, [_THREADS, *thread_pool.CALLED]))


@functools.cache
def _linker() -> llvm.LLJIT:
    # The older linker scatters an object's sections further apart than its relative addresses reach.
    linker = llvm.create_lljit_compiler(codegen.target_machine(), use_jit_link=True)
    linker.close = lambda: None  # The pool's threads run its code until the process ends.
    return linker


def _link(code: bytes, symbols: list[str], *libraries: str) -> dict[str, int]:
    """Load an object file for good, as a library named for its first symbol. Return the addresses of all."""
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    for name in libraries:
        builder.add_jit_library(name)
    for name in symbols:
        builder.export_symbol(name)
    library = builder.link(_linker(), symbols[0])
    addresses = {name: library[name] for name in symbols}
    library.detach()
    return addresses


def _symbol(key: str) -> str:
    return "k" + hashlib.sha256((_toolchain() + key).encode()).hexdigest()[:32]


def _stored(symbol: str, compiled: Callable[[str], tuple[bytes, Any]]) -> tuple[bytes, Any]:
    """Return a kernel's object file and the fields that it reads, compiling it if they are not on disk."""
    path = kernel_cache() / "machine_code" / symbol
    if (stored := _read(path)) is None:
        with _compiling_alone(path):
            if (stored := _read(path)) is None:
                _write(path, *(stored := compiled(symbol)))
    return stored


@functools.cache
def _toolchain() -> str:
    """Return a digest of all but a kernel's source that its machine code depends on."""
    sources = [Path(str(module.__file__)).read_bytes() for module in (codegen, thread_pool, translating)]
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return hashlib.sha256(repr((sources, processor, QUADRANTS, llvm.llvm_version_info)).encode()).hexdigest()


def _read(path: Path) -> tuple[bytes, Any] | None:
    """A file is a line with its digest, a line of JSON and an object file."""
    try:
        digest, _, rest = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    used, _, code = rest.partition(b"\n")
    return (code, json.loads(used)) if digest == hashlib.sha256(rest).hexdigest().encode() else None


def _write(path: Path, code: bytes, used: Any) -> None:
    rest = json.dumps(used).encode() + b"\n" + code
    with contextlib.suppress(OSError):  # A home folder may be read-only, as on a farm.
        _prune(path.parent)
        path.write_bytes(hashlib.sha256(rest).hexdigest().encode() + b"\n" + rest)


@functools.cache
def _prune(folder: Path) -> None:
    total = 0
    for file in sorted(os.scandir(folder), key=lambda each: -each.stat().st_atime):
        if (total := total + file.stat().st_size) > _MOST_BYTES:
            Path(file).unlink()


@contextlib.contextmanager
def _compiling_alone(path: Path) -> Iterator[None]:
    """Wait for any other process that is compiling the same kernel."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield
