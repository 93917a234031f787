"""The signals behind lava's look: the sculpt of its crust, where that is open, and its finest wrinkles.

Inside kernels, lengths are in plates' widths. Light is carried as a share of what bare lava gives off, so that a crack
that is blurred keeps its power.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.kernels import Floats, Static, Vec, Vecs, func, in_runs_of, kernel, qd
from vitriol.core.maths import eased, smoothstep, triple
from vitriol.core.mesh import Mesh
from vitriol.core.record import record
from vitriol.core.signals import Signal, Value, evaluate, numbers
from vitriol.core.sites import Sites
from vitriol.numerics.cellular import arcs, nearest_border, scattered, wobble
from vitriol.render.heap import unit
from vitriol.render.strain import broad_slope, scalings


class Flow(IntEnum):
    """What the crust needs to know of each point."""

    REST = 0  # On the last key, then on the next.
    HEADING = 6  # The way that ropes bow.
    HANDOVER = 9
    SPOILT = 10  # From 0 to 1, how badly each key's pattern is distorted.
    SIZE = 12


def _read(mesh: Mesh, name: str, width: int, missing: Any = None) -> np.ndarray:
    if missing is not None and name not in mesh.attributes:
        return np.broadcast_to(np.asarray(missing, np.float32), (len(mesh.points), width))
    values = evaluate(name, Sites(mesh))
    if values.shape[1] != width:
        raise VitriolError(f"The attribute '{name}' has {values.shape[1]} numbers a point; lava needs {width}.")
    return values.astype(np.float32, copy=False)


def _check_mesh(element: Any) -> None:
    if not isinstance(element, Mesh):
        raise VitriolError("Lava's crust needs a mesh, and was given particles. Mesh them first.")


def _heading(mesh: Mesh, size: float) -> np.ndarray:
    """Return the way that the lava grows older, which bends toward the banks and does not change as all of it ages."""
    _check_mesh(mesh)
    normals, ages = _read(mesh, "normal", 3), _read(mesh, "age", 1, 0.0)[:, 0]
    if not len(ages):
        return normals
    # The underside has ages of its own, which must not steer the top.
    heading = broad_slope(mesh.points, ages, np.maximum(normals[:, 1], 0) + 0.02, size) + [2e-3, 1e-3, 1e-3]
    heading -= normals * np.einsum("ni,ni->n", heading, normals)[:, None]
    return (heading / np.sqrt(np.einsum("ni,ni->n", heading, heading) + 1e-12)[:, None]).astype(np.float32)


def _flow(mesh: Mesh, size: float) -> np.ndarray:
    """Return a `Flow` for each point."""
    heading, rest = _heading(mesh, size), _read(mesh, "rest", 3)
    rests = [rest, _read(mesh, "rest_next", 3, rest)]
    worst = [np.maximum(1 / (scales[:, 0] + 1e-3), 0.6 * scales[:, 1]) for scales in scalings(mesh, rests)]
    spoilt = smoothstep((np.stack(worst, 1) - 2.2) / 2.8)
    return np.concatenate([*(r / size for r in rests), heading, _read(mesh, "handover", 1, 0.0), spoilt], 1, dtype="f")


def _working(mesh: Mesh, size: float) -> np.ndarray:
    """Return for each point how hard it is pulled apart, how fast it advances, and how deep it is sunk, from 0 to 1."""
    _check_mesh(mesh)
    normals, velocity = _read(mesh, "normal", 3), _read(mesh, "velocity", 3, 0.0)
    # The rate holds steady through a key, where the stretch itself starts again from 1.
    rate = (scalings(mesh, [mesh.points + 0.02 * velocity])[0][:, 1] - 1) / 0.02
    pulled = smoothstep(rate / 4) + 0.5 * np.log2(np.clip(_read(mesh, "stretch", 1, 1.0)[:, 0], 0.7, 4))
    advance = np.einsum("ni,ni->n", velocity, normals) / size
    sunk = -np.einsum("ni,ni->n", _read(mesh, "displacement", 3, 0.0), normals) / size
    return np.stack([pulled, smoothstep((advance - 0.25) / 1.0), smoothstep(sunk / 0.14)], 1, dtype="f")


def _flow_at(sites: Sites, size: float) -> np.ndarray:
    return sites.derived(("lava flow", size), lambda mesh: _flow(mesh, size)).ravel()


def _column(name: str, value: Value, sites: Sites) -> np.ndarray:
    return np.ascontiguousarray(np.broadcast_to(numbers(name, value, sites)[:, 0], sites.count), np.float32)


@record("signal_crust_sculpt")
@dataclass(frozen=True, eq=False)
class Sculpt(Signal):
    """The height in metres of ropes, plates and cracks."""

    size: float
    seed: int

    def at(self, sites: Sites) -> np.ndarray:
        heading = sites.derived(("lava heading", self.size), lambda mesh: _heading(mesh, self.size))
        rest, normals = (np.ascontiguousarray(evaluate(name, sites), np.float32) for name in ("rest", "normal"))
        if rest.shape[1] != 3:
            raise VitriolError("The attribute 'rest' has 1 number a point; lava needs 3.")
        heights = np.empty(sites.count, np.float32)
        _sculpt(rest, normals, heading, sites.count, self.size, self.seed, heights)
        return heights[:, None]


@record("signal_crust")
@dataclass(frozen=True, eq=False)
class Crust(Signal):
    """Three numbers from 0 to 1: the share of bare lava's light that gets out, each plate's tone, and its mottling.

    warmth: from 0 where the crust is thick to 1 where it is about to form. fresh: 1 where there is none.
    """

    size: float
    warmth: Value
    fresh: Value
    cracks: Value
    seed: int

    def at(self, sites: Sites) -> np.ndarray:
        working = sites.derived(("lava working", self.size), lambda mesh: _working(mesh, self.size))
        state = [_column(f"lava_crust's {name}", getattr(self, name), sites) for name in ("warmth", "fresh", "cracks")]
        normals = np.ascontiguousarray(evaluate("normal", sites), np.float32)
        blur, result = np.maximum(sites.blur, sites.span) / self.size, np.empty((sites.count, 3), np.float32)
        _crust(_flow_at(sites, self.size), working, normals, *state, blur.astype("f"), sites.count, self.seed, result)
        return result


@record("signal_crust_wrinkles")
@dataclass(frozen=True, eq=False)
class Wrinkles(Signal):
    """The height in metres of what is too fine for the sculpt."""

    size: float
    seed: int

    def at(self, sites: Sites) -> np.ndarray:
        heights = np.empty(sites.count, np.float32)
        _wrinkle(_flow_at(sites, self.size), sites.blur, sites.count, self.size, self.seed, heights)
        return heights[:, None]


@func
def _plates(place: Vec, normal: Vec, seed: int) -> Any:
    """Return the distance to a crack, how readily that opens (0 to 1), the plate's numbers, and two sizes of noise."""
    broad, fine = wobble(0.7 * place, seed + 1), wobble(4.3 * place, seed + 2)
    distance, own, other = nearest_border(0.8 * (place + 0.4 * broad + 0.07 * fine), normal, seed)
    weak = 0.5 + 0.45 * broad[0] + 0.5 * (scattered(own + other, seed + 3)[0] - 0.5)
    return 1.25 * distance, qd.min(qd.max(weak, 0.0), 1.0), scattered(own, seed + 4), broad, fine


