"""The curves that a USD stage shows."""

from pathlib import Path
from typing import Any

import numpy as np

from vitriol.formats.curve_sampling import polylines_part, sample_basis, sample_nurbs, split_curves, split_runs
from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.usd_in.reader import StageReader
from vitriol.formats.usd_modules import UsdGeom


def read_usd_curves(path: Path) -> Model:
    """Return each visible curves prim and instance as a part of polylines, at the stage's first frame."""
    with _CurveReader.opened(path) as reader:
        return reader.read()


class _CurveReader(StageReader):
    def part(self, prim: Any) -> Part | None:
        if not prim.IsA(UsdGeom.BasisCurves) and not prim.IsA(UsdGeom.NurbsCurves):
            if prim.IsA(UsdGeom.Curves):
                self.model.notes.append(f"its {prim.GetTypeName()} prims are left out. Convert them to BasisCurves.")
            return None
        return curves_part(self, prim)


def curves_part(reader: StageReader, prim: Any) -> Part:
    """Return a BasisCurves or NurbsCurves prim as polylines, in its own space."""
    points = reader.array(prim.GetAttribute("points"), np.float64).reshape(-1, 3)
    counts, where = reader.array(prim.GetAttribute("curveVertexCounts")), f"in '{prim.GetName()}'"
    lines = split_curves(points, counts, where)
    if prim.IsA(UsdGeom.NurbsCurves):
        return polylines_part(prim.GetName(), _nurbs(reader, prim, points, counts, where))
    kind, basis, wrap = (prim.GetAttribute(name).Get(reader.time) for name in ("type", "basis", "wrap"))
    basis = "linear" if kind == "linear" else basis
    return polylines_part(prim.GetName(), [sample_basis(own, basis, wrap, where) for own in lines])


def _nurbs(reader: StageReader, prim: Any, points: np.ndarray, counts: np.ndarray, where: str) -> list[np.ndarray]:
    orders = reader.array(prim.GetAttribute("order"))
    knots, weights, ranges = (reader.array(prim.GetAttribute(n), float) for n in ("knots", "pointWeights", "ranges"))
    if len(orders) != len(counts) or len(knots) != (counts + orders).sum():
        raise Unreadable(f"has orders and knots that do not fit its curves {where}")
    if len(weights) not in (0, len(points)) or len(ranges) not in (0, len(counts)):
        raise Unreadable(f"has weights or ranges that do not fit its curves {where}")
    weights = weights if len(weights) else np.ones(len(points))
    ranges = ranges if len(ranges) else np.tile(np.finfo(float).max * np.array([-1, 1]), (len(counts), 1))
    columns = (
        split_runs(points, counts),
        split_runs(weights, counts),
        orders - 1,
        split_runs(knots, counts + orders),
        ranges,
    )
    return [sample_nurbs(*curve, where) for curve in zip(*columns, strict=True)]
