"""USD's modules, each imported at its first use, so that solvers and the command start without them."""

import importlib
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = f"pxr.{name}"

    def __getattr__(self, member: str) -> Any:
        setattr(self, member, found := getattr(importlib.import_module(self._name), member))
        return found


Ar, Gf, Sdf, Tf, Usd, Vt = map(_LazyModule, ("Ar", "Gf", "Sdf", "Tf", "Usd", "Vt"))
UsdGeom, UsdLux, UsdShade, UsdSkel = map(_LazyModule, ("UsdGeom", "UsdLux", "UsdShade", "UsdSkel"))
UsdUtils = _LazyModule("UsdUtils")
