"""The wet maps of all that a meeting's liquids touch and do not damage."""

from vitriol.effects.build import Build
from vitriol.effects.meetings.meeting import Meeting
from vitriol.effects.setup import Setup
from vitriol.effects.wetting import add_wetting
from vitriol.shading.wet_material import WetMaterial
from vitriol.shot.clips import Clip

_ACID = WetMaterial((0.48, 0.6, 0.34))


def add_wetness(meeting: Meeting, live: Clip, setup: Setup, build: Build) -> None:
    """Add the pass "wetting", if any member wets. `setup` is the live pass's, after the user's edits."""
    if not (wetting := {name: each for each, name in meeting.names.items() if each.drying and name in setup.elements}):
        return
    free = [part for parts in meeting.bodies.values() for part in parts]
    parts = [part for part in dict.fromkeys([*meeting.scene.near(meeting.reach), *free]) if part not in meeting.parts]
    floor = "ground" if "ground" in meeting.solids else "floor"
    drying = max(each.drying for each in wetting.values())
    look = _ACID if all(each.corrodes for each in wetting.values()) else WetMaterial()
    add_wetting(build, live, setup, list(wetting), parts, floor, meeting.reach, meeting.cell, drying, look)
