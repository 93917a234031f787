"""The pass that keeps wet maps on the set of an effect's simulation."""

from collections.abc import Iterable, Sequence

import numpy as np

from vitriol.core.remeshed import Remeshed
from vitriol.effects.build import Build
from vitriol.effects.scenes.parts import ScenePart
from vitriol.effects.setup import Setup, Voxelised
from vitriol.effects.wetness import WET, BodyMotion, WetSurface, Wetted
from vitriol.geometry.solids.marks import Marks
from vitriol.shading.wet_material import WetMaterial
from vitriol.shot.clips import Clip
from vitriol.sim.replay import Replay
from vitriol.sim.solids.wet import Wet


def add_wetting(
    build: Build, live: Clip, setup: Setup, by: Sequence[str], parts: Iterable[ScenePart], floor: str,
    reach: np.ndarray, cell: float, drying: float, look: WetMaterial,
) -> None:  # fmt: skip
    """Add the pass "wetting", in which the liquids or swarms `by` wet those `parts` that `live` has as solids.

    setup: the live pass's, after the user's edits, which may rename its solids.
    floor: the name of the element that holds the floor, if there is one.
    """
    holders = {
        part: name
        for name, solid in setup.elements.items()
        if isinstance(solid, Voxelised) and isinstance(solid.shapes, dict)
        for part in solid.shapes
    }
    groups: dict[str, list[str]] = {WET: [floor]} if floor in setup.elements else {}
    surfaces = []
    for part in parts:
        solid = f"character_{part.name}" if part.deforming else holders.get(part.name, "")
        if solid not in setup.elements or isinstance(part.deforming, Remeshed):
            continue
        motion = BodyMotion(live, solid, part.body) if part.body else part.deforming or part.poses
        marks = WET if motion is None else f"{WET}_{solid}"
        groups[marks] = list(dict.fromkeys([*groups.get(marks, ()), solid]))
        surfaces.append(WetSurface(marks, part.deforming.mesh if part.deforming else part.mesh, motion))
    if not groups:
        return
    replay = Replay(live, *by, *(solid for solids in groups.values() for solid in solids))
    steps = [Wet(marks, list(by), solids, drying) for marks, solids in groups.items()]
    clip = build.simulate("wetting", Setup({marks: Marks(cell) for marks in groups}, [replay, *steps]))
    build.wetted.append([Wetted(clip, surfaces, WET in groups, reach, look)])
