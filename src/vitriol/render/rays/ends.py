"""The records that a path keeps: where it has got to, and where it ends."""

from enum import IntEnum
from typing import Any

from vitriol.core.compute.kernels import Static, func, qd
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.rows import prefetch_ints
from vitriol.render.rays.heap import Leaf, number, put_number, put_vector, vector
from vitriol.render.rays.queue import Ray


class PathEnd(IntEnum):
    """The record of where a path ends. A path has two: its own, then its reflection's off the first liquid."""

    KIND = 0
    HIT = 1
    U = 2
    V = 3
    POINT = 4  # Just clear of the surface.
    NORMAL = 7
    VIEW = 10
    WEIGHT = 13
    RADIANCE = 16  # The radiance that the whole path has met on the way, in its first record.
    WIDTH = 19  # Of the cone that one pixel has become.
    CURVATURE = 20
    BULGE = 21
    SUBMERGED = 22
    FIRST = 24  # The whole path's first hit, which may be on liquid, or -1. From here on, in its first record.
    FIRST_U = 25
    FIRST_V = 26
    FIRST_DEPTH = 27  # Along the camera's axis.
    VEIL = 28  # The radiance that volumes add before that hit, and the share that they let by.
    WET = 32  # In either record: how fully a film covers it, and then that film's roughness and colour.
    SIZE = 40


class PathState(IntEnum):
    """Where a path has got to, while its next ray is traced."""

    ORIGIN = 0
    DIRECTION = 3
    WIDTH = 6  # Then `angle` and `glow_left`, as in `load_path`.
    WEIGHT = 9
    END = 12  # Then `crossed` and `medium`.
    MIRROR = 15  # The origin and direction of the reflection off the first liquid, which is traced last.
    MIRROR_WEIGHT = 21  # 0 if there is none. Its cone's width and angle follow.
    TINT = 24  # `absorption`, `glow` and `depth`.
    SIZE = 32


class EndKind(IntEnum):
    """What a path ends on."""

    NOTHING = 0
    SURFACE = 1
    REFRACTED = 2
    PARTICLE = 3


@func
def prefetch_ends(ends: Static, path: int) -> None:
    """Start to fetch a path's own `PathEnd` and the kind of its reflection's. A batch's are too many for the cache."""
    for part in qd.static((0, 14, 28, 40)):
        prefetch_ints(ends, unsigned(2 * path * PathEnd.SIZE) + part)


@func
def prefetch_path(states: Static, ends: Static, index: int, is_start: int) -> None:
    """Start to fetch what a path reads and writes at its next hit."""
    prefetch_ends(ends, index)
    if not is_start:
        for part in qd.static((0, 16)):
            prefetch_ints(states, index * PathState.SIZE + part)


@func
def load_path(
    rays: Static, ray: int, index: int, is_start: int, pixel: float, states: Static, ends: Static, aovs: Static,
    stride: int,
) -> Any:  # fmt: skip
    """Return the path whose latest ray is `ray`, as a struct. At its start, clear its ends and its AOVs.

    state, own, aov_row, end: the addresses of its `PathState`, its first `PathEnd`, its AOVs and the end to be filled.
    width, angle: of its ray cone, which curved liquid fans out. Textures and highlights are filtered over it.
    weight, radiance: its throughput, and the light that it has gathered.
    crossed, medium: how many surfaces of liquid it has met, and the material of the liquid that it is in, or -1.
    absorption, glow, depth: of that liquid, where it entered.
    glow_left: the share of a liquid's glow that it has yet to meet.
    """
    state, own = unsigned(index * PathState.SIZE), unsigned(2 * index * PathEnd.SIZE)
    path = qd.Struct(
        state=state, own=own, aov_row=qd.select(stride > 0, index * stride, -1), end=own, width=0.0, angle=pixel,
        origin=vector(rays, ray + Ray.ORIGIN), direction=vector(rays, ray + Ray.DIRECTION), crossed=0, medium=-1,
        weight=qd.Vector([1.0, 1.0, 1.0]), radiance=qd.Vector([0.0, 0.0, 0.0]), glow_left=1.0, has_mirror=False,
        absorption=qd.Vector([0.0, 0.0, 0.0]), glow=qd.Vector([0.0, 0.0, 0.0]), depth=1.0,
    )  # fmt: skip
    if is_start:
        ends[own + PathEnd.KIND], ends[own + PathEnd.SIZE + PathEnd.KIND] = EndKind.NOTHING, EndKind.NOTHING
        for n in range(stride):
            aovs[path.aov_row + n] = 0.0
    else:
        path.width, path.angle, path.glow_left = vector(states, state + PathState.WIDTH)
        path.end, path.crossed, path.medium = [states[state + PathState.END + k] for k in qd.static(range(3))]
        path.weight, path.radiance = vector(states, state + PathState.WEIGHT), vector(ends, own + PathEnd.RADIANCE)
        path.absorption, path.glow = [vector(states, state + PathState.TINT + k) for k in qd.static((0, 3))]
        path.depth = number(states, state + PathState.TINT + 6)
        path.has_mirror = path.end == own and number(states, state + PathState.MIRROR_WEIGHT) > 0.0
    return path


