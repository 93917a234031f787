"""A frame's elements as kernels see them, kept from one frame to the next where they have not changed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.kernels import Buffer, Floats, Ints
from vitriol.core.look import Camera, Light, LiquidMaterial, Material, Sky
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.render.heap import Node
from vitriol.render.hierarchy import Branch, join
from vitriol.render.lighting import rig_table, typical_light
from vitriol.render.materials import Look, as_droplets, look_row
from vitriol.render.primitives import store_mesh, store_particles
from vitriol.render.textures import Textures

_GRAINS_PER_UNIT = 170  # The etching's coarsest grain is about seven pixels of a draft.
_WIDEST_BACKDROP = 4.0


@dataclass(frozen=True)
class SceneView:
    """A scene as a kernel argument."""

    heap: Ints
    looks: Floats
    texels: Ints
    rig: Floats
    lamps: int
    solids: int  # The root of the tree of opaque elements.
    liquids: int
    everything: int


@dataclass(frozen=True)
class _Stored:
    source: Mesh | Particles
    branch: Branch
    look: np.ndarray
    end: int


class Scene:
    """The geometry, materials and lights of one frame at a time, in view units."""

    def __init__(
        self, camera: Camera, materials: Mapping[str, Material | LiquidMaterial], lights: Sequence[Light], sky: Sky
    ) -> None:
        self._metres = math.dist(camera.position, camera.target)
        self.to_view = np.eye(4)
        self.to_view[:3] = np.column_stack([np.eye(3), np.negative(camera.target)]) / self._metres
        self._materials = dict(materials)
        self._rig, self._lamps = Buffer(rig_table(lights, sky)), len(lights)
        self._textures = Textures()
        for name, material in materials.items():  # A bad material or texture is reported before any frame is made.
            self._row(name, material)
        self._heap = Buffer.zeros(0, np.int32)
        self._stored: dict[str, _Stored] = {}
        self._used = 0

    def load(self, frame: Mapping[str, Mesh | Particles]) -> SceneView:
        """Make `frame` the scene. The view is good until the next call."""
        # Elements lie in the heap in the order of `_stored`. Those before the first change stay, and the other
        # unchanged ones are stored next, so that they stay from the following frame on.
        previous, self._stored, self._used = self._stored, {}, 0
        same = [
            name for name, old in previous.items() if isinstance(old.source, Mesh) and frame.get(name) is old.source
        ]
        for name, old in previous.items():
            if name not in same:
                break
            self._stored[name], self._used = old, old.end
        for name in [*same, *frame]:
            if name not in self._stored:
                self._store(name, frame[name])
        elements = [element for _, element in sorted(self._stored.items())]
        solids = [element.branch for element in elements if element.look[Look.IOR] == 0]
        liquids = [element.branch for element in elements if element.look[Look.IOR] > 0]
        roots = []
        for group in (solids, liquids, solids + liquids):
            heap, root = self._reserve(max(len(group), 1) * Node.SIZE)
            join(group, heap.host, root)
            roots.append(root)
        looks = Buffer(np.array([element.look for element in self._stored.values()], np.float32).ravel())
        arrays = (self._heap, looks, self._textures.texels, self._rig)
        heap, looks, texels, rig = (array.constant for array in arrays)
        return SceneView(heap, looks, texels, rig, self._lamps, *roots)

    def _store(self, name: str, source: Mesh | Particles) -> None:
        element = len(self._stored)
        if isinstance(source, Mesh):
            if not len(source.faces):
                return
            branch = store_mesh(name, source, self.to_view, element, self._reserve)
            look = self._row(name, self._materials.get(name, LiquidMaterial() if name == "liquid" else Material()))
            look[Look.FADE] = _fade_distance(branch.box)
            look[Look.GRAIN :][:12] = _grain(self.to_view @ source.transform).ravel()
        elif isinstance(source, Particles):
            if not len(source):
                return
            branch = store_particles(name, source, self.to_view, element, self._reserve)
            material = self._materials.get(name, LiquidMaterial())
            look = self._row(name, as_droplets(material) if isinstance(material, LiquidMaterial) else material)
        else:
            raise VitriolError(f"'{name}' is a {type(source).__name__}; the preview draws a Mesh or Particles.")
        self._stored[name] = _Stored(source, branch, look, self._used)

    def _row(self, name: str, material: Material | LiquidMaterial) -> np.ndarray:
        return look_row(name, material, self._textures, self._metres, typical_light(self._rig.read()))

    def _reserve(self, words: int) -> tuple[Buffer, int]:
        at = self._used
        self._used += -(-words // Node.SIZE) * Node.SIZE
        if self._used >= 2**31:
            raise VitriolError("A frame has more than 8 GB of geometry to draw. Lower the resolution.")
        if self._used > len(self._heap):
            size = min(self._used * 3 // 2, 2**31 - 1)
            room = np.zeros(size + Node.SIZE, np.int32)
            aligned = room[-room.ctypes.data // 4 % Node.SIZE :][:size]  # A node is then one cache line.
            aligned[:at] = self._heap.read()[:at]
            self._heap = Buffer(aligned)
        return self._heap, at


def _fade_distance(box: np.ndarray) -> float:
    """Return how far from the target a level sheet that reaches past the camera fades out, or 0 for other shapes."""
    reach = float(min(-box[0, ::2].max(), box[1, ::2].min()))
    return min(reach, _WIDEST_BACKDROP) if reach > 1 and box[1, 1] - box[0, 1] < 0.1 * reach else 0.0


def _grain(to_view: np.ndarray) -> np.ndarray:
    """Return the 3×4 map from view units to noise cells that are fixed to an object, so that they move with it."""
    scale = abs(np.linalg.det(to_view[:3, :3])) ** (1 / 3)
    linear = np.linalg.pinv(to_view[:3, :3]) * scale * _GRAINS_PER_UNIT
    return np.column_stack([linear, -linear @ to_view[:3, 3] % 256])  # The noise repeats every 256 cells.
