"""Keyframes and shapes for the tests of sculpts."""

import dataclasses
import functools

import numpy as np

from vitriol.core.compute.kernels import Buffer
from vitriol.core.field import Field
from vitriol.core.mesh import Mesh
from vitriol.core.volume import Volume
from vitriol.geometry.meshing.octahedra import contour
from vitriol.geometry.shapes import Sphere
from vitriol.post.deform.follow import Follow
from vitriol.post.sculpts.sculpt import Sculpt
from vitriol.post.sculpts.tracing import SurfaceFlow
from vitriol.shading.signals import Signal


class Shape(Signal):
    """A function of the rest position."""

    def __init__(self, function):
        self.function = function

    def at(self, sites):
        return self.function(sites.attribute("rest"))


@functools.cache
def ball(cell=0.2, centre=(0.0, 0.0, 0.0)):
    sphere = Sphere(centre, 1.0)
    return contour(Field.of_distance(sphere.distance, sphere.bounds, cell, 4 * cell))


def sheet(count):
    """Return a metre square that faces up, of count × count quads."""
    x, z = np.mgrid[: count + 1, : count + 1].reshape(2, -1) / count
    nodes = np.arange(len(x)).reshape(count + 1, -1)
    faces = np.stack([nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, 1:], nodes[1:, :-1]], -1)
    return Mesh(np.stack([x, 0 * x, z], 1), faces.reshape(-1, 4))


def curl(points):
    """Return a ridge across the sheet that leans over, as a breaking wave does."""
    return 0.15 * np.exp(-np.square((points[:, :1] - 0.5) / 0.08)) * [1.3, 1, 0]


def traced(mesh, rest=None, **others):
    return dataclasses.replace(
        mesh, attributes={**mesh.attributes, "rest": mesh.points if rest is None else rest, **others}
    )


def carried_over_a_ball():
    """Return points that a flow has moved, a sculpt's vectors under them, and how far they are from a wrap's points."""
    key, sphere = ball(), Sphere((0, 0, 0), 1.0)
    surface = Field.of_distance(sphere.distance, sphere.bounds, 0.2, 0.8)
    velocity = tuple(Field(surface.tiles, np.sin(n * surface.values + 1), 0.2) for n in (1, 2, 3))
    points = Buffer(key.points.copy())
    SurfaceFlow(Volume({"surface": surface, "vel": velocity})).advect(points, np.zeros(3), 0.03)
    moved = points.read()
    drip, _, distance = Follow(key, 0.3).neighbours(moved)
    return moved, Sculpt.of(key, Shape(np.sin)).look_up(moved)[0], np.bincount(drip, 1 - distance, len(moved))
