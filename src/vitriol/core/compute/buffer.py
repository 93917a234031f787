"""Arrays that kernels work on, which stay on a GPU until NumPy asks for them."""

import ctypes
import math
from typing import Any

import numpy as np

from vitriol.core.compute.costs import count_copy
from vitriol.core.compute.device import current_device, gpu_in_use, qd

_ALIGNMENT = 32  # The bytes of a row.


class Buffer:
    """A float32 or int32 array of shape (n,) or (n, k) that moves to where it is used.

    On the CPU it is one NumPy array. On a GPU the array from `host` is current only until the next
    kernel takes the buffer.
    """

    __slots__ = ("_device", "_device_is_current", "_host", "_host_is_current", "dtype", "shape")

    def __init__(self, host: np.ndarray) -> None:
        self._host: Any = np.ascontiguousarray(host)
        self.shape, self.dtype = self._host.shape, self._host.dtype
        self._device: Any = None
        self._host_is_current = True
        self._device_is_current = False

    @classmethod
    def empty(cls, shape: int | tuple[int, ...], dtype: Any = np.float32) -> "Buffer":
        """Return a buffer for a kernel to fill."""
        return cls._blank(shape, dtype, zeroed=False)

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...], dtype: Any = np.float32) -> "Buffer":
        return cls._blank(shape, dtype, zeroed=True)

    @classmethod
    def _blank(cls, shape: int | tuple[int, ...], dtype: Any, zeroed: bool) -> "Buffer":
        """With a GPU, neither side has memory until it is used, and both start as zeros."""
        if not gpu_in_use():
            return cls(aligned(shape, dtype, zeroed))
        buffer = cls(np.zeros(0, dtype))
        buffer.shape = tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)
        buffer._host, buffer._device_is_current = None, True
        return buffer

    @classmethod
    def of(cls, values: np.ndarray, dtype: Any = np.float32) -> "Buffer":
        """Return a flat copy of an array."""
        copy = aligned(values.shape, dtype)
        copy[...] = values
        return cls(copy.ravel())

    def like(self, length: int) -> "Buffer":
        """Return an unfilled buffer of the same kind with `length` rows."""
        return Buffer.empty((length, *self.shape[1:]), self.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        """How many numbers make one row."""
        return 1 if len(self.shape) == 1 else self.shape[1]

    def read(self) -> np.ndarray:
        """Return the values, which the caller must not change."""
        if self._host is None:
            self._host = aligned(self.shape, self.dtype, zeroed=True)
        if not self._host_is_current:
            self._host[...] = self._device.to_numpy()[: len(self)]
            self._host_is_current = True
            count_copy(self._host.nbytes, to_host=True)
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
            return at_least_one(self.read())
        if self._device is None:
            dtype = qd.f32 if self.dtype == np.float32 else qd.i32
            element = dtype if len(self.shape) == 1 else qd.types.vector(self.width, dtype)
            self._device = qd.ndarray(element, max(len(self), 1))
        if not self._device_is_current and len(self):
            self._device.from_numpy(self._host)
            count_copy(self._host.nbytes, to_host=False)
        self._device_is_current = True
        return self._device

    @property
    def device(self) -> Any:
        """The argument for a kernel that may write."""
        argument = self.constant
        self._host_is_current = self._device is None
        return argument


def at_least_one(array: np.ndarray) -> np.ndarray:
    return array if len(array) else np.zeros((1, *array.shape[1:]), array.dtype)


def aligned(shape: int | tuple[int, ...], dtype: Any, zeroed: bool = False) -> np.ndarray:
    """Return a new array of 32-bit numbers that starts where a whole row can be loaded."""
    size = math.prod(shape) if isinstance(shape, tuple) else int(shape)
    room = (np.zeros if zeroed else np.empty)(size + _ALIGNMENT // 4, dtype)
    first = -_address(room) % _ALIGNMENT // 4
    return room[first : first + size].reshape(shape)


def is_aligned(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and _address(array) % _ALIGNMENT == 0


def _address(array: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.flags.writeable else array.ctypes.data