@kernel
def _sculpt(rest: Vecs, normals: Vecs, headings: Vecs, count: int, size: float, seed: int, heights: Floats) -> None:
    in_runs_of(256)
    for n in range(count):
        place = rest[n] / size
        distance, weak, plate, broad, fine = _plates(place, unit(normals[n]), seed)
        ropes = arcs(0.45 * (place + 0.16 * broad + 0.025 * fine), unit(headings[n]), 6.2, seed + 5) - 0.62
        inner = eased(distance / 0.16)
        height = ropes * (0.035 + 0.085 * eased(0.75 + 1.3 * broad[1])) * (0.5 + 0.5 * inner)
        height += inner * (0.012 + 0.05 * plate[0]) - (1.0 - inner) * 0.045 * weak + 0.05 * qd.max(broad[2], 0.0)
        heights[n] = size * height


@func
def _next_share(flow: Static, row: int, seed: int) -> float:
    """Return the next key's share. Each patch turns quickly and at its own time, and sooner from a spoilt key."""
    handover, share = flow[row + Flow.HANDOVER], 0.0
    if handover > 0.0:
        turn = wobble(0.4 * triple(flow, row + Flow.REST), seed + 6)[0]
        turn = 0.5 + 0.36 * turn * qd.rsqrt(turn * turn + 0.16)
        lean = qd.min(8.0 * handover * (1.0 - handover), 1.0) * (flow[row + Flow.SPOILT] - flow[row + Flow.SPOILT + 1])
        share = eased(0.5 + (handover - turn + 0.6 * lean) / 0.32)
    return share


