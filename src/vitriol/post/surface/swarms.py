"""The surface of a swarm of drops, which is a mesh where they crowd and stays points where they fly apart."""

from collections.abc import Sequence

import numpy as np

from vitriol.core.maths import smoothstep
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.geometry.particle_grid import ParticleGrid
from vitriol.geometry.solids.walls import Walls
from vitriol.post.surface.colour import blur_and_cell
from vitriol.post.surface.meshing import lone_surface

_WIDER = 1.5  # Than a liquid's blur, since no pressure evens a swarm out.
_MIST = 0.055  # The share of space that drops fill where their mesh ends: a sheet about a third of a spacing thick.
_FADE = 0.35, 0.8  # Multiples of that, over which a drop comes to count for the mesh.
_SPRAY = 1.2  # And under which it is a point. The two overlap, so that no water is lost between them.


def swarm_surface(
    particles: Particles, volume: float, walls: Walls | None, smoothing: float, attributes: Sequence[str]
) -> tuple[Mesh, Particles]:
    """Return the mesh of the sheets and strands among drops that each hold `volume` m³, and the drops beside it."""
    position, radius = particles.buffer("position").read(), volume ** (1 / 3) / 2
    blur = _WIDER * blur_and_cell(Particles(radius=radius), smoothing, None)[0]
    mist, size, filled = _MIST / smoothing, 1.5 * blur, np.zeros(0, np.float32)
    if len(particles):
        lattice = ParticleGrid(position / np.float32(size), 2)
        filled = lattice.read(lattice.spread(lattice.weights), lattice.at)[0] * np.float32(volume / size**3 / mist)
    weights = smoothstep((filled - np.float32(_FADE[0])) / np.float32(_FADE[1] - _FADE[0]))
    kept, names = weights > 1e-3, ("position", "velocity", *attributes)
    crowd = Particles({name: particles.buffer(name).read()[kept] for name in names}, particles.origin, radius)
    spray = Particles.from_record(**particles.to_record())
    spray.keep(filled < _SPRAY)
    return lone_surface(crowd, walls, blur, blur, attributes, weights[kept], mist), spray
