"""A frame's elements as kernels see them, kept from one frame to the next where they have not changed."""

import dataclasses
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from vitriol.core.camera import Camera
from vitriol.core.compute.kernels import Buffer, Floats, Ints
from vitriol.core.errors import VitriolError
from vitriol.core.mesh import INTERFACE, Mesh
from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.render.light.emitters import AreaLight, emitting_samples, patch_table, reach_of
from vitriol.render.light.lighting import LightTable, place_lamps, rig_table
from vitriol.render.light.surface_sampling import FEW_SAMPLES, MANY_SAMPLES, sample_surfaces, shading_points_at
from vitriol.render.motion.shutter import CLOSED, Shutter
from vitriol.render.rays.bvh import BvhLink, join
from vitriol.render.rays.heap import BvhNode
from vitriol.render.rays.primitives import store_emission, store_mesh, store_particles
from vitriol.render.surfaces.materials import TINT_COLUMNS, MaterialColumn, material_row, point_tints
from vitriol.render.surfaces.relief import displaced
from vitriol.render.surfaces.textures import Textures
from vitriol.render.volumes.bricks import source_of
from vitriol.render.volumes.media import Media
from vitriol.shading.lights import Light, Sky, check_lighting, fade_distance, is_furnished
from vitriol.shading.materials import BaseMaterial, ElementKind, LiquidMaterial, Material, VolumeMaterial, material_for
from vitriol.shading.mesh_batch import MeshBatch, group_batches
from vitriol.shading.shade import shade, shade_overpaint
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import is_animated, varies

_GRAINS_PER_UNIT = 170  # The etching's coarsest grain is about seven pixels of a draft.


@dataclass(frozen=True)
class SceneView:
    """A scene as a kernel argument."""

    heap: Ints
    materials: Floats
    texels: Ints
    rig: Floats
    lamps: int
    solids: int  # The root of the BVH of opaque elements.
    liquids: int  # -1 if there are none.
    everything: int
    media: Ints  # A `MediumColumn` row for each volume.
    voxels: Floats
    mips: Floats
    volumes: int
    firelight: Floats  # A `FireLight` for each light that stands for flame.
    fires: int
    patches: Floats  # An `AreaLight` for each light that stands for glowing meshes. A group lies column by column.
    patch_count: int
    near: float  # Within about this distance, rays find glowing meshes and patches fade out.
    sources: int  # Of light at a probe: each lamp and fire, the sky, and perhaps all that glows.


@dataclass(frozen=True)
class HeapElement:
    """An element in the heap, which ends at `end`. It has `driven`, its material, if signals drive that."""

    source: Mesh | Particles
    branch: BvhLink
    row: np.ndarray
    end: int
    driven: Material | None
    faces: int  # The address of a mesh's first.
    memo: dict[Hashable, np.ndarray]  # As in `ShadingPoints`.
    shown: Mesh | None  # A mesh as it is drawn, displaced. Signals are worked out on `source`.
    subject: Mesh | Particles | MeshBatch  # The source, or the batch of which it is a `member`, which `memo` is about.
    member: int = 0
    emitting: np.ndarray | None = None


@dataclass(frozen=True)
class StillSplit:
    """The roots of a BVH over the opaque elements that are meant to stand still, and of one over all others."""

    still: int
    others: int
    branches: list[BvhLink]  # Under the first.


