"""The wet maps of all that a meeting's liquids touch and do not damage."""

from vitriol.core.remeshed import Remeshed
from vitriol.effects.build import Build
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.setup import Setup, Voxelised
from vitriol.effects.wetness import WET, BodyMotion, WetSurface, Wetted
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.wet_material import WetMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.replay import Replay
from vitriol.sim.solids.wet import Wet

_ACID = WetMaterial((0.48, 0.6, 0.34))


def add_wetness(meeting: Meeting, live: Clip, setup: Setup, build: Build) -> None:
    """Add the pass "wetting". `setup` is the live pass's, after the user's edits, which may rename its solids."""
    wetting = {name: each for each, name in meeting.names.items() if each.drying and name in setup.elements}
    holders = {
        part: name
        for name, solid in setup.elements.items()
        if isinstance(solid, Voxelised) and isinstance(solid.shapes, dict)
        for part in solid.shapes
    }
    groups: dict[str, list[str]] = {WET: ["floor"]} if "floor" in setup.elements else {}
    groups |= {WET: ["ground"]} if "ground" in meeting.solids and "ground" in setup.elements else {}
    surfaces, free = [], [part for parts in meeting.bodies.values() for part in parts]
    for part in dict.fromkeys([*meeting.scene.near(meeting.reach), *free]):
        solid = f"character_{part.name}" if part.deforming else holders.get(part.name, "")
        if part in meeting.parts or solid not in setup.elements or isinstance(part.deforming, Remeshed):
            continue
        motion = BodyMotion(live, solid, part.body) if part.body else part.deforming or part.poses
        marks = WET if motion is None else f"{WET}_{solid}"
        groups[marks] = list(dict.fromkeys([*groups.get(marks, ()), solid]))
        surfaces.append(WetSurface(marks, part.deforming.mesh if part.deforming else part.mesh, motion))
    if not (wetting and groups):
        return
    drying = max(each.drying for each in wetting.values())
    replay = Replay(live, *wetting, *(solid for solids in groups.values() for solid in solids))
    steps = [Wet(marks, list(wetting), solids, drying) for marks, solids in groups.items()]
    clip = build.simulate("wetting", Setup({marks: Marks(meeting.cell) for marks in groups}, [replay, *steps]))
    look = _ACID if all(each.corrodes for each in wetting.values()) else WetMaterial()
    build.wetted.append(Wetted(clip, surfaces, WET in groups, meeting.reach, look))
