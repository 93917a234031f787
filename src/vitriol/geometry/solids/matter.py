"""What a solid is made of at each place: its assets, those that lie inside others, and their layers by depth.

Each layer of each asset has a row, and operators keep their figures by row. Under any point of the surface the layers
lie in a column. The top of each is a distance field, which the solid's own field equals once all above has gone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vitriol.core.errors import VitriolError, check_positive, check_range
from vitriol.core.mesh import Mesh
from vitriol.geometry.solids.asset_fields import surface_query
from vitriol.shading.looks.substances import SUBSTANCES, Substance, as_substance

if TYPE_CHECKING:
    from vitriol.geometry.solids.solid import Solid

PLAIN_DENSITY = SUBSTANCES["wood"].density
COAT_CELLS = 0.3
"""Outer layers that are thinner than this in all are a coat, whose loss shows in the look and not in the shape."""
_ROUNDING_CELLS = 1e-4
_BARE_CELLS = 0.1  # What is left of a layer counts as gone under this, or under a tenth of its thickness.


def set_substances(
    solid: "Solid", substances: Mapping[str, Substance | str], erodibility: Mapping[str, float],
    densities: Mapping[str, float],
) -> None:  # fmt: skip
    """Check what a new solid is said to be made of, and give it `substances`, `erodibility` and `voxel_densities`."""
    if not isinstance(substances, Mapping):
        raise VitriolError('A solid\'s substances go by the names of its shapes, as in {"crate": "wood"}.')
    solid.substances = {name: as_substance(each, f"substance of '{name}':") for name, each in substances.items()}
    made_of = solid.per_asset(solid.substances, "substances", None)
    for name, rate in erodibility.items():
        check_range(f"The erodibility of '{name}'", rate, 0, 1e6)
    rows = zip(solid.shapes, made_of, solid.per_asset(erodibility, "erodibility", None), strict=True)
    own = {name: each.erodibility for name, each, rate in rows if each and not each.under and rate is None}
    solid.erodibility = own | dict(erodibility)
    if not isinstance(densities, Mapping):
        raise VitriolError('A solid\'s densities go by the names of its shapes, as in {"crate": 400}.')
    for name, density in densities.items():
        check_positive(f"The density of '{name}'", density)
    chosen = solid.per_asset(densities, "densities", None)
    for name, each, density in zip(solid.shapes, made_of, chosen, strict=True):
        if each and each.under and density:
            solid.substances[name] = each.with_density(density)
    solid.voxel_densities = np.array(
        [given or own for given, own in zip(chosen, core_densities(solid), strict=True)], np.float64
    )


def core_densities(solid: "Solid") -> np.ndarray:
    """Return the kg/m³ of each asset's deepest layer."""
    made_of = solid.per_asset(solid.substances, "", None)
    return np.array([each.layers[-1].density if each else PLAIN_DENSITY for each in made_of], np.float32).astype(float)


def coat_of(substance: Substance | None, cell: float) -> float:
    """Return how deep a substance's coat goes, in metres, among voxels of some size."""
    return max(depth for depth in (substance.depths if substance else [0.0]) if depth < COAT_CELLS * cell)


@dataclass(frozen=True, eq=False)
class Strata:
    """The layers at each of n points, from the outermost in.

    rows: (n, k), of the solid's `Matter`.
    tops: (n, k + 1), the value of the solid's field at which each is laid bare, and last infinity.
    coats: the value up to which only a coat has gone.
    """

    rows: np.ndarray
    tops: np.ndarray
    coats: np.ndarray
    cell: float

    def at(self, levels: np.ndarray) -> np.ndarray:
        """Return the row that is bare where the field has some values."""
        passed = (self.tops[:, 1:-1] <= levels[:, None] + _ROUNDING_CELLS * self.cell).sum(1)
        return self.rows[np.arange(len(self.rows)), passed]

    def rise(self, levels: np.ndarray, doses: np.ndarray, speeds: np.ndarray) -> np.ndarray:
        """Return how far the field rises from some values, if a dose takes it `speeds` metres through each row."""
        risen, left = np.zeros(len(levels)), np.array(doses, np.float64)
        for rows, bottom in zip(self.rows.T, self.tops.T[1:], strict=True):
            speed, room = speeds[rows], bottom - levels - risen
            room[room <= _ROUNDING_CELLS * self.cell] = 0
            taken = np.minimum(left * speed, room)
            risen += taken
            left = np.where(taken < room, 0, np.maximum(left - taken / np.where(speed > 0, speed, 1), 0))
        return risen

    def shares(self, levels: np.ndarray) -> np.ndarray:
        """Return the share of a voxel that each layer fills, where the field has some values."""
        return -np.diff(np.clip(0.5 - np.maximum(self.tops, levels[:, None]) / self.cell, 0, 1), axis=1)


