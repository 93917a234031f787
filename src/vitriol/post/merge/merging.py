"""A deformed mesh, its drips and its liquid as one clean surface, through distance fields (Dwivedi and others 2020)."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from vitriol.core.compute.memory import check_memory
from vitriol.core.errors import VitriolError, check_positive, check_range, unknown
from vitriol.core.field import Field
from vitriol.core.maths import shifted_by, unit
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.tiles import Tiles
from vitriol.core.tracks import translation
from vitriol.geometry.meshes.islands import island_volumes, keep_points
from vitriol.geometry.meshes.shell import Shell
from vitriol.geometry.meshes.uv_transfer import UvSource
from vitriol.geometry.meshing.octahedra import contour
from vitriol.geometry.voxels.deforming_sdf import WIDEST_BAND, DeformingSdf
from vitriol.geometry.voxels.winding import is_closed
from vitriol.numerics.mesh_query import areas
from vitriol.numerics.regions import label_regions
from vitriol.post.merge.blending import BlendWeight, blended, ramp
from vitriol.post.merge.curvature import Curvature, curvature_from_normals
from vitriol.post.merge.liquid_blend import LiquidBlend
from vitriol.post.merge.surfaces import Columns, MergeSurface, in_world, joined, transferred, tree_of
from vitriol.post.surface.meshing import liquid_surface

_BAND = 3.0  # Cells. The mesher reads the field this far from the surface.
_BYTES_A_CELL = 1500  # For each cell² of surface, at the peak.
_FARTHEST = 1e6  # Cells from the mesh at rest, beyond which crossings cannot be counted.
_LEAST_VOLUME = 1.0  # Cells³. A smaller piece would blink as it moved between samples.


class Merge:
    """Remeshes a deforming mesh, its drips and its liquid through an SDF, as quads: `Merge(rest, 0.002)(deformed)`.

    rest: the mesh before it deforms. It may be open, unwelded or made of overlapping parts.
    cell: the voxel size, in metres.
    attributes: those to carry, beside "rest", "curvature" and UVs. By default, all of the deformed mesh's but "torn".
    crease: edges of `rest` that bend by more degrees than this stay hard, and others are rounded. 0 keeps facets.
    curvature_radius: the blur of "curvature", in metres. The default is one cell.
    smoothing: of the liquid's surface, as in `liquid_surface`.
    walls: flags the triangles of open vessels, which are then not capped. With it, plates thinner than a cell widen.
    """

    def __init__(
        self,
        rest: Mesh,
        cell: float,
        attributes: Sequence[str] | None = None,
        *,
        crease: float = 50.0,
        curvature_radius: float | None = None,
        smoothing: float = 1.0,
        walls: np.ndarray | None = None,
    ) -> None:
        if not isinstance(rest, Mesh) or not len(rest.faces):
            raise VitriolError("Merge needs a Mesh with faces; give the mesh at rest.")
        check_positive("Merge's cell", cell)
        check_range("Merge's crease", crease, 0, 180)
        check_range("Merge's smoothing", smoothing, 0.5, 4)
        if curvature_radius is not None:
            check_positive("Merge's curvature_radius", curvature_radius)
        if isinstance(attributes, str):
            raise VitriolError(f"Merge's attributes is one string; give a list, as ['{attributes}'].")
        self.cell, self.smoothing, self._names = float(cell), float(smoothing), attributes
        self._origin = np.round(rest.bounds.mean(0) / cell) * cell
        self._rest = rest.world_points
        points, faces = self._in_cells(self._rest), rest.triangulated().faces
        needed = areas(points[faces]).sum() * _BYTES_A_CELL
        check_memory(f"A merge with cells of {cell:.3g} m", needed, "Use a larger cell.")
        if walls is not None and np.shape(walls) != (len(faces),):
            raise VitriolError(
                f"Merge's walls has shape {np.shape(walls)}; give a flag for each of {len(faces):,} triangles."
            )
        self._shell = Shell(points, faces, crease, walls)
        if not len(self._shell.faces) or np.ptp(points, axis=0).max() < 2:
            raise VitriolError(f"Merge's cell is {cell:g} m, which is too large to hold the mesh; make it smaller.")
        self._shell_rest = self._shell.points(points).astype(np.float32)
        closed = Mesh(self._shell_rest, self._shell.faces[: self._shell.closed])
        volumes = island_volumes(closed, label_regions(closed.faces, len(closed.points)))
        self._least_hollow = float(np.min(-volumes[volumes < -_LEAST_VOLUME] / 2, initial=np.inf))
        self._curvature = Curvature(rest, curvature_radius or cell)
        self._uvs = None if rest.uv is None else UvSource(rest, self._origin)

    def __call__(
        self,
        mesh: Mesh,
        drips: Sequence[Particles | Mesh] = (),
        *,
        liquid: Particles | None = None,
        blend: float | None = None,
        before: Sequence[Mesh] = (),
        after: Sequence[Mesh] = (),
    ) -> Mesh:
        """Return one frame.

        mesh: `rest` with its points moved.
        drips: particles, or closed meshes, to join on. Their "rest" is in the same space as their positions.
        liquid: the particles that move the mesh, with a column "rest". Their surface replaces the mesh as its
            attribute "torn" goes from 0 to 1, and is added where they have flowed out of it.
        blend: the width of the fillet round a drip, in metres, up to 5 cells. The default is 2 cells.
        before, after: the deformed mesh on the frames either side, in order of time, to steady "curvature". If `mesh`
            has that attribute already, it is carried as it is.
        """
        self._check(mesh, drips, liquid)
        blend = 2 * self.cell if blend is None else float(blend)
        check_range("Merge's blend", blend, 0, WIDEST_BAND * self.cell * (1 + 1e-9))
        band = min(max(_BAND, blend / self.cell), WIDEST_BAND)
        given = self._attributes(mesh, before, after)
        columns = Columns(given)
        table = self._shell.values(columns.packed(given, len(mesh.points), "the mesh"))
        table[:, :3] = self._shell_rest  # It lies on the rounded surface, as the points do.
        points = self._shell.points(self._in_cells(mesh.world_points))
        main = MergeSurface(DeformingSdf(points, self._shell.faces, self._shell.closed), table)
        covers: list[tuple[MergeSurface, Field]] = []  # The surfaces that lie over the mesh, each with its share.
        if liquid is None:
            field = main.sdf.distance(band)
        else:
            field, covers = self._with_liquid(mesh, liquid, main, columns, band)
        parts = [self._surface_of(drip, "a drip", columns, main, 1.0) for drip in drips]
        if parts := [part for part in parts if part is not None]:
            surface, all_of_it, none = joined(parts), BlendWeight.constant(1), BlendWeight.constant(0)
            field, share = blended(field, surface.sdf.distance(band), blend / self.cell, all_of_it, none, none)
            covers.append((surface, share))
        return self._finished(self._cleaned(contour(field)), main, covers, columns, band)

    def _check(self, mesh: Mesh, drips: Sequence[Particles | Mesh], liquid: Particles | None) -> None:
        if not isinstance(mesh, Mesh) or len(mesh.points) != len(self._rest):
            found = f"{len(mesh.points):,} points" if isinstance(mesh, Mesh) else f"a {type(mesh).__name__}"
            raise VitriolError(
                f"Merge was given {found} for a mesh that has {len(self._rest):,} points at rest. "
                "Give that same mesh, deformed."
            )
        if not isinstance(drips, Sequence) or not all(isinstance(drip, Particles | Mesh) for drip in drips):
            raise VitriolError("Merge's drips must be a list of Particles or Meshes, as [drip].")
        if not isinstance(liquid, Particles | None):
            raise VitriolError(f"Merge's liquid is a {type(liquid).__name__}; give its Particles.")
        if liquid is not None and len(liquid) and ("rest" not in liquid or liquid.buffer("rest").width != 3):
            raise VitriolError("Merge's liquid has no column 'rest'; give each particle the position it began at.")

    def _in_cells(self, world: np.ndarray) -> np.ndarray:
        points = shifted_by(world, -self._origin)
        points /= self.cell
        if not -_FARTHEST < points.min(initial=0) <= points.max(initial=0) < _FARTHEST:
            raise VitriolError(
                f"Something to merge is NaN, or over {_FARTHEST:,.0f} cells from the mesh at rest. "
                "Remove strays with a Sink, or use a larger cell."
            )
        return points

    def _attributes(self, mesh: Mesh, before: Sequence[Mesh], after: Sequence[Mesh]) -> dict[str, np.ndarray]:
        """Return what the mesh's points carry, with "rest" first and in cells."""
        given = {"rest": self._in_cells(self._rest)}
        usual = [name for name in mesh.attributes if name != "torn" and not name.startswith("_")]
        for name in usual if self._names is None else self._names:
            if name not in ("rest", "normal", "curvature"):
                if name not in mesh.attributes:
                    raise unknown("mesh attribute", name, mesh.attributes)
                given[name] = in_world(mesh, name)
        given["normal"] = np.zeros((len(mesh.points), 3), np.float32)  # Only liquids bring their own.
        steady = mesh.attributes.get("curvature")
        return given | {"curvature": self._curvature(mesh, before, after) if steady is None else np.asarray(steady)}

    def _with_liquid(
        self, mesh: Mesh, liquid: Particles, main: MergeSurface, columns: Columns, band: float
    ) -> tuple[Field, list[tuple[MergeSurface, Field]]]:
        """Return the distance to the mesh and its liquid and, if any liquid shows, its surface and its share."""
        sdf, spacing = main.sdf, 2 * liquid.radius / self.cell
        check_positive("The liquid's radius", liquid.radius)
        torn = {"torn": np.asarray(mesh.attributes.get("torn", np.zeros(len(mesh.points))))}
        torn_points = self._shell.values(Columns({"torn": self._rest[:, 0]}).packed(torn, len(self._rest), "the mesh"))
        if not -1e-3 <= torn_points.min() <= torn_points.max() <= 1.001:
            raise VitriolError("The attribute 'torn' of the mesh leaves 0 to 1; keep it within them.")
        particles = self._in_cells(liquid.world_positions).astype(np.float32)
        began = self._in_cells(liquid.origin + liquid.buffer("rest").read()) if len(liquid) else particles
        weights = LiquidBlend(sdf, self._shell_rest, torn_points[:, 0], self._shell.capping, particles, spacing)
        field = sdf.distance(band, weights.keeps_mesh)
        if not weights.find_free(field, began):
            return field, []
        surface = self._surface_of(liquid, "the liquid", columns, main, self.smoothing)
        if surface is None:
            return weights.blend(field, Field.filled(Tiles(), 1.0, band, -band), 0.0)[0], []
        field, share = weights.blend(field, surface.sdf.distance(band, weights.shows_liquid), len(liquid) * spacing**3)
        return field, [(surface, share)]

    def _surface_of(
        self, source: Particles | Mesh, owner: str, columns: Columns, main: MergeSurface, smoothing: float
    ) -> MergeSurface | None:
        """Return the surface of a liquid or drip. It takes what it lacks from the part of the mesh it came from."""
        radius, is_meshed = 2.0, isinstance(source, Mesh)
        if isinstance(source, Particles):
            radius = max(radius, 4 * source.radius * smoothing / self.cell)
            names = [name for name in columns.shapes if name in source and name != "normal"]
            source = liquid_surface(source, smoothing=smoothing, attributes=names)
        if not len(source.faces):
            return None
        sdf = DeformingSdf(self._in_cells(source.world_points), source.triangulated().faces)
        if is_meshed and not is_closed(sdf.points, sdf.faces):
            raise VitriolError("A drip's mesh is open, or has flipped faces; give a closed one, or its particles.")
        given = {name: in_world(source, name) for name in columns.shapes if name in source.attributes}
        if "rest" in given and given["rest"].shape == sdf.points.shape:
            given["rest"] = self._in_cells(given["rest"])
        if "curvature" not in given and "normal" in source.attributes:
            normals = np.ascontiguousarray(in_world(source, "normal"), np.float32)
            given["curvature"] = curvature_from_normals(sdf.points, sdf.faces, normals, radius) / self.cell
        elif "curvature" not in given:
            given["curvature"] = Curvature(source, radius * self.cell)(source)
        given.setdefault("normal", np.zeros_like(sdf.points))
        if len(given) < len(columns.shapes):
            at_rest = "rest" in given and given["rest"].shape == sdf.points.shape
            tree, points = (self._rest_tree, given["rest"]) if at_rest else (tree_of(main.sdf.points), sdf.points)
            given = columns.unpacked(main.table[tree.query(points, eps=0.1)[1]]) | given
        return MergeSurface(sdf, columns.packed(given, len(sdf.points), owner))

    @functools.cached_property
    def _rest_tree(self) -> Any:
        return tree_of(self._shell_rest)

    def _cleaned(self, mesh: Mesh) -> Mesh:
        """Remove specks, and the bubbles that folds trap."""
        island = label_regions(mesh.faces, len(mesh.points))
        if not island.any():
            return mesh
        volumes = island_volumes(mesh, island)
        return keep_points(mesh, ((volumes > _LEAST_VOLUME) | (volumes < -self._least_hollow))[island])

    def _finished(
        self, mesh: Mesh, main: MergeSurface, covers: list[tuple[MergeSurface, Field]], columns: Columns, band: float
    ) -> Mesh:
        shares = [np.ones(len(mesh.points), np.float32)]
        for _, field in covers:  # Each surface covers those before it.
            share = ramp(0.01, 0.99, field.sample(mesh.points))
            shares = [*(earlier * (1 - share) for earlier in shares), share]
        attributes = columns.unpacked(transferred([main, *(each for each, _ in covers)], shares, mesh.points, band))
        # A liquid's own normals do not show the facets of its coarser mesh. Joins need the field's.
        own = attributes["normal"]
        trust = ramp(0.8, 1, np.maximum.reduce([0 * shares[0], *shares[1:]]))[:, None]
        trust *= ramp(0.5, 0.9, np.einsum("ij,ij->i", own, mesh.attributes["normal"]))[:, None]
        attributes["normal"] = unit(mesh.attributes["normal"] + trust * (own - mesh.attributes["normal"]))
        rest = attributes["rest"] * np.float32(self.cell)
        uv = None if self._uvs is None else self._uvs.corner_uvs(Mesh(rest, mesh.faces))
        attributes["rest"] = shifted_by(rest, self._origin).astype(np.float32)
        points = mesh.points * np.float32(self.cell)
        return Mesh(points, mesh.faces, uv, attributes, translation(self._origin))
