"""Blender's shader nodes as JSON data, written as arithmetic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Operand: TypeAlias = "Socket | float | tuple[float, ...]"


@dataclass(frozen=True)
class Socket:
    """A node's output, which holds `width` numbers: 1 or 3, or 0 for a shader."""

    graph: "ShaderGraph"
    node: int
    output: str | int
    width: int

    def __add__(self, other: Operand) -> "Socket":
        return self.graph.math("ADD", self, other)

    def __sub__(self, other: Operand) -> "Socket":
        return self.graph.math("SUBTRACT", self, other)

    def __rsub__(self, other: Operand) -> "Socket":
        return self.graph.math("SUBTRACT", other, self)

    def __mul__(self, other: Operand) -> "Socket":
        return self.graph.math("MULTIPLY", self, other)

    def __truediv__(self, other: Operand) -> "Socket":
        return self.graph.math("DIVIDE", self, other)

    def __pow__(self, other: Operand) -> "Socket":
        return self.graph.math("POWER", self, other)

    def __and__(self, other: Operand) -> "Socket":
        return self.graph.math("MINIMUM", self, other)

    def __or__(self, other: Operand) -> "Socket":
        return self.graph.math("MAXIMUM", self, other)

    __radd__, __rmul__ = __add__, __mul__


def constant(value: Any) -> float | tuple[float, ...]:
    """Return a number, or three, as plain Python."""
    numbers = np.ravel(value).astype(float).tolist()
    return numbers[0] if len(numbers) == 1 else tuple(numbers)


def width_of(operand: Operand) -> int:
    return operand.width if isinstance(operand, Socket) else np.size(operand)


class ShaderGraph:
    """One shader's nodes. Each is a "type", its "settings", and "inputs": pairs of a socket and a value or a link."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self._numbers: dict[str, int] = {}

    def add(
        self, kind: str, inputs: Mapping[Any, Any] | None = None, output: str | int = 0, width: int = 1, **settings: Any
    ) -> Socket:
        """Return an output of a node of the type ShaderNode`kind`. Equal nodes are made once."""
        pairs = [
            [name, {"node": value.node, "output": value.output} if isinstance(value, Socket) else constant(value)]
            for name, value in (inputs or {}).items()
        ]
        node = {"type": f"ShaderNode{kind}", "settings": settings, "inputs": pairs}
        if (number := self._numbers.setdefault(repr(node), len(self.nodes))) == len(self.nodes):
            self.nodes.append(node)
        return Socket(self, number, output, width)

    def shader(self, kind: str, inputs: Mapping[Any, Any], **settings: Any) -> Socket:
        return self.add(kind, inputs, width=0, **settings)

    def math(self, operation: str, *operands: Operand) -> Socket:
        """Work on numbers, or on each of three if any operand has three."""
        if max(map(width_of, operands)) == 1:
            return self.add("Math", dict(enumerate(operands)), operation=operation)
        is_number = operation in ("DOT_PRODUCT", "LENGTH", "DISTANCE")
        output, width = ("Value", 1) if is_number else ("Vector", 3)
        return self.add("VectorMath", dict(enumerate(operands)), output, width, operation=operation)

    def map_range(self, value: Operand, low: float = 0.0, high: float = 1.0, smooth: bool = False) -> Socket:
        """Return 0 up to `low` and 1 from `high`."""
        kind = "SMOOTHSTEP" if smooth else "LINEAR"
        return self.add("MapRange", {0: value, 1: low, 2: high}, interpolation_type=kind, clamp=True)

    def clamp(self, value: Operand) -> Socket:
        return self.math("MAXIMUM", value, 0.0) & 1.0

    def mix(self, under: Operand, over: Operand, by: Operand) -> Socket:
        if width_of(under) == 0:
            return self.shader("MixShader", {0: by, 1: under, 2: over})
        return self.math("MULTIPLY_ADD", self.math("SUBTRACT", over, under), by, under)

    def component(self, vector: Operand, axis: int) -> Socket:
        return self.add("SeparateXYZ", {0: vector}, axis)

    def vector(self, x: Operand, y: Operand, z: Operand) -> Socket:
        return self.add("CombineXYZ", {0: x, 1: y, 2: z}, width=3)

    def y_up(self, vector: Socket) -> Socket:
        """Return a vector of Blender's world, which has Z up, in Vitriol's."""
        return self.vector(self.component(vector, 0), self.component(vector, 2), 0.0 - self.component(vector, 1))

    def position(self, unit: float) -> Socket:
        """Return the place in Vitriol's world, if one of Blender's units is `unit` metres."""
        return self.y_up(self.geometry("Position") if unit == 1 else self.geometry("Position") * unit)

    def attribute(self, name: str, width: int = 1) -> Socket:
        """Return a primvar or a grid."""
        return self.add("Attribute", None, 2 if width == 1 else "Vector", width, attribute_name=name)

    def geometry(self, output: str, width: int = 3) -> Socket:
        return self.add("NewGeometry", None, output, width)

    def ray(self, kind: str) -> Socket:
        return self.add("LightPath", None, f"Is {kind} Ray")

    def keyed(self, values: Mapping[int, float]) -> Socket:
        """Return a number that has a key on each frame."""
        return self.add("Value", keys=[[frame, float(value)] for frame, value in values.items()])
