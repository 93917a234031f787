"""A Ptex texture in memory: a small image for each face of a mesh, and which faces meet."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, unknown
from vitriol.core.mesh import Mesh
from vitriol.core.record import record

# Both are in the order of their codes in a file.
TEXEL_TYPES = tuple(map(np.dtype, ("<u1", "<u2", "<f2", "<f4")))
BORDERS = ("clamp", "black", "periodic")
MAX_LOG2 = 15
MESH_KEYS = ("PtexFaceVertCounts", "PtexFaceVertIndices", "PtexVertPositions")
Metadata = Mapping[str, Any]


class Block(NamedTuple):
    """Faces of one size: their ids as (n,), and their texels as (n, v, u, channels)."""

    faces: np.ndarray
    texels: np.ndarray

    @property
    def is_flat(self) -> bool:
        """Whether each face is a view of a single texel, and so takes no memory whatever its size."""
        return all(self.texels.shape[axis] == 1 or self.texels.strides[axis] == 0 for axis in (1, 2))

    @property
    def distinct(self) -> np.ndarray:
        """The texels, but only one for each face if the block is flat."""
        return self.texels[:, :1, :1] if self.is_flat else self.texels


@record("ptex_adjacency")
@dataclass(frozen=True, eq=False)
class Adjacency:
    """What lies across each edge. Edge k runs from a face's corner k to its next.

    faces, edges: (n, 4) for quads or (n, 3) for triangles: the face there, or -1, and its number for that edge.
    subfaces: (n,), whether a face is one of the quads that a polygon of another shape was split into.
    """

    faces: np.ndarray
    edges: np.ndarray
    subfaces: np.ndarray

    def __post_init__(self) -> None:
        faces, edges, subfaces = np.asarray(self.faces), np.asarray(self.edges), np.asarray(self.subfaces, bool)
        if faces.shape[1:] not in ((3,), (4,)) or edges.shape != faces.shape or subfaces.shape != faces.shape[:1]:
            raise VitriolError("An adjacency's shapes differ; give (n, 3) or (n, 4) faces and edges, and n subfaces.")
        edges = np.where(faces < 0, 0, edges)
        if ((faces < -1) | (faces >= len(faces)) | (edges < 0) | (edges >= faces.shape[1])).any():
            raise VitriolError("An adjacency names a face or an edge that does not exist; use -1 for an open edge.")
        object.__setattr__(self, "faces", faces.astype(np.int32))
        object.__setattr__(self, "edges", edges.astype(np.uint8))
        object.__setattr__(self, "subfaces", subfaces)

    @classmethod
    def of(cls, mesh: Mesh) -> "Adjacency":
        """Join the faces of a mesh wherever two share an edge's points."""
        count, sides = mesh.faces.shape
        start, end = mesh.faces.ravel().astype(np.int64), np.roll(mesh.faces, -1, 1).ravel()
        real = np.flatnonzero(start != end)  # An edge collapsed to a pole has no neighbour.
        keys = (np.minimum(start, end) * len(mesh.points) + np.maximum(start, end))[real]
        order = np.argsort(keys)
        paired = np.flatnonzero(np.diff(keys[order]) == 0)
        one, other = real[order[paired]], real[order[paired + 1]]
        if (np.diff(paired) == 1).any():
            raise VitriolError("Ptex needs a manifold mesh, and this one has an edge with three faces; split it there.")
        if (start[one] == start[other]).any():
            raise VitriolError("Ptex needs neighbouring faces to wind the same way; reverse the mesh's flipped faces.")
        twin = np.full(count * sides, -1)
        twin[one], twin[other] = other, one
        faces, edges = np.divmod(twin.reshape(count, sides), sides)
        return cls(faces, edges, np.zeros(count, bool))

    @classmethod
    def apart(cls, count: int, sides: int = 4) -> "Adjacency":
        """Return the adjacency of faces that do not touch."""
        return cls(np.full((count, sides), -1), np.zeros((count, sides), int), np.zeros(count, bool))


