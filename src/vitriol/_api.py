"""The public API, which `vitriol` offers under these names."""

from vitriol.core.camera import Camera
from vitriol.core.deforming import Deforming
from vitriol.core.device import use_device
from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.field import Field
from vitriol.core.incandescence import bake_emission, melting_metal
from vitriol.core.instances import Instances, Placement
from vitriol.core.look import Light, LiquidMaterial, Material, Sky, VolumeMaterial
from vitriol.core.mesh import Asset, Mesh
from vitriol.core.particles import Particles
from vitriol.core.point_material import PointMaterial
from vitriol.core.poses import Poses
from vitriol.core.remeshed import Remeshed
from vitriol.core.signals import Attribute, Mix, Ramp, Signal
from vitriol.core.tracks import Motion, Track
from vitriol.core.volume import Volume
from vitriol.cycles.rendering import Rendering, render_run
from vitriol.formats.animations import load_animation
from vitriol.formats.cameras import load_camera
from vitriol.formats.curves import load_curves
from vitriol.formats.keyframes import Keyframe, save_keyframe
from vitriol.formats.ptex import Ptex, load_ptex, save_ptex
from vitriol.formats.spaces import Space
from vitriol.formats.usd_pieces import load_pieces
from vitriol.formats.volumes import load_volume, save_volume
from vitriol.geometry.arm import sculpted_arm
from vitriol.geometry.booleans import subtract
from vitriol.geometry.chamber import stone_chamber
from vitriol.geometry.figure import running_figure
from vitriol.geometry.fracture import fracture
from vitriol.geometry.head import sculpted_head
from vitriol.geometry.hits import Hits
from vitriol.geometry.marks import Marks
from vitriol.geometry.masonry import block_wall
from vitriol.geometry.shapes import Box, Cylinder, Shape, Sphere, lathe
from vitriol.geometry.solid import Solid, Walls
from vitriol.geometry.staircase import hanging_staircase
from vitriol.numerics.neighbourhoods import Neighbourhoods, neighbourhoods
from vitriol.numerics.shaping import shaping_forces
from vitriol.post.collapse import collapse
from vitriol.post.contacts import contacts
from vitriol.post.curvature import Curvature, curvature
from vitriol.post.deform import Deformer
from vitriol.post.deform_refine import refined
from vitriol.post.fields import field_mesh, liquid_fields
from vitriol.post.follow import Follow
from vitriol.post.instancing import instanced
from vitriol.post.merge import Merge
from vitriol.post.models import load_assets, load_mesh
from vitriol.post.origins import Origins
from vitriol.post.push import Push
from vitriol.post.rasterize import rasterize
from vitriol.post.reconstruct import Reconstruction
from vitriol.post.sculpt import Sculpt
from vitriol.post.sculpt_carrying import displaced, displacement_map, sculpted
from vitriol.post.sculpt_files import find_sculpts
from vitriol.post.surface import liquid_surface
from vitriol.render.cells import Cells
from vitriol.render.lava import crust_sculpt, lava_crust
from vitriol.render.molten import molten_metal
from vitriol.render.patterns import CylinderMask, Glow, Noise
from vitriol.render.point_looks import Speckle, embers, light_motes, sand_grains, water_drops
from vitriol.render.scorch import scorched
from vitriol.render.stone import stone
from vitriol.render.substances import SUBSTANCES, Substance
from vitriol.shot.clips import Clip, shot_pass
from vitriol.shot.exporting import export_alembic
from vitriol.shot.parameters import Range
from vitriol.shot.props import prop
from vitriol.shot.reading import Run, open_run
from vitriol.shot.runner import run
from vitriol.shot.take import Delivery, Take
from vitriol.shot.wedging import Wedge, wedge
from vitriol.sim.attributes import Assign, Consume
from vitriol.sim.carve import Carve
from vitriol.sim.clock import Clock
from vitriol.sim.combustion import Burn
from vitriol.sim.contact import Contact, Stick
from vitriol.sim.coupling import Blow, Evaporate, Feed, Swell
from vitriol.sim.cues import Cue, Wake
from vitriol.sim.fall import Fall
from vitriol.sim.flip import Flip
from vitriol.sim.flow import Flow
from vitriol.sim.fly import Fly, Stir
from vitriol.sim.forces import CurlNoise, Drag, Gravity, Radial, Vortex, Wind
from vitriol.sim.freeze import Freeze
from vitriol.sim.fumes import Kindle, Steam
from vitriol.sim.gas import FUELS, Fuel, Gas
from vitriol.sim.gas_forces import Buoyancy, Swirl, Turbulence
from vitriol.sim.heat import Chill, Conduct, Heat, Melt
from vitriol.sim.hollowing import Drip, Subtract
from vitriol.sim.injection import Inject
from vitriol.sim.level_set import LevelSet
from vitriol.sim.library import Library
from vitriol.sim.liquid import Liquid
from vitriol.sim.paths import Paths, Stray
from vitriol.sim.pouring import Emit, Nozzle
from vitriol.sim.replay import Replay
from vitriol.sim.scorch import Scorch, Seed
from vitriol.sim.shaping import Shaping
from vitriol.sim.simulation import Operator, Simulation
from vitriol.sim.sources import Fill, Sink
from vitriol.sim.sparking import Spark
from vitriol.sim.steering import Steady, Steer
from vitriol.sim.swarm import Swarm
from vitriol.sim.thermal import Cool, Dissipate
from vitriol.sim.where import Where, between, during, near, some, touching
from vitriol.sim.world import World

