"""Putting smoke, heat and fuel into a gas."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np

from vitriol.core.causal import causal
from vitriol.core.compute.kernels import Buffer, Rows, in_runs_of, qd, simd_kernel
from vitriol.core.deforming import Deforming
from vitriol.core.errors import VitriolError, check_range
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import Motion, Number, Vector, check_number, check_vectors, number_at, transformed, vector_at
from vitriol.geometry.colliders.view import BodyColumn
from vitriol.geometry.shapes import Shape
from vitriol.numerics.gas.state import GasChannel, mass_of
from vitriol.numerics.noise import noise
from vitriol.numerics.peaks import max_abs
from vitriol.numerics.simd.lane_maths import reduce_max
from vitriol.numerics.simd.rows import load_row, store_row
from vitriol.sim.clock import Clock
from vitriol.sim.gases.bulk import surface_of
from vitriol.sim.gases.forces import drag_along
from vitriol.sim.gases.gas import Gas
from vitriol.sim.gases.placing import cell_weights, exposed_points, off_solids
from vitriol.sim.gases.sampling import bounds_of, samples_of, sheet_volume
from vitriol.sim.particles.surfaces import SourceSurface
from vitriol.sim.uses import Role, Use
from vitriol.sim.where import Where, weights
from vitriol.sim.world import World

Source: TypeAlias = Shape | Mesh | Deforming | Field | str
DRAG_RATE = 200.0  # How fast gas in a source takes its velocity, in 1/s.
_FLICKERS_A_SECOND = 5.0


@causal(begins="start", moments=["stop"])
@dataclass(frozen=True)
class Inject:
    """A gas source (emitter): add smoke, heat, fuel or motion to a gas, from `start` to `stop` seconds.

    source: a shape or mesh; a field, as from a VDB, that is a distance or a weight; or the name of a liquid, whose
        particles emit by their weight in `where`. A deforming mesh emits from a coat one cell thick, and moves the
        gas there along with it, which leaves a wake; `velocity` is then added to its own.
    smoke: the extinction, in 1/m, that is added in a second to the source's own volume, less any that is buried.
        A sheet, or a deforming mesh's coat, counts as a tenth as thick as the square root of its area.
    fuel: vapour, in kg/s for the whole source.
    temperature: gas in the source is heated, or under ambient chilled, to this, in kelvin.
        Over the fuel's autoignition, it lights.
    velocity: the gas in the source takes this, in m/s.
    motion: moves the source, which leaves an unbroken trail.
    flicker: from 0 to 1, how much the source varies, in patches of a few cells.
    name: what warnings call it.
    """

    gas: str
    source: Source
    _: KW_ONLY
    smoke: Number = 0.0
    fuel: Number = 0.0
    temperature: Number | None = None
    velocity: Vector | None = None
    start: float = 0.0
    stop: float = math.inf
    motion: Motion | None = None
    flicker: Number = 0.0
    where: Where | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.source, Source):
            kind = type(self.source).__name__
            raise VitriolError(f"Inject's source is a {kind}; give a shape, a mesh, a field or a liquid's name.")
        if self.motion if isinstance(self.source, str) else self.where is not None:
            raise VitriolError("Inject takes `where` only with a liquid, and `motion` only without one. Leave it out.")
        if self.motion and isinstance(self.source, Deforming):
            raise VitriolError("Inject's motion is not for a deforming mesh. Move the mesh itself.")
        check_number("Inject's smoke", self.smoke, 0, 1e12)
        check_number("Inject's fuel", self.fuel, 0, 1e12)
        check_number("Inject's temperature", 1.0 if self.temperature is None else self.temperature, 1, 3000)
        check_vectors("Inject's velocity", (0, 0, 0) if self.velocity is None else self.velocity)
        check_range("Inject's stop", self.stop, self.start)
        check_number("Inject's flicker", self.flicker, 0, 1)

    def uses(self) -> list[Use]:
        liquids = [Use(self.source, where=self.where)] if isinstance(self.source, str) else []
        return [Use(self.gas, Role.SOURCE), *liquids]

    def prepare(self, world: World, clock: Clock) -> None:
        """Refuse an element that is no gas, however late it starts."""
        if self.gas in world:
            world.gas(self.gas)

    def __call__(self, world: World, clock: Clock) -> None:
        gas, begin, end = world.gas(self.gas), max(clock.time, self.start), min(clock.time + clock.dt, self.stop)
        if end <= begin:
            return
        now = (begin + end) / 2
        velocity = None if self.velocity is None else vector_at(self.velocity, now)
        if isinstance(self.source, Deforming):
            points, volumes, own = _offset_surface(self.source, world, gas, clock, now, end - begin)
            smoking, bulky = sheet_volume(float(volumes.sum(dtype=np.float64)) / gas.cell), False
            velocity = own if velocity is None else own + velocity
        else:
            points, volumes, smoking, bulky = self._remembered(self.source, world, clock, begin, end)
        if not len(points):
            return
        smoke, kilograms = (number_at(rate, now) * (end - begin) for rate in (self.smoke, self.fuel))
        smoke *= smoking / float(volumes.sum(dtype=np.float64))
        volumes = volumes * flickering(gas, points, number_at(self.flicker, now), clock)
        kelvin = gas.ambient if self.temperature is None else number_at(self.temperature, now)
        inject(world, clock, gas, f"Gas from {self._name()}", points, volumes, smoke, kilograms, kelvin, bulky)
        if velocity is not None:
            gas.blown = True
            drag_along(gas, points, volumes, velocity, DRAG_RATE * (end - begin))

    def pace(self, world: World, clock: Clock) -> float:
        if clock.time >= self.stop or clock.time + clock.dt <= self.start:
            return 0.0
        speed = 0.0 if self.velocity is None else float(np.abs(vector_at(self.velocity, clock.time)).max())
        speed += self.source.top_speed(clock.time, clock.dt) if isinstance(self.source, Deforming) else 0.0
        return speed / world.gas(self.gas).cell

    def _name(self) -> str:
        if self.name or isinstance(self.source, str | Deforming):
            return self.name or (f"'{self.source}'" if isinstance(self.source, str) else "the deforming mesh")
        return "the source at ({:.4g}, {:.4g}, {:.4g})".format(*bounds_of(self.source).mean(0))

    def _remembered(
        self, source: Shape | Mesh | Field | str, world: World, clock: Clock, begin: float, end: float
    ) -> tuple[np.ndarray, np.ndarray, float, bool]:
        """Return `_free_points`, which stay the same for a still source until a solid moves or is eaten."""
        if isinstance(source, str):
            return self._free_points(source, world, clock, begin, end)
        if not world.anchored:
            world.anchor(self._placed(bounds_of(source), self.start).mean(0))
        bodies, limit = world.colliders().transforms(clock.time, clock.dt), world.gas(self.gas).limit
        kept: dict[str, Any] = world.scratch_of(self, dict)
        state = bodies.state, None if limit is None else limit.tobytes()
        if self.motion or kept.get("state") != state or bodies.params[:, BodyColumn.MOVING].any():
            kept.update(state=state, free=self._free_points(source, world, clock, begin, end))
        return kept["free"]

    def _free_points(
        self, source: Shape | Mesh | Field | str, world: World, clock: Clock, begin: float, end: float
    ) -> tuple[np.ndarray, np.ndarray, float, bool]:
        """Return points in the air, from the origin, the volumes that they act on, the m³ that smoke, and `bulky`."""
        gas = world.gas(self.gas)
        if isinstance(source, str):
            liquid = world.liquid(source)
            weight = weights(self.where, liquid.particles, clock)
            points = liquid.particles.buffer("position").read()[weight > 0]
            volumes = weight[weight > 0] * liquid.particle_volume
            return off_solids(world, clock, gas, points), volumes, float(volumes.sum(dtype=np.float64)), False
        kept: dict[str, Any] = world.scratch_of(self, dict)
        samples = kept["samples"] = kept.get("samples") or samples_of(source, gas)
        if not len(rest := samples.points):
            clock.warn(f"No gas comes from {self._name()}, which is empty.")
            return rest, samples.volumes, 0.0, False
        travel = np.linalg.norm(self._placed(rest, end) - self._placed(rest, begin), axis=1).max() if self.motion else 0
        count = max(math.ceil(travel / gas.fine_cell), 1)
        times = begin + (np.arange(count) + 0.5) / count * (end - begin)

        def trail(points: np.ndarray, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
            parts = [self._placed(points[n % stride :: stride], time) for n, time in enumerate(times)]
            lapses = np.repeat(times - clock.time, [len(part) for part in parts])
            return (np.concatenate(parts) - world.origin).astype(np.float32), lapses

        points, free, share = exposed_points(
            world, clock, gas, trail(rest)[0], trail(samples.inner), trail(samples.probes, count), samples.volume
        )
        low, high = (-np.inf, np.inf) if gas.limit is None else gas.limit - world.origin
        if not free.any():
            clock.warn(f"Gas from {self._name()} starts inside a solid or outside the walls, and is left out.")
        elif not ((points >= low) & (points <= high)).all(1).any():
            clock.warn(f"Gas from {self._name()} starts beyond Flow's limit, and fades at once. Move one of them.")
        return points[free], np.tile(samples.volumes / count, count)[free], share * samples.volume, samples.bulky

    def _placed(self, points: np.ndarray, time: float) -> np.ndarray:
        return points if self.motion is None else transformed(self.motion.at(time), points)


def _offset_surface(
    character: Deforming, world: World, gas: Gas, clock: Clock, now: float, seconds: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return points just outside a character, from the origin, with their volumes and velocities."""
    surface = SourceSurface(character, now)
    count = math.ceil(4 * surface.area / gas.cell / gas.fine_cell)
    spots = surface.sample(np.arange(count) + (world.steps * count) % 2**40)
    lapse, lift = clock.random.uniform(-0.5, 0.5, (2, count, 1))
    world.anchor(character.at(now).bounds.mean(0))
    points = spots.positions + lapse * seconds * spots.velocities + (0.5 + lift) * gas.cell * spots.normals
    points = off_solids(world, clock, gas, (points - world.origin).astype(np.float32))
    return points, np.full(count, surface.area * gas.cell / max(count, 1), np.float32), spots.velocities


