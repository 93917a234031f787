"""Showing elements and operators as the calls that make them."""

import dataclasses
import inspect
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.lazy_api import homes
from vitriol.core.mesh import Mesh
from vitriol.core.text import counted
from vitriol.core.tracks import Track
from vitriol.geometry.solids.walls import Walls
from vitriol.shading.looks.substances import SUBSTANCES
from vitriol.shot.clips import Clip
from vitriol.sim.gases.gas import FUELS
from vitriol.sim.masks import as_written, touching
from vitriol.sim.particles.bursts import Gush, gush
from vitriol.sim.particles.emitters import Emit
from vitriol.sim.swarms.swarm import Swarm
from vitriol.sim.where import Where

_MOST_ITEMS = 12  # Of a list or a track, beyond which it is a placeholder.
_WIDTH = 116
_PRECEDENCE = {"|": 1, "&": 2, "~": 3}
_TOKENS = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^,"]|,(?! ))+,?')  # Up to each comma that is not in a string.


def as_code(value: Any) -> str:
    """Return a value as it would be written, rounded and without its defaults. Bulk is a <placeholder>."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= 3 * _MOST_ITEMS:
        return as_code(tuple(value.tolist()) if value.ndim == 1 else value.tolist())
    if isinstance(value, str | float):
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _number(value)
    if value is None or isinstance(value, int):
        return repr(value)
    if isinstance(value, Mapping | list | tuple):
        return _collection(value)
    if inspect.isroutine(value):
        return str(value.__name__)
    if isinstance(value, Where) and (mask := _mask(value)):
        return mask
    return _placeholder(value) or _constant(value) or _constructor(value)


def as_lines(items: Sequence[str]) -> str:
    """Return the indented lines of a list's items, with the long ones wrapped."""
    lines = []
    for item in items:
        first, *rest = _TOKENS.findall(f"{item},")
        lines.append(f"    {first}")
        for token in rest:
            if len(lines[-1]) + len(token) > _WIDTH:
                lines.append(f"       {token}")
            else:
                lines[-1] += token
    return "".join(f"{line}\n" for line in lines)


def elements_as_code(elements: Mapping[str, Any]) -> list[str]:
    """Return a world's keyword arguments."""
    return [
        f"{name}={as_code(each)}" if name.isidentifier() else f"**{as_code({name: each})}"
        for name, each in elements.items()
    ]


def operators_as_code(operators: Sequence[Any]) -> list[str]:
    """Return a list's items, where the emitters that one `gush` made are that call."""
    written = list(map(as_code, operators))
    for at, each in reversed(list(enumerate(operators))):
        if isinstance(each, Gush) and each.made_from:
            made = list(map(as_code, gush(**each.made_from)))
            if written[at : at + len(made)] == made:
                written[at : at + len(made)] = [f"*{_call(gush, 'vt.gush', each.made_from.__getitem__)}"]
    return written


def _number(value: float) -> str:
    """Return four figures, or the millimetres of a place that is far from the origin."""
    if not math.isfinite(value):
        return f'float("{value}")'
    return f"{value + 0.0:.4g}" if abs(value) < 100 else f"{round(value, 3):.12g}"


def _collection(value: Mapping[Any, Any] | Sequence[Any]) -> str:
    if isinstance(value, Mapping):
        items = [f"{as_code(key)}: {as_code(each)}" for key, each in list(value.items())[: _MOST_ITEMS + 1]]
    elif len(value) == 3 and all(isinstance(each, float) and math.isfinite(each) for each in value):
        items = [_number(each * (abs(each) > 1e-12 * max(map(abs, value)))) for each in value]  # Less rounding noise.
    else:
        items = list(map(as_code, value[: _MOST_ITEMS + 1]))
    text = ", ".join(items if len(value) <= _MOST_ITEMS else [*items[:2], f"<{len(value) - 2} more>"])
    if isinstance(value, tuple):
        return f"({text},)" if len(value) == 1 else f"({text})"
    return f"{{{text}}}" if isinstance(value, Mapping) else f"[{text}]"


def _mask(where: Any, within: int = 0) -> str:
    """Return one of the engine's masks, in brackets if it binds less tightly than what it is `within`."""
    if where == touching:
        return "vt.touching"
    if (written := as_written(where)) is None:
        return as_code(where) if within else ""
    maker, arguments = written
    if not isinstance(maker, str):
        return _call(maker, f"vt.{maker.__name__}", arguments.__getitem__)
    rank = _PRECEDENCE[maker]
    operands = [_mask(each, rank + place) for place, each in enumerate(arguments.values())]
    text = f"~{operands[0]}" if maker == "~" else f" {maker} ".join(operands)
    return f"({text})" if rank < within else text


def _placeholder(value: Any) -> str:
    if isinstance(value, Mesh):
        return f"<mesh of {counted(len(value.faces), 'face')}>"
    if isinstance(value, Track) and len(value.keys) > _MOST_ITEMS:
        return f"<track of {len(value.keys)} keys>"
    if isinstance(value, Clip):
        return f"<clip {value.call.name}>"
    return f"<array of shape {value.shape}>" if isinstance(value, np.ndarray) else ""


def _constant(value: Any) -> str:
    if isinstance(value, Walls) and math.isfinite(height := value.low[1]):
        if np.array_equal(value.bounds, Walls.floor(height).bounds):
            return f"vt.Walls.floor({as_code(height) if height else ''})"
    named: list[tuple[str, object]] = [(f"vt.SUBSTANCES[{as_code(name)}]", each) for name, each in SUBSTANCES.items()]
    named += [(as_code(name), each) for name, each in FUELS.items()]
    return next((text for text, each in named if type(each) is type(value) and each == value), "")


def _constructor(value: Any) -> str:
    """Return the call of a value's class, if it keeps its arguments under their own names."""
    kind = Emit if isinstance(value, Gush) else type(value)
    name = getattr(kind, "written_as", kind.__name__)
    is_public = name in homes("vitriol") and kind.__module__.startswith("vitriol.")
    if not (is_public or dataclasses.is_dataclass(kind)):
        return f"<{name}>"

    def argument(key: str) -> Any:
        return value.particles.radius if isinstance(value, Swarm) and key == "radius" else getattr(value, key)

    try:
        return _call(kind, f"vt.{name}" if is_public else name, argument)
    except AttributeError:
        return f"<{name}>"


def _call(called: Callable[..., Any], name: str, argument: Callable[[str], Any]) -> str:
    return f"{name}({', '.join(_arguments(called, argument))})"


def _arguments(called: Any, argument: Callable[[str], Any]) -> Iterator[str]:
    fields = dataclasses.fields(called) if dataclasses.is_dataclass(called) else ()
    made = {each.name: each.default_factory() for each in fields if each.default_factory is not dataclasses.MISSING}
    for key, parameter in inspect.signature(called).parameters.items():
        value, default = argument(key), made.get(key, parameter.default)
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield from map(as_code, value)
        elif default is parameter.empty:
            yield f"{key}={as_code(value)}" if parameter.kind is parameter.KEYWORD_ONLY else as_code(value)
        elif (text := as_code(value)) != as_code(default) and {text, as_code(default)} != {"[]", "()"}:
            yield f"{key}={text}"
