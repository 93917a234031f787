"""Making Quadrants' start-up cache see all that a kernel is made from.

It keys a kernel by its own text, and checks the lines on which each `func` used to lie. So it misses the value of an
`IntEnum`, a line added at the end of a `func`, and a name that now means another one. A digest of those joins the key.
"""

import enum
import hashlib
import importlib
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from vitriol.core.compute.device import current_device

_LIBRARIES = sys.stdlib_module_names | {"numpy", "quadrants"}
_kernels: dict[tuple[str, str], dict[int, Callable[..., Any]]] = {}  # By file and name, and then by line.


def watch(function: Callable[..., Any]) -> bool:
    """Put what a kernel reaches in its key. Return False if this Quadrants cannot, so that the cache is not safe."""
    code = function.__code__
    _kernels.setdefault((code.co_filename, function.__name__), {})[code.co_firstlineno] = function
    return _HOOKED


def digest_of(*functions: Callable[..., Any]) -> str:
    """Digest the code and constants that some functions can reach by name. Comments and line numbers do not count."""
    digest, waiting = hashlib.sha256(), list[Any](functions)
    seen = {id(current_device)}  # The device is in the key already.
    while waiting:
        value = waiting.pop()
        if isinstance(value, enum.EnumType):
            digest.update(repr(list[Any](value.__members__.items())).encode())
        elif isinstance(value, int | float):
            digest.update(repr(value).encode())
        elif callable(value) and isinstance(inner := inspect.unwrap(value), types.FunctionType):
            if id(inner) not in seen and _is_ours(inner.__globals__):
                seen.add(id(inner))
                codes = list(_codes_in(inner.__code__))
                digest.update(repr([_steps(code) for code in codes]).encode())
                names = sorted({name for code in codes for name in code.co_names})
                waiting += [*_named(names, inner.__globals__), *(inner.__defaults__ or ())]
    return digest.hexdigest()


def _is_ours(namespace: dict[str, Any]) -> bool:
    return namespace.get("__name__", "").partition(".")[0] not in _LIBRARIES


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_in(constant)


def _steps(code: types.CodeType) -> tuple[Any, ...]:
    return code.co_code, code.co_names, [each for each in code.co_consts if not isinstance(each, types.CodeType)]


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
