"""The signals behind lava's look: its crust's displacement, its glowing cracks, and its finest wrinkles.

Inside kernels, lengths are in plates' widths. Light is carried as a share of what bare lava gives off, so that a crack
that is blurred keeps its power. A "key" is one of the two rest fields ("rest" and "rest_next") that are cross-faded.

A pattern is undistorted only at the moment of its rest field. If that were the key's moment everywhere, the whole crust
would streak between keys and snap sharp on them. So each key is cut into rafts, whose moments are early or late.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Static, Vec, Vecs, func, in_runs_of, qd, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.maths import eased, smoothstep, triple
from vitriol.core.record import record
from vitriol.numerics.simd.rows import set_vec, vec_at
from vitriol.numerics.simd.vectors import unit
from vitriol.shading.looks.cellular import cell_random, nearest_border, ridges, value_noise
from vitriol.shading.looks.crust_state import CrustColumn, crust_columns, crust_strain, flow_direction
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import Signal, Value, evaluate, evaluate_scalar


def _columns_at(sites: ShadingPoints, size: float) -> np.ndarray:
    return sites.derived(("lava flow", size), lambda mesh: crust_columns(mesh, size)).ravel()


def _strain_at(sites: ShadingPoints, size: float) -> np.ndarray:
    return sites.derived(("lava working", size), lambda mesh: crust_strain(mesh, size))


def _column(name: str, value: Value, sites: ShadingPoints) -> np.ndarray:
    return np.ascontiguousarray(np.broadcast_to(evaluate_scalar(name, value, sites)[:, 0], sites.count), np.float32)


@record("signal_crust_sculpt")
@dataclass(frozen=True, eq=False)
class CrustHeight(Signal):
    """The height in metres of ropes, plates and cracks."""

    size: float
    seed: int

    def at(self, sites: ShadingPoints) -> np.ndarray:
        heading = sites.derived(("lava heading", self.size), lambda mesh: flow_direction(mesh, self.size))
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
    phase: in turns. On flowing lava each crack widens and narrows once a turn, in its own time.
    """

    size: float
    warmth: Value
    fresh: Value
    cracks: Value
    phase: Value
    seed: int

    def at(self, sites: ShadingPoints) -> np.ndarray:
        strain = _strain_at(sites, self.size)
        state = [_column(f"lava_crust's {name}", getattr(self, name), sites) for name in ("warmth", "fresh", "cracks")]
        normals = np.ascontiguousarray(evaluate("normal", sites), np.float32)
        blur, result = np.maximum(sites.blur, sites.span) / self.size, np.empty((sites.count, 3), np.float32)
        settings = (blur.astype(np.float32), float(evaluate(self.phase, sites)[0, 0]), sites.count, self.seed)
        _crust(_columns_at(sites, self.size), strain, normals, *state, *settings, result)
        return result

    def for_shaders(self, sites: ShadingPoints) -> np.ndarray:
        """Return how far the crust is torn off, how hard it is pulled and how deep it is sunk, as `_crust` has them."""
        pulled, toe, sunk = _strain_at(sites, self.size).T
        table = _columns_at(sites, self.size).reshape(-1, CrustColumn.SIZE).T
        last, following = table[CrustColumn.DISTORTION :][:4].reshape(2, 2, -1).mean(1)
        distortion = last + table[CrustColumn.HANDOVER] * (following - last)
        torn = np.max([0.9 * toe, 0.66 * distortion, 0.6 * smoothstep((pulled - 0.4) / 1.1)], 0)
        return np.stack([torn, pulled, sunk], 1)


@record("signal_crust_wrinkles")
@dataclass(frozen=True, eq=False)
class Wrinkles(Signal):
    """The height in metres of what is too fine for the sculpt."""

    size: float
    seed: int

    def at(self, sites: ShadingPoints) -> np.ndarray:
        heights = np.empty(sites.count, np.float32)
        _wrinkle(_columns_at(sites, self.size), sites.blur, sites.count, self.size, self.seed, heights)
        return heights[:, None]


