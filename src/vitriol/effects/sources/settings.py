"""Where an effect's liquid comes from, as an artist states it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, TypeAlias

from vitriol.core.errors import VitriolError
from vitriol.core.tracks import Number, Track, keyed_values
from vitriol.effects.scenes.parts import Locator, SceneCurve, ScenePart
from vitriol.effects.settings import VECTOR, Mask, Point, Settings
from vitriol.shot.parameters import Range


@dataclass(frozen=True, eq=False)
class Jet(Settings):
    """A stream from a locator or a point, a curtain from a curve, or a shower from a mesh. Any of them may move.

    What is left out follows the effect, and the size of what the jet hits.
    """

    origin: Annotated[str | Locator | SceneCurve | ScenePart | Point | Track, "A prim, its path, or a point."]
    at: Annotated[
        str | Locator | Point | Track | None,
        "A path, a pattern or a point, to hit under gravity. Without it, the jet goes along its direction.",
    ] = None
    _: KW_ONLY
    radius: Annotated[Number | None, "Of the stream, in metres.", Range(0, 1e4)] = None
    speed: Annotated[Number | None, "As it leaves, in m/s.", Range(0, 1e4)] = None
    start: Annotated[float, "When it begins, in seconds from the shot's time zero.", Range(-600, 1e6)] = 0.0
    stop: Annotated[float | None, "When it ends, likewise.", Range(-600)] = None
    direction: Annotated[
        Point | Track | None,
        "Which way it goes. By default along a locator's -Z or a mesh's normals, or else down.",
        VECTOR,
    ] = None
    bursts: Annotated[int | None, "How many separate spits it comes in.", Range(1, 1000)] = None
    wander: Annotated[float | None, "How far its aim strays over a prim; 0 keeps to one spot.", Range(0, 2)] = None
    roughness: Annotated[float | None, "How much it surges and sprays; 0 is a smooth stream.", Range(0, 2)] = None
    fan: Annotated[Number | None, "How far a smooth stream's edge fans out, in degrees.", Range(0, 80)] = None
    stretch: Annotated[float, "How many times wider than `radius` a smooth stream is: a lip.", Range(1, 1e4)] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop is not None and self.stop <= self.start:
            raise VitriolError(f"A jet's stop is {self.stop:g} and its start {self.start:g}; make the stop later.")
        if self.radius is not None and max(keyed_values(self.radius)) < 1e-6:
            raise VitriolError("A jet's radius is next to 0 throughout; widen it, or leave it out.")
        if self.at is not None and self.direction is not None:
            raise VitriolError("A jet has both at and direction; give one.")
        if self.roughness and (self.fan is not None or self.stretch > 1):
            raise VitriolError("A jet's fan and stretch are for a smooth stream; leave them or its roughness out.")


@dataclass(frozen=True, eq=False)
class Pool(Settings):
    """A shape that starts full. If it is a part of the scene, that is hidden."""

    shape: Annotated[Mask, "A path, a pattern, a shape or a mesh."]
    _: KW_ONLY
    start: Annotated[float, "When it fills, in seconds from the shot's time zero.", Range(-600, 1e6)] = 0.0
    velocity: Annotated[Point, "What it starts with, in m/s.", VECTOR] = (0.0, 0.0, 0.0)
    trim: Annotated[bool, "Leave out the slivers of it that poke through a vessel's walls."] = True


Sources: TypeAlias = Jet | Pool | Sequence[Jet | Pool]
