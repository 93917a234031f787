"""Liquid in a closed tank. By default, a dam that breaks in a one-metre cube."""

import itertools
from typing import Annotated

import numpy as np

import vitriol as vt
from vitriol import effects as fx

Corners = tuple[float, float, float, float, float, float]


def box_in_tank(name: str, corners: Corners, size: tuple[float, float, float]) -> vt.Box:
    low, high = np.reshape(corners, (2, 3))
    if not (low < high).all():
        raise vt.VitriolError(f"{name} is {corners}; give the low corner and then one that is higher on each axis.")
    if (high <= 0).any() or (low >= size).any():
        raise vt.VitriolError(f"{name} is {corners}, outside the tank, which runs from the origin to {size}. Move it.")
    margin = 0.1 * max(size)  # What lies beyond the walls would only cost memory.
    return vt.Box(np.maximum(low, -margin).tolist(), np.minimum(high, np.add(size, margin)).tolist())


def check_timing(take: vt.Take, liquid: vt.Liquid, size: float) -> None:
    """Gravity is the real one, so a dam's time goes as the root of its size. Say how to see it, or refuse it."""
    longest = vt.Flip("water").longest_step(vt.World(water=liquid), vt.Clock(0, take.frame_duration))
    if (over := take.frame_duration / longest / vt.Simulation.max_substeps) > 1:
        raise vt.VitriolError(
            f"surface_tension is too strong for cells of {liquid.cell:.3g} m. Lower it or the resolution, "
            f"enlarge size, or slow the shot with --time-scale {0.9 * take.time_scale / over:.2g}."
        )
    if not 0.1 < size**0.5 / take.time_scale < 10:
        take.say(f"To see a tank of {size:g} m at the pace of one of 1 m, use --time-scale {size**0.5:.2g}.")


def frame(size: tuple[float, float, float]) -> vt.Mesh:
    """Return a bar just outside each of the tank's edges, so that the picture shows what holds the water."""
    bars, thick = [], 0.008 * max(size)
    for axis in range(3):
        for far in itertools.product((False, True), repeat=2):
            low = np.where(np.insert(far, axis, False), size, -thick)
            high = low + thick + (np.arange(3) == axis) * np.add(size, thick)
            bars.append(vt.Box(low.tolist(), high.tolist()))
    return vt.union(*bars)


def shot(
    take: vt.Take,
    size: Annotated[tuple[float, float, float], "The far corner, in metres.", vt.Range(1e-4, 1e5)] = (1.0, 1.0, 1.0),
    water: Annotated[Corners | None, "A box of water. By default 0.4 of the width and 0.6 of the height."] = None,
    obstacle: Annotated[Corners | None, "A solid box."] = None,
    resolution: Annotated[int | None, "Cells along the tank: 64, or 128 for final.", vt.Range(4, 4096)] = None,
    viscosity: Annotated[float, "In Pa·s. A viscous liquid sticks to the walls.", vt.Range(0, 1e12)] = 0.0,
    surface_tension: Annotated[float, "In N/m; 0.072 for water.", vt.Range(0, 1e6)] = 0.0,
    apic: Annotated[bool | None, "Use APIC, which is smoother, in place of FLIP. By default, if viscous."] = None,
    surface: Annotated[bool, "Mesh the water, as well as delivering its particles."] = True,
    whitewater: Annotated[float | None, "Multiplies spray and foam: 1, or 0 with no surface.", vt.Range(0, 100)] = None,
) -> vt.Delivery:
    x, y, z = size
    cell = max(size) / (resolution or (128 if take.quality == "final" else 64))
    block = None if obstacle is None else box_in_tank("obstacle", obstacle, size)
    body = box_in_tank("water", water or (0, 0, 0, 0.4 * x, 0.6 * y, z), size)
    check_timing(take, vt.Liquid(cell, 1000, viscosity, surface_tension), max(size))
    parts = [] if block is None else [vt.Asset("obstacle", block.mesh(), vt.Material())]
    scene = fx.Scene(parts, take, voxel_size=cell)
    dam = fx.Water(
        fx.Pool(body, trim=False), tank=vt.Box((0, 0, 0), size), viscosity=viscosity, surface_tension=surface_tension,
        apic=apic, stickiness=0, damping=7.3, surface=surface, particles=True,
        whitewater=float(surface) if whitewater is None else whitewater,
        edit={} if block is None else {"flow": lambda setup: setup.renamed(colliders="obstacle")},
    )  # fmt: skip

    look = vt.LiquidMaterial((0.42, 0.76, 0.86), depth=0.3 * max(size), emission=(0.005, 0.04, 0.06))
    return scene.deliver(
        dam,
        names={"water": "liquid", "water_particles": "particles"},
        passes={"surface": "meshing"},
        still={"floor": vt.ground(24 * max(size), (x / 2, -0.002 * cell, z / 2)), "frame": frame(size)},
        materials={
            "liquid" if surface else "particles": look,
            "floor": vt.stone(0.35 * max(size), (0.2, 0.2, 0.2)),
            "frame": vt.Material((0.03, 0.03, 0.035), roughness=0.4),
        },
        camera=vt.Camera.framing(np.array([(0, 0, 0), size]), azimuth=25, elevation=14, fov=22, margin=1.06),
        lights=None,
        sky=vt.Sky(),
        frames=48,
    )
