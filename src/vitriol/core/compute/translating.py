"""Having Quadrants translate a kernel to LLVM's text, in half of its usual time. That is most of a first run's wait."""

import contextlib
import functools
import gc
import importlib
import operator
import re
import textwrap
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from vitriol.core.compute.device import qd
from vitriol.core.compute.launching import as_declared, binary_of, kept, used_fields

Translation = tuple[str, list[tuple[int, str]]]  # LLVM's text, and the place and name of each field that it reads.
# Quadrants has no prefetch, so `rows.prefetch` asks for the greater of a number and -3e38, which would change nothing.
_PREFETCH = re.compile(r"(%\d+) = atomicrmw f?max (ptr %[\w.]+), (float 0xC7EC363CC0000000|i32 -2147483647) .*")


class _Traced(Exception):
    """Quadrants has been through a kernel's source once."""


def llvm_text(function: Callable[..., Any], kinds: dict[str, Any], arguments: Sequence[Any]) -> Translation:
    """Translate a kernel for the CPU, without running it. It takes every field of its dataclasses."""
    text, used = _translated(function, kinds, arguments)
    if has_vector_extremes(text):
        with extremes_by_choosing():
            text, used = _translated(function, kinds, arguments)
    text, count = _PREFETCH.subn(r"call void @llvm.prefetch.p0(\2, i32 0, i32 2, i32 1)\n  \1 = freeze \3", text)
    return text + "\ndeclare void @llvm.prefetch.p0(ptr, i32, i32, i32)" * bool(count), used


def has_vector_extremes(text: str) -> bool:
    """Say whether LLVM has vectorised a loop's running minimum or maximum. Version 22 may then drop its last turns."""
    return "fcmp uno <" in text and "@llvm.vector.reduce.fm" in text


@contextlib.contextmanager
def extremes_by_choosing() -> Iterator[None]:
    """Have the kernels that a block traces take `qd.min` and `qd.max` as comparisons."""
    usual = qd.min, qd.max
    try:
        qd.min, qd.max = _by_choosing(qd.min, operator.lt), _by_choosing(qd.max, operator.gt)
        yield
    finally:
        qd.min, qd.max = usual


def _by_choosing(usual: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Return `qd.min` or `qd.max` in a form that LLVM does not know, and that passes over NaN as they do."""

    @functools.wraps(usual)
    def extreme(*values: Any) -> Any:
        if not any(isinstance(value, qd.lang.expr.Expr) for value in values):
            return usual(*values)
        best, *others = map(qd.lang.impl.expr_init, values)
        for other in others:
            best = qd.lang.impl.expr_init(qd.select(beats(other, best) | (best != best), other, best))
        return best

    return extreme


def _translated(function: Callable[..., Any], kinds: dict[str, Any], arguments: Sequence[Any]) -> Translation:
    """Quadrants would trace the source a second time, only to leave out the fields that it does not read."""
    _remember_sources()
    compiled = qd.kernel(function)
    inner = compiled._primal
    parse = inner.get_tree_and_ctx

    def only_once(*given: Any, **named: Any) -> Any:
        if kept(inner, "kernel_cpp") is not None:
            raise _Traced
        return parse(*given, **named)

    inner.get_tree_and_ctx = only_once
    with contextlib.ExitStack() as stack, contextlib.suppress(_Traced):
        if gc.isenabled():  # Tracing makes millions of objects, and no garbage that cannot wait.
            gc.disable()
            stack.callback(gc.enable)
        compiled(*map(as_declared, arguments))
    return binary_of(kept(inner, "kernel_cpp"))._debug_dump_to_string(), used_fields(inner, kinds)


@functools.cache
def _remember_sources() -> None:
    """Quadrants finds and tidies a `func`'s source again wherever it is called."""
    base: Any = importlib.import_module("quadrants.lang._func_base")
    base.get_source_info_and_src = functools.cache(base.get_source_info_and_src)
    base.textwrap = types.SimpleNamespace(**vars(textwrap) | {"fill": functools.cache(textwrap.fill)})