def flickering(gas: Gas, points: np.ndarray, flicker: float, clock: Clock, fine: bool = True) -> np.ndarray | float:
    """Return what to multiply a source by at some points, about 1, in patches that drift upward.

    A gas with detail has `fine` patches too, which change slowly, so that the flow draws them out into streaks.
    """
    if not flicker:
        return 1.0
    grain = noise(points / (3 * gas.cell) + (0, -_FLICKERS_A_SECOND * clock.middle, 0), clock.seed[0])
    patches = 1 + flicker * np.tanh(3 * grain)
    if gas.detail == 1 or not fine:
        return patches
    vents = noise(points / (3 * gas.fine_cell) + (0, -0.5 * _FLICKERS_A_SECOND * clock.middle, 0), clock.seed[0] + 1)
    return patches * (1 + flicker * np.tanh(6 * vents))


def inject(
    world: World, clock: Clock, gas: Gas, what: str, points: np.ndarray, volumes: np.ndarray, smoke: float,
    kilograms: float, kelvin: float, bulky: bool = False,
) -> None:  # fmt: skip
    """Give `smoke` (1/m) and a temperature to the m³ that some points stand for, and share vapour among them.

    What falls on closed cells goes to the nearest open ones. From a `bulky` source, which that would coat every solid
    with, or from points with no open cell in reach, it is shared among the rest. If there are none, warn of `what`.
    """
    places = surface_of(world, clock, gas, Buffer(np.asarray(points, np.float32)))
    cells, asked = cell_weights(world.colliders(), clock, gas, places), float(volumes.sum(dtype=np.float64))
    volumes = volumes * (cells.corners.read() > 0)
    if bulky and (covering := volumes * cells.covered.read()).sum() > 0.5 * asked:
        volumes = covering
    if not (given := float(volumes.sum(dtype=np.float64))):
        clock.warn(f"{what} is shut in a gap narrower than its cells, and is left out.")
        return
    smoke, filled = smoke * asked / given, cells.splat.spread(volumes / gas.fine_cell**3)
    vapour = kilograms / gas.cell_mass * gas.fine_cell**3 / given
    warmths = gas.warmth(kelvin), gas.warmth(max(kelvin, gas.fuel.boiling))
    gas.hottest = max(gas.hottest, *warmths)
    # A source that is small, thin or fast fills no cell, and must still reach its temperature.
    boost = 1 / np.clip(0.7 * max_abs(filled), 1e-9, 1)
    _inject(gas.values, gas.size, gas.expansion, filled.constant, float(boost), smoke, vapour, *warmths)
    gas.ledger["injected"] += kilograms


@simd_kernel
def _inject(
    gas: Rows, size: int, expansion: float, filled: Rows, boost: float, thickness: float, vapour: float, goal: float,
    of_vapour: float,
) -> None:  # fmt: skip
    in_runs_of(1024)
    for row in range(size >> 3):
        share = qd.max(load_row(filled, row * 8), 0.0)
        if reduce_max(share) > 0:
            smoke, heat, fuel, _, swell = [load_row(gas, n * size + row * 8) for n in qd.static(range(5))]
            heat += vapour * share * of_vapour
            swell += vapour * share * (1 + expansion * of_vapour)
            mass = mass_of(heat, swell, expansion)
            change = goal * qd.min(boost * share, 1.0) - heat / mass
            given = qd.select(share > 0, qd.select(change * goal > 0, mass * change, 0.0), 0.0)
            store_row(gas, GasChannel.SMOKE * size + row * 8, smoke + thickness * share)
            store_row(gas, GasChannel.HEAT * size + row * 8, heat + given)
            store_row(gas, GasChannel.FUEL * size + row * 8, fuel + vapour * share)
            store_row(gas, GasChannel.SWELL * size + row * 8, swell + expansion * given)
