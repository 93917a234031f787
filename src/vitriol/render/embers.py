"""The look of embers."""

from dataclasses import dataclass

from vitriol.core.errors import check_range
from vitriol.core.look import Material
from vitriol.core.record import record
from vitriol.render.patterns import Glow


@record("spark_material")
@dataclass(frozen=True, eq=False)
class SparkMaterial(Material):
    """A material whose particles the preview draws as streaks of their `emission`, however small they are.

    shutter: the seconds of motion that a streak shows. They neither hide nor light anything.
    """

    shutter: float = 1 / 48

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("A spark material's shutter", self.shutter, 0, 10)


def embers(*, glow: float = 1.0, shutter: float = 1 / 48) -> SparkMaterial:
    """Return the look of embers, for particles with a "temperature". Their size is their own radius.

    glow: multiplies their light.
    shutter: the seconds of motion that a streak shows.
    """
    check_range("embers' glow", glow, 0, 1e6)
    return SparkMaterial(
        (0.02, 0.02, 0.02), roughness=1.0, emission=Glow("temperature", 10 * glow, 5.0), shutter=shutter
    )