class Matter:
    """The table of a solid's layers. Points are those of its field.

    layers: each row's substance, or None. assets: the asset that each row is of.
    is_buried: flags the assets that have layers under their surface, or lie inside another. is_layered: if any does.
    """

    def __init__(self, solid: "Solid") -> None:
        self._solid, made_of = solid, solid.per_asset(solid.substances, "", None)
        self.layers: list[Substance | None] = [one for each in made_of for one in (each.layers if each else [None])]
        self._counts = np.array([len(each.layers) if each else 1 for each in made_of])
        self.assets, self._firsts = np.arange(len(made_of)).repeat(self._counts), self._counts.cumsum() - self._counts
        self._depths = np.array([depth for each in made_of for depth in (each.depths if each else [0.0])])
        self._coats = np.array([coat_of(each, solid.cell) for each in made_of])
        self._ranks = np.zeros(len(made_of), int) if (parts := solid.parts) is None else parts.ranks
        self.is_buried = (self._counts > 1) | (self._ranks > 0)
        self.is_layered = bool(self.is_buried.any())

    def figures(
        self, figure: str, otherwise: Any, given: Mapping[str, Any] | None = None, setting: str = ""
    ) -> np.ndarray:
        """Return a figure for each row: as it is `given` by asset, or else its substance's, or else `otherwise`.

        What is given is one number for all of an asset's layers, or one for each.
        """
        pairs = zip(self.layers, np.broadcast_to(otherwise, len(self.layers)), strict=True)
        found = np.array([default if each is None else getattr(each, figure) for each, default in pairs], np.float32)
        for asset, value in enumerate(self._solid.per_asset(given, setting, None) if given else ()):
            if value is not None:
                first, count, name = self._firsts[asset], self._counts[asset], list(self._solid.shapes)[asset]
                if np.size(value) not in (1, count):
                    raise VitriolError(f"The {setting} of '{name}' has {np.size(value)} numbers for {count} layers.")
                found[first : first + count] = value
        return found

    def erodibility(self, given: Mapping[str, float | Sequence[float]] | None = None) -> np.ndarray:
        """Return how fast each row is eaten: as it is `given`, or else as the solid says."""
        return self.figures("erodibility", 1.0, {**self._solid.erodibility, **(given or {})}, "erodibility")

    @property
    def densities(self) -> np.ndarray:
        """The kg/m³ of each row's voxels, which is less than its substance's in a body whose walls were widened."""
        own = self.figures("density", 1.0).astype(np.float64)
        return self._solid.voxel_densities[self.assets] * (own / own[self._firsts + self._counts - 1][self.assets])

    def on_surface(self, numbers: Sequence[float] | np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return, of a number for each row, the one that is bare on the surface nearest to each point."""
        found = np.asarray(numbers, np.float32)
        return np.full(len(points), found[0]) if (found == found[0]).all() else found[self.bare(points)]

    def by_piece(self, numbers: np.ndarray) -> np.ndarray:
        """Return, of a number for each row, the one that all of each piece has, or NaN if its rows differ."""
        homes, count = self._solid.homes[self.assets], self._solid.homes.max() + 1
        found = np.empty(count, np.float32)
        found[homes] = numbers
        found[homes[found[homes] != np.asarray(numbers, np.float32)]] = np.nan
        return found[self._solid.pieces.roots]

    def bare(self, points: np.ndarray, handicaps: np.ndarray | float = 0.0, wholly: bool = False) -> np.ndarray:
        """Return the row on the surface nearest to each point, as it is now.

        handicaps: metres to add to the distance of each asset.
        wholly: whether the last trace of the layer over it must have gone.
        """
        if not self.is_layered:
            return self._nearest(points, handicaps)[0]
        distance, outward = self._solid.field.sample_with_gradient(points)
        points = points - distance[:, None] * outward
        strata = self.strata(points, handicaps)
        return (strata if wholly else self._worn(strata)).at(self._solid.field.sample(points))

    def within(self, points: np.ndarray) -> np.ndarray:
        """Return the row that each point began in, or nearest to."""
        if not self.is_layered:
            return self._nearest(points, 0.0)[0]
        return self._worn(self.strata(points)).at(np.maximum(self._solid.original_at(points)[0], 0))

    def depths(self, points: np.ndarray) -> np.ndarray:
        """Return how far the surface beside each point lies under the top of the layer that is bare there."""
        levels = self._solid.field.sample(points)
        whole = levels - self._solid.original_at(points)[0]
        if not self.is_layered or not len(eaten := np.flatnonzero(whole > _ROUNDING_CELLS * self._solid.cell)):
            return whole
        strata = self.strata(points[eaten])
        is_bare = self._worn(strata).tops <= levels[eaten, None]
        under = levels[eaten] - np.where(is_bare, strata.tops, -np.inf).max(1)
        whole[eaten] = np.minimum(whole[eaten], np.maximum(under, 0))
        return whole

    def strata(self, points: np.ndarray, handicaps: np.ndarray | float = 0.0) -> Strata:
        """Return the layers at some points. An asset that lies inside another takes the place of that one's."""
        solid, rows, tops, original = self._solid, [], [], self._solid.original_at(points)[0]
        for rank in range(self._ranks.max() + 1):
            assets, distance = self._nearest(points, np.where(self._ranks == rank, handicaps, np.inf))
            bias = np.broadcast_to(handicaps, len(self._ranks))[assets]
            # A thin wall is widened in its own field, and not in the solid's if it lies in or on something.
            distance = np.where(distance - bias < 0.99 * solid.band, np.maximum(distance, original + bias), np.inf)
            counts = self._counts[assets]
            if (counts > 1).any():
                distance = self._deepened(points, assets, distance)
            if not rank:
                coats = np.where(self._coats[assets] > 0, distance + self._coats[assets], -np.inf)
            for layer in range(counts.max(initial=1)):
                rows.append(self._firsts[assets] + np.minimum(layer, counts - 1))
                tops.append(np.where(layer < counts, distance + self._depths[rows[-1]], np.inf))
        tops[0] = np.full(len(points), -np.inf)
        return Strata(
            np.stack(rows, 1), _in_order(np.stack([*tops, np.full(len(points), np.inf)], 1)), coats, solid.cell
        )

    def _nearest(self, points: np.ndarray, handicaps: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the asset of each point's piece that it is deepest in, and the distance with that one's handicap."""
        solid, handicaps = self._solid, np.broadcast_to(handicaps, len(self._counts))
        roots, rest = solid.pieces.roots[solid.piece_at(points)], solid.at_rest(points)
        _, firsts, sizes = np.unique(solid.homes, return_index=True, return_counts=True)
        found, distance, alone = firsts[roots], np.full(len(points), np.inf), sizes[roots] == 1
        if self.is_layered and alone.any():
            distance[alone] = solid.original_at(points[alone])[0] + handicaps[found[alone]]
        if parts := solid.parts:
            for root in np.unique(roots[~alone]):
                own = roots == root
                found[own], distance[own] = parts.nearest(rest[own], np.where(solid.homes == root, handicaps, np.inf))
        return found, distance

    def _worn(self, strata: Strata) -> Strata:
        """Return strata whose tops are reached a little early, since between samples a top is known only roughly."""
        thickness = np.append(np.diff(self._depths), 0)
        slack = np.minimum(0.1 * np.where(thickness > 0, thickness, np.inf), _BARE_CELLS * strata.cell)
        over = np.column_stack([strata.rows[:, :1], strata.rows])
        return replace(strata, tops=_in_order(strata.tops - slack[over]))

    def _deepened(self, points: np.ndarray, assets: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Return distances to assets, measured on their meshes where a layer lies deeper than the fields reach."""
        solid, shapes = self._solid, list(self._solid.shapes.values())
        deep = (distance < 1.5 * solid.cell - solid.band) & (self._counts[assets] > 1)
        for asset in np.unique(assets[deep]):
            own = np.flatnonzero(deep & (assets == asset))
            if self._depths[self.assets == asset].max() > solid.band / 4:
                shape, rest = shapes[asset], solid.at_rest(points[own])
                if isinstance(shape, Mesh):
                    distance[own] = np.minimum(distance[own], -np.sqrt(surface_query(shape).closest(rest).squares))
                else:
                    distance[own] = np.minimum(distance[own], shape.distance(rest))
        return distance


def _in_order(tops: np.ndarray) -> np.ndarray:
    """Return tops of which none lies under a later one, since the later layer owns that space."""
    return np.minimum.accumulate(tops[:, ::-1], axis=1)[:, ::-1]
