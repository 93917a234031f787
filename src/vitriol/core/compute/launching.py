"""Launching a compiled kernel without Quadrants' own argument handling, which takes about 100 µs.

That is more than most launches compute. This relies on how Quadrants keeps its kernels, which is why only the versions
that it was tested on are allowed. Anything unusual in the arguments goes the ordinary way, which reports it.
"""

import ctypes
import dataclasses
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from vitriol.core.compute.device import qd
from vitriol.core.compute.pool import DeviceArray

first_byte, address_of = ctypes.c_char.from_buffer, ctypes.addressof


class Argument(NamedTuple):
    """One of a compiled kernel's parameters: the argument at `place`, or a `field` of it.

    kind: `int` or `float`, or None for an array that has so many `axes` before those of its vectors.
    """

    place: int
    field: str | None
    kind: type | None
    axes: int = 0

    def of(self, arguments: Sequence[Any]) -> Any:
        return arguments[self.place] if self.field is None else getattr(arguments[self.place], self.field)


def slots_of(kinds: dict[str, Any], example: Sequence[Any], fields: Collection[Any] | None = None) -> list[Argument]:
    """Return a kernel's parameters but its templates, with all of its dataclasses' fields or only some."""
    slots = []
    for place, kind in enumerate(kinds.values()):
        parts: list[tuple[str | None, Any]] = [] if isinstance(kind, qd.template) else [(None, kind)]
        if dataclasses.is_dataclass(kind):
            parts = [(field.name, field.type) for field in dataclasses.fields(kind)]
            parts = [part for part in parts if fields is None or (place, part[0]) in fields]
        for field, part in parts:
            slot = Argument(place, field, part if part in (int, float) else None)
            slots.append(slot if slot.kind else slot._replace(axes=part.ndim or len(slot.of(example).shape)))
    return slots


def used_fields(kernel: Any, kinds: dict[str, Any], key: Any = None) -> list[tuple[int, str]]:
    """Return the place and name of each dataclass field that one of Quadrants' kernels reads, in a variant."""
    by_key = kept(kernel, "used_py_dataclass_parameters_by_key_enforcing")
    used = set(by_key[key or next(iter(by_key))])
    return [
        (place, field.name)
        for place, (name, kind) in enumerate(kinds.items())
        if dataclasses.is_dataclass(kind)
        for field in dataclasses.fields(kind)
        if used & {(name, field.name), f"__qd_{name}__qd_{field.name}"}
    ]


def kept(kernel: Any, name: str) -> Any:
    """Return an attribute of one of Quadrants' kernels, which later versions make private."""
    return vars(kernel).get(name, vars(kernel).get(f"_{name}"))


class FastLaunch:
    """One compiled kernel, and where each of its slots finds its value among the arguments."""

    def __init__(self, kernel: Any, binary: Any, slots: Sequence[Argument], example: Sequence[Any]) -> None:
        self._context, self._binary = kernel.make_launch_context, binary
        self._launch = qd.lang.impl.get_runtime().prog.launch_kernel
        self._arrays: list[tuple[int, int, str | None, np.dtype, tuple[int, ...], int]] = []
        self._numbers: dict[type, list[tuple[int, int, str | None]]] = {int: [], float: []}
        for number, slot in enumerate(slots):
            if slot.kind:
                self._numbers[slot.kind].append((number, slot.place, slot.field))
            else:
                array = slot.of(example)
                self._arrays.append((number, slot.place, slot.field, array.dtype, array.shape[1:], slot.axes))
        self._slots = {kind: [each[0] for each in listed] for kind, listed in self._numbers.items()}

    def __call__(self, arguments: Sequence[Any]) -> bool:
        """Run the kernel, or return False if the arguments are not like those that it was compiled for."""
        context, resident = self._context(), {}
        try:
            for slot, place, field, dtype, row, axes in self._arrays:
                array = arguments[place] if field is None else getattr(arguments[place], field)
                if array.dtype != dtype or array.shape[1:] != row:
                    return False
                if type(array) is DeviceArray:
                    resident[slot] = array.storage.arr
                    continue
                start = address_of(first_byte(array))  # It refuses an array that has gaps, or is read-only.
                context.set_arg_external_array_with_shape(slot, start, array.nbytes, array.shape[:axes], 0)
            if resident:
                context.set_args_ndarray(list(resident), list(resident.values()))
            if slots := self._slots[int]:
                context.set_args_int(slots, [each.__index__() for each in self._given(int, arguments)])
            if slots := self._slots[float]:
                context.set_args_float(slots, [float(each) for each in self._given(float, arguments)])
        except (AttributeError, TypeError, ValueError):
            return False
        self._launch(self._binary, context)
        return True

    def _given(self, kind: type, arguments: Sequence[Any]) -> list[Any]:
        return [
            arguments[at] if field is None else getattr(arguments[at], field) for _, at, field in self._numbers[kind]
        ]


class Miscompiled(Exception):
    """A kernel's code cannot be trusted, and was not run."""


def launch_and_learn(
    compiled: Callable[..., Any],
    kinds: dict[str, Any],
    arguments: Sequence[Any],
    is_faulty: Callable[[str], bool] | None = None,
) -> FastLaunch:
    """Launch a kernel the ordinary way, and return a fast launch for later calls with arguments of the same kinds.

    `is_faulty` is first shown its LLVM text.
    """
    inner, seen = compiled._primal, list[Any]()  # type: ignore[attr-defined]

    def noted(key: Any, kernel: Any, binary: Any, *rest: Any, **named: Any) -> Any:
        seen.extend((key, kernel))
        if is_faulty and is_faulty((binary or binary_of(kernel))._debug_dump_to_string()):
            raise Miscompiled
        return type(inner).launch_kernel(inner, key, kernel, binary, *rest, **named)

    inner.launch_kernel = noted
    try:
        compiled(*map(as_declared, arguments))
    finally:
        del inner.launch_kernel
    key, kernel = seen
    slots = slots_of(kinds, arguments, used_fields(inner, kinds, key))
    return FastLaunch(kernel, kept(inner, "compiled_kernel_data_by_key")[key], slots, arguments)


def binary_of(kernel: Any) -> Any:
    """Compile one of Quadrants' traced kernels. It keeps the result, so the launch does not compile it again."""
    program = qd.lang.impl.get_runtime().prog
    return program.compile_kernel(program.config(), program.get_device_caps(), kernel).compiled_kernel_data


def as_declared(argument: Any) -> Any:
    """Return an argument with Quadrants' own arrays in place of the pool's, and a dataclass's fields as annotated.

    Quadrants 1.6 compiles for what a field holds. Given 2 for a float, it would take a later 0.5 as 0.
    """
    if not dataclasses.is_dataclass(argument) or isinstance(argument, type):
        plain = argument.item() if isinstance(argument, np.generic) else argument
        return argument.storage if type(argument) is DeviceArray else plain
    values = {}
    for field in dataclasses.fields(argument):
        value, kind = getattr(argument, field.name), cast(Any, field.type)
        if kind in (int, float):
            value = operator.index(value) if kind is int else float(value)
        elif value.dtype != qd.lang.util.to_numpy_type(kind.dtype):
            raise TypeError(f"{type(argument).__name__}.{field.name} holds {value.dtype}, and not {kind.dtype}.")
        values[field.name] = as_declared(value)
    return dataclasses.replace(argument, **values)
