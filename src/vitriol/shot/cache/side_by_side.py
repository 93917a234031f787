"""Rounding and packing arrays on the threads that kernels leave idle while a frame is stored."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from vitriol.core.compute.device import current_device

T = TypeVar("T")
_LARGE = 1 << 18  # Bytes. Work on a smaller array mostly holds Python's lock.
_WORTH_THREADS = 1 << 21  # The bytes of large arrays, besides the largest.
_MOST_THREADS = 8


def side_by_side(work: Callable[..., T], arrays: Sequence[np.ndarray], *more: Sequence[Any]) -> list[T]:
    """Do as `map` does."""
    calls = list(zip(arrays, *more, strict=True))
    large = sorted((n for n, array in enumerate(arrays) if array.nbytes >= _LARGE), key=lambda n: -arrays[n].nbytes)
    if sum(arrays[n].nbytes for n in large[1:]) < _WORTH_THREADS or (threads := current_device().threads) < 2:
        return [work(*call) for call in calls]
    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        begun = {n: pool.submit(work, *calls[n]) for n in large}
        small = {n: work(*call) for n, call in enumerate(calls) if n not in begun}
        return [begun[n].result() if n in begun else small[n] for n in range(len(calls))]
