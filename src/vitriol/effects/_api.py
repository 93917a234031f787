"""The public names of `vitriol.effects`. The `as` tells type checkers that each is exported."""

from vitriol.effects.acid import Acid as Acid
from vitriol.effects.build import Build as Build
from vitriol.effects.collapse import Collapse as Collapse
from vitriol.effects.effect import Effect as Effect
from vitriol.effects.fire import Fire as Fire
from vitriol.effects.fuel import Fuel as Fuel
from vitriol.effects.lava import Lava as Lava
from vitriol.effects.melting import Melting as Melting
from vitriol.effects.parts import Locator as Locator
from vitriol.effects.parts import SceneCurve as SceneCurve
from vitriol.effects.parts import ScenePart as ScenePart
from vitriol.effects.sand import Sand as Sand
from vitriol.effects.scene import Scene as Scene
from vitriol.effects.setup import Setup as Setup
from vitriol.effects.setup import Voxelised as Voxelised
from vitriol.effects.sources import Jet as Jet
from vitriol.effects.sources import Pool as Pool
from vitriol.effects.water import Water as Water
