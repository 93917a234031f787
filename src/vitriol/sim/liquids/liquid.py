"""A liquid: its particles, its physical properties and its ledger."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.errors import LARGEST, check_positive, check_range
from vitriol.core.internal import internal
from vitriol.core.maths import ROOM_TEMPERATURE
from vitriol.core.particles import BORN, LONG_AGO, Particles
from vitriol.core.record import record
from vitriol.core.rounding import OMITTED, Precision
from vitriol.core.selection import Selection
from vitriol.numerics.liquid.level_set import LiquidGrids
from vitriol.numerics.reductions import least_or
from vitriol.sim.liquids.constraints import Constraint, Constraints
from vitriol.sim.particles.element import ParticleElement

MAX_VISCOSITY = 1e20
MAX_REPOSE = 50.0
SOURCE_THICKNESS = "_source_thickness"
_HEAT_ENTRIES = ("emitted", "added", "present", "drained", "boiled", "melted", "frozen", "lost")
_ROOM = float(np.float32(ROOM_TEMPERATURE))  # As a particle holds it.


@internal(
    "band", "book_heat", "bulk_speed", "constraints", "film", "heat", "heat_ledger", "heat_to_boil",
    "is_granular", "is_viscous", "least_viscosity", "miscible", "particle_capacity", "source_thickness", "stress",
    "temperatures", "viscosities",
)  # fmt: skip
@record("liquid")
class Liquid(ParticleElement):
    """A liquid, as eight FLIP `particles` to a voxel. `cell` is the voxel size, in metres.

    density: in kg/m³.
    viscosity: in Pa·s: 10 for honey, and 1e8 is rigid. A particle's own "viscosity", if above 0, replaces it.
    surface_tension: in N/m: 0.072 for water.
    specific_heat: in J/(kg K). This and the next two are water's by default.
    boils_at, heat_of_vaporisation: in kelvin and J/kg, for `Boil`.
    ignites_at: the kelvin at which heat alone lights its "fuel".
    repose: its angle of repose, in degrees, which makes it granular: 33 for dry sand. It then heaps, and never pulls.
    cohesion: the shear stress that it bears with no pressure, in Pa, as wet sand and mud do. A particle's own
        "cohesion", if above 0, replaces it. With this or `repose`, viscosity acts only where it yields.
    """

    # In metres, as `Carve` and `Contact` last set them. None follows each particle's source.
    film: float | None = 0.0
    band: float | None = None
    bulk_speed: float | None = None  # In m/s, with strikes on solids, if spray may outrun it after the last step.
    heat_ledger: dict[str, float] | None = None  # In joules, once an operator has called `track_heat`.
    specific_heat, boils_at, heat_of_vaporisation, ignites_at = 4186.0, 373.15, 2.256e6, 520.0
    miscible: tuple[str, ...] = ()  # The liquids that `MixLiquids` has joined it with.
    repose, cohesion = 0.0, 0.0
    stress: dict[str, Any] | None = None  # If it is granular, the last step's, from which the next one starts.

    def __init__(
        self,
        cell: float,
        density: float = 1000.0,
        viscosity: float = 0.0,
        surface_tension: float = 0.0,
        *,
        specific_heat: float = specific_heat,
        boils_at: float = boils_at,
        heat_of_vaporisation: float = heat_of_vaporisation,
        ignites_at: float = ignites_at,
        repose: float = repose,
        cohesion: float = cohesion,
    ) -> None:
        check_positive("A liquid's cell", cell)
        check_positive("A liquid's density", density)
        check_range("A liquid's viscosity", viscosity, 0, MAX_VISCOSITY)
        check_range("A liquid's surface_tension", surface_tension, 0, LARGEST)
        check_range("A liquid's repose", repose, 0, MAX_REPOSE)
        check_range("A liquid's cohesion", cohesion, 0, 1e12)
        if repose or cohesion:
            self.repose, self.cohesion = float(repose), float(cohesion)
        thermal = {"specific_heat": specific_heat, "boils_at": boils_at, "ignites_at": ignites_at}
        for name, value in (thermal | {"heat_of_vaporisation": heat_of_vaporisation}).items():
            check_positive(f"A liquid's {name}", value)
            if value != getattr(Liquid, name):  # A default is not stored.
                setattr(self, name, float(value))
        self.cell, self.density = float(cell), float(density)
        self.viscosity, self.surface_tension = float(viscosity), float(surface_tension)
        self.particles = Particles(radius=cell / 4)
        self.ledger = {"emitted": 0.0, "released": 0.0, "drained": 0.0}
        self.fuel_ledger = {"emitted": 0.0, "drained": 0.0}
        self.level_set: LiquidGrids | None = None

    @property
    def constraints(self) -> Constraints:
        """The velocity constraints that operators put on it, and that its solver reads."""
        return Constraints(self.particles)

    @property
    def is_viscous(self) -> bool:
        """Whether it needs the viscosity solve, which also applies constraints."""
        if self.is_granular:
            return False
        return self.viscosity > 0 or "viscosity" in self.particles or any(k in self.constraints for k in Constraint)

    @property
    def is_granular(self) -> bool:
        """Whether it has a yield stress, as sand and mud do."""
        return self.repose > 0 or self.cohesion > 0

    @property
    def particle_mass(self) -> float:
        """The mass that one particle starts with, in kg."""
        return self.density * self.particle_volume

    @property
    def particle_capacity(self) -> float:
        """The heat capacity of one particle, in J/K."""
        return self.specific_heat * self.particle_mass

    @property
    def heat_to_boil(self) -> float:
        """The J/kg that take it from the room's temperature to vapour."""
        return self.heat_of_vaporisation + self.specific_heat * max(self.boils_at - _ROOM, 0)

    @property
    def viscosities(self) -> np.ndarray:
        """Each particle's viscosity, in Pa·s, or one number if none has its own."""
        return self._own_or("viscosity", self.viscosity)

    @property
    def least_viscosity(self) -> float:
        """The lowest viscosity of any particle, in Pa·s."""
        varies = "viscosity" in self.particles and len(self.particles)
        return least_or(self.particles.buffer("viscosity"), self.viscosity) if varies else self.viscosity

    @property
    def source_thickness(self) -> np.ndarray:
        """For each particle, its source's volume over surface area, in metres, or 0 if it had none."""
        if SOURCE_THICKNESS not in self.particles:
            return np.zeros(len(self.particles), np.float32)
        return self.particles.buffer(SOURCE_THICKNESS).read()

    @property
    def fuel(self) -> float:
        """The fuel that its particles hold, in kg."""
        return self._fuel_in(None)

    @property
    def volume(self) -> float:
        """The volume of all particles, in m³."""
        return len(self.particles) * self.particle_volume

    def temperatures(self, chosen: Selection | None = None) -> np.ndarray:
        """Return a float64 copy of the kelvin of some particles, or all. One that was given none is at the room's."""
        if "temperature" not in self.particles:
            return np.full(len(self.particles if chosen is None else chosen), _ROOM)
        kelvin = self._read("temperature", chosen).astype(np.float64)
        return np.where(kelvin == 0, _ROOM, kelvin)

    def heat(self, chosen: Selection | None = None) -> float:
        """Return the joules that some particles, or all, hold above the room's temperature."""
        return float((self.temperatures(chosen) - _ROOM).sum()) * self.particle_capacity

    def book_heat(self, entry: str, joules: float) -> None:
        """Add to an entry of the ledger's "heat_j", if the world has that row."""
        if self.heat_ledger is not None:
            self.heat_ledger[entry] = self.heat_ledger.get(entry, 0.0) + float(joules)

    def add(self, entry: str, positions: np.ndarray, columns: Mapping[str, Any]) -> None:
        """Add particles at positions relative to the origin, and count them in the ledger under `entry`."""
        count = len(self.particles)
        if BORN in columns and BORN not in self.particles:
            self.particles[BORN] = LONG_AGO
        self.particles.add(positions, **({BORN: LONG_AGO} if BORN in self.particles else {}) | dict(columns))
        self.ledger[entry] = self.ledger.get(entry, 0.0) + len(positions) * self.particle_volume
        added = Selection.at(np.arange(count, len(self.particles)), len(self.particles))
        self.fuel_ledger["emitted"] += self._fuel_in(added)
        if self.heat_ledger is not None:
            self.book_heat("emitted", self.heat(added))

    def drain(self, drained: np.ndarray | Selection, entry: str = "drained") -> None:
        """Remove the particles that a boolean array marks, and count them under `entry`."""
        chosen = Selection.flagged(drained)
        self.ledger[entry] = self.ledger.get(entry, 0.0) + len(chosen) * self.particle_volume
        self.fuel_ledger["drained"] += self._fuel_in(chosen)
        if self.heat_ledger is not None:
            self.book_heat(entry if entry in _HEAT_ENTRIES else "drained", self.heat(chosen))
        self.particles.remove(chosen)

    def to_record(self) -> dict[str, Any]:
        stored = super().to_record()
        if self.stress and isinstance(index := self.stress["index"], Buffer):  # A step leaves it on the device.
            pascals = self.stress["pascals"].read().reshape(6, -1)
            stored["stress"] = self.stress | {"index": index.read(), "pascals": pascals}
        return stored

    def roundings(self) -> dict[str, Precision]:
        grids = {"distance": Precision(2**-9), "pascals": OMITTED}  # Of `level_set` and `stress`, and not a user's.
        return super().roundings() | {name: each for name, each in grids.items() if name not in self.particles}

    def ledger_row(self) -> dict[str, float]:
        return self.ledger | {"present": self.volume}

    def shared_rows(self) -> dict[str, Sequence[str]]:
        return {} if self.heat_ledger is None else {"heat_j": _HEAT_ENTRIES}

    def share_of(self, row: str) -> dict[str, float]:
        if row == "heat_j" and self.heat_ledger is not None:
            return self.heat_ledger | {"present": self.heat()}
        if row != "fuel_kg":
            return {}
        return {"emitted": self.fuel_ledger["emitted"], "liquid": self.fuel, "outflow": self.fuel_ledger["drained"]}

    def voxel_size(self) -> float:
        return self.cell

    def usual_solver(self) -> str:
        return "Flip"

    def estimate(self, estimator: Any) -> None:
        estimator.add_particles(self)

    def _own_or(self, column: str, usual: float) -> np.ndarray:
        own = self.particles.buffer(column).read() if column in self.particles else np.float32(0)
        return np.where(own > 0, own, np.float32(usual))

    def _fuel_in(self, chosen: Selection | None) -> float:
        if "fuel" not in self.particles:
            return 0.0
        return float(self._read("fuel", chosen).sum(dtype=np.float64)) * self.particle_mass

    def _read(self, name: str, chosen: Selection | None) -> np.ndarray:
        column = self.particles.buffer(name)
        return column.read() if chosen is None else chosen.read(column)