@record("ptex")
@dataclass(frozen=True, eq=False)
class Ptex:
    """Texels for each face of a mesh. `Ptex.of` and `load_ptex` make one.

    blocks: the faces, grouped by size. Sides are powers of two, and a triangle's texels are packed in a square.
    alpha: the channel that is opacity, if any. Colours are not multiplied by it.
    borders: what lies beyond a quad's open edges in u and in v: "clamp", "black" or "periodic".
    metadata: text, or flat arrays of int8, int16, int32, float32 or float64.
    tangent_vectors: the file's mark that its first two channels are a vector along each face's own u and v.
    adjacency: which face and edge lie across each edge.
    """

    blocks: Sequence[Block]
    adjacency: Adjacency
    alpha: int | None = None
    borders: tuple[str, str] = ("clamp", "clamp")
    metadata: Metadata = field(default_factory=dict)
    tangent_vectors: bool = False

    def __post_init__(self) -> None:
        if not self.blocks or not all(len(block.faces) for block in self.blocks):
            raise VitriolError("A Ptex texture has no faces; give at least one.")
        for faces, texels in self.blocks:
            if texels.ndim != 4 or len(texels) != len(faces) or not 0 < texels.shape[3] < 1 << 16:
                raise VitriolError(f"Ptex texels have shape {texels.shape}; give (faces, v, u, channels).")
            if texels.dtype not in TEXEL_TYPES:
                raise VitriolError(f"Ptex texels are {texels.dtype}; give uint8, uint16, float16 or float32.")
            if (texels.dtype, texels.shape[3]) != (self.dtype, self.channels):
                raise VitriolError("Ptex faces differ in their type or channels; give all the same.")
            height, width = texels.shape[1:3]
            if any(side.bit_count() != 1 or side > 1 << MAX_LOG2 for side in (height, width)):
                raise VitriolError(f"A Ptex face has {width}×{height} texels; use powers of two to {1 << MAX_LOG2}.")
            if self.sides == 3 and height != width:
                raise VitriolError(f"A Ptex triangle has {width}×{height} texels; make them square.")
        ids = np.concatenate([block.faces for block in self.blocks])
        if not np.array_equal(np.sort(ids), np.arange(len(self))):
            raise VitriolError(f"Ptex has texels for {len(ids)} faces and a mesh of {len(self)}; give each face once.")
        if self.alpha is not None and self.alpha not in range(self.channels):
            raise VitriolError(f"Ptex alpha is {self.alpha}; give a channel from 0 to {self.channels - 1}, or None.")
        if len(self.borders) != 2:
            raise VitriolError(f"Ptex borders is {self.borders!r}; give a pair, for u and for v.")
        for border in self.borders:
            if border not in BORDERS:
                raise unknown("Ptex border", str(border), BORDERS)

    @classmethod
    def of(
        cls, texels: np.ndarray | Sequence[np.ndarray], mesh: Mesh | Adjacency | None = None, **options: Any
    ) -> "Ptex":
        """Make a texture of one (faces, v, u, channels) array, or of a (v, u, channels) array for each face.

        A Mesh gives the adjacency, and is kept in the metadata. With no mesh, the faces are quads that do not touch.
        """
        if isinstance(texels, np.ndarray):
            blocks = [Block(np.arange(len(texels)), texels)]
        else:
            groups: dict[Any, list[int]] = {}
            for index, face in enumerate(images := [np.asarray(face) for face in texels]):
                groups.setdefault((face.shape, face.dtype), []).append(index)
            blocks = [Block(np.array(ids), np.stack([images[index] for index in ids])) for ids in groups.values()]
        if isinstance(mesh, Mesh):
            options["metadata"] = {**options.get("metadata", {}), **mesh_metadata(mesh)}
            mesh = Adjacency.of(mesh)
        return cls(blocks, mesh or Adjacency.apart(len(texels)), **options)

    def to_record(self) -> dict[str, Any]:
        blocks = [(block.faces, block.distinct, block.texels.shape) for block in self.blocks]
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"blocks": blocks}

    @classmethod
    def from_record(cls, blocks: list[tuple[np.ndarray, np.ndarray, tuple[int, ...]]], **others: Any) -> "Ptex":
        whole = [(ids, kept if kept.shape == shape else np.broadcast_to(kept, shape)) for ids, kept, shape in blocks]
        return cls([Block(*block) for block in whole], **others)

    def __len__(self) -> int:
        return len(self.adjacency.faces)

    @property
    def sides(self) -> int:
        """3 for triangles, and 4 for quads."""
        return self.adjacency.faces.shape[1]

    @property
    def dtype(self) -> np.dtype:
        """The type of those numbers."""
        return self.blocks[0].texels.dtype

    @property
    def channels(self) -> int:
        """How many numbers a texel has."""
        return self.blocks[0].texels.shape[3]

    @functools.cached_property
    def resolutions(self) -> np.ndarray:
        """Each face's count of texels in u and in v, as (n, 2)."""
        sizes = np.empty((len(self), 2), np.int64)
        for faces, texels in self.blocks:
            sizes[faces] = texels.shape[2], texels.shape[1]
        return sizes

    @functools.cached_property
    def texels(self) -> np.ndarray:
        """All faces as one (faces, v, u, channels) array, if they are of one size."""
        if (self.resolutions != self.resolutions[0]).any():
            raise VitriolError("This Ptex texture's faces differ in size; use its face() or blocks.")
        faces, texels = self.blocks[0]
        if np.array_equal(faces, np.arange(len(self))):
            return texels
        check_memory("One array of this Ptex texture", len(self) * texels[0].nbytes, "Use its face() or blocks.")
        whole = np.empty((len(self), *texels.shape[1:]), self.dtype)
        for faces, texels in self.blocks:
            whole[faces] = texels
        return whole

    @functools.cached_property
    def _places(self) -> np.ndarray:
        places = np.empty((len(self), 2), int)
        for index, (faces, _) in enumerate(self.blocks):
            places[faces, 0], places[faces, 1] = index, np.arange(len(faces))
        return places

    def face(self, index: int) -> np.ndarray:
        """Return one face's texels, as (v, u, channels)."""
        if not 0 <= index < len(self):
            raise VitriolError(f"This Ptex texture has no face {index}; give one from 0 to {len(self) - 1}.")
        block, row = self._places[index]
        return self.blocks[block].texels[row]

    def mesh(self) -> Mesh | None:
        """Return the mesh in the metadata, or None if there is none."""
        if not all(key in self.metadata for key in MESH_KEYS):
            return None
        counts, indices, points = (np.ravel(self.metadata[key]) for key in MESH_KEYS)
        typed = counts.dtype.kind == indices.dtype.kind == "i" and points.dtype.kind == "f"
        if not typed or counts.sum() != len(indices) or len(points) % 3:
            raise VitriolError("The mesh in this Ptex texture's metadata is damaged; export it again.")
        if (counts != self.sides).any():
            raise VitriolError(f"This Ptex texture's mesh has polygons without {self.sides} sides; read its metadata.")
        return Mesh(points.reshape(-1, 3), indices.reshape(-1, self.sides))


def mesh_metadata(mesh: Mesh) -> Metadata:
    """Return a mesh under the three standard keys."""
    counts = np.full(len(mesh.faces), mesh.faces.shape[1], np.int32)
    return dict(zip(MESH_KEYS, (counts, mesh.faces.ravel(), mesh.points.astype(np.float32).ravel()), strict=True))


def full_scale(dtype: np.dtype) -> int:
    """Return the stored value that stands for one."""
    return np.iinfo(dtype).max if dtype.kind == "u" else 1
