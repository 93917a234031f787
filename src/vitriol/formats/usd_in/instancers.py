"""A point instancer's instances as prims of a scene."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from vitriol.formats.model import Unreadable
from vitriol.formats.scene_file import Prim, remembered
from vitriol.formats.usd_in.tags import instance_tags
from vitriol.formats.usd_modules import UsdGeom


class PointInstances:
    """The instances that an instancer has at the `first` time code. `code` gives the time code of some seconds.

    keyed: what is animated on it, as `own_keys` names that.
    """

    def __init__(self, source: Any, prim: Prim, first: float, code: Callable[[float], float], keyed: set[str]) -> None:
        self.instancer, self.prim, self.code, self.keyed = UsdGeom.PointInstancer(source), prim, code, keyed
        self.chosen, self.ids = self._instances(first)
        self._matrices, self._shown = remembered(self._sample_matrices), remembered(self._sample_shown)

    def prims(self, prototypes: list[list[Prim]], rate: float) -> Iterator[Prim]:
        """Yield a copy of its prototype's prims for each instance. `rate`: time codes in a second."""
        tags = instance_tags(self.instancer.GetPrim(), rate, len(self.ids))
        for n, (number, prototype) in enumerate(zip(self.ids, self.chosen, strict=True)):
            path, root = f"{self.prim.path}[{number}]", prototypes[prototype][0]
            for prim in prototypes[prototype]:
                yield replace(
                    prim, path=path + prim.path.removeprefix(root.path), identity=path + prim.identity,
                    kind="transform" if prim is root and prim.kind == "group" else prim.kind,
                    tags={**prim.tags, **tags[n]} if prim is root else prim.tags,
                    transforms=functools.partial(self._transforms, n, prim),
                    shown=functools.partial(self._is_shown, n, prim),
                )  # fmt: skip

    def _transforms(self, n: int, prim: Prim, times: np.ndarray) -> np.ndarray:
        return self.prim.transforms(times) @ self._matrices(times)[:, n] @ prim.transforms(times)

    def _is_shown(self, n: int, prim: Prim, times: np.ndarray) -> np.ndarray:
        return self.prim.shown(times) & self._shown(times)[:, n] & prim.shown(times)

    def _instances(self, code: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each instance's prototype and id."""
        attributes = self.instancer.GetProtoIndicesAttr(), self.instancer.GetIdsAttr()
        chosen, ids = (np.array(each.Get(code) or [], np.int64) for each in attributes)
        return chosen, ids if len(ids) == len(chosen) else np.arange(len(chosen))

    def _rows(self, code: float) -> tuple[np.ndarray, np.ndarray, int]:
        """Return which of the first instances are left at a time code, their rows then, and the number of rows."""
        ids = self._instances(code)[1]
        if np.array_equal(ids, self.ids):
            return np.arange(len(ids)), np.arange(len(ids)), len(ids)
        return *np.intersect1d(self.ids, ids, return_indices=True)[1:], len(ids)

    def _sample_matrices(self, times: np.ndarray) -> np.ndarray:
        instancer, times = self.instancer, times if "transforms" in self.keyed else times[:1]
        matrices = np.tile(np.eye(4), (len(times), len(self.ids), 1, 1))
        for n, code in enumerate(map(self.code, times)):
            # Before the first sample, USD would carry instances backward along their velocities.
            code = max(code, min(instancer.GetPositionsAttr().GetBracketingTimeSamples(code) or [code]))
            found = instancer.ComputeInstanceTransformsAtTime(
                code, code, instancer.ExcludeProtoXform, instancer.IgnoreMask
            )
            left, rows, count = self._rows(code)
            if len(found) != count:
                raise Unreadable(f"has instances that do not match their positions in {self.prim.path}")
            matrices[n] = matrices[max(n - 1, 0)]
            matrices[n, left] = np.array(found).reshape(-1, 4, 4)[rows].mT
        return matrices

    def _sample_shown(self, times: np.ndarray) -> np.ndarray:
        times = times if "visibility" in self.keyed else times[:1]
        shown = np.zeros((len(times), len(self.ids)), bool)
        for n, code in enumerate(map(self.code, times)):
            left, rows, _ = self._rows(code)
            shown[n, left] = np.array(mask)[rows] if (mask := self.instancer.ComputeMaskAtTime(code)) else True
        return shown
