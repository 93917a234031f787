"""A digest of all that a kernel is made from, which names its machine code and joins its key in Quadrants' cache.

Quadrants keys a kernel by its own text, and checks the lines on which each `func` used to lie. So it misses the value
of an `IntEnum`, a line added at the end of a `func`, and a name that now means another one.
"""

import dataclasses
import enum
import functools
import hashlib
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from vitriol.core.compute.device import current_device, qd

_LIBRARIES = sys.stdlib_module_names | {"numpy", "quadrants"}
_kernels: dict[tuple[str, str], dict[int, Callable[..., Any]]] = {}  # By file and name, and then by line.


def watch(function: Callable[..., Any]) -> bool:
    """Put what a kernel reaches in its key. Return False if this Quadrants cannot, so that the cache is not safe."""
    code = function.__code__
    _kernels.setdefault((code.co_filename, function.__name__), {})[code.co_firstlineno] = function
    return _HOOKED


def digest_of(*values: Any) -> str:
    """Digest some values, and the code, types and constants that they reach. Comments and line numbers do not count."""
    texts, waiting = [], list(values)
    seen = {id(current_device): 0}  # The device is in the key already.
    while waiting:
        value = waiting.pop()
        value = inspect.unwrap(value) if callable(value) else value
        if isinstance(value, type | types.FunctionType) and id(value) in seen:
            texts.append(f"#{seen[id(value)]}")
            continue
        if isinstance(value, type | types.FunctionType):
            seen[id(value)] = len(seen)
        text, parts = _described(value)
        texts.append(f"{text}/{len(parts)}")
        waiting += parts
    return hashlib.sha256(" ".join(texts).encode()).hexdigest()


def _described(value: Any) -> tuple[str, list[Any]]:
    """Return what a value means to a kernel, as text and further values."""
    if isinstance(value, enum.EnumType):
        return repr(list[Any](value.__members__.items())), []
    if isinstance(value, types.FunctionType) and _is_ours(value.__globals__):
        steps, names = _steps_and_names(value.__code__)
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        return steps, [value.__annotations__, value.__defaults__, held, *_named(names, value.__globals__)]
    if isinstance(value, type) and dataclasses.is_dataclass(value):
        return "fields", [(field.name, field.type) for field in dataclasses.fields(value)]
    if isinstance(value, type) and _is_ours({"__name__": value.__module__}):
        return "class", [(name, each) for name, each in vars(value).items() if not name.startswith("__")]
    if isinstance(value, type | types.FunctionType | types.ModuleType):
        return value.__name__, []
    if isinstance(value, tuple | list | dict):
        return "items", list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, np.ndarray):
        return str(value.dtype), [value.tolist()]
    if type(value).__module__.startswith("quadrants"):  # One of its types.
        parts = [getattr(value, name, None) for name in ("dtype", "ndim", "n", "m", "members")]
        name = str(value) if isinstance(value, type(qd.f32)) else type(value).__name__
        return name, [part for part in parts if part is not None]
    return repr(value), []


@functools.cache
def _steps_and_names(code: types.CodeType) -> tuple[str, list[str]]:
    codes = list(_codes_in(code))
    steps = hashlib.sha256(repr([_steps(each) for each in codes]).encode()).hexdigest()
    return steps, sorted({name for each in codes for name in each.co_names})


def _is_ours(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__", "").partition(".")[0] not in _LIBRARIES


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_in(constant)


def _steps(code: types.CodeType) -> tuple[Any, ...]:
    constants = [each for each in code.co_consts if not isinstance(each, types.CodeType)]
    return code.co_code, code.co_names, code.co_varnames, constants


def _named(names: list[str], namespace: dict[str, Any]) -> Iterator[Any]:
    """Yield the globals with these names, and the like-named members of those that are modules."""
    for value in (namespace[name] for name in names if name in namespace):
        if isinstance(value, types.ModuleType) and _is_ours(vars(value)):
            yield from (vars(value)[name] for name in names if name in vars(value))
        else:
            yield value


def _hook() -> bool:
    # The public way, a cache folder for each digest, would compile every kernel again when one constant changed.
    try:
        hasher: Any = importlib.import_module("quadrants.lang._fast_caching.function_hasher")
        theirs = hasher.hash_kernel
    except (ImportError, AttributeError):
        return False

    def hash_kernel(source: Any) -> str:
        functions = _kernels.get((source.filepath, source.function_name))
        return theirs(source) + (digest_of(*functions.values()) if functions else "")

    hasher.hash_kernel = hash_kernel
    return True


_HOOKED = _hook()
