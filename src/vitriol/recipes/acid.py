"""Three spits of green acid hit a model, steam, eat into it and set it on fire.

The floor, the mouth, the camera and every speed are scaled to the model, so a teacup and a tower give the same shot.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

import vitriol as vt

STONE = vt.Material((0.5, 0.47, 0.41), roughness=0.55)
DEEP = 1.7  # How much faster deep acid digs than a splash does.
Point = tuple[float, float, float]


def amphora() -> list[vt.Asset]:
    """A painted jar on a stone plinth."""
    height = np.linspace(0, 1, 81)
    bulge = np.interp(height, [0, 0.05, 0.1, 0.3, 0.55, 0.7, 0.8, 0.92, 1], [22, 15, 14, 30, 40, 35, 15, 14, 23]) / 100
    radius = np.convolve(np.pad(bulge, 5, "reflect", reflect_type="odd"), np.hanning(11) / 5, "valid")
    outside, inside = np.stack([radius, height * 1.25], 1), np.stack([radius - 0.075, height * 1.25], 1)[:8:-1]
    jar = vt.lathe([(0, 0), *outside, *inside, (0, inside[-1, 1])], (0, 0.16, 0), segments=96)

    v, u = np.mgrid[1:0:1024j, 0:1:1024j]
    zigzag = np.abs(u * 24 % 1 - 0.5) * 2
    black = (v < 0.15) | (v > 0.43) | (np.abs(np.abs(v - 0.3) - 0.045) < 0.004)
    black |= (np.abs(v - 0.275 - 0.05 * zigzag) < 0.009) | ((v < 0.2) & (zigzag < (0.2 - v) * 20))
    paint = np.where(black[..., None], (38, 30, 28), (205, 112, 62)).astype(np.uint8)
    return [
        vt.Asset("jar", jar, vt.Material((1, 1, 1), paint, roughness=0.35)),
        vt.Asset("plinth", vt.Box((-0.42, 0, -0.42), (0.42, 0.16, 0.42)).mesh(), STONE),
    ]


def bounds_of(assets: list[vt.Asset]) -> np.ndarray:
    corners = np.concatenate([asset.mesh.bounds for asset in assets])
    return np.array([corners.min(0), corners.max(0)])


def bearing(degrees: float, rise: float) -> Point:
    return float(np.sin(np.radians(degrees))), rise, float(np.cos(np.radians(degrees)))


def targets(meshes: list[vt.Mesh], outward: np.ndarray) -> list[np.ndarray]:
    """Return three spots, spread over the bulk of a model, on the side that faces `outward`."""
    corners = np.concatenate([mesh.world_points[mesh.triangulated().faces] for mesh in meshes])
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    random = np.random.default_rng(0)
    chosen = corners[random.choice(len(corners), 5000, p=area / area.sum())]
    spots = np.einsum("nc,ncx->nx", random.dirichlet([1, 1, 1], len(chosen)), chosen)
    across = np.cross([0, 1, 0], outward) / np.hypot(outward[0], outward[2])
    flat = spots @ np.array([across, np.cross(outward, across)]).T
    aims = np.median(flat, 0) + flat.std(0) * [(0.25, 0.9), (-0.85, 0.35), (0.2, -0.05)]
    return [spots[np.argmin(np.linalg.norm(flat - aim, axis=1) - 0.15 * spots @ outward)] for aim in aims]


@vt.shot_pass
def spit(
    meshes: dict[str, vt.Mesh], bounds: np.ndarray, resolution: int, side: float, duration: float, width: float,
    bite: float, stickiness: float, release: float, aim: Point | None, preroll: float,
) -> vt.Simulation:  # fmt: skip
    """Simulate the acid and the erosion."""
    low, high = bounds
    size, centre = float((high - low).max()), bounds.mean(0)
    girth = max(float(np.prod(high - low)) ** (1 / 3), 0.4 * size)
    cell, gravity, speed = size / resolution, 3.0 * size, 2.6 * size
    # The mouth is out of the picture, and the flatter the model, the more it looks down on it.
    outward = np.array(bearing(side, max(0.8 - 2 * (high[1] - low[1]) / size, 0.06)))
    mouth = centre + outward * max(1.5 * size, 1.15 * np.linalg.norm(high - low))

    spits = []
    for count, spot in enumerate([np.array(aim)] * 3 if aim else targets(list(meshes.values()), outward)):
        start, stop = duration * (count + np.array([0, 0.7])) / 2.7 - preroll
        lob = spot - mouth + (0, gravity / 2 * np.sum((spot - mouth) ** 2) / speed**2, 0)
        throw = "acid", mouth, lob * speed / np.linalg.norm(lob), 0.45 * width * girth, start, stop
        spits += vt.gush(*throw, roughness=0.7, attributes={"acidity": 1.0}, name="the mouth", seed=count)

    world = vt.World(acid=vt.Liquid(cell), set=vt.Solid(meshes, 0.625 * cell), floor=vt.Walls.floor(low[1]))
    fresh = vt.between("acidity", 0.9, soft=0.85)
    puddle = vt.near(vt.Box(low - 3 * size, (high[0] + 3 * size, low[1] + 2 * cell, high[2] + 3 * size)))
    steps: list[vt.Operator] = [
        *spits,
        vt.Gravity("acid", (0, -gravity, 0)),
        vt.CurlNoise("acid", 0.5 * size, size=0.12 * size, rate=3.0),
        vt.Contact("acid", band=max(size / 53, 1.5 * cell)),  # Alike in draft and final.
        vt.Stick("acid", strength=2.2 * gravity * stickiness, grip=18.0 * stickiness),
        vt.Stick("acid", strength=1.6 * gravity * stickiness, grip=112.0 * stickiness, where=fresh),
        vt.Consume("acid", "acidity", rate=2.2, where=vt.touching),
        vt.Carve(
            "set", by="acid", rate=DEEP * bite * girth, where=vt.touching & fresh,
            radius=max(size / 64, 1.25 * cell), release=release, pitting=0.6, pit_size=0.07 * girth,
        ),
        vt.Fall("set", (0, -gravity, 0)),
        vt.Flip("acid", damping=40.0),
        vt.Sink("acid", vt.between("acidity", high=0.01) & ~puddle, rate=0.8),  # Spent acid boils off the model.
        vt.Sink("acid", ~vt.near(vt.Sphere(centre, 2.5 * size))),
    ]  # fmt: skip
    return vt.Simulation(world, steps, preroll=preroll)


@vt.shot_pass
def smoulder(
    eaten: vt.Clip, size: float, delay: float | None, ignitions: list[vt.Ignition], coverage: vt.Mesh | None,
    spread: float, age: float,
) -> vt.Simulation:  # fmt: skip
    """Mark where the model is wet and eaten, and spread the fire over it."""
    speed, reach, marks = 0.12 * size * spread, 0.045 * size * spread, vt.Marks(2 * eaten[0]["set"].field.cell)
    scorch = vt.Scorch(
        "marks", "set", "acid", delay=delay, ignitions=ignitions, speed=speed, coverage=coverage, reach=reach,
        depth=0.0117 * size, head_start=age, patience=0.8,
    )  # fmt: skip
    return vt.Simulation(vt.World(marks=marks), [vt.Replay(eaten, "acid", "set"), scorch])


def air(gas: str, bounds: np.ndarray, downwind: float, stir: float) -> list[vt.Operator]:
    """Return the steps that move a gas round the model, in a breeze that keeps the holes in sight."""
    size = float(np.ptp(bounds, axis=0).max())
    return [
        vt.Buoyancy(gas, (0, -5 * size, 0)),
        vt.Swirl(gas, 6.0),
        vt.Turbulence(gas, stir * size, size=0.1 * size, rate=6.0),
        vt.Flow(
            gas,
            limit=vt.Box(*(bounds + size * np.array([(-0.5, -0.1, -0.5), (0.6, 0.25, 0.6)])).tolist()),
            wind=0.55 * size * np.array(bearing(downwind, 0)),
        ),
    ]


@vt.shot_pass
def fume(eaten: vt.Clip, bounds: np.ndarray, cell: float, downwind: float, steam: float) -> vt.Simulation:
    """Simulate the steam."""
    size = float(np.ptp(bounds, axis=0).max())
    steps: list[vt.Operator] = [
        vt.Replay(eaten, "acid", "set", "floor"),
        vt.Steam("steam", "set", "acid", 5000 * steam / size, 520, where=vt.between("acidity", 0.9, soft=0.5)),
        vt.Dissipate("steam", 2.4),
        *air("steam", bounds, downwind, 5),
    ]
    return vt.Simulation(vt.World(steam=vt.Gas(cell, 2, expansion=0)), steps, cfl=3.0)


@vt.shot_pass
def blaze(
    eaten: vt.Clip, marked: vt.Clip, bounds: np.ndarray, cell: float, downwind: float, fire: float
) -> vt.Simulation:
    """Simulate the fire and its smoke."""
    size = float(np.ptp(bounds, axis=0).max())
    steps: list[vt.Operator] = [
        vt.Replay(eaten, "set", "floor"),
        vt.Replay(marked, "marks"),
        vt.Kindle("gas", "marks", "set", 0.0013 * size * fire, lasts=1.1),
        vt.Burn("gas", rate=30.0, speed=3 * size, afterglow=0.07, soot=14 / size),
        vt.Cool("gas", radiation=0.8),
        vt.Dissipate("gas", 0.5),
        *air("gas", bounds, downwind, 8),
    ]
    return vt.Simulation(vt.World(gas=vt.Gas(cell, 2, "heptane", expansion=0.5)), steps, cfl=3.0)


@vt.shot_pass
def solids(eaten: vt.Clip, marked: vt.Clip) -> Callable[[int], dict[str, vt.Mesh]]:
    """Mesh what is left of each asset, and paint the marks on it."""
    rebuild = vt.Reconstruction(eaten[0]["set"])

    def meshes(frame: int) -> dict[str, vt.Mesh]:
        marks = marked[frame]["marks"]
        left = rebuild(eaten[frame]["set"], detail=(marks.touched, marks.cell))
        return {f"solids/{name}": marks.paint(mesh) for name, mesh in left.items()}

    return meshes


@vt.shot_pass
def surface(eaten: vt.Clip) -> Callable[[int], dict[str, vt.Mesh]]:
    """Mesh the acid."""

    def mesh(frame: int) -> dict[str, vt.Mesh]:
        world = eaten[frame]
        return {"liquid": vt.liquid_surface(world["acid"], walls=world["floor"], attributes=["acidity"])}

    return mesh


def shot(
    take: vt.Take,
    mesh: Annotated[Path | None, "The model to eat. Without one, a jar on a plinth."] = None,
    unit: Annotated[Literal["m", "cm", "mm", "in"] | None, "What the file's numbers are in."] = None,
    up: Annotated[Literal["y", "z"] | None, "The file's up axis."] = None,
    resolution: Annotated[int | None, "Cells along the model: 80, or 128 for final.", vt.Range(16, 4096)] = None,
    view: Annotated[float | None, "The camera's bearing in degrees, from +Z toward +X.", vt.Range(-360, 360)] = None,
    side: Annotated[float, "Where the acid comes from, in degrees from the usual view.", vt.Range(-180, 180)] = 30.0,
    aim: Annotated[Point | None, "One point to hit, in metres, in place of three."] = None,
    duration: Annotated[float, "How long the three spits last, in seconds.", vt.Range(0.01, 600)] = 1.4,
    width: Annotated[float, "The stream's width, as a share of the model's size.", vt.Range(0.005, 0.5)] = 0.042,
    bite: Annotated[float, "How fast a fresh splash digs, in model sizes a second.", vt.Range(0, 2)] = 0.34,
    stickiness: Annotated[float, "How hard the acid clings; 0 runs off like water.", vt.Range(0, 10)] = 1.0,
    release: Annotated[float, "The share of eaten matter that turns to acid.", vt.Range(0, 1)] = 0.05,
    preroll: Annotated[float, "Seconds of acid before the first frame.", vt.Range(0, 600)] = 0.0,
    steam: Annotated[float, "Multiplies the steam; 0 leaves it out.", vt.Range(0, 100)] = 1.0,
    fire: Annotated[float, "Multiplies the flames; 0 leaves them out.", vt.Range(0, 20)] = 1.0,
    delay: Annotated[float, "How long a place is eaten before it burns, in seconds.", vt.Range(0, 600)] = 0.75,
    spread: Annotated[float, "Multiplies how fast and far the fire spreads.", vt.Range(0, 100)] = 1.0,
    coverage: Annotated[Path | None, "The most that burns: a shape, or the model painted white there."] = None,
    ignite: Annotated[tuple[float, float, float, float] | None, "One more fire: X, Y, Z, and when."] = None,
    substance: Annotated[Literal["wood", "stone", "metal"], "How it is eaten, burns and scorches."] = "wood",
) -> vt.Delivery:
    assets = amphora() if mesh is None else vt.load_assets(mesh, unit, up)
    low, high = bounds = bounds_of(assets)
    size, centre = float((high - low).max()), bounds.mean(0)
    take.say("The model is {:.3g} m wide, {:.3g} m tall and {:.3g} m deep.".format(*high - low))
    if not 1e-4 <= size <= 1e5:
        raise vt.VitriolError(f"{mesh} is {size:.3g} m across, and must be from 0.1 mm to 100 km. Check its unit.")
    resolution = resolution or (128 if take.quality == "final" else 80)
    front = 115.0 if high[2] - low[2] > 1.2 * (high[0] - low[0]) else 20.0  # The side, if that is much broader.
    view, downwind, cell = front if view is None else view, front + 105, size / resolution
    if not fire and (ignite or coverage):
        raise vt.VitriolError("fire is 0, so ignite and coverage would do nothing. Raise it, or leave them out.")
    meshes, matter = {asset.name: asset.mesh for asset in assets}, vt.SUBSTANCES[substance]
    ignitions = [vt.Ignition(ignite[:3], ignite[3])] if ignite else []
    mask = None if coverage is None else vt.load_mesh(coverage, unit, up)

    bite *= matter.erodibility
    eaten = spit(meshes, bounds, resolution, front + side, duration, width, bite, stickiness, release, aim, preroll)
    marked = smoulder(
        eaten, size, delay if fire else None, ignitions, mask, spread, max(preroll - 0.6 - duration / 2, 0)
    )
    gas_cell = (1.35 if take.quality == "final" else 2) * cell  # A larger picture would show the cells.
    gases = [fume(eaten, bounds, 2.5 * cell, downwind, steam).select(steam="steam")] if steam else []
    gases += [blaze(eaten, marked, bounds, gas_cell, downwind, fire * matter.fuel).select(gas="gas")] if fire else []

    floor = vt.ground(24 * size, (centre[0], low[1], centre[2]))
    acid = vt.LiquidMaterial((0.42, 0.92, 0.03), depth=0.03 * size, emission=(0.12, 0.42, 0.002))
    looks: dict[str, Any] = {"liquid": acid, "floor": vt.stone(0.4 * size, (0.035, 0.034, 0.036))}
    looks |= {
        f"solids/{asset.name}": vt.scorched(asset.material or STONE, 0.07 * size, substance, light=1)
        for asset in assets
    }
    if steam:
        looks["steam"] = vt.VolumeMaterial((0.92, 0.92, 0.92))
    if fire:
        looks["gas"] = vt.VolumeMaterial((0.14, 0.14, 0.14), 0.8, flame=190 / size, contrast=10, light=0.45)
    return vt.Delivery(
        clips=[solids(eaten, marked), surface(eaten), *gases],
        still={"floor": floor},
        materials=looks,
        lights=[
            vt.Light(bearing(view - 45, 0.9), (1.0, 0.93, 0.84), intensity=1.0, angle=18),
            vt.Light(bearing(view + 60, 0.3), (0.75, 0.85, 1.0), intensity=0.3, angle=25),
            vt.Light(bearing(view + 160, 0.8), (0.9, 0.95, 1.0), intensity=0.8, angle=18),
        ],
        sky=vt.Sky(zenith=(0.16, 0.18, 0.23), horizon=(0.014, 0.015, 0.02)),
        camera=vt.Camera.framing(np.concatenate([each.world_points for each in meshes.values()]), view, 11, 20, 1.04),
        frames=72,
        first_look=9,
    )