@func
def _plates(place: Vec, normal: Vec, speed: float, phase: float, seed: int) -> Any:
    """Return the distance to a crack, how readily that opens (0 to 1), the plate's numbers, and two sizes of noise."""
    broad, fine = value_noise(0.7 * place, seed + 1), value_noise(4.3 * place, seed + 2)
    distance, own, other = nearest_border(0.8 * (place + 0.4 * broad + 0.07 * fine), normal, seed)
    crack = cell_random(own + other, seed + 3)
    # Every key has the same net of cracks, so a steady flow would repeat itself if the same ones were always open.
    pulse = speed * qd.sin(6.2831853 * (phase + crack[1]) + 3.0 * broad[2])
    weak = 0.5 + (1.0 - 0.4 * speed) * (0.45 * broad[0] + 0.5 * (crack[0] - 0.5)) + 0.3 * pulse
    return 1.25 * distance, qd.min(qd.max(weak, 0.0), 1.0), cell_random(own, seed + 4), broad, fine


@simd_kernel
def _sculpt(rest: Vecs, normals: Vecs, headings: Vecs, count: int, size: float, seed: int, heights: Floats) -> None:
    in_runs_of(256)
    for n in range(count):
        place = vec_at(rest, n) / size
        distance, weak, plate, broad, fine = _plates(place, unit(vec_at(normals, n)), 0.0, 0.0, seed)
        ropes = ridges(0.4 * (place + 0.16 * broad + 0.025 * fine), unit(vec_at(headings, n)), 6.0, seed + 5) - 0.62
        inner = eased(distance / 0.16)
        height = ropes * (0.04 + 0.085 * eased(0.8 + 1.3 * broad[1])) * (0.5 + 0.5 * inner)
        height += inner * (0.012 + 0.05 * plate[0]) - (1.0 - inner) * 0.045 * weak + 0.05 * qd.max(broad[2], 0.0)
        heights[n] = size * height


@func
def _wrinkles(place: Vec, broad: Vec, heading: Vec, blur: float, seed: int) -> float:
    """Return the height, within about ±0.5, of the fine folds of the skin, which come in patches."""
    seen, height = eased(0.75 + 1.2 * broad[2]) * eased(2.3 - blur / 0.048), 0.0  # Under two pixels, they shimmer.
    if seen > 0.0:
        height = seen * (ridges(0.5 * (place + 0.16 * broad), unit(heading), 9.5, seed + 9) - 0.6)
    return height


@func
def _rafts(table: Static, row: int, seed: int) -> Any:
    """Return a noise on each key, which is over 0 on its late rafts, and the next key's weight.

    Each place fades quickly and at its own time: with its rafts, and sooner from a distorted key.
    """
    gone, rafts, share = table[row + CrustColumn.HANDOVER], qd.Vector([0.0, 0.0]), 0.0
    for key in range(qd.select(gone > 1e-4, 2, 1)):
        rest = triple(table, row + CrustColumn.REST + 3 * key)
        rafts[key] = value_noise(0.4 * rest + 0.1 * value_noise(1.9 * rest, seed + 14), seed + 6)[0]
    if gone > 1e-4:
        worse = table[row + CrustColumn.DISTORTION + _raft(rafts, 0)]
        worse -= table[row + CrustColumn.DISTORTION + _raft(rafts, 1)]
        turn = eased(0.5 + 0.42 * (rafts[0] + rafts[1]))  # About as many places at each time.
        turn = 0.02 + 0.96 * (turn - 0.7 * worse * qd.select(worse > 0.0, turn, 1.0 - turn))
        share = eased(0.5 + (gone - turn) / qd.min(2.0 * qd.min(turn, 1.0 - turn), 0.25))
    return rafts, share


@func
def _raft(rafts: Static, key: int) -> int:
    """Return which of the four columns of distortion or compression holds for a key."""
    return 2 * key + qd.select(rafts[key] > 0.0, 1, 0)