__all__ = [
    "FUELS",
    "SUBSTANCES",
    "Asset",
    "Assign",
    "Attribute",
    "Blow",
    "Box",
    "Buoyancy",
    "Burn",
    "Camera",
    "Carve",
    "Cells",
    "Chill",
    "Clip",
    "Clock",
    "Conduct",
    "Consume",
    "Contact",
    "Cool",
    "Cue",
    "CurlNoise",
    "Curvature",
    "Cylinder",
    "CylinderMask",
    "Deformer",
    "Deforming",
    "Delivery",
    "Dissipate",
    "Drag",
    "Drip",
    "Emit",
    "Evaporate",
    "Fall",
    "Feed",
    "Field",
    "Fill",
    "Flip",
    "Flow",
    "Fly",
    "Follow",
    "Freeze",
    "Fuel",
    "Gas",
    "Glow",
    "Gravity",
    "Heat",
    "Hits",
    "Inject",
    "Instances",
    "Keyframe",
    "Kindle",
    "LevelSet",
    "Library",
    "Light",
    "Liquid",
    "LiquidMaterial",
    "Marks",
    "Material",
    "Melt",
    "Merge",
    "Mesh",
    "Mix",
    "Motion",
    "Neighbourhoods",
    "Noise",
    "Nozzle",
    "Operator",
    "Origins",
    "Particles",
    "Paths",
    "Placement",
    "PointMaterial",
    "Poses",
    "Ptex",
    "Push",
    "Radial",
    "Ramp",
    "Range",
    "Reconstruction",
    "Remeshed",
    "Rendering",
    "Replay",
    "Run",
    "Scorch",
    "Sculpt",
    "Seed",
    "Shape",
    "Shaping",
    "Signal",
    "Simulation",
    "Sink",
    "Sky",
    "Solid",
    "Space",
    "Spark",
    "Speckle",
    "Sphere",
    "Steady",
    "Steam",
    "Steer",
    "Stick",
    "Stir",
    "Stray",
    "Substance",
    "Subtract",
    "Swarm",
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
    "Wake",
    "Walls",
    "Wedge",
    "Where",
    "Wind",
    "World",
    "bake_emission",
    "between",
    "block_wall",
    "collapse",
    "contacts",
    "crust_sculpt",
    "curvature",
    "displaced",
    "displacement_map",
    "during",
    "embers",
    "export_alembic",
    "field_mesh",
    "find_sculpts",
    "fracture",
    "hanging_staircase",
    "instanced",
    "lathe",
    "lava_crust",
    "light_motes",
    "liquid_fields",
    "liquid_surface",
    "load_animation",
    "load_assets",
    "load_camera",
    "load_curves",
    "load_mesh",
    "load_pieces",
    "load_ptex",
    "load_volume",
    "melting_metal",
    "molten_metal",
    "near",
    "neighbourhoods",
    "open_run",
    "prop",
    "rasterize",
    "refined",
    "render_run",
    "run",
    "running_figure",
    "sand_grains",
    "save_keyframe",
    "save_ptex",
    "save_volume",
    "scorched",
    "sculpted",
    "sculpted_arm",
    "sculpted_head",
    "shaping_forces",
    "shot_pass",
    "some",
    "stone",
    "stone_chamber",
    "subtract",
    "touching",
    "use_device",
    "water_drops",
    "wedge",
]  # fmt: skip
