"""Turning effects into passes: one live pass for each meeting, and later ones for what only feeds forward."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from vitriol.core.errors import VitriolError, VitriolWarning, unknown
from vitriol.effects.bodies.freeing import freed
from vitriol.effects.bodies.passes import fall, framing, with_bodies
from vitriol.effects.bodies.sizes import Bodies
from vitriol.effects.build import Build, Moved
from vitriol.effects.combining import combined_builds
from vitriol.effects.damage import Damage
from vitriol.effects.effect import Effect, Poured
from vitriol.effects.fire.reactions import with_heat
from vitriol.effects.heat.runoff import Runoff
from vitriol.effects.meetings.gases import add_flames, add_steam
from vitriol.effects.meetings.meeting import Meeting, meetings
from vitriol.effects.meetings.reactions import reactions
from vitriol.effects.meetings.regions import regions
from vitriol.effects.meetings.share import Share, merged
from vitriol.effects.meetings.surfaces import add_surfaces
from vitriol.effects.meetings.wetness import add_wetness
from vitriol.effects.meetings.whitewater import add_whitewater
from vitriol.effects.scenes.colliders import anchors, surroundings
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.scenes.scene import Scene
from vitriol.effects.setup import Setup
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.materials import Material
from vitriol.shot.clips import Clip, shot_pass
from vitriol.sim.replay import Replay
from vitriol.sim.simulation import Operator
from vitriol.sim.solids.fall import Fall


def built(scene: Scene, given: Sequence[Effect | Build], is_whole: bool = False) -> Build:
    """Return the passes of some effects together. One that is already built meets no other.

    is_whole: whether they are all of the scene's, so that the free bodies which they do not reach fall on their own.
    """
    for each in given:
        if not isinstance(each, Effect | Build):
            raise VitriolError(f"The scene was given a {type(each).__name__}; give effects, such as fx.Acid(jet).")
    effects = [each for each in given if isinstance(each, Effect)]
    kept = [e for each in given if (e := each.among(scene, effects) if isinstance(each, Effect) else each) is not None]
    scene = scene.without(p for each in kept for p in (each.takes(scene) if isinstance(each, Effect) else each.taken))
    scene = freed(scene)
    scenes = {each: each.checked_in(scene) for each in kept if isinstance(each, Effect)}
    members = [member for each, own in scenes.items() if (member := each.member(own)) is not None]
    meeting_of = {member.effect: meeting for meeting in meetings(members) for member in meeting.members}
    builds: dict[Effect | Build, Build] = {each: each for each in kept if isinstance(each, Build)}
    for meeting in dict.fromkeys(meeting_of.values()):
        if is_whole and len(parted := regions(meeting)) > 1:  # A build's user reads its clips, which must be whole.
            builds[meeting.members[0].effect] = combined_builds(
                [b for e in parted for b in _meeting_builds(e).values()]
            )
        else:
            builds |= _meeting_builds(meeting).items()
    swarms = [each for each in scenes if each not in meeting_of]
    left = _unmoved(scene, list(builds.values()))
    falling = [fall(scene, left, not kept)] if left and (is_whole or swarms) else []
    moved = [each for build in (*builds.values(), *falling) for each in build.moved]
    replays = [Replay(each.clip, each.solid, suffix=f"_{n + 1}" if n else "") for n, each in enumerate(moved)]
    for each in swarms:
        _warn_of_lost_targets(scene, each, [each])
        builds[each] = replace(_build_for(each, scene), ahead=replays)
        each.build(scenes[each], builds[each])
        _check_edits(each, list(builds[each].setups))
    return Build.joined([*(builds[each] for each in kept), *falling])


def _unmoved(scene: Scene, builds: Sequence[Build]) -> Bodies:
    """Return the free bodies that none of some builds moves, having refused any that two of them do."""
    counts = Counter(path for build in builds for each in build.moved for path in each.bodies)
    for path in (path for path, count in counts.items() if count > 1):
        raise VitriolError(f"Effects that were built apart both move {path}. Build them together, in one scene.build.")
    return {path: parts for path, parts in scene.bodies.items() if path not in counts}


def _build_for(effect: Effect, scene: Scene) -> Build:
    return Build(edits=[effect.edit], taken=effect.takes(scene))


def _meeting_builds(meeting: Meeting) -> dict[Effect, Build]:
    """Return each member's own passes. The first one's also has those that they share."""
    effects = list(dict.fromkeys(member.effect for member in meeting.members))
    common = Build(edits=[effect.edit for effect in effects])
    own = {effect: _build_for(effect, meeting.scene) for effect in effects}
    shares = [((member,), member.share(meeting)) for member in meeting.members] + list(reactions(meeting))
    share = merged(each for _, each in shares)
    share = replace(share, marking=with_heat(meeting, share.marking))

    name, folded = "world" if meeting.is_shared else meeting.members[0].pass_name, _folded(meeting, share)
    pieces = _pieces(meeting, common)
    live = common.simulate(name, _live(meeting, share, pieces), folded)
    common.moved += [Moved(bodies, live, solid) for solid, bodies in meeting.bodies_in.items()]
    marked = _marked(meeting, share, live, common)
    if meeting.parts:
        common.damage.append(_damage(meeting, live, marked))
    if share.steaming:
        steaming = [member for members, each in shares if each.steaming for member in members[:1]]
        add_steam(meeting, steaming or meeting.members, share.steaming, live, pieces is not None, common)
    if meeting.flames is not None:
        add_flames(meeting, share.flaming, live, marked, common, own)

    add_surfaces(meeting, live, own)
    add_wetness(meeting, live, common.setups[name], common)
    add_whitewater(meeting, live, common.setups[name], own)
    for member in meeting.members:
        _warn_of_lost_targets(meeting.scene, member.effect, effects)
        views, earlier = own[member.effect].views, len(own[member.effect].views)
        member.finish(meeting, live, own[member.effect])
        views[earlier:] = [replace(view, travel=view.travel or member.travel) for view in views[earlier:]]
        _check_edits(member.effect, [*common.setups, *folded, *own[member.effect].setups])
    if meeting.bodies and (views := own[effects[0]].views):
        views[0] = framing(views[0], meeting.bodies)
    return own | {effects[0]: Build.joined([common, own[effects[0]]])}


def _folded(meeting: Meeting, share: Share) -> list[str]:
    """Return the passes that a shared world stands for. An edit of one of them is an edit of that."""
    later = ["smoulder"] * bool(share.marking) + ["blaze"] * meeting.has_live_gas
    return [*(member.pass_name for member in meeting.members), *later] if meeting.has_live_marks else []


def _pieces(meeting: Meeting, build: Build) -> Clip | None:
    found = [clip for member in meeting.members if (clip := member.pieces(meeting, build)) is not None]
    if len(found) > 1:
        raise VitriolError("Two effects that meet both have a collapse, and they share one set. Leave one's out.")
    return found[0] if found else None


def _live(meeting: Meeting, share: Share, pieces: Clip | None) -> Setup:
    """Return all that acts on each other, by phase."""
    elements: dict[str, Any] = dict(share.elements)
    free, gravity = list(meeting.bodies_in), (0, -meeting.scene.gravity, 0)
    steps: list[Operator] = [*surroundings(meeting.scene, free, meeting.collider_cell, meeting.reach)] if free else []
    steps += [*share.sources, *share.forces, *share.reactions]
    sheds = any(pieces is None or part.deforming for part in meeting.parts)  # A wreck's fall is already known.
    if meeting.set_name in free or (sheds and share.cuts):
        held = anchors(meeting.scene, [part for part in meeting.parts if not part.body], meeting.cell, meeting.reach)
        steps.append(Fall(meeting.set_name, gravity, held))
    steps += [Fall(solid, gravity) for solid in free if solid != meeting.set_name]
    steps += [*share.solvers, *share.sinks]
    if share.marking and meeting.has_live_marks:
        elements["marks"] = Marks(2 * meeting.set_cell)
        steps += share.marking
    if meeting.flames is not None and meeting.has_live_gas:
        elements["gas"] = meeting.flames.gas
        steps += [*share.flaming, *meeting.flames.steps, meeting.flames.air.flow("gas")]
    elements |= meeting.solids
    if pieces is not None:
        if meshes := {p.name: p.deforming or p.mesh for p in meeting.parts if p.body or p.deforming}:
            pieces = with_bodies(pieces, meshes)
        elements[meeting.set_name] = replace(elements[meeting.set_name], shapes=pieces, motion=None)
    cfl, preroll = min(each.cfl for each in meeting.members), max(each.preroll for each in meeting.members)
    return Setup(elements, steps, cfl, preroll)


def _marked(meeting: Meeting, share: Share, live: Clip, build: Build) -> Clip | None:
    """Return the clip that has the set's "marks"."""
    if not share.marking:
        return meeting.members[0].own_marks(meeting, build)
    if meeting.has_live_marks:
        return live if meeting.is_shared or "smoulder" in build.clips else build.add("smoulder", _marks_of(live))
    steps: list[Operator] = [Replay(live, *meeting.names.values(), *meeting.solids), *share.marking]
    return build.simulate("smoulder", Setup({"marks": Marks(2 * meeting.set_cell)}, steps))


