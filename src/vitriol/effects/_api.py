"""The public names of `vitriol.effects`. The `as` tells type checkers that each is exported."""

from vitriol.effects.acid.collapse import Collapse as Collapse
from vitriol.effects.acid.effect import Acid as Acid
from vitriol.effects.build import Build as Build
from vitriol.effects.effect import Effect as Effect
from vitriol.effects.fire.effect import Fire as Fire
from vitriol.effects.fuel.effect import Fuel as Fuel
from vitriol.effects.lava.effect import Lava as Lava
from vitriol.effects.melting.effect import Melting as Melting
from vitriol.effects.scenes.parts import Locator as Locator
from vitriol.effects.scenes.parts import SceneCurve as SceneCurve
from vitriol.effects.scenes.parts import ScenePart as ScenePart
from vitriol.effects.scenes.scene import Scene as Scene
from vitriol.effects.setup import Setup as Setup
from vitriol.effects.setup import Voxelised as Voxelised
from vitriol.effects.sources.settings import Jet as Jet
from vitriol.effects.sources.settings import Pool as Pool
from vitriol.effects.spills.sand import Sand as Sand
from vitriol.effects.spills.water import Water as Water
