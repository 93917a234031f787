"""Importing this registers every class that a stored frame can hold, for a process that only reads frames."""

# ruff: noqa: F401
import vitriol.core.camera
import vitriol.core.compact
import vitriol.core.instances
import vitriol.core.lasting
import vitriol.core.patched
import vitriol.core.remeshed
import vitriol.geometry.solids.hits
import vitriol.geometry.solids.walls
import vitriol.post.sculpts.sculpt
import vitriol.shading.lights
import vitriol.shading.looks.cells
import vitriol.shading.looks.lava
import vitriol.shading.looks.marks
import vitriol.shading.looks.points
import vitriol.shading.looks.substances
import vitriol.shading.wet_material
import vitriol.shot.layout_items
import vitriol.sim.world