@shot_pass
def _marks_of(live: Clip) -> Callable[[int], dict[str, Marks]]:
    return lambda frame: {"marks": live[frame]["marks"]}


def _damage(meeting: Meeting, live: Clip, marked: Clip | None) -> Damage:
    def look(part: ScenePart, material: Material) -> Material:
        damaging = (member for member in meeting.members if part in meeting.damaged[member])
        first = min(damaging, key=lambda member: not isinstance(member, Runoff), default=None)
        return material if first is None else first.look(meeting, part, material)

    return Damage(list(meeting.parts), live, meeting.set_name, marked, look, meeting.buried)


def _check_edits(effect: Effect, simulations: Sequence[str]) -> None:
    for name in effect.edit.keys() - simulations:
        raise unknown(f"simulation of {type(effect).__name__} to edit:", name, simulations)


def _warn_of_lost_targets(scene: Scene, effect: Effect, met: Sequence[Effect]) -> None:
    """Warn of a jet that is aimed at the liquid of an effect that it does not meet."""
    lost = set(scene.taken).difference(*(each.takes(scene) for each in met))
    jets = effect.jets if isinstance(effect, Poured) else []
    for at in dict.fromkeys(jet.at for jet in jets if isinstance(jet.at, str)):
        if isinstance(named := scene.named(at), list) and lost.issuperset(named):
            message = f"{type(effect).__name__} is aimed at {at}, which is another effect's liquid or melt."
            remedy = "Drops, and effects that are built apart, meet nothing."
            warnings.warn(f"{message} It will pass through. {remedy}", VitriolWarning, stacklevel=2)
