"""The surfaces that a merge joins, each with its attributes side by side in one table. Lengths are in cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vitriol.core.compute.kernels import Floats, Ints, in_runs_of, kernel, qd
from vitriol.core.errors import VitriolError
from vitriol.core.maths import eased, unit
from vitriol.core.mesh import Mesh
from vitriol.core.tracks import transformed
from vitriol.geometry.voxels.deforming_sdf import DeformingSdf


@dataclass(frozen=True)
class MergeSurface:
    """A surface, and a row of `table` for each of its points."""

    sdf: DeformingSdf
    table: np.ndarray


class Columns:
    """Where each attribute lies in a table, from the attributes of the mesh."""

    def __init__(self, attributes: Mapping[str, np.ndarray]) -> None:
        self.shapes = {name: values.shape[1:] for name, values in attributes.items()}

    def packed(self, attributes: Mapping[str, np.ndarray], count: int, owner: str) -> np.ndarray:
        for name, shape in self.shapes.items():
            values = attributes[name]
            if values.shape != (count, *shape) or values.dtype.kind not in "biuf":
                raise VitriolError(
                    f"The attribute '{name}' of {owner} has shape {values.shape}; give numbers, as {(count, *shape)}."
                )
            if not np.isfinite(values).all():
                raise VitriolError(f"The attribute '{name}' of {owner} has values that are NaN or infinite; mend them.")
        columns = [attributes[name].reshape(count, math.prod(shape)) for name, shape in self.shapes.items()]
        return np.concatenate(columns, 1, dtype=np.float32)

    def unpacked(self, table: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        return {
            name: np.ascontiguousarray(columns).reshape(len(table), *shape)
            for (name, shape), columns in zip(self.shapes.items(), np.split(table, ends[:-1], 1), strict=True)
        }


def joined(surfaces: Sequence[MergeSurface]) -> MergeSurface:
    """Return closed surfaces as one."""
    starts = np.cumsum([0] + [len(surface.table) for surface in surfaces[:-1]])
    faces = np.concatenate([surface.sdf.faces + start for surface, start in zip(surfaces, starts, strict=True)])
    points = np.concatenate([surface.sdf.points for surface in surfaces])
    return MergeSurface(DeformingSdf(points, faces), np.concatenate([surface.table for surface in surfaces]))


def in_world(mesh: Mesh, name: str) -> np.ndarray:
    """Return an attribute, moved by the mesh's transform if it is a position, velocity or normal."""
    values, turn = np.asarray(mesh.attributes[name]), mesh.transform[:3, :3]
    if name == "rest" and values.shape == mesh.points.shape:
        return transformed(mesh.transform, values)
    if name not in ("velocity", "normal") or values.shape != mesh.points.shape or np.array_equal(turn, np.eye(3)):
        return values
    return values @ turn.T if name == "velocity" else unit(values @ np.linalg.pinv(turn))


def tree_of(points: np.ndarray) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)


def transferred(
    surfaces: Sequence[MergeSurface], shares: Sequence[np.ndarray], at: np.ndarray, band: float
) -> np.ndarray:
    """Return a table for points, from the nearest point of each surface, mixed by the surfaces' shares there."""
    width = surfaces[0].table.shape[1]
    table, total = np.zeros((len(at), width), np.float32), np.zeros(len(at), np.float32)
    for surface, share in zip(surfaces, shares, strict=True):
        chosen = np.flatnonzero(share != 0).astype(np.int32)
        values, away = surface.sdf.read(surface.table, at.take(chosen, 0))
        _add(values.ravel(), away, chosen, len(chosen), share, band, width, table.ravel(), total)
    if len(lost := np.flatnonzero(total < 1e-20)):  # On a bridge between a mesh and a liquid that lie far apart.
        tree = tree_of(np.concatenate([surface.sdf.points for surface in surfaces]))
        table[lost] = np.concatenate([surface.table for surface in surfaces])[tree.query(at[lost])[1]]
        total[lost] = 1
    # Reading past a face's edge must not take a mask past 1.
    low, high = (end.reduce([_by_column(end, each.table) for each in surfaces]) for end in (np.minimum, np.maximum))
    _divide(table.ravel(), total, len(at), width, low, high)
    return table


def _by_column(end: np.ufunc, table: np.ndarray) -> np.ndarray:
    """Reduce a table's rows to one, 64 at a time, since NumPy is slow on short rows."""
    whole, width = len(table) // 64 * 64, table.shape[1]
    some = end.reduce(table[:whole].reshape(-1, 64, width)) if whole else table[:0]
    return end.reduce(np.concatenate([some, table[whole:]]))


@kernel
def _add(
    values: Floats, away: Floats, chosen: Ints, count: int, share: Floats, band: float, width: int, table: Floats,
    total: Floats,
) -> None:  # fmt: skip
    in_runs_of(4096)
    for n in range(count):
        # A surface fades before it passes out of reach, where it would leave a line.
        row, fading = chosen[n], qd.select(away[n] < 2 * band, 1.001 - eased(2 * away[n] / band - 1), 0.0)
        weight = share[row] * fading
        total[row] = total[row] + weight
        for k in range(width):
            table[row * width + k] = table[row * width + k] + weight * values[n * width + k]


@kernel
def _divide(table: Floats, total: Floats, count: int, width: int, low: Floats, high: Floats) -> None:
    in_runs_of(4096)
    for n in range(count):
        for k in range(width):
            table[n * width + k] = qd.math.clamp(table[n * width + k] / total[n], low[k], high[k])