@func
def _gap(distance: float, half: float, blur: float) -> float:
    """Return the light from a crack that is `half` wide each way: brightest in its depths, and dull along its lips."""
    covered = qd.max(qd.min(distance + 0.5 * blur, half) - qd.max(distance - 0.5 * blur, -half), 0.0) / blur
    depth = 1.0 - 0.75 * qd.min(distance * distance + blur * blur / 3.0, 1e3) / (
        qd.max(distance, half) ** 2 + blur * blur + 1e-12
    )
    lip = 0.025 + 0.7 * half
    wide = qd.sqrt(lip * lip + 0.1 * blur * blur)
    return covered * depth * (0.3 + 0.7 * eased(half / 0.05)) + 0.2 * half / wide * qd.exp(-distance / wide)


@kernel
def _crust(
    flow: Floats,
    working: Vecs,
    normals: Vecs,
    warmths: Floats,
    freshes: Floats,
    cracks: Floats,
    blurs: Floats,
    count: int,
    seed: int,
    result: Vecs,
) -> None:
    in_runs_of(256)
    for n in range(count):
        row, normal, warmth = n * Flow.SIZE, unit(normals[n]), warmths[n]
        pulled, toe, sunk = working[n][0], working[n][1], working[n][2]
        blur, share = qd.min(blurs[n], 0.5) + 0.004, _next_share(flow, row, seed)
        spoilt = (1.0 - share) * flow[row + Flow.SPOILT] + share * flow[row + Flow.SPOILT + 1]
        bare = qd.max(freshes[n], eased(2.0 * warmth) * qd.max(0.9 * toe, 0.7 * spoilt))
        opening = warmth * (0.55 + 0.6 * pulled) + 0.7 * bare
        # Where the lava stands still both keys have the same cracks, which must stay open throughout.
        apart = eased((triple(flow, row + Flow.REST) - triple(flow, row + Flow.REST + 3)).norm() / 0.1)
        light, tone, mottle, skin = 0.0, 0.0, 0.0, 0.0
        for key in range(2):
            weight = qd.select(key == 0, 1.0 - share, share)
            if weight > 0.0:
                place = triple(flow, row + Flow.REST + 3 * key)
                distance, weak, plate, broad, fine = _plates(place, normal, seed)
                fine *= qd.max(1.0 - 3.0 * blur, 0.0)
                scale = cracks[n] * qd.min(weight * (2.0 - apart), 1.0) * (1.0 + 0.7 * fine[0])
                excess = qd.max(weak + 0.62 * opening - 0.68, 0.0)
                own = _gap(distance, scale * excess * (0.03 + 0.075 * excess), blur)
                if opening + 0.5 * broad[1] > 0.6:  # Plates that are worked hard break into smaller ones.
                    small, _own, _other = nearest_border(2.3 * (place + 0.2 * broad + 0.07 * fine), normal, seed + 7)
                    half = 0.018 * scale * (opening + 0.5 * broad[1] - 0.6) ** 2
                    own = qd.max(own, _gap(small / 2.3, half, qd.min(blur, 0.18)))
                light = qd.max(light, own)
                tone, mottle = tone + weight * plate[1], mottle + weight * (0.5 + 0.5 * fine[1])
                skin += weight * (0.3 * broad[2] + 0.15 * fine[2] + 0.7 * (0.15 - qd.min(distance, 0.4)) * cracks[n])
        # The skin reddens and darkens in blotches, from the middles of the plates, and last in its creases.
        thin = qd.min(qd.max(bare + (skin + 1.2 * sunk - 0.1) * 2.4 * bare * (1.0 - bare), 0.0), 1.0)
        grooves = sunk**3 * (0.15 + 0.85 * warmth) + 0.06 * sunk * warmth * warmth
        hidden = (1.0 - qd.min(light, 1.0)) * (1.0 - thin**4 * (0.85 + 0.5 * skin)) * (1.0 - grooves)
        result[n] = qd.Vector([qd.min(qd.max(1.0 - hidden, 0.0), 1.0), tone, mottle])


@kernel
def _wrinkle(flow: Floats, blur: Floats, count: int, size: float, seed: int, heights: Floats) -> None:
    in_runs_of(256)
    for n in range(count):
        row, width = n * Flow.SIZE, blur[n] / size
        share, height = _next_share(flow, row, seed), 0.0
        for key in range(2):
            weight = qd.select(key == 0, 1.0 - share, share) * (1.0 - flow[row + Flow.SPOILT + key])
            if weight > 0.0 and width < 0.12:
                place = triple(flow, row + Flow.REST + 3 * key)
                grain = wobble(7.0 * place, seed + 8)
                own = 0.008 * grain[0] * eased(2.0 - width / 0.06)
                if width < 0.075:  # Any finer than two pixels, they would shimmer.
                    heading = unit(triple(flow, row + Flow.HEADING))
                    own += 0.022 * eased(2.5 - width / 0.03) * arcs(0.8 * place + 0.012 * grain, heading, 8.5, seed + 9)
                height += weight * own
        heights[n] = size * height
