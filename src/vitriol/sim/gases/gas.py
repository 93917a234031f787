"""A gas: smoke, heat and fuel on fine tiles, in moving air on coarse ones."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vitriol.core import limits
from vitriol.core.compute.kernels import Buffer
from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, check_positive, check_range, unknown
from vitriol.core.field import Field
from vitriol.core.internal import internal
from vitriol.core.record import record
from vitriol.core.rounding import Precision, of_speeds
from vitriol.core.tiles import TILE_VALUES, Tiles
from vitriol.core.volume import Volume
from vitriol.numerics.faces import at_centres, velocity_at
from vitriol.numerics.gas.state import Front, GasChannel, activity_thresholds
from vitriol.numerics.nesting import TileNesting, nest, regridded, uncovered
from vitriol.numerics.splat import tiles_touched
from vitriol.sim.element import Element
from vitriol.sim.gases.used_tiles import UsedTiles

_BYTES_A_FINE_CELL, _BYTES_A_COARSE_CELL = 260, 260  # At a step's peak, with enough to store and draw the frame.
SPECIFIC_HEAT = 1005.0  # In J/(kg K). It is air's, whatever the gas holds.
FIELDS = ("density", "temperature", "flame", "vapour", "waste", "oxygen", "front", "fuel")
_CHANNELS = [channel.name.lower() for channel in GasChannel if channel != GasChannel.COUNT]
_DELIVERED = {  # The channels that each field is made from. Where the first is zero, it is as it is outside.
    "density": [GasChannel.SMOKE],
    "temperature": [GasChannel.HEAT, GasChannel.SWELL],
    "flame": [GasChannel.FLAME],
    "fuel": [GasChannel.LIQUID],
}


@record("fuel")
@dataclass(frozen=True)
class Fuel:
    """A fuel's combustion properties. `FUELS` has four by name, and `dataclasses.replace` varies them.

    air: the kilograms of air that one of it needs.
    energy: its lower heating value, in J/kg. A fire of so many watts burns watts / energy kg/s.
    flame: the temperature, in kelvin, of a perfect mixture burnt from 298 K.
    soot: the kilograms of soot from one of it.
    boiling, autoignition: in kelvin.
    latent: its heat of vaporisation, in J/kg. The default, which all four have, is heptane's.
    """

    air: float
    energy: float
    flame: float
    soot: float
    boiling: float
    autoignition: float
    latent: float = 3.2e5

    def __post_init__(self) -> None:
        for name in ("air", "energy", "boiling", "autoignition"):
            check_positive(f"A fuel's {name}", getattr(self, name))
        check_range("A fuel's flame", self.flame, 298, 3500)
        check_range("A fuel's soot", self.soot, 0, 1)
        check_range("A fuel's latent", self.latent, 0, 1e9)


# The first three figures were computed with Cantera 3.2, at 298 K and 1 atm. The others are round, typical values.
FUELS = {
    "methane": Fuel(17.12, 50.03e6, 2225, 0.001, 112, 810),
    "propane": Fuel(15.57, 46.33e6, 2266, 0.024, 231, 740),
    "heptane": Fuel(15.08, 44.92e6, 2274, 0.037, 372, 490),
    "gasoline": Fuel(15.03, 44.65e6, 2271, 0.04, 372, 690),  # As iso-octane.
}
"""A `Fuel` for each of "methane", "propane", "heptane" and "gasoline"."""


@internal(
    "cell_mass",
    "channel",
    "channels",
    "check_size",
    "cover",
    "cell_heat",
    "delivered",
    "liquids",
    "most_warmth",
    "move_air",
    "nested",
    "shift",
    "size",
    "values",
    "warmth",
)
@record("gas")
class Gas(Element):
    """A sparse gas (pyro) volume: air with smoke, heat and fuel. It has cells only in and round those.

    cell: the voxel size of the velocity, in metres.
    detail: 1, 2 or 4 times as many cells along each axis for smoke, heat and fuel.
    fuel: a `Fuel`, or "methane", "propane", "heptane" or "gasoline".
    expansion: how much heat swells it, from 0 for not at all to 1 for an ideal gas.
    ambient: the temperature of the air, in kelvin.
    """

    liquids: Sequence[str] | None = ()  # Those that its solver keeps it out of, or None for all.

    def __init__(
        self, cell: float, detail: int = 1, fuel: Fuel | str = "propane", expansion: float = 1.0, ambient: float = 293.0
    ) -> None:
        check_positive("A gas's cell", cell)
        if detail not in (1, 2, 4):
            raise VitriolError(f"A gas's detail is {detail}; make it 1, 2 or 4.")
        if not isinstance(fuel, Fuel) and fuel not in FUELS:
            raise unknown("fuel", str(fuel), FUELS)
        check_range("A gas's expansion", expansion, 0, 1)
        check_range("A gas's ambient", ambient, 100, 1000)
        self.cell, self.detail, self.fuel = float(cell), int(detail), FUELS[fuel] if isinstance(fuel, str) else fuel
        self.expansion, self.ambient = float(expansion), float(ambient)
        self.origin = np.zeros(3)
        self.tiles, self.air = Tiles(), Tiles()
        self.values = Buffer.zeros(GasChannel.COUNT * 2 * TILE_VALUES)
        self.velocity = Buffer.zeros(3 * 2 * TILE_VALUES)
        self.swelling = Buffer.zeros(2 * TILE_VALUES)  # On the air's tiles, in 1/s, as the last step found it.
        self.limit: np.ndarray | None = None  # The corners of the box that its solver keeps it in.
        self.blown = False  # Whether a source has set air moving, which may have no smoke in it.
        self.hottest = 0.0  # The greatest warmth that any operator has given, if one has.
        self.ledger = {"injected": 0.0, "burnt": 0.0, "outflow": 0.0}

    def to_record(self) -> dict[str, Any]:
        stored, used = {name: each for name, each in vars(self).items() if name != "_stored"}, self._used_tiles()
        stored["values"] = {"used": used.used.ravel(), "rows": dict(zip(_CHANNELS, used.rows, strict=True))}
        for name in ("velocity", "swelling"):
            used = UsedTiles.of(stored[name])
            stored[name] = {"used": used.used.ravel(), "rows": used.rows[0]}
        return dict(sorted(stored.items()))

    def roundings(self) -> dict[str, Precision]:
        faint = activity_thresholds(self.fine_cell).tolist()
        # The mass is what heat leaves of 1 plus the swell, and is small in a flame. So those two are the finest.
        return {
            "heat": Precision(2**-11),
            "swell": Precision(2**-11),
            "smoke": Precision(faint[GasChannel.SMOKE] / 4, 7, 1024),
            "fuel": Precision(2**-14, 7),
            "waste": Precision(2**-8, levels=64),
            "flame": Precision(2**-10, 7),
            "front": Precision(2**-5),
            "liquid": Precision(2**-20, 7),
            "velocity": replace(of_speeds(self.cell), levels=256),
            "swelling": Precision(2**-4, 5),
        }

    @classmethod
    def from_record(cls, values: dict[str, Any], **stored: Any) -> "Gas":
        gas = cls.__new__(cls)
        vars(gas).update(
            stored, _stored=UsedTiles.stored(**values, channels=len(_CHANNELS), slots=stored["tiles"].slots)
        )
        gas.velocity = UsedTiles.stored(**stored["velocity"], channels=3, slots=gas.air.slots).buffer()
        gas.swelling = UsedTiles.stored(**stored["swelling"], channels=1, slots=gas.air.slots).buffer()
        return gas

    @functools.cached_property
    def values(self) -> Buffer:
        """Every channel on every tile. A gas that was read from a frame makes this only if it is asked for."""
        return vars(self).pop("_stored").buffer()

    @property
    def fine_cell(self) -> float:
        """The voxel size of smoke, heat and fuel, in metres."""
        return self.cell / self.detail

    @property
    def cell_mass(self) -> float:
        """The kilograms of ambient air in a fine cell."""
        return 351.6 / self.ambient * self.fine_cell**3

    @property
    def cell_heat(self) -> float:
        """The joules that 1 in a fine cell's heat channel stands for."""
        return self.cell_mass * SPECIFIC_HEAT * self.ambient

    @property
    def vapour(self) -> float:
        """The unburnt fuel, in kg."""
        return float(self.channel(GasChannel.FUEL).sum(dtype=np.float64)) * self.cell_mass

    def field(self, name: str) -> Field:
        """Return a copy of one of these.

        "density": the light that smoke stops, per metre.
        "temperature": in kelvin.
        "flame", "waste", "oxygen": the shares of the mass that have just burnt, have ever burnt, and are still air.
        "vapour": in kg/m³.
        "fuel": the share of space that liquid fuel fills.
        "front": the signed distance to the flame front, in metres, within a few cells of it.
        """
        if name not in FIELDS:
            raise unknown("field of a gas", name, FIELDS)
        plain = {"density": GasChannel.SMOKE, "flame": GasChannel.FLAME, "fuel": GasChannel.LIQUID}
        if name in plain:
            values = self.channel(plain[name]).copy()
        elif name == "vapour":
            values = self.channel(GasChannel.FUEL) * (self.cell_mass / self.fine_cell**3)
        elif name == "front":
            values = (int(Front.EDGE) - self.channel(GasChannel.FRONT)) * self.fine_cell
        else:
            heat = self.channel(GasChannel.HEAT)
            mass = np.maximum(1 + self.channel(GasChannel.SWELL) - self.expansion * heat, 0.08)
            if name == "temperature":
                values = self.ambient * (1 + np.minimum(heat / mass, self.most_warmth))
            else:
                waste = self.channel(GasChannel.WASTE)
                share = waste / mass if name == "waste" else 1 - (waste + self.channel(GasChannel.FUEL)) / mass
                values = np.clip(share, 0, 1)
        return Field(self.tiles, values, self.fine_cell, self.origin + self.fine_cell / 2)

    def velocity_at(self, points: np.ndarray) -> np.ndarray:
        """Return the velocity, in m/s, at (n, 3) points in the world."""
        return velocity_at(self.air, self.velocity, self.cell, np.reshape(points, (-1, 3)) - self.origin)

    @property
    def delivered(self) -> Volume:
        """What stands for it in a delivery: "density", "temperature", "flame", "vel", and any liquid "fuel"."""
        grids: dict[str, Any] = {}
        contents, part = self._used_tiles(), Gas.__new__(Gas)
        vars(part).update({name: each for name, each in vars(self).items() if name != "values"})
        for name, channels in _DELIVERED.items():
            kept = contents.used[channels[0]] | (np.arange(self.tiles.slots) < 2)
            vars(part).update(tiles=Tiles(self.tiles.coords[kept[2:]]), _stored=contents.within(kept, channels))
            field = part.field(name)
            used = (field.values.reshape(-1, TILE_VALUES)[2:] != field.outside).any(1)
            if name != "fuel" or used.any():
                grids[name] = field if used.all() else field.on(Tiles(part.tiles.coords[used]))
        centred, shown = at_centres(self.air, self.velocity).read(), Tiles(self.tiles.coords // self.detail)
        grids["vel"] = tuple(
            Field(self.air, part, self.cell, self.origin + self.cell / 2).on(shown) for part in centred.reshape(3, -1)
        )
        return Volume(grids)

    def set_origin(self, origin: np.ndarray) -> None:
        self.origin = origin

    def ledger_row(self) -> dict[str, float]:
        return {"air_cells": len(self.air) * TILE_VALUES, "fine_cells": len(self.tiles) * TILE_VALUES}

    def shared_rows(self) -> dict[str, list[str]]:
        return {"fuel_kg": ["emitted", "liquid", "vapour", "burnt", "outflow"]}

    def share_of(self, row: str) -> dict[str, float]:
        return self.ledger | {"emitted": self.ledger["injected"], "vapour": self.vapour} if row == "fuel_kg" else {}

    def voxel_size(self) -> float:
        return self.cell

    def nan_checks(self) -> Iterator[tuple[str, np.ndarray, bool]]:
        yield "velocity", self.velocity.read(), True
        yield "smoke, heat or fuel", self.values.read(), True

    def usual_solver(self) -> str:
        return "Flow"

    def estimate(self, estimator: Any) -> None:
        estimator.add_gas(self.cell, self.detail)

    # The rest is for operators.

    def channel(self, channel: GasChannel) -> np.ndarray:
        if "values" not in vars(self):
            return self._used_tiles().channel(channel)
        return self.values.read().reshape(int(GasChannel.COUNT), -1)[channel]

    @property
    def channels(self) -> np.ndarray:
        """A row for each channel, to change with NumPy."""
        return self.values.host.reshape(int(GasChannel.COUNT), -1)

    @property
    def size(self) -> int:
        """How many values each channel has."""
        return self.tiles.slots * TILE_VALUES

    @property
    def most_warmth(self) -> float:
        """The cap on `warmth`. Advection limits heat and swelling separately, so their ratio could overshoot."""
        return self.hottest or 10.0

    @property
    def shift(self) -> int:
        return self.detail.bit_length() - 1

    def nested(self) -> TileNesting:
        return nest(self.tiles, self.air, self.shift)

    def warmth(self, kelvin: float) -> float:
        """Return a temperature as kernels have it: its excess over the ambient one, divided by that."""
        return kelvin / self.ambient - 1

    def cover(self, points: np.ndarray | Buffer) -> None:
        """Activate the tiles round some points, in metres from the origin."""
        if isinstance(points, Buffer):
            if not len(lacking := uncovered(self.tiles, self.nested(), self.fine_cell, points)):
                return
            points = lacking.read(points)
        fine = tiles_touched(points, self.fine_cell)
        coarse = fine >> self.shift
        if not self.air.find(coarse).all():
            self.move_air(Tiles(np.concatenate([self.air.coords, coarse])))
        if not self.tiles.find(fine).all():
            tiles = Tiles(np.concatenate([self.tiles.coords, fine]))
            self.check_size(len(tiles), len(self.air))
            self.values, self.tiles = regridded(self.values, self.tiles, tiles), tiles

    def move_air(self, air: Tiles) -> None:
        if not air.same_as(self.air):
            self.check_size(len(self.tiles), len(air))
            self.velocity = regridded(self.velocity, self.air, air)
            self.swelling, self.air = regridded(self.swelling, self.air, air), air

    def check_size(self, fine_tiles: float, coarse_tiles: float) -> None:
        check_memory(
            f"The gas, at {fine_tiles * TILE_VALUES:,.0f} cells,",
            TILE_VALUES * (fine_tiles * _BYTES_A_FINE_CELL + coarse_tiles * _BYTES_A_COARSE_CELL),
            "Lower the resolution or the detail, use less fuel, or give Flow a limit. Finished frames are kept.",
        )
        limits.GAS_TILES.check("The gas", max(fine_tiles, coarse_tiles), "Lower the resolution or the detail.")

    def _used_tiles(self) -> UsedTiles:
        return UsedTiles.of(self.values, len(_CHANNELS)) if "values" in vars(self) else vars(self)["_stored"]
