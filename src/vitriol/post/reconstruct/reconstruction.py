"""Rebuilding an eroded solid's meshes (after Aubel and Ong 2020)."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vitriol.core.boxes import overlaps
from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.field import Field
from vitriol.core.internal import internal
from vitriol.core.mesh import Mesh
from vitriol.core.patched import Patched
from vitriol.core.tiles import TILE_VALUES
from vitriol.geometry.meshes.trimming import concatenated
from vitriol.geometry.solids.pieces import Piece
from vitriol.geometry.solids.solid import Solid
from vitriol.post.reconstruct.assets import CutAsset
from vitriol.post.reconstruct.attribute_transfer import with_attributes
from vitriol.post.reconstruct.cutting import Zone
from vitriol.post.reconstruct.eroded_volume import (
    ErodedVolume,
    changed_bounds,
    cropped,
    own_removal,
    remainder,
    removal,
    same,
    tile_bounds,
    union,
)
from vitriol.post.reconstruct.joining import PosedPiece, asset_of, joined
from vitriol.post.reconstruct.layering import Layering
from vitriol.post.reconstruct.posing import bent, lasting_skin
from vitriol.post.reconstruct.runs import Group, as_runs, check_runs, groups_of, initial_pieces, outline, owners

Detail = tuple[Callable[[np.ndarray], np.ndarray], float]
_SMALLEST = 0.003  # Of a piece's volume.
_MOMENT = 1e-3  # The seconds either way over which a velocity is measured.
_EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


@dataclass
class _CachedPiece:
    """What was last made of one piece. It is used again only for equal fields, so no frame depends on another.

    volumes, smallest: for each of its assets, the erosion, and the least m³ of a scrap that stays.
    """

    fields: list[Field]
    volumes: dict[str, ErodedVolume | None]
    smallest: dict[str, float]
    meshes: dict[str, tuple[tuple[float, bytes], Mesh]] = field(default_factory=dict)


@internal("patches")
class Reconstruction:
    """Cuts the erosion out of a solid's own meshes, on any frame: `Reconstruction(clip[0]["set"])(clip[12]["set"])`.

    What was eaten is cut from each asset's own mesh, which elsewhere keeps its points, faces, UVs and attributes.
    Each gains "rest" (its place at rest), "cut" (1 on matter laid bare, and otherwise 0), "depth" (metres below its
    original surface) and "curvature" (1/m).

    solid: the first frame's, or a list of those of several runs. They may differ in cell, region and list of assets.
    smallest: scraps that acid has cut free and that hold under this many m³ are removed. By default, 0.3% of the
        asset or loose piece that they are in. Loose details that were always there stay, and so does what touches more.
    """

    def __init__(self, solid: Solid | Sequence[Solid], smallest: float | None = None) -> None:
        if (runs := as_runs(solid)) is None:
            raise VitriolError(f'Reconstruction was given a {type(solid).__name__}; give a Solid, as clip[0]["set"].')
        if smallest is not None:
            check_range("Reconstruction's smallest", smallest, 0)
        self.smallest, self._outlines, self._owners = smallest, [outline(run) for run in runs], owners(runs)
        self._assets: dict[str, CutAsset] = {}
        for homes, names in groups_of(runs, self._owners).items():
            zones = [Zone(runs[run].limits_of(piece), runs[run].cell) for run, piece in homes]
            self._assets |= {name: CutAsset(runs[self._owners[name]], name, zones) for name in names}
        self._removals: dict[tuple[int, int], tuple[Field, Field | None]] = {}
        self._cached: dict[tuple[int, Group], _CachedPiece] = {}
        self._skins = {n: run.skin for n, run in enumerate(runs)}

    def __call__(self, solid: Solid | Sequence[Solid], detail: Detail | None = None) -> dict[str, Mesh]:
        """Return each asset by name. Several runs of one set, at one time, give the union of their removals.

        One rigid body, or a free one, stays at rest, with its motion in the transform. An asset's fragments and loose
        pieces are joined and posed beside it, with the attributes "piece" and, if they move, "velocity". A character is
        cut at rest and then posed, so away from the damage it has its animation's own points and velocities.

        detail: `(where, size)`. Faces are split down to `size` metres, without moving the surface, where the function
            flags (n, 3) points at rest, so that there are points to paint on.
        """
        made = self.patches(solid, detail)
        return {name: each.mesh() if isinstance(each, Patched) else each for name, each in made.items()}

    def patches(
        self, solid: Solid | Sequence[Solid], detail: Detail | None, boxes: Sequence[np.ndarray] = (_EVERYWHERE,)
    ) -> dict[str, Mesh | Patched]:
        """Do the same, but leave each large asset in two parts. The detail is all within some `boxes` at rest."""
        runs = check_runs(solid, self._outlines)
        _check_detail(detail)
        pieces = [run.split() for run in runs]
        self._skins = {n: lasting_skin(self._skins.get(n), run.skin) for n, run in enumerate(runs)}
        rows = self._rows(runs, pieces)
        rigid = all(run.is_whole for run in runs)
        rates = [(run.poses_at(run.time + _MOMENT) - run.poses_at(run.time - _MOMENT)) / (2 * _MOMENT) for run in runs]
        posed: dict[str, list[tuple[CutAsset, PosedPiece]]] = {asset_of(name): [] for name in self._assets}
        poses: dict[str, np.ndarray] = {}
        bends: dict[str, list[Callable[[Mesh], Mesh]]] = {}
        for name, asset in self._assets.items():
            owner, home = rows[name][0][2]
            carrier = pieces[owner][home].transform, rates[owner][home]
            if is_carried := rigid or home >= runs[owner].first_loose:
                poses[asset_of(name)] = carrier[0]
            near = [box for box in boxes if detail is not None and overlaps(asset.bounds, box)]
            if asset.is_large:
                cuts = [eroded.box for _, made, _ in rows[name] if (eroded := made.volumes[name])]
                asset.look_at([np.clip(box, *asset.bounds) for box in (*cuts, *near)])
            wanted = self._wanted(asset, detail) if detail and near else None
            for number, made, (run, index) in rows[name]:
                motion = pieces[run][index].transform, rates[run][index]
                motion = _relative(motion, carrier) if is_carried else motion
                piece = PosedPiece(self._meshed(name, made, detail, wanted), number, *motion)
                posed[asset_of(name)].append((asset, piece))
                if index in runs[run].bend_times(0):
                    bend = functools.partial(bent, runs[run], self._skins[run], index, name)
                    bends.setdefault(asset_of(name), []).append(bend)
        return {name: _assembled(own, poses.get(name), bends.get(name)) for name, own in posed.items()}

    def _rows(
        self, runs: list[Solid], pieces: list[list[Piece]]
    ) -> dict[str, list[tuple[int, _CachedPiece, tuple[int, int]]]]:
        """Return the pieces that each asset is in: the number of each, what is made of it, and its run and index."""
        groups, rows, cached = groups_of(runs, self._owners), {name: list[Any]() for name in self._assets}, {}
        self._removals = {home: self._removal(home, pieces[home[0]][home[1]]) for home in set().union(*groups)}
        loose = [
            (run, index) for run, each in enumerate(pieces) for index in range(initial_pieces(runs[run]), len(each))
        ]
        for first, (homes, names) in enumerate(groups.items()):
            made = [(first, self._eaten((first, homes), names, runs, pieces), homes[0])]
            for number, (run, index) in enumerate(loose, len(groups)):
                if (run, (piece := pieces[run][index]).root) in homes:
                    others = [gone for home in homes if home[0] != run and (gone := self._removals[home][1])]
                    made.append((number, self._loosened((number, homes), names, piece, others), (run, index)))
            for row in made:
                cached[row[0], homes] = row[1]
                for name in row[1].volumes:
                    rows[name].append(row)
        self._cached = cached
        return rows

    def _removal(self, home: tuple[int, int], piece: Piece) -> tuple[Field, Field | None]:
        """Return a copy of a piece's field, and what it has lost."""
        last = self._removals.get(home)
        return (
            last if last and same(last[0], piece.field) else (piece.field.copy(), removal(piece.original, piece.field))
        )

    def _wanted(self, asset: CutAsset, detail: Detail) -> list[np.ndarray]:
        """Return which probes of each layer of an asset are to have the detail."""
        (where, size), found = detail, []
        for layer in asset.layers(size):
            flags = np.asarray(where(layer.probes + asset.origin)) if len(layer.probes) else np.zeros(0, bool)
            if flags.shape != (len(layer.probes),) or flags.dtype != bool:
                raise VitriolError(
                    "The function in a Reconstruction's detail must return True or False for each point."
                )
            found.append(flags)
        return found

    def _eaten(
        self, key: tuple[int, Group], names: list[str], runs: list[Solid], pieces: list[list[Piece]]
    ) -> _CachedPiece:
        fields = [self._removals[home][0] for home in key[1]]
        if last := self._unchanged(key, fields):
            return last
        made, finest = _CachedPiece(fields, dict.fromkeys(names), {}), min(fields, key=lambda each: each.cell)
        found: dict[str, list[Any]] = {}
        for run, index in key[1]:
            piece, (now, gone) = pieces[run][index], self._removals[run, index]
            for name in self._near(names, changed_bounds(piece.original, now, gone)):
                layering = Layering.of(piece, name, (asset := self._assets[name]).substance)
                part, volume = asset.share_of(piece.original)
                if ours := own_removal(gone, now, part, layering):
                    found.setdefault(name, []).append((ours, cropped(now, part), runs[run].limits_of(index), layering))
                    made.smallest[name] = min(made.smallest.get(name, np.inf), self._least(min(volume, asset.volume)))
        for name, each in found.items():
            removals, left, *more = zip(*each, strict=True)
            made.volumes[name] = ErodedVolume(union(removals, finest), False, left, self._assets[name].origin, *more)
        return self._renewed(key, made)

    def _loosened(self, key: tuple[int, Group], names: list[str], piece: Piece, others: list[Field]) -> _CachedPiece:
        if last := self._unchanged(key, [piece.field, *others]):
            return last
        kept, made = remainder(piece.original, piece.field, others, None), _CachedPiece([piece.field, *others], {}, {})
        inside = piece.field.positions()[piece.field.buffer.read()[2 * TILE_VALUES :] < 0]
        for name in self._near(names, tile_bounds(piece.field)):
            if (_part(piece, name).sample(inside) < piece.field.cell).any():
                layering = Layering.of(piece, name, (asset := self._assets[name]).substance)
                own = remainder(piece.original, piece.field, others, layering) if layering else kept
                made.volumes[name] = ErodedVolume(own, True, [piece.field], asset.origin, layerings=[layering])
                made.smallest[name] = self._least(piece.field.volume)
        return self._renewed(key, made)

    def _near(self, names: list[str], box: np.ndarray) -> list[str]:
        return [name for name in names if overlaps(self._assets[name].bounds, box)]

    def _least(self, volume: float) -> float:
        return _SMALLEST * volume if self.smallest is None else self.smallest

    def _unchanged(self, key: tuple[int, Group], fields: list[Field]) -> _CachedPiece | None:
        last = self._cached.get(key)
        return last if last and len(last.fields) == len(fields) and all(map(same, last.fields, fields)) else None

    def _renewed(self, key: tuple[int, Group], made: _CachedPiece) -> _CachedPiece:
        """Keep the meshes of a changed piece's assets whose own eroded volumes are unchanged."""
        last = self._cached.get(key)
        for name, eroded in made.volumes.items():
            if last and name in last.meshes and last.smallest.get(name) == made.smallest.get(name):
                old = last.volumes[name]
                if eroded.same_as(old) if eroded and old else eroded is old:
                    made.meshes[name] = last.meshes[name]
        return made

    def _meshed(self, name: str, made: _CachedPiece, detail: Detail | None, wanted: list[np.ndarray] | None) -> Mesh:
        asset, eroded, size = self._assets[name], made.volumes[name], np.inf if detail is None else detail[1]
        if not len(asset.source.normals) or (eroded is None and not any(map(np.any, wanted or ()))):
            # An asset that is to be painted gets its normals from the start, or its shading in USD would change later.
            return asset.source.untouched if detail is None or asset.is_large else asset.shaded
        layers = asset.layers(size)
        wanted = wanted or [np.zeros(len(layer.probes), bool) for layer in layers]
        if eroded is not None and eroded.loose:  # Detail elsewhere on the asset is no reason to cut a piece again.
            low = eroded.cutter.points.min(0, initial=np.inf) - size
            high = eroded.cutter.points.max(0, initial=-np.inf) + size
            wanted = [w & ((x.probes > low) & (x.probes < high)).all(1) for w, x in zip(wanted, layers, strict=True)]
        key = size, b"".join(each.tobytes() for each in (asset.window, *wanted))
        if name not in made.meshes or made.meshes[name][0] != key:
            smallest = made.smallest.get(name, 0.0)
            parts = [layer.cut(name, flags, eroded, smallest) for layer, flags in zip(layers, wanted, strict=True)]
            made.meshes[name] = key, with_attributes(asset.source, concatenated(*parts), eroded)
        return made.meshes[name][1]