@func
def _place(table: Static, row: int, rafts: Static, key: int) -> Any:
    """Return the place in a key's pattern, and about how far it is to a seam between rafts that have slipped."""
    stagger = triple(table, row + CrustColumn.STAGGER + 3 * key)
    place = triple(table, row + CrustColumn.REST + 3 * key) + qd.select(rafts[key] > 0.0, 1.0, -1.0) * stagger
    return place, 1.6 * qd.abs(rafts[key]) + 1.0 - eased(stagger.norm() / 0.1)


@func
def _crack_light(distance: float, half: float, blur: float) -> float:
    """Return the light from a crack that is `half` wide each way: brightest in its depths, and dull along its lips."""
    covered = qd.max(qd.min(distance + 0.5 * blur, half) - qd.max(distance - 0.5 * blur, -half), 0.0) / blur
    depth = 1.0 - 0.75 * (distance * distance + blur * blur / 3.0) / (qd.max(distance, half) ** 2 + blur * blur + 1e-12)
    lip = 0.016 + 0.6 * half
    wide = qd.sqrt(lip * lip + 0.1 * blur * blur)
    return covered * depth * (0.3 + 0.7 * eased(half / 0.05)) + 0.14 * half / wide * qd.exp(-distance / wide)


@simd_kernel
def _crust(
    table: Floats,
    strain: Vecs,
    normals: Vecs,
    warmths: Floats,
    fresh: Floats,
    cracks: Floats,
    blurs: Floats,
    phase: float,
    count: int,
    seed: int,
    result: Vecs,
) -> None:
    in_runs_of(256)
    for n in range(count):
        row, normal, warmth = n * CrustColumn.SIZE, unit(vec_at(normals, n)), warmths[n]
        pulled, toe, sunk = strain[n][0], strain[n][1], strain[n][2]
        rafts, share = _rafts(table, row, seed)
        last, following = [table[row + CrustColumn.DISTORTION + _raft(rafts, key)] for key in qd.static(range(2))]
        distortion = (1.0 - share) * last + share * following
        # What is pulled hard is torn on the keys too, or it would flush between them as its pattern distorts.
        torn = qd.max(0.66 * distortion, 0.6 * eased((pulled - 0.4) / 1.1))
        bare = qd.max(fresh[n], eased(2.0 * warmth) * qd.max(0.9 * toe, torn))
        opening = warmth * (0.45 + 0.4 * warmth + 0.5 * qd.min(pulled, 0.8)) + 0.4 * bare
        # Where the lava stands still both keys have the same cracks, which must stay open throughout.
        apart = eased((triple(table, row + CrustColumn.REST) - triple(table, row + CrustColumn.REST + 3)).norm() / 0.1)
        light, tone, mottle, skin = 0.0, 0.0, 0.0, 0.0
        for key in range(2):
            weight = qd.select(key == 0, 1.0 - share, share)
            if weight > 0.0:
                place, seam = _place(table, row, rafts, key)
                raft = row + _raft(rafts, key)
                intact = 1.0 - table[raft + CrustColumn.DISTORTION] ** 2
                blur = qd.min(blurs[n] * qd.max(table[raft + CrustColumn.COMPRESSION], 1.0), 0.5) + 0.004
                distance, weak, plate, broad, fine = _plates(place, normal, table[row + CrustColumn.SPEED], phase, seed)
                distance = qd.min(distance, seam)
                fine *= intact * qd.max(1.0 - 3.0 * blur, 0.0)
                presence = qd.min(weight * (2.0 - apart * (0.55 + 0.45 * weight)), 1.0)
                scale = cracks[n] * intact * presence * (1.0 + 0.7 * fine[0])
                if blur < 0.05 and distance < 0.25:  # Torn lips are ragged.
                    rags = eased(2.0 - blur / 0.025) * value_noise(15.0 * place, seed + 11)
                    distance, scale = qd.abs(distance + 0.008 * rags[0]), scale * (1.0 + 0.55 * rags[1])
                excess = qd.max(1.15 * weak + 0.72 * opening - 0.74, 0.0)
                own = _crack_light(distance, scale * excess * (0.03 + 0.05 * excess), blur)
                if opening + 0.7 * broad[1] > 0.85:  # Plates that are worked hard break into smaller ones.
                    small, _own, _other = nearest_border(2.3 * (place + 0.2 * broad + 0.07 * fine), normal, seed + 7)
                    half = 0.022 * scale * (opening + 0.7 * broad[1] - 0.85) ** 2
                    own = qd.max(own, _crack_light(small / 2.3, half, qd.min(blur, 0.18)))
                light = qd.max(light, own)
                tone, mottle = tone + weight * plate[1], mottle + weight * (0.5 + 0.5 * fine[1])
                rim = intact * cracks[n] * (0.15 - qd.min(distance, 0.4))
                skin += weight * ((0.15 + 0.15 * intact) * broad[1] + 0.2 * fine[2] + 0.6 * rim)
                if warmth > 0.6 and bare < 1.0:
                    folds = _wrinkles(place, broad, triple(table, row + CrustColumn.HEADING), blur, seed)
                    skin -= weight * intact * 0.5 * folds * eased(5.0 * warmth - 3.0) * eased(3.0 - 3.0 * bare)
        # A jet distorts any key, and has a pattern of its own.
        skin += fresh[n] * fresh[n] * (0.05 - 0.6 * skin * eased((0.97 - normal[1]) / 0.3))
        # The skin reddens and darkens in blotches, from the middles of the plates, and last in its creases.
        thin = qd.max(bare, 0.22 * eased((warmth - 0.6) / 0.35))
        thin = qd.min(qd.max(thin + (skin + 0.4 * sunk - 0.05) * 2.6 * thin * (1.0 - thin), 0.0), 1.0)
        # On flowing lava a sculpt's grooves are deepest on the keys, and are not where the rafts' cracks are.
        grooves = sunk**3 * (0.15 + 0.85 * warmth) * (1.0 - qd.min(cracks[n], 1.0) * table[row + CrustColumn.SPEED])
        hidden = (
            (1.0 - qd.min(light, 1.0) * (1.0 - 0.8 * bare * bare))
            * (1.0 - thin**4 * qd.min(qd.max(0.55 + 1.2 * skin, 0.12), 1.0))
            * (1.0 - grooves)
        )
        set_vec(result, n, qd.Vector([qd.min(qd.max(1.0 - hidden, 0.0), 1.0), tone, mottle]))


