"""Which effects meet, and what they then have in common."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, overload

import numpy as np

from vitriol.core.boxes import bounds_of, grown, overlaps
from vitriol.core.text import unused
from vitriol.effects.bodies.sizes import Bodies, body_cell, courses, refined
from vitriol.effects.bodies.supports import loads_on
from vitriol.effects.fire.air import Flames, common_air
from vitriol.effects.fire.burning import BurningParts
from vitriol.effects.heat.runoff import runoffs
from vitriol.effects.meetings.member import Member
from vitriol.effects.meetings.voxel_sizes import collider_cell, liquid_cell, set_cell
from vitriol.effects.scenes.colliders import anchors, colliders, grounded, inner_parts, voxelised
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.rooms import holds
from vitriol.effects.scenes.travel import rest_of_characters
from vitriol.geometry.shapes import Box
from vitriol.shading.looks.substances import Substance
from vitriol.sim.masks import near
from vitriol.sim.where import Where


class Meeting:
    """Effects that share one live world. A lone effect is a meeting of one.

    members: one for each effect, and then one for the melt of each substance that they thaw.
    reach: the box that all its liquids keep to, in which solids are voxelised. cell: the liquids' voxel size.
    names: of each member's liquid in the world.
    damaged: by member, the parts that it eats, melts or burns, each with its substance as that member meets it.
    set_name: of the one solid that holds those parts.
    bodies: the parts of each free body that it reaches, by path.
    """

    def __init__(self, members: Sequence[Member], bodies: Bodies) -> None:
        self.bodies, self.is_shared, self.cell = bodies, len(members) > 1, liquid_cell(members)
        self.members = members = [*members, *runoffs(members, bounds_of([each.reach for each in members]))]
        self.scene = members[0].scene.with_open_air([box for each in members for box in each.scene.open_air])
        self.reach = bounds_of([each.reach for each in members])
        if bodies and (filled := sum(each.volume / each.most_cells for each in members if each.liquid is not None)):
            self.cell = refined(self.scene, bodies, self.cell, math.cbrt(filled))
        self.set_name = "set" if self.is_shared else members[0].set_name
        self.damaged = {each: each.damages(self.reach) for each in members}
        self.names: dict[Member, str] = {}
        for each in members:
            if each.liquid is not None and each.substance is not None:
                wanted = each.substance.name if self.is_shared else each.liquid
                self.names[each] = unused(wanted, self.names.values())

    @functools.cached_property
    def parts(self) -> dict[ScenePart, Substance | None]:
        """The parts of the set. Each has its own substance, unless all that damage it meet it as another.

        It has the whole of a free body or a character that is damaged, the parts that lie inside damaged ones, and
        those that only damaged ones hold up.
        """
        found: dict[ScenePart, Substance | None] = {}
        for parts in self.damaged.values():
            found |= {part: each for part, each in parts.items() if part not in found or each == part.substance}
        supports = [p for p in found if not (p.body or p.poses or p.deforming) and holds(self.reach, p.bounds)]
        loads = [  # The ground itself stays, and so does what is on it.
            load.parts
            for load in loads_on(self.scene, supports)
            if not anchors(self.scene, [load.support], self.cell, self.reach)
        ]
        riding = [part for parts in loads if all(holds(self.reach, part.bounds) for part in parts) for part in parts]
        riding += [part for parts in self.bodies.values() if not found.keys().isdisjoint(parts) for part in parts]
        others = [part for part in self.scene.near(self.reach) if part not in found and not part.body]
        riding += inner_parts(self.scene, list(found), others)
        riding += rest_of_characters(self.scene, list(found))
        return found | {part: part.substance for part in riding if part not in found}

    @functools.cached_property
    def buried(self) -> set[ScenePart]:
        """The parts of the set that lie inside another, of another substance."""
        parts = list(self.parts) if len({part.substance for part in self.parts}) > 1 else []
        inner = inner_parts(self.scene, parts, parts)
        return {part for part, hosts in inner.items() if all(host.substance != part.substance for host in hosts)}

    @functools.cached_property
    def bodies_in(self) -> dict[str, Bodies]:
        """The free bodies of each solid that has any. Those that nothing damages need no meshing, and are apart."""
        found: dict[str, dict[str, Sequence[ScenePart]]] = {}
        for path, parts in self.bodies.items():
            found.setdefault(self.set_name if parts[0] in self.parts else "bodies", {})[path] = parts
        return dict(found)

    @functools.cached_property
    def collider_cell(self) -> float:
        """The voxel size of the colliders, in metres."""
        return collider_cell(self.members, self.cell)

    @functools.cached_property
    def set_cell(self) -> float:
        """The voxel size of the set, in metres."""
        if not self.is_shared:
            return self.members[0].set_share * self.cell
        damaging = [each for each in self.members if self.damaged[each]] or self.members
        return set_cell(damaging, self.cell, list(self.parts), self.reach)

    @functools.cached_property
    def solids(self) -> dict[str, Any]:
        """The set and the other free "bodies", if there are any, and the colliders, by name."""
        found, cell = {}, self.collider_cell
        if self.parts:
            air = [box for each in self.members for box in each.open_air]
            substances = {part.name: each for part, each in self.parts.items() if each is not None}
            whole = voxelised(list(self.parts), self.set_cell, self.reach, air)
            inert = [p for p, each in self.parts.items() if not each and not any(p in e for e in self.damaged.values())]
            found[self.set_name] = replace(whole, substances=substances, erodibility={p.name: 0.0 for p in inert})
        if bodies := self.bodies_in.get("bodies"):
            parts = [part for each in bodies.values() for part in each]
            found["bodies"] = voxelised(parts, body_cell(self.scene, bodies, 12, min(cell, self.cell / 2)), self.reach)
        if any(each.hardens for each in self.members):
            return grounded(self.scene, cell, self.reach, list(self.parts), 2 * self.cell) | found
        return found | colliders(self.scene, cell, self.reach, list(self.parts))

    @overload
    def outside_pools(self) -> Where | None: ...
    @overload
    def outside_pools(self, where: Where) -> Where: ...
    def outside_pools(self, where: Where | None = None) -> Where | None:
        """Return a mask less the pools that are held, up to where they may rise.

        The adhesion and eddies that shape a film or a jet would keep deep liquid churning.
        """
        boxes = [box for each in self.members for box in each.held_pools]
        jetted = sum(each.jetted for each in self.members)
        for box in boxes:
            low, high = grown(box, 3 * self.cell)
            high[1] += min(jetted / np.prod((high - low)[::2]), high[1] - low[1])
            outside = ~near(Box(low.tolist(), high.tolist()))
            where = outside if where is None else where & outside
        return where

    def erodibility(self, member: Member) -> dict[str, float | list[float]]:
        """Return how fast a member eats each of the set's assets, where that is not as the set itself says."""
        found: dict[str, float | list[float]] = {}
        for part, stated in self.parts.items():
            met = self.damaged[member].get(part)
            rates = [layer.erodibility for layer in met.layers] if met else [0.0]
            if rates != ([layer.erodibility for layer in stated.layers] if stated else [1]):
                found[part.name] = rates if len(rates) > 1 else rates[0]
        return found

    @functools.cached_property
    def burning(self) -> dict[Member, BurningParts]:
        """The fires that its members set on parts."""
        return {each: fire for each in self.members if (fire := each.burning(self)) is not None}

    @functools.cached_property
    def flames(self) -> Flames | None:
        """Its one "gas", if anything burns: that of its leading fire, with room for them all."""
        found = [flames for each in self.members if (flames := each.flames(self)) is not None]
        found.sort(key=lambda flames: (-flames.rank, -flames.air.scale.size))
        return replace(found[0], air=common_air([each.air for each in found])) if found else None

    @property
    def frame(self) -> float:
        """The seconds from one frame to the next."""
        return self.scene.take.frame_duration

    @property
    def has_live_marks(self) -> bool:
        """Whether marks are made in the live pass. A lone liquid's are not, unless they feed its own flames."""
        return self.is_shared or self.members[0].liquid is None or (self.members[0].has_flame and bool(self.burning))

    @property
    def has_live_gas(self) -> bool:
        """Whether it has flames, and they are in the live pass."""
        meets_liquid = self.has_live_marks and bool(self.names)
        return self.flames is not None and (meets_liquid or any(each.has_flame for each in self.members))


def meetings(members: Sequence[Member]) -> list[Meeting]:
    """Group the members whose reaches overlap, directly or through others, with the free bodies that they reach."""
    bodies, count = members[0].scene.bodies if members else {}, len(members)
    if count < 2 and not bodies:
        return [Meeting([each], {}) for each in members]
    from scipy.sparse.csgraph import connected_components

    lowest = min(each.reach[0, 1] for each in members)
    swept = [grown(box, 0.05 * np.ptp(box, axis=0).min()) for box in courses(members[0].scene, bodies, lowest)]
    boxes = np.array([*(each.extent for each in members), *swept])
    links, groups = np.array([overlaps(boxes, box) for box in boxes]), np.arange(len(boxes))
    for _ in range(count + 1):  # A meeting's reach is the box round its members', and may take in more bodies.
        for n in range(count):
            reach = bounds_of([each.reach for each in compress(members, groups == groups[n])])
            links[n, count:] |= overlaps(boxes[count:], reach)
        groups = connected_components(links)[1]
    return [
        Meeting(list(compress(members, groups == group)), dict(compress(bodies.items(), groups[count:] == group)))
        for group in dict.fromkeys(groups[:count])
    ]
