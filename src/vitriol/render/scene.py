"""A frame's elements as kernels see them, kept from one frame to the next where they have not changed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vitriol.core.errors import VitriolError
from vitriol.core.kernels import Buffer, Floats, Ints
from vitriol.core.look import Camera, Light, LiquidMaterial, Material, Sky, VolumeMaterial
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.render.bricks import check_material, source_of
from vitriol.render.heap import Node
from vitriol.render.hierarchy import Branch, join
from vitriol.render.lighting import rig_table, typical_light
from vitriol.render.materials import Look, as_droplets, look_row
from vitriol.render.media import Media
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
    media: Ints  # A `Medium` for each volume.
    voxels: Floats
    haze: Floats
    volumes: int
    firelight: Floats  # A `Fire` for each light that stands for flame.
    fires: int


@dataclass(frozen=True)
class _Stored:
    source: Mesh | Particles
    branch: Branch
    look: np.ndarray
    end: int


class Scene:
    """The geometry, materials and lights of one frame at a time, in view units."""

    def __init__(
        self,
        camera: Camera,
        materials: Mapping[str, Material | LiquidMaterial | VolumeMaterial],
        lights: Sequence[Light],
        sky: Sky,
    ) -> None:
        self._metres = math.dist(camera.position, camera.target)
        self.to_view = np.eye(4)
        self.to_view[:3] = np.column_stack([np.eye(3), np.negative(camera.target)]) / self._metres
        self._materials = {name: m for name, m in materials.items() if not isinstance(m, VolumeMaterial)}
        self._volume_materials = {name: m for name, m in materials.items() if isinstance(m, VolumeMaterial)}
        self._rig, self._lamps = Buffer(rig_table(lights, sky)), len(lights)
        self._textures = Textures()
        for name, material in materials.items():  # A bad material or texture is reported before any frame is made.
            if isinstance(material, VolumeMaterial):
                check_material(name, material)
            else:
                self._row(name, material)
        self.media = Media()
        self._heap = Buffer.zeros(0, np.int32)
        self._stored: dict[str, _Stored] = {}
        self._used = 0

    def load(self, frame: Mapping[str, Mesh | Particles | Volume]) -> SceneView:
        """Make `frame` the scene, with its volumes unlit. The view is good until the next call."""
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
            if name not in self._stored and not isinstance(element := frame[name], Volume):
                self._store(name, element)
        self._store_volumes({name: volume for name, volume in frame.items() if isinstance(volume, Volume)})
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
        solid, liquid, both = roots
        media = (self.media.records.constant, self.media.voxels.constant, self.media.haze.constant)
        no_fires = Buffer.zeros(0).constant
        return SceneView(
            heap, looks, texels, rig, self._lamps, solid, liquid, both, *media, len(self.media.placed), no_fires, 0
        )

    def _store_volumes(self, volumes: Mapping[str, Volume]) -> None:
        sources = []
        for name, volume in sorted(volumes.items()):
            if name in self._materials:
                raise VitriolError(f"'{name}' is a volume; give it a VolumeMaterial.")
            if source := source_of(name, volume, self._volume_materials.get(name, VolumeMaterial())):
                sources.append(source)
        self.media.load(sources, self.to_view)

    def _store(self, name: str, source: Mesh | Particles) -> None:
        element = len(self._stored)
        if name in self._volume_materials:
            raise VitriolError(f"'{name}' is not a volume; give it a Material or a LiquidMaterial.")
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
            raise VitriolError(
                f"'{name}' is a {type(source).__name__}; the preview draws a Mesh, Particles or a Volume."
            )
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