@func
def store_path(path: Static, states: Static) -> None:
    put_vector(states, path.state + PathState.ORIGIN, path.origin)
    put_vector(states, path.state + PathState.DIRECTION, path.direction)
    put_vector(states, path.state + PathState.WIDTH, qd.Vector([path.width, path.angle, path.glow_left]))
    put_vector(states, path.state + PathState.WEIGHT, path.weight)
    put_vector(states, path.state + PathState.TINT, path.absorption)
    put_vector(states, path.state + PathState.TINT + 3, path.glow)
    put_number(states, path.state + PathState.TINT + 6, path.depth)
    at = path.state + PathState.END
    states[at], states[at + 1], states[at + 2] = path.end, path.crossed, path.medium


@func
def switch_to_mirror(path: Static, states: Static, crossed: int) -> None:
    """Make a path that has ended go on as its reflection off the first liquid."""
    at = path.state + PathState.MIRROR
    path.origin, path.direction = vector(states, at), vector(states, at + 3)
    weight, path.width, path.angle = vector(states, path.state + PathState.MIRROR_WEIGHT)
    path.weight, path.glow_left = qd.Vector([weight, weight, weight]), 1.0
    path.end, path.crossed, path.medium = path.own + PathEnd.SIZE, crossed, -1


@func
def end_path(path: Static, surface: Static, hit: int, u: float, v: float, ends: Static) -> None:
    """Fill a path's `PathEnd` at an opaque surface."""
    end, kind = path.end, qd.select(hit & Leaf.SPHERES, EndKind.PARTICLE, EndKind.SURFACE)
    ends[end + PathEnd.KIND] = qd.select(path.crossed > 0, EndKind.REFRACTED, kind)
    ends[end + PathEnd.HIT], ends[end + PathEnd.SUBMERGED] = hit, qd.select(path.medium >= 0, 1, 0)
    put_number(ends, end + PathEnd.WET, 0.0)
    put_number(ends, end + PathEnd.U, u)
    put_number(ends, end + PathEnd.V, v)
    put_vector(ends, end + PathEnd.POINT, path.origin + surface.margin * surface.flat)
    put_vector(ends, end + PathEnd.NORMAL, surface.smooth)
    put_vector(ends, end + PathEnd.VIEW, -1.0 * path.direction)
    put_vector(ends, end + PathEnd.WEIGHT, path.weight)
    put_vector(ends, end + PathEnd.WIDTH, qd.Vector([path.width, surface.curvature, qd.max(surface.bulge, 0.0)]))


@func
def note_first_hit(path: Static, hit: int, u: float, v: float, depth: float, ends: Static) -> None:
    """Record the end of a path's first ray, once it has crossed any volumes."""
    ends[path.own + PathEnd.FIRST] = hit
    put_vector(ends, path.own + PathEnd.FIRST_U, qd.Vector([u, v, qd.select(hit < 0, 1e9, depth)]))
    put_vector(ends, path.own + PathEnd.VEIL, path.radiance)
    put_number(ends, path.own + PathEnd.VEIL + 3, path.weight[0])


@func
def load_end(ends: Static, end: int) -> Any:
    """Return most of a `PathEnd` as a struct, for shading."""
    return qd.Struct(
        kind=ends[end + PathEnd.KIND], hit=ends[end + PathEnd.HIT], submerged=ends[end + PathEnd.SUBMERGED],
        u=number(ends, end + PathEnd.U), v=number(ends, end + PathEnd.V), point=vector(ends, end + PathEnd.POINT),
        normal=vector(ends, end + PathEnd.NORMAL), view=vector(ends, end + PathEnd.VIEW),
        weight=vector(ends, end + PathEnd.WEIGHT), width=number(ends, end + PathEnd.WIDTH),
    )  # fmt: skip
