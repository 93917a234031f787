"""McCaffrey's gas burner (NBSIR 79-1910), against his centreline speeds and the laws of flame height and puffing."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import welch

import vitriol as vt
from validation.results import GRAVITY, Curve, Figure, Plot, Result, watch

SIDE, KILOWATTS, RADIATED = 0.3, 33.0, 0.25  # The middle one of his five fires, and the share that it radiated.
DIAMETER = 2 * SIDE / np.sqrt(np.pi)  # Of a circle with the burner's area.
HESKESTAD = DIAMETER * (3.7 * (KILOWATTS / (1.2 * 293 * GRAVITY**0.5 * DIAMETER**2.5)) ** 0.4 - 1.02)
PUFFING = 1.5 / np.sqrt(DIAMETER)
SCALED = np.arange(4, 41) / 100  # Heights over Q^(2/5), in m/kW^(2/5). The plume starts at 0.2.
HEIGHTS = SCALED * KILOWATTS**0.4
MCCAFFREY = KILOWATTS**0.2 * np.select(
    [SCALED < 0.08, SCALED <= 0.2], [6.84 * SCALED**0.5, 1.93], 1.12 * SCALED ** (-1 / 3)
)
# With air's heat capacity at 293 K, a flame of the right temperature holds 70% of methane's energy.
FULL_POWER = round((1 - RADIATED) / 0.7, 2)
_SAMPLES_A_SECOND, _SETTLING = 24, 2


@dataclass
class Watched:
    """A `Burn` that keeps the vapour before and after its last step."""

    burn: vt.Burn
    vapour: tuple[vt.Field, ...] = ()

    def __call__(self, world: vt.World, clock: vt.Clock) -> None:
        before = world.gas(self.burn.gas).field("vapour")
        self.burn(world, clock)
        self.vapour = before, world.gas(self.burn.gas).field("vapour")

    def tip(self) -> float:
        """Return the height, in metres, under which 99% of the last step's heat was released."""
        before, after = self.vapour
        heights = before.positions()[:, 1]
        burnt = (before.values - after.values)[-len(heights) :]
        return float(np.quantile(heights[burnt > 0], 0.99, weights=burnt[burnt > 0], method="inverted_cdf"))


def burner(cells: int, heat: float) -> tuple[vt.Simulation, Watched]:
    """Return the fire, with `cells` along the burner's side and no added swirl, turbulence or flicker."""
    gas = vt.Gas(SIDE / cells, fuel="methane")
    bed = vt.Box((-SIDE / 2, 0, -SIDE / 2), (SIDE / 2, gas.cell, SIDE / 2))
    burn = Watched(vt.Burn("gas", ignition=0, heat=heat))
    steps: list[vt.Operator] = [
        vt.Inject("gas", bed, fuel=1000 * KILOWATTS / gas.fuel.energy),
        vt.Inject("gas", vt.Sphere((0.07, 0.03, 0.03), 0.06), temperature=900, stop=0.2),  # A match, off centre.
        burn,
        vt.Buoyancy("gas"),
        vt.Flow("gas", limit=vt.Box((-0.45, 0, -0.45), (0.45, HEIGHTS[-1] + 0.05, 0.45)), mixing=1),
    ]
    return vt.Simulation(vt.World(gas=gas, floor=vt.Walls.floor()), steps), burn


def observe(cells: int, times: np.ndarray, heat: float = 1 - RADIATED) -> np.ndarray:
    """Return at each time the flame's tip, and the upward speed on the axis at half a diameter and at `HEIGHTS`."""
    simulation, burn = burner(cells, heat)
    gas, axis = simulation.world.gas("gas"), np.outer([DIAMETER / 2, *HEIGHTS], [0, 1, 0])
    return watch(simulation, times, lambda: [burn.tip(), *gas.velocity_at(axis)[:, 1]])


def fire(cells: int, seconds: float = 6, heat: float = 1 - RADIATED) -> Result:
    """Let the fire settle, and then watch it for some seconds. `heat` is `Burn`'s."""
    times = np.arange(1, round(_SAMPLES_A_SECOND * (_SETTLING + seconds)) + 1) / _SAMPLES_A_SECOND
    seen = observe(cells, times, heat)[times > _SETTLING]
    tips, pulse, speeds = np.sort(seen[:, 0]) / HESKESTAD, seen[:, 1], seen[:, 2:].mean(0)
    hertz, power = welch(pulse, _SAMPLES_A_SECOND, nperseg=min(len(pulse), 4 * _SAMPLES_A_SECOND), nfft=1024)
    plume, upright = SCALED >= 0.2, np.array([0.0, 1.0])
    figures = [
        Figure("Fire: flame height over Heskestad's", float(np.median(tips)), 0.8, 1.5, ".2f"),
        Figure.worst_error("Fire: puffing", hertz[power.argmax()], PUFFING, 0.2),
        Figure.worst_error("Fire: speed in the plume", speeds[plume], MCCAFFREY[plume], 0.25),
        Figure.worst_error("Fire: speed in the flame", speeds[~plume], MCCAFFREY[~plume], 0.25),
    ]
    reach = Curve("", tips, np.linspace(1, 0, len(tips)))
    spectrum = Curve("", hertz[hertz < 8], power[hertz < 8] / power.max())
    plots = [
        Plot(
            "Flame height", "Height over Heskestad's", "Intermittency", [reach], Curve("Heskestad", np.ones(2), upright)
        ),
        Plot("Puffing", "Hz", "Power over its peak", [spectrum], Curve("1.5 / √D", np.full(2, PUFFING), upright)),
        Plot(
            "Mean speed on the axis",
            "Height, m",
            "m/s",
            [Curve("", HEIGHTS, speeds)],
            Curve("McCaffrey", HEIGHTS, MCCAFFREY),
            0.25,
        ),
    ]
    return Result(figures, plots)
