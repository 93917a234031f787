"""Following rays through a scene's BVHs, in packets.

One ray's walk is a chain in which each step waits for the last. So a packet of neighbours walks together, with a bit
for each that is still in the branch, and the tests of its rays overlap in the CPU.
"""

from typing import Any

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Ints, Static, can_prefetch, func, in_runs_of, qd, simd_kernel
from vitriol.core.maths import triple
from vitriol.numerics.simd.lane_maths import vmax, vmin
from vitriol.numerics.simd.lanes import unsigned
from vitriol.numerics.simd.rows import broadcast, prefetch_ints
from vitriol.numerics.simd.vectors import reduce_row, vadd
from vitriol.render.rays.heap import (
    BvhNode,
    Face,
    Leaf,
    LeafLink,
    LeafRows,
    SphereRecord,
    number,
    numbers,
    put_number,
    put_vector,
    vector,
)
from vitriol.render.rays.queue import Ray, Rays
from vitriol.render.scene import SceneView
from vitriol.render.surfaces.materials import MaterialColumn


def trace(scene: SceneView, rays: Rays, items: int, each: int, through_liquid: bool) -> None:
    """Trace a batch of `items` that have `each` rays. Those that go `through_liquid` hit only opaque surfaces."""
    # Solids come first, so that a ray's length is known by the time of liquids.
    roots = (scene.solids, scene.liquids) if through_liquid else (scene.everything, -1)
    together = 1 if current_device().is_gpu else int(Ray.PACKET)
    _trace(scene, rays.records, items, each, together, *roots)


