"""Parting the sources of one effect into regions that can never meet, each of which is then a simulation of its own.

This is how Aubel and Ong (2020) ran their acid. In any doubt, sources stay together.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from vitriol.core.boxes import bounds_of, grown, overlaps
from vitriol.effects.effect import Poured
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.meetings.member import PouredMember
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.spills.limits import FILM, pouring_seconds
from vitriol.numerics.mesh_query import area_vectors
from vitriol.sim.region import as_list

_LEAST_APART = 0.2  # In sizes. Each region's extent reaches at least so far beyond its sources.
_LEVEL = 1e-4  # The slope, and the share of a part's width, that count as none.


def regions(meeting: Meeting) -> list[Meeting]:
    """Return a meeting for each region of a lone effect, in the order of their first sources, or else just this one.

    A free body or a character could carry liquid anywhere, so an effect that has one is not parted.
    """
    whole, effect = meeting.members[0], meeting.members[0].effect
    if len(meeting.members) > 1 or meeting.bodies or whole.travel:
        return [meeting]
    if not (isinstance(whole, PouredMember) and isinstance(effect, Poured) and effect.has_regions):
        return [meeting]
    sources, size = as_list(effect.sources), whole.scale.size
    places = [*(bounds_of([arc]) for arc in whole.pouring.arcs), *whole.pouring.pool_boxes]
    if len(sources) < 2 or not _groups([grown(box, _LEAST_APART * size) for box in places], []).any():
        return [meeting]  # Most effects end here, with no jet aimed again.

    def region(numbers: Sequence[int]) -> Meeting:
        own = replace(effect, sources=[sources[n] for n in numbers])
        member = own.member(own.checked_in(whole.scene.at_size(size)))
        assert member is not None
        return Meeting([member], {})

    links = [part.swept_bounds for part in whole.scene.near(whole.reach) if not _is_ground(part, size)]
    groups = [[n] for n in range(len(sources))]
    while len(groups) > 1:  # Sources that are joined reach further together, and may then meet others.
        found = [region(each) for each in groups]
        labels = _groups([_extent(each) for each in found], links)
        if len(set(labels)) == len(groups):
            return found
        groups = [
            sorted(n for each in compress(groups, labels == label) for n in each) for label in dict.fromkeys(labels)
        ]
    return [meeting]


def _extent(region: Meeting) -> np.ndarray:
    """Return the box round all that a region's liquid could cover, that it damages, and that its gases keep to."""
    (member,) = region.members
    assert isinstance(member, PouredMember)
    boxes, pouring = [member.extent, *(part.swept_bounds for part in region.parts)], member.pouring
    if member.extent is member.reach:  # It is not held in its pools.
        lasting = ((each.flow, each.stop - each.start) for each in pouring.all_streams)
        jetted = sum(flow * (pouring_seconds(pouring) if math.isinf(lasts) else lasts) for flow, lasts in lasting)
        radius = math.sqrt((member.volume - member.jetted + jetted) / (math.pi * FILM * member.scale.size))
        boxes.append(grown(bounds_of([pouring.landings]), (radius, 0, radius)))
    if region.parts:
        boxes.append(member.air.limit.bounds)
    return bounds_of(boxes)


def _groups(boxes: Sequence[np.ndarray], links: Sequence[np.ndarray]) -> np.ndarray:
    """Label the boxes that overlap, directly or through others or through `links`, with the number of the first.

    They are seen from above, since liquid and pieces fall, and gases rise.
    """
    flat = np.reshape([*boxes, *(grown(box, 0.01 * np.ptp(box, axis=0).max()) for box in links)], (-1, 2, 3))[..., ::2]
    labels = np.full(len(flat), -1)
    for first in range(len(boxes)):
        reached = [first] if labels[first] < 0 else []
        labels[reached] = first
        while reached:
            labels[new := np.flatnonzero(overlaps(flat, flat[reached.pop()]) & (labels < 0))] = first
            reached += new.tolist()
    return labels[: len(boxes)]


def _is_ground(part: ScenePart, size: float) -> bool:
    """Say whether a part is a wide and level sheet or slab that is still. Any other might lead liquid far."""
    width, height, depth = np.ptp(part.bounds, axis=0)
    if part.poses or part.deforming or min(width, depth) < max(2 * height, size):
        return False
    corners = part.mesh.world_points[part.mesh.triangulated().faces]
    areas = area_vectors(corners)
    lying = np.abs(areas[:, 1]) > _LEVEL * np.linalg.norm(areas, axis=1)
    heights = corners[lying, :, 1]
    on_top, below = (np.abs(heights - part.bounds[end, 1]).max(1) <= _LEVEL * min(width, depth) for end in (1, 0))
    covered = np.abs(areas[lying, 1])[on_top].sum()
    return bool((on_top | below).all() and covered > 0.75 * width * depth)  # The rim of a trough covers less.
