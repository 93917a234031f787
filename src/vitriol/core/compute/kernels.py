"""What every kernel is written with: the decorators and the argument types.

Rules for kernels:
- Arrays are NumPy arrays or `Buffer`s. A GPU copies a NumPy array in and out at each launch; a buffer stays there.
- Pass counts as arguments and never read `.shape`: an empty array reaches the kernel with one spare element.
- Pass vectors and matrices in small arrays, and write constants as literals or `IntEnum` members. Anything
  else captured from Python turns the start-up cache off.
- Return nothing, and use no `print`, `assert` or `qd.random`: on the CPU, Quadrants' runtime is not there.
- Keep a loop's running minimum or maximum with `lane_maths.vmin` or `vmax`. With `qd.min` or `qd.max` it may be
  compiled twice, and without Quadrants' start-up cache. `translating.py` says why.
- A dataclass argument holds only flat arrays and numbers: Quadrants 1.6 misreads an array of vectors in one.
- Funcs may share local variables as a `qd.Struct(name=value, ...)`, which they take as `Static` to change it.
- Add to an array with `qd.atomic_add`, never `+=`, which is atomic in Quadrants 1.3 and not in 1.6. The order of the
  adds is not repeatable, and the CPU path must not depend on thread count.

And for a `simd_kernel`:
- It may take a flat array as `Rows`, `IRows` or `Fours`, and one of vectors as `VecRows`. It must then reach it through
  `simd.rows`, since a GPU sees the array as it is. Buffers from `empty` and `zeros` are aligned for this, and any
  other array is copied in and out.
- It reaches `Vecs` a number at a time, as `simd.lanes` does. Loading all three assumes 16 bytes, and crashes.
- `-`, `-=`, `abs`, `exp` and casts do not compile on a whole vector. Write `-1.0 * a` and `a = a - b`.
- One that reads many arrays a tile at a time waits for memory. `simd.rows.prefetch` the next tile's.
- `.any()` on a vector of integers gives wrong answers. `simd.lane_maths` has the quick forms of `min` and `max`.
"""

import dataclasses
import functools
import time
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vitriol.core.compute.buffer import Buffer as Buffer
from vitriol.core.compute.buffer import aligned, at_least_one, is_aligned
from vitriol.core.compute.costs import count_copy, open_counts
from vitriol.core.compute.device import Device, configured, current_device, qd
from vitriol.core.compute.kernel_keys import watch
from vitriol.core.compute.launching import FastLaunch, Miscompiled, launch_and_learn
from vitriol.core.compute.translating import extremes_by_choosing, has_vector_extremes

if TYPE_CHECKING:
    Floats: TypeAlias = Any
    Ints: TypeAlias = Any
    Vecs: TypeAlias = Any
    IVecs: TypeAlias = Any
    Rows: TypeAlias = Any
    IRows: TypeAlias = Any
    VecRows: TypeAlias = Any
    Fours: TypeAlias = Any
    AnyArray: TypeAlias = Any
    Vec: TypeAlias = Any
    IVec: TypeAlias = Any
    Mat: TypeAlias = Any
    Static: TypeAlias = Any
else:
    Floats = qd.types.NDArray[qd.f32, 1]
    Ints = qd.types.NDArray[qd.i32, 1]
    Vecs = qd.types.NDArray[qd.math.vec3, 1]
    IVecs = qd.types.NDArray[qd.math.ivec3, 1]
    Rows = qd.types.NDArray[qd.types.vector(8, qd.f32), 1]
    IRows = qd.types.NDArray[qd.types.vector(8, qd.i32), 1]
    VecRows = qd.types.NDArray[qd.types.vector(8, qd.f32), 1]
    Fours = qd.types.NDArray[qd.math.vec4, 1]
    AnyArray = qd.types.ndarray()
    Vec = qd.math.vec3
    IVec = qd.math.ivec3
    Mat = qd.math.mat3
    Static = qd.template()  # A compile-time value, or an array or variable that a `func` takes by reference.

_PACKED = {id(Rows): (8, Floats), id(IRows): (8, Ints), id(VecRows): (8, Vecs), id(Fours): (4, Floats)}
func: Callable[[Callable[..., Any]], Callable[..., Any]] = qd.func


def in_runs_of(iterations: int) -> None:
    """Hand a kernel's next loop to CPU threads so many iterations at a time, a power of two. A GPU keeps its own."""
    if not current_device().is_gpu:
        qd.loop_config(block_dim=iterations)


def in_order() -> None:
    """Run a kernel's next loop on one CPU thread, so that its atomic adds are repeatable. A GPU keeps all."""
    if not current_device().is_gpu:
        qd.loop_config(serialize=True)


def can_prefetch() -> bool:
    return current_device().keeps_machine_code


# They are meant to run while a kernel is compiled, which Quadrants accepts without a warning only from its own modules.
in_runs_of.__module__ = in_order.__module__ = can_prefetch.__module__ = qd.loop_config.__module__