@simd_kernel
def _wrinkle(table: Floats, blur: Floats, count: int, size: float, seed: int, heights: Floats) -> None:
    in_runs_of(256)
    for n in range(count):
        row = n * CrustColumn.SIZE
        rafts, share = _rafts(table, row, seed)
        height = 0.0
        for key in range(2):
            raft = row + _raft(rafts, key)
            weight = qd.select(key == 0, 1.0 - share, share) * (1.0 - table[raft + CrustColumn.DISTORTION])
            width = blur[n] / size * qd.max(table[raft + CrustColumn.COMPRESSION], 1.0)
            if weight > 0.0 and width < 0.12:
                place, seam = _place(table, row, rafts, key)
                weight *= eased(seam / 0.08)
                grain, heading = value_noise(6.0 * place, seed + 8), triple(table, row + CrustColumn.HEADING)
                folds = _wrinkles(place + 0.025 * grain, value_noise(0.7 * place, seed + 1), heading, width, seed)
                own = 0.045 * folds + 0.01 * grain[0] * eased(2.0 - width / 0.06)
                if width < 0.04:
                    own += 0.005 * eased(2.0 - width / 0.02) * value_noise(19.0 * place + 0.4 * grain, seed + 10)[0]
                height += weight * own
        heights[n] = size * height
