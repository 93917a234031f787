"""What every kernel is written with: the decorators, the argument types and device memory.

Rules for kernels:
- Arrays are NumPy arrays or `Buffer`s. A GPU copies a NumPy array in and out at each launch; a buffer stays there.
- Pass counts as arguments and never read `.shape`: an empty array reaches the kernel with one spare element.
- Pass vectors and matrices in small arrays, and write constants as literals or `IntEnum` members. Anything
  else captured from Python turns the start-up cache off.
- A dataclass argument holds only flat arrays and numbers: Quadrants 1.6 misreads an array of vectors in one.
- `+=` on an array is atomic, and its order is not repeatable. The CPU path must not depend on thread count.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vitriol.core.device import current_device, qd
from vitriol.core.kernel_keys import watch

if TYPE_CHECKING:
    Floats: TypeAlias = Any
    Ints: TypeAlias = Any
    Vecs: TypeAlias = Any
    IVecs: TypeAlias = Any
    Vec: TypeAlias = Any
    IVec: TypeAlias = Any
    Mat: TypeAlias = Any
    Static: TypeAlias = Any
else:
    Floats = qd.types.NDArray[qd.f32, 1]
    Ints = qd.types.NDArray[qd.i32, 1]
    Vecs = qd.types.NDArray[qd.math.vec3, 1]
    IVecs = qd.types.NDArray[qd.math.ivec3, 1]
    Vec = qd.math.vec3
    IVec = qd.math.ivec3
    Mat = qd.math.mat3
    Static = qd.template()  # A compile-time value, or an array or variable that a `func` takes by reference.

func: Callable[[Callable[..., Any]], Callable[..., Any]] = qd.func


def in_runs_of(iterations: int) -> None:
    """Hand a kernel's next loop to CPU threads so many iterations at a time, a power of two. A GPU keeps its own."""
    if not current_device().is_gpu:
        qd.loop_config(block_dim=iterations)


def in_order() -> None:
    """Run a kernel's next loop on one CPU thread, so that its `+=` is repeatable. A GPU adds atomically."""
    if not current_device().is_gpu:
        qd.loop_config(serialize=True)


# They are meant to run while a kernel is compiled, which Quadrants accepts without a warning only from its own modules.
in_runs_of.__module__ = in_order.__module__ = qd.loop_config.__module__


class Buffer:
    """A float32 or int32 array of shape (n,) or (n, k) that moves to where it is used.

    On the CPU it is one NumPy array. On a GPU the array from `host` is current only until the next
    kernel takes the buffer.
    """

    __slots__ = ("_device", "_device_is_current", "_host", "_host_is_current")

    def __init__(self, host: np.ndarray) -> None:
        self._host = np.ascontiguousarray(host)
        self._device: Any = None
        self._host_is_current = True
        self._device_is_current = False

    @classmethod
    def empty(cls, shape: int | tuple[int, ...], dtype: Any = np.float32) -> "Buffer":
        """Return a buffer for a kernel to fill."""
        buffer = cls(np.empty(shape, dtype))
        buffer._device_is_current = True
        return buffer

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...], dtype: Any = np.float32) -> "Buffer":
        return cls(np.zeros(shape, dtype))

    def like(self, length: int) -> "Buffer":
        """Return an unfilled buffer of the same kind with `length` rows."""
        return Buffer.empty((length, *self._host.shape[1:]), self._host.dtype)

    def __len__(self) -> int:
        return len(self._host)

    @property
    def width(self) -> int:
        """How many numbers make one row."""
        return 1 if self._host.ndim == 1 else self._host.shape[1]

    def read(self) -> np.ndarray:
        """Return the values, which the caller must not change."""
        if not self._host_is_current:
            self._host[...] = self._device.to_numpy()[: len(self._host)]
            self._host_is_current = True
        return self._host

    @property
    def host(self) -> np.ndarray:
        """The values, to read or change with NumPy."""
        values = self.read()
        self._device_is_current = False
        return values

    @property
    def constant(self) -> Any:
        """The argument for a kernel that only reads."""
        if not current_device().is_gpu:
            return _at_least_one(self._host)
        if self._device is None:
            shape = _at_least_one(self._host).shape
            dtype = qd.f32 if self._host.dtype == np.float32 else qd.i32
            self._device = qd.ndarray(dtype if len(shape) == 1 else qd.types.vector(shape[1], dtype), shape[0])
        if not self._device_is_current:
            self._device.from_numpy(_at_least_one(self._host))
            self._device_is_current = True
        return self._device

    @property
    def device(self) -> Any:
        """The argument for a kernel that may write."""
        argument = self.constant
        self._host_is_current = self._device is None
        return argument


def _at_least_one(array: np.ndarray) -> np.ndarray:
    return array if len(array) else np.zeros((1, *array.shape[1:]), array.dtype)


def _argument_types(function: Callable[..., Any]) -> list[Any]:
    return [kind for name, kind in function.__annotations__.items() if name != "return" and kind is not Static]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function as a Quadrants kernel that starts the device itself and accepts `Buffer`s."""
    if all(kind is int or dataclasses.is_dataclass(kind) for kind in _argument_types(function)):
        # Quadrants would cache its launches by id(), and give a new dataclass the arrays of a dead one.
        raise TypeError(f"The kernel {function.__name__} must take an array or a float outside its dataclasses.")
    compiled = qd.kernel(fastcache=watch(function))(function)

    @functools.wraps(function)
    def launch(*arguments: Any) -> Any:
        current_device()
        return compiled(
            *[a.device if type(a) is Buffer else _at_least_one(a) if type(a) is np.ndarray else a for a in arguments]
        )

    return launch