class Kernel:
    """A function that is compiled at its first launch. It starts the device itself, and accepts `Buffer`s."""

    def __init__(self, function: Callable[..., Any], simd: bool) -> None:
        functools.update_wrapper(self, function)
        self._function, self._simd, self._cached = function, simd, watch(function)
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__.lstrip('_')}"
        self._kinds = {name: kind for name, kind in function.__annotations__.items() if name != "return"}
        kinds = list(self._kinds.values())
        if all(kind is int or kind is Static or dataclasses.is_dataclass(kind) for kind in kinds):
            # Quadrants would cache its launches by id(), and give a new dataclass the arrays of a dead one.
            raise TypeError(f"The kernel {function.__name__} must take an array or a float outside its dataclasses.")
        self._packed = [(place, _PACKED[id(kind)][0]) for place, kind in enumerate(kinds) if id(kind) in _PACKED]
        if self._packed and not simd:
            raise TypeError(f"{function.__name__} takes packed arrays, so it must be a simd_kernel.")
        self._statics = [place for place, kind in enumerate(kinds) if kind is Static]
        self._untyped = [place for place, kind in enumerate(kinds) if kind is AnyArray]
        self._device: Device | None = None
        self._compiled: Any = None
        self._mended: Any = None  # The same with other forms of `min` and `max`, if LLVM has miscompiled it.
        self._fast_launches: dict[tuple[Any, ...], Callable[[list[Any]], bool]] = {}

    def __call__(self, *given: Any) -> None:
        if (device := current_device()) is not self._device:
            self._compiled, self._mended, self._fast_launches, self._device = None, None, {}, device
        arguments = [a.device if type(a) is Buffer else at_least_one(a) if type(a) is np.ndarray else a for a in given]
        variant = (*[arguments[n] for n in self._statics], *[_layout(arguments[n]) for n in self._untyped])
        began, loaded = time.perf_counter(), variant in self._fast_launches
        if device.is_gpu:
            self._launch_on_gpu(variant, arguments)
        else:
            self._launch_on_cpu(variant, arguments)
        for costs in open_counts:
            costs.launches[self._name] += 1
            (costs.seconds if loaded else costs.loading)[self._name] += time.perf_counter() - began

    def _declared(self, device: Device) -> Any:
        function = self._function
        if device.is_gpu and self._packed:  # A buffer has one type there, and a GPU has no use for rows.
            function = types.FunctionType(function.__code__, function.__globals__)
            function.__qualname__ = self._function.__qualname__
            function.__annotations__ = {n: _PACKED.get(id(kind), (1, kind))[1] for n, kind in self._kinds.items()}
        return qd.kernel(fastcache=self._cached)(function)

    def _launch_on_gpu(self, variant: tuple[Any, ...], arguments: list[Any]) -> None:
        self._launch(variant, arguments, simd=False)
        if open_counts:
            qd.sync()
            for array in (each for each in arguments if type(each) is np.ndarray):
                count_copy(array.nbytes, to_host=False)
                if array.flags.writeable:
                    count_copy(array.nbytes, to_host=True)

    def _launch_on_cpu(self, variant: tuple[Any, ...], arguments: list[Any]) -> None:
        moved = []
        for place, width in self._packed:
            array = arguments[place]
            if len(array) < width and not array.any():  # The spare element of an empty array.
                array = aligned(width, array.dtype, zeroed=True)
            elif not is_aligned(array):
                moved.append((array, aligned(array.shape, array.dtype)))
                array = moved[-1][1]
                array[...] = arguments[place]
            arguments[place] = array.reshape(-1, width)
        self._launch(variant, arguments, self._simd)
        for array, copy in moved:
            if array.flags.writeable:
                array[...] = copy

    def _launch(self, variant: tuple[Any, ...], arguments: list[Any], simd: bool) -> None:
        if (fast := self._fast_launches.get(variant)) is not None and fast(arguments):
            return
        if (device := current_device()).keeps_machine_code:
            from vitriol.core.compute.machine_code import native_launch

            fast = native_launch(self._function, self._kinds, variant, self._simd, arguments)
            self._fast_launches[variant] = fast
            fast(arguments)
        else:
            with configured(real_matrix_scalarize=not simd):
                self._fast_launches[variant] = self._launch_by_quadrants(device, arguments, is_new=fast is None)

    def _launch_by_quadrants(self, device: Device, arguments: list[Any], is_new: bool) -> FastLaunch:
        if self._mended is None:
            self._compiled = self._compiled or self._declared(device)
            try:
                is_faulty = has_vector_extremes if is_new and not device.is_gpu else None
                return launch_and_learn(self._compiled, self._kinds, arguments, is_faulty)
            except Miscompiled:
                self._mended = qd.kernel(self._function)  # The start-up cache could not tell it from the other.
        with extremes_by_choosing():
            return launch_and_learn(self._mended, self._kinds, arguments)


def _layout(array: Any) -> tuple[Any, ...]:
    return array.dtype, array.shape[1:], type(array)


def kernel(function: Callable[..., Any]) -> Callable[..., None]:
    """Compile a function as a Quadrants kernel."""
    return Kernel(function, simd=False)


def simd_kernel(function: Callable[..., Any]) -> Callable[..., None]:
    """Compile a kernel whose vectors are the CPU's own, so that one instruction handles a row of eight."""
    return Kernel(function, simd=True)