@simd_kernel
def _trace(scene: SceneView, rays: Ints, items: int, each: int, together: int, root: int, liquids: int) -> None:
    in_runs_of(8)
    for packet in range(((items + 31) & ~31) * each // together):
        first, members = packet * together, 0
        for k in range(qd.min(together, items - (first >> 5) // each * Ray.PACKET - (first & 31))):
            members |= qd.select(rays[(first + k) * Ray.SIZE + Ray.HIT] == Ray.IDLE, 0, 1) << k
        for turn in range(qd.select(liquids < 0, 1, 2)):
            members = _traverse(scene, rays, first * Ray.SIZE, members, qd.select(turn == 0, root, liquids), turn)


@func
def _traverse(scene: SceneView, rays: Static, first: int, members: int, root: int, passing: int) -> int:
    """Take the rays from `first` that have a bit in `members` through a tree. Return those that have not stopped.

    passing: unless it is 0, they sum up the liquid that they cross, and hit nothing.
    """
    room = qd.static(256 if can_prefetch() else 128)
    links, masks = qd.Vector.zero(qd.i32, room), qd.Vector.zero(qd.i32, room)
    links[0], masks[0] = root, members
    top, live = 1, members
    # Links wait in a short queue while their memory is fetched, which is worth the few that then come out of order.
    queue, taken, done = qd.Vector.zero(qd.i32, 8), 0, 0
    while top > 0 or done < taken:
        while top > 0 and taken - done < qd.select(top < 96, qd.static(4 if can_prefetch() else 1), 1):
            top -= 1
            queue[taken & 3], queue[4 + (taken & 3)] = links[top], masks[top]
            taken, is_leaf = taken + 1, links[top] < 0
            at = unsigned(qd.select(is_leaf, ~links[top] & ~LeafLink.FLAGS, links[top]))
            for line in qd.static(range(7)):
                prefetch_ints(scene.heap, at + 16 * qd.select(is_leaf, line, line & 3))
        link, active = queue[done & 3], queue[4 + (done & 3)] & live
        done += 1
        if link >= 0:
            keys, entering = _boxes_entered(scene.heap, link, rays, first, active)
            # All eight are stored at their ranks, the furthest first, since a loop's length could not be predicted.
            ranks, entered = qd.Vector.zero(qd.i32, 8), reduce_row(qd.select(keys < 0, 0, 1), vadd)
            for k in qd.static(range(8)):
                ranks += qd.select(keys < keys[k], 1, 0)
            for k in qd.static(range(8)):
                links[top + ranks[k]], masks[top + ranks[k]] = scene.heap[link + BvhNode.LINKS + k], entering[k]
            top = qd.min(top + entered, room - 8)
        else:
            while active != 0:
                bit = 31 - qd.math.clz(active)
                active, ray = active ^ 1 << bit, unsigned(first + bit * Ray.SIZE)
                if ~link & LeafLink.SPHERES:
                    _intersect_spheres(scene.heap, ~link, rays, ray)
                else:
                    _intersect_faces(scene, ~link, rays, ray, passing)
                stops = (rays[ray + Ray.ANY_SOLID] != 0) & (rays[ray + Ray.HIT] >= 0)
                live ^= qd.select(stops, 1, 0) << bit
    return live


@func
def _boxes_entered(heap: Static, node: int, rays: Static, first: int, active: int) -> Any:
    """Return for each of a node's boxes a key, which is negative if no ray enters it, and the bits of the rays that do.

    A key is the bits of the least distance to the box, which sort as that does, with its number as the last three.
    """
    sides = [numbers(heap, node + BvhNode.WIDTH * side, 8) for side in qd.static(range(6))]
    nearest, entering, left = broadcast(1e9), qd.Vector.zero(qd.i32, 8), active
    while left != 0:
        bit = 31 - qd.math.clz(left)
        left, ray = left ^ 1 << bit, unsigned(first + bit * Ray.SIZE)
        enter, leave = broadcast(0.0), broadcast(number(rays, ray + Ray.DISTANCE))
        for axis in qd.static(range(3)):
            origin, inverse = number(rays, ray + Ray.ORIGIN + axis), number(rays, ray + Ray.INVERSE + axis)
            low, high = (sides[axis] - origin) * inverse, (sides[3 + axis] - origin) * inverse
            enter, leave = vmax(vmin(low, high), enter), vmin(vmax(low, high), leave)
        entering = entering | qd.select(enter <= leave, 1 << bit, 0)
        nearest = vmin(qd.select(enter <= leave, enter, 1e9), nearest)
    keys = qd.Vector([qd.bit_cast(nearest[k], qd.i32) for k in qd.static(range(8))])
    return qd.select(entering == 0, -8, keys & 0x7FFFFFF8) | qd.Vector([0, 1, 2, 3, 4, 5, 6, 7]), entering


@func
def _lanes_of(link: int, chosen: Static) -> int:
    """Return a bit for each of a leaf's records that is `chosen`."""
    bits = reduce_row(qd.select(chosen, qd.Vector([1, 2, 4, 8, 16, 32, 64, 128]), 0), vadd)
    return bits & (2 << (link & LeafLink.LAST)) - 1


@func
def _intersect_spheres(heap: Static, link: int, rays: Static, ray: int) -> None:
    leaf, direction = link & ~LeafLink.FLAGS, vector(rays, ray + Ray.DIRECTION)
    x, y, z = [numbers(heap, leaf + axis * LeafRows.AXIS, 8) - number(rays, ray + axis) for axis in qd.static(range(3))]
    along, radii = x * direction[0] + y * direction[1] + z * direction[2], numbers(heap, leaf + LeafRows.INTERFACE, 8)
    x, y, z = x - along * direction[0], y - along * direction[1], z - along * direction[2]
    inside = radii * radii - (x * x + y * y + z * z)
    along = along - qd.sqrt(vmax(inside, 0.0))
    along = qd.select(vmin(inside, along) > 0.0, along, 2e9)
    nearest = reduce_row(along, vmin)
    if nearest < number(rays, ray + Ray.DISTANCE):
        lane = 31 - qd.math.clz(_lanes_of(link, along == nearest))
        rays[ray + Ray.HIT] = heap[leaf + LeafRows.FIRST] + lane * SphereRecord.SIZE + Leaf.SPHERES
        rays[ray + Ray.LATE] = 0
        put_number(rays, ray + Ray.DISTANCE, nearest)


@func
def _intersect_faces(scene: SceneView, link: int, rays: Static, ray: int, passing: int) -> None:
    leaf = link & ~LeafLink.FLAGS
    ab, bc, cd, da, ca, slack, ahead = _projected(scene.heap, leaf, rays, ray)
    triangles = _lanes_of(link, vmin(_enclosure(ab, bc, ca) + slack, ahead) >= 0.0)
    if scene.heap[leaf + LeafRows.SIDES] == 4:
        triangles |= _lanes_of(link, vmin(_enclosure(cd, da, -1.0 * ca) + slack, ahead) >= 0.0) << 8
    while triangles != 0:
        bit = 31 - qd.math.clz(triangles)
        triangles, lane, half = triangles ^ 1 << bit, bit & 7, bit >> 3
        second, third = qd.select(half, da[lane], ca[lane]), qd.select(half, -ca[lane], ab[lane])
        area = qd.select(half, cd[lane], bc[lane]) + second + third
        a = _corner(scene.heap, leaf + lane, 0)
        normal = (_corner(scene.heap, leaf + lane, 1 + half) - a).cross(_corner(scene.heap, leaf + lane, 2 + half) - a)
        slope = normal.dot(vector(rays, ray + Ray.DIRECTION))
        if vmin(qd.abs(slope), qd.abs(area)) > slack[lane]:
            # A solid wins against liquid that lies flush with it, or that ends under a pixel short:
            # meshing leaves such a hair of air, which would mirror rays away from a wet floor.
            along, late, interface = normal.dot(a - vector(rays, ray + Ray.ORIGIN)) / slope, 0.0, 0.0
            material = scene.heap[leaf + LeafRows.ELEMENT] * MaterialColumn.SIZE
            if scene.materials[material + MaterialColumn.IOR] > 0.0:
                late, interface = (
                    qd.select(slope > 0.0, 5e-4, 1e-5),
                    number(scene.heap, leaf + LeafRows.INTERFACE + lane),
                )
            if along > 0.0 and along + late < number(rays, ray + Ray.DISTANCE):
                if passing:
                    _cross_liquid(scene.materials, material, rays, ray, along, slope / normal.norm(), interface)
                elif interface == 0.0 or (
                    interface > 0.0 and slope < 0.0
                ):  # Only the way into an unlike liquid counts.
                    rays[ray + Ray.HIT] = scene.heap[leaf + LeafRows.FIRST] + lane * Face.SIZE + half
                    put_number(rays, ray + Ray.DISTANCE, along + late)
                    put_vector(rays, ray + Ray.LATE, qd.Vector([late, second / area, third / area]))


@func
def _corner(heap: Static, lane: int, corner: int) -> Any:
    """Return a corner of the face whose lane in a leaf's first row is at the address `lane`."""
    at = unsigned(lane + corner * LeafRows.WIDTH)
    return qd.Vector([number(heap, at + axis * LeafRows.AXIS) for axis in qd.static(range(3))])


@func
def _cross_liquid(
    materials: Static, material: int, rays: Static, ray: int, along: float, cosine: float, interface: float
) -> None:
    """Add a surface of liquid to a ray's sums. `cosine` is above 0 where it leaves."""
    optical, sums = qd.Vector([0.0, 0.0, 0.0]), qd.Vector([0.0, 1.0, 0.0])
    if rays[ray + Ray.LIQUID] >= 0:
        optical, sums = vector(rays, ray + Ray.OPTICAL), vector(rays, ray + Ray.GLOWING)
    leaving = qd.select(cosine > 0.0, 1.0, -1.0)
    optical += triple(materials, material + MaterialColumn.ABSORPTION) * (leaving * along)
    glowing = sums[0] + leaving * along / materials[material + MaterialColumn.DEPTH]
    # Light that comes aslant from the air is bent or mirrored away.
    clear = sums[1] * qd.select(interface == 0.0, 0.98 - 0.6 * (1.0 - cosine * cosine) ** 4, 1.0)
    put_vector(rays, ray + Ray.OPTICAL, optical)
    put_vector(rays, ray + Ray.GLOWING, qd.Vector([glowing, clear, sums[2] - leaving]))
    rays[ray + Ray.LIQUID] = material


@func
def _projected(heap: Static, leaf: int, rays: Static, ray: int) -> Any:
    """Return rows of twice the signed areas between a ray and quads' four edges, then their diagonals, and the error.

    The last row is negative where a quad is wholly behind the ray's origin.
    Corners are projected along the ray, so neighbouring faces agree on an edge and leave no crack.
    """
    axes = [rays[ray + Ray.AXES + k] for k in qd.static(range(3))]
    x, y, z = [
        [numbers(heap, leaf + axis * LeafRows.AXIS + 8 * k, 8) - number(rays, ray + axis) for k in qd.static(range(4))]
        for axis in qd.static(axes)
    ]
    u = [x[k] - z[k] * number(rays, ray + Ray.SHEAR) for k in qd.static(range(4))]
    v = [y[k] - z[k] * number(rays, ray + Ray.SHEAR + 1) for k in qd.static(range(4))]
    ab, bc, cd, da = [u[k] * v[(k + 1) % 4] - v[k] * u[(k + 1) % 4] for k in qd.static(range(4))]
    way = number(rays, ray + Ray.DIRECTION + axes[2])
    ahead = vmax(vmax(way * z[0], way * z[1]), vmax(way * z[2], way * z[3]))
    slack = 1e-7 * (u[0] * u[0] + v[0] * v[0] + u[1] * u[1] + v[1] * v[1])
    return ab, bc, cd, da, u[2] * v[0] - v[2] * u[0], slack, ahead


@func
def _enclosure(first: Static, second: Static, third: Static) -> Any:
    """Return a row that is negative unless three rows of areas have one sign."""
    a, b, c = first, second, third
    return vmax(vmin(vmin(a, b), c), -1.0 * vmax(vmax(a, b), c))