def _relative(
    motion: tuple[np.ndarray, np.ndarray], carrier: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a pose and its change in a second, as they are seen from another."""
    if all(map(np.array_equal, motion, carrier)):
        return np.eye(4), np.zeros((4, 4))
    back = np.linalg.inv(carrier[0])
    return back @ motion[0], back @ (motion[1] - carrier[1] @ back @ motion[0])


def _assembled(
    parts: list[tuple[CutAsset, PosedPiece]], pose: np.ndarray | None, bends: list[Callable[[Mesh], Mesh]] | None
) -> Mesh | Patched:
    """Join an asset's pieces. With a `pose`, they are placed relative to that. A character's each have their bend."""
    asset, first = parts[0]

    def placed(pieces: list[PosedPiece], alone: bool) -> Mesh:
        mesh = pieces[0].mesh if pose is not None and alone else joined(pieces)
        still = pose is None or np.array_equal(pose, np.eye(4))
        return mesh if still else dataclasses.replace(mesh, transform=pose @ mesh.transform)

    if asset.is_large and not bends:
        patch = placed([piece._replace(mesh=asset.as_patch(piece.mesh)) for _, piece in parts], len(parts) == 1)
        base = placed([first._replace(mesh=asset.base)], True)
        return Patched(base, asset.window, patch)
    pieces = [piece for _, piece in parts]
    if asset.is_large:  # All of a character moves, so there is no base to store once.
        pieces = [piece._replace(mesh=asset.as_patch(piece.mesh)) for piece in pieces]
        pieces[0] = first._replace(mesh=Patched(asset.base, asset.window, pieces[0].mesh).mesh())
    if len({"normal" in piece.mesh.attributes for piece in pieces}) > 1:  # They are for all points or for none.
        pieces = [p if "normal" in p.mesh.attributes else p._replace(mesh=each.shaded) for each, p in parts]
    if bends:
        pieces = [piece._replace(mesh=bend(piece.mesh)) for piece, bend in zip(pieces, bends, strict=True)]
    return placed(pieces, len(parts) == 1)


def _check_detail(detail: Detail | None) -> None:
    if detail is not None:
        if not isinstance(detail, tuple | list) or len(detail) != 2 or not callable(detail[0]):
            raise VitriolError("A Reconstruction's detail is (where, size): a function of points, and metres.")
        check_positive("The size of a Reconstruction's detail", detail[1])


def _part(piece: Piece, name: str) -> Field:
    """Return the field of an asset, or of the whole that it is a fragment of in a run that has not broken it."""
    return piece.parts[name if name in piece.shapes else asset_of(name)]
