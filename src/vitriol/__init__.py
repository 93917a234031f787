"""Vitriol: film effects in which liquids destroy things.

The names listed here are the public API. Every subpackage is internal. Units are SI, and Y is up.
"""

from vitriol.core.device import use_device
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.field import Field
from vitriol.core.look import Camera, Light, LiquidMaterial, Material, Sky, VolumeMaterial
from vitriol.core.mesh import Asset, Mesh
from vitriol.core.particles import Particles
from vitriol.core.tracks import Motion, Track
from vitriol.core.volume import Volume
from vitriol.formats.volumes import load_volume, save_volume
from vitriol.geometry.shapes import Box, Cylinder, Shape, Sphere, lathe
from vitriol.geometry.solid import Solid, Walls
from vitriol.post.models import load_assets, load_mesh
from vitriol.post.reconstruct import Reconstruction
from vitriol.post.surface import liquid_surface
from vitriol.shot.clips import Clip, shot_pass
from vitriol.shot.parameters import Range
from vitriol.shot.runner import Run, run
from vitriol.shot.take import Delivery, Take
from vitriol.sim.attributes import Assign, Consume
from vitriol.sim.carve import Carve
from vitriol.sim.combustion import Burn
from vitriol.sim.contact import Contact, Stick
from vitriol.sim.coupling import Blow, Evaporate, Feed, Swell
from vitriol.sim.flip import Flip
from vitriol.sim.flow import Flow
from vitriol.sim.forces import CurlNoise, Drag, Gravity, Radial, Vortex, Wind
from vitriol.sim.gas import FUELS, Fuel, Gas
from vitriol.sim.gas_forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.injection import Inject
from vitriol.sim.simulation import Operator, Simulation
from vitriol.sim.sources import Emit, Fill, Nozzle, Sink
from vitriol.sim.thermal import Cool, Dissipate
from vitriol.sim.where import Where, between, during, near, touching
from vitriol.sim.world import Clock, Liquid, World

__all__ = [
    "FUELS",
    "Asset",
    "Assign",
    "Blow",
    "Box",
    "Buoyancy",
    "Burn",
    "Camera",
    "Carve",
    "Clip",
    "Clock",
    "Consume",
    "Contact",
    "Cool",
    "CurlNoise",
    "Cylinder",
    "Delivery",
    "Dissipate",
    "Drag",
    "Emit",
    "Evaporate",
    "Feed",
    "Field",
    "Fill",
    "Flip",
    "Flow",
    "Fuel",
    "Gas",
    "Gravity",
    "Inject",
    "Light",
    "Liquid",
    "LiquidMaterial",
    "Material",
    "Mesh",
    "Motion",
    "Nozzle",
    "Operator",
    "Particles",
    "Radial",
    "Range",
    "Reconstruction",
    "Run",
    "Shape",
    "Simulation",
    "Sink",
    "Sky",
    "Solid",
    "Sphere",
    "Stick",
    "Swell",
    "Swirl",
    "Take",
    "Track",
    "Turbulence",
    "VitriolError",
    "VitriolWarning",
    "Volume",
    "VolumeMaterial",
    "Vortex",
    "Walls",
    "Where",
    "Wind",
    "World",
    "between",
    "during",
    "lathe",
    "liquid_surface",
    "load_assets",
    "load_mesh",
    "load_volume",
    "near",
    "run",
    "save_volume",
    "shot_pass",
    "touching",
    "use_device",
]  # fmt: skip