class RenderScene:
    """The geometry, materials and lights of one frame at a time, in view units."""

    def __init__(
        self, camera: Camera, materials: Mapping[str, BaseMaterial], lights: Sequence[Light], sky: Sky,
        still: Collection[str] = (),
    ) -> None:  # fmt: skip
        self._materials, self._still = dict(materials), frozenset(still)
        self.split: StillSplit | None = None
        distinct = {id(material): material for material in materials.values()}
        keyed = {key for key, material in distinct.items() if material.is_animated}
        self._keyed = {name for name, material in materials.items() if id(material) in keyed}
        check_lighting(lights, sky)
        self._lights, self._rig, self._lamps = lights, Buffer(rig_table(lights, sky)), len(lights)
        self.look_through(camera)
        self._textures = Textures()
        for name, material in materials.items():  # A bad material or texture is reported before any frame is made.
            material.check(name)
            if "volume" not in material.shades:
                self._row(material)
        self.media = Media()
        self.heap = Buffer.zeros(0, np.int32)
        self._used = 0

    def look_through(self, camera: Camera) -> None:
        """Take view units from a camera, and forget all that was stored in others."""
        self.metres = camera.distance
        self.to_view = np.eye(4)
        self.to_view[:3] = np.column_stack([np.eye(3), np.negative(camera.target)]) / self.metres
        self.eye, self._back, self.time = np.array(camera.position), camera.transform[:3, 2], 0.0
        self.stored: dict[str, HeapElement] = {}
        place_lamps(self._rig.host, self._lights, self.to_view)

    def load(
        self, frame: Mapping[str, Mesh | Particles | Volume], time: float = 0.0, with_aovs: bool = False,
        shutter: Shutter = CLOSED,
    ) -> SceneView:  # fmt: skip
        """Make `frame` the scene at `time` seconds, with its volumes unlit. The view is good until the next call."""
        self.time = time
        self._store_surfaces(frame)
        self._store_volumes({name: volume for name, volume in frame.items() if isinstance(volume, Volume)}, shutter)
        elements = [element for _, element in sorted(self.stored.items())]
        solids = [element.branch for element in elements if element.row[MaterialColumn.IOR] == 0]
        liquids = [element.branch for element in elements if element.row[MaterialColumn.IOR] > 0]
        solid, liquid, both = map(self._joined, (solids, liquids, solids + liquids))
        self.split = self._split()
        materials = Buffer(self._rows().ravel())
        arrays = (self.heap, materials, self._textures.texels, self._rig)
        heap, materials, texels, rig = (array.constant for array in arrays)
        media = (self.media.records.constant, self.media.voxels.constant, self.media.mips.constant)
        patches = patch_table([element.emitting for element in elements if element.emitting is not None])
        trees = (heap, materials, texels, rig, self._lamps, solid, liquid if liquids else -1, both)
        return SceneView(
            *trees,
            *media,
            volumes=len(self.media.placed),
            firelight=Buffer.zeros(0).constant,
            fires=0,
            patches=Buffer(patches.reshape(-1, AreaLight.GROUP, AreaLight.SIZE).swapaxes(1, 2).ravel()).constant,
            patch_count=len(patches),
            near=reach_of(patches),
            sources=self._lamps + 1 + (with_aovs or len(patches) > 0),
        )

    def _joined(self, branches: Sequence[BvhLink]) -> int:
        heap, root = self._reserve(max(len(branches), 1) * BvhNode.SIZE)
        join(branches, heap.host, root)
        return root

    def _split(self) -> StillSplit | None:
        still: list[BvhLink] = []
        others: list[BvhLink] = []
        for name, each in sorted(self.stored.items()):
            (still if name in self._still and not each.row[MaterialColumn.IOR] else others).append(each.branch)
        return StillSplit(self._joined(still), self._joined(others), still) if still else None

    def _rows(self) -> np.ndarray:
        """Return every element's material. A floor with things on it far off is a part of the set, and no backdrop."""
        elements = self.stored.values()
        rows = np.array([element.row for element in elements], np.float32)
        opaque = [each.branch.box for each in elements if each.shown is not None and not each.row[MaterialColumn.IOR]]
        for row in rows:
            if row[MaterialColumn.FADE] and is_furnished(row[MaterialColumn.FADE], np.reshape(opaque, (-1, 2, 3))):
                row[MaterialColumn.FADE] = 0
        return rows

    def _store_surfaces(self, frame: Mapping[str, Mesh | Particles | Volume]) -> None:
        # Elements lie in the heap in the order of `stored`. Those before the first change stay, and the other
        # unchanged ones are stored next, so that they stay from the following frame on.
        previous, self.stored, self._used = self.stored, {}, 0
        same = [
            name
            for name, old in previous.items()
            if isinstance(old.source, Mesh)
            and frame.get(name) is old.source
            and not is_animated(getattr(self._materials.get(name), "displacement", None))
            and not (name in self._keyed and old.row[MaterialColumn.IOR])
        ]
        for name, old in previous.items():
            if name not in same:
                break
            self.stored[name], self._used = old, old.end
        settled = self.stored.keys() - self._keyed
        for name in [*same, *frame]:
            if name not in self.stored and not isinstance(element := frame[name], Volume):
                self._store(name, element)
        self._sample_elements([name for name in self.stored if name not in settled])

    def _store_volumes(self, volumes: Mapping[str, Volume], shutter: Shutter) -> None:
        sources = []
        for name, volume in sorted(volumes.items()):
            material = material_for(name, "volume", self._materials.get(name))
            if source := source_of(name, volume, cast(VolumeMaterial, material)):
                sources.append(source)
        self.media.load(sources, self.to_view, shutter)

    def _store(self, name: str, source: Mesh | Particles) -> None:
        element, faces, shown = len(self.stored), 0, None
        memo: dict[Hashable, np.ndarray] = {}
        kind: ElementKind = "mesh" if isinstance(source, Mesh) else "particles"
        material = material_for(name, kind, self._materials.get(name))
        surface = material.stand_in(kind)
        if isinstance(source, Mesh):
            if not len(source.faces):
                return
            if isinstance(material, LiquidMaterial):
                return self._store_liquid(name, source, material)
            shown = source
            if surface.displacement is not None:
                shown = displaced(name, source, surface, ShadingPoints(source, self.time, memo=memo))
            if not surface.etched and "cut" in shown.attributes:
                shown = dataclasses.replace(shown, attributes={k: v for k, v in shown.attributes.items() if k != "cut"})
            branch, faces = store_mesh(name, shown, self.to_view, element, self._reserve)
            row = self._row(material)
            row[MaterialColumn.FADE] = fade_distance(branch.box)
            row[MaterialColumn.GRAIN :][:12] = _grain(self.to_view @ source.transform).ravel()
        elif isinstance(source, Particles):
            if not len(source):
                return
            branch = store_particles(name, source, self.to_view, element, self._reserve)
            if not (surface.displacement is None and surface.bump is None):
                raise VitriolError(f"'{name}' is particles, which take no displacement or bump. Set both to None.")
            row = self._row(surface)
        else:
            raise VitriolError(
                f"'{name}' is a {type(source).__name__}; the preview draws a Mesh, Particles or a Volume."
            )
        varied = surface if surface.driven or varies(surface.bump) else None
        self.stored[name] = HeapElement(source, branch, row, self._used, varied, faces, memo, shown, source)

    def _store_liquid(self, name: str, mesh: Mesh, material: LiquidMaterial) -> None:
        row, tints, interface = self._row(material), None, mesh.attributes.get(INTERFACE)
        if material.is_tinted:
            tints = point_tints(name, material, ShadingPoints(mesh, self.time), self.metres)
            row[TINT_COLUMNS] = np.median(tints[:: 1 + len(tints) // 1000], 0)  # Its shadow has one tint.
        values = {key: each for key, each in mesh.attributes.items() if key == "normal"}
        if interface is not None:  # Liquids of constant colours change to each other's, whether or not they mix.
            values["cut"] = interface if material.is_tinted else np.abs(interface)
        shown = dataclasses.replace(mesh, attributes=values)
        branch, faces = store_mesh(name, shown, self.to_view, len(self.stored), self._reserve, tints)
        row[MaterialColumn.FADE] = fade_distance(branch.box)
        self.stored[name] = HeapElement(mesh, branch, row, self._used, None, faces, {}, mesh, mesh)

    def _sample_elements(self, names: Sequence[str]) -> None:
        """Give elements what other surfaces need of them: their mean colours, and the places where they glow."""
        fresh = {name: self.stored[name] for name in names}
        meshes = {name: s.source for name, s in fresh.items() if s.driven is not None and isinstance(s.source, Mesh)}
        for group in group_batches(meshes, self._materials):
            if len(group) > 1:
                shared: Any = {"subject": MeshBatch([meshes[name] for name in group]), "memo": {}}
                for member, name in enumerate(group):
                    self.stored[name] = dataclasses.replace(fresh[name], member=member, **shared)
            elif isinstance((alone := fresh[group[0]]).subject, MeshBatch):
                self.stored[group[0]] = dataclasses.replace(alone, subject=alone.source, member=0, memo={})
            self._sample_batch(group)
        for name, stored in fresh.items():
            if name not in meshes and (stored.driven is not None or stored.row[MaterialColumn.EMITTED :][:3].any()):
                self._sample_batch([name])

    def _sample_batch(self, names: Sequence[str]) -> None:
        first = self.stored[names[0]]
        subject, material, samples = first.subject, first.driven, []
        if isinstance(subject, Particles):
            chosen = np.arange(0, len(subject), 1 + len(subject) // FEW_SAMPLES)
            points = ShadingPoints(subject, self.time, chosen[None])
        else:
            count = MANY_SAMPLES if material and "emission" in material.driven else FEW_SAMPLES
            shown = {name: mesh for name in names if (mesh := self.stored[name].shown) is not None}
            samples = sample_surfaces(shown, self.to_view, count, self._back)
            points = shading_points_at(samples, subject, self.time, self.metres, first.memo)
        ends = np.cumsum([len(each.faces) for each in samples] or [points.count]).tolist()
        evaluated = {} if material is None else shade(names[0], material, points, ("emission",))
        if len(names) == 1 and points.count > FEW_SAMPLES:  # A mean colour needs fewer than a glow.
            points = points.subset(self, np.arange(points.count) % (points.count // FEW_SAMPLES) == 0)[1]
        evaluated |= {} if material is None else shade(names[0], material, points, ("color",))
        cover = material and material.overpaint and shade_overpaint(names[0], material.overpaint, points)
        for n, (name, start, end) in enumerate(zip(names, [0, *ends], ends, strict=False)):
            stored, emitting = self.stored[name], None
            row = stored.row.copy()
            emission = np.broadcast_to(row[MaterialColumn.EMITTED :][:3], (end - start, 3))
            if material is not None:
                means: Any = {part: tuple(values[start:end].mean(0, np.float64)) for part, values in evaluated.items()}
                means_row = self._row(dataclasses.replace(material, overpaint=None, **means))
                if cover:
                    amount, bounce = cover[0][start:end], means_row[MaterialColumn.BOUNCE :][:3]
                    paint = self._row(Material(tuple((amount * cover[1]["color"][start:end]).mean(0, np.float64))))
                    bounce[:] = (1 - amount.mean()) * bounce + paint[MaterialColumn.BOUNCE :][:3]
                emission = evaluated["emission"][start:end] * np.float32(material.light)
                for column in (MaterialColumn.CUT_COLOR, MaterialColumn.BOUNCE, MaterialColumn.EMITTED):
                    row[column:][:3] = means_row[column:][:3]
            if stored.shown is not None:
                row[MaterialColumn.PATCHED], emitting = 1, emitting_samples(samples[n], emission)
                if material is not None and row[MaterialColumn.EMITTED :][:3].any():
                    store_emission(self.heap, stored.faces, len(stored.shown.faces), samples[n].faces, emission)
            self.stored[name] = dataclasses.replace(stored, row=row, emitting=emitting)

    def _row(self, material: BaseMaterial) -> np.ndarray:
        return material_row(material, self._textures, self.metres, self._rig.read()[LightTable.TYPICAL :][:3])

    def _reserve(self, words: int) -> tuple[Buffer, int]:
        at = self._used
        self._used += -(-words // BvhNode.SIZE) * BvhNode.SIZE
        if self._used >= 2**30:
            raise VitriolError("A frame has more than 4 GB of geometry to draw. Lower the resolution.")
        if self._used > len(self.heap):
            size = min(self._used * 3 // 2, 2**30)
            padded = np.zeros(size + BvhNode.SIZE, np.int32)
            aligned = padded[-padded.ctypes.data // 4 % BvhNode.SIZE :][:size]  # Records then start on cache lines.
            aligned[:at] = self.heap.read()[:at]
            self.heap = Buffer(aligned)
        return self.heap, at


def _grain(to_view: np.ndarray) -> np.ndarray:
    """Return the 3×4 map from view units to noise cells that are fixed to an object, so that they move with it."""
    scale = abs(np.linalg.det(to_view[:3, :3])) ** (1 / 3)
    linear = np.linalg.pinv(to_view[:3, :3]) * scale * _GRAINS_PER_UNIT
    return np.column_stack([linear, -linear @ to_view[:3, 3] % 256])  # The noise repeats every 256 cells.
