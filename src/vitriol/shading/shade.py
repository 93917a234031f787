"""Evaluating the settings of a material that signals drive."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from vitriol.core.errors import VitriolError, VitriolWarning
from vitriol.core.mesh import Mesh
from vitriol.shading.materials import WIDTHS, BaseMaterial, Material
from vitriol.shading.overpaint import PAINT, Overpaint
from vitriol.shading.shading_points import ShadingPoints
from vitriol.shading.signals import evaluate, evaluate_scalar

_TESTED_FACES = 2048
_COARSE = 1 / 12  # Faces wider than this share of their mesh.
_SLACK = 1e-3  # Rounding may leave a blend this far outside its ends.


def shade(
    name: str, material: BaseMaterial | Overpaint, sites: ShadingPoints, parts: Iterable[str] = WIDTHS
) -> dict[str, np.ndarray]:
    """Return settings of the element `name` as read-only (n, 3) or (n, 1) float32, clamped to their ranges."""
    shaded = {}
    for part in parts:
        value, highest = getattr(material, part), 1.0 if WIDTHS[part] == 1 else np.inf
        with _naming_errors(f"The {part} of '{name}'"):
            values = evaluate(value, sites) if WIDTHS[part] == 3 else evaluate_scalar("It", value, sites)
            low, high = values.min(initial=0), values.max(initial=0)
            if not np.isfinite([low, high]).all():
                raise VitriolError("It is NaN or infinite in places. Check its signal.")
        if low < -_SLACK or high > highest + _SLACK:
            limit = "below 0" if low < -_SLACK else "above 1"
            warnings.warn(f"The {part} of '{name}' goes {limit} and is held there. Ramp it.", VitriolWarning, 2)
        held = (values if low >= 0 and high <= highest else np.clip(values, 0, highest)).astype(np.float32, copy=False)
        shaded[part] = np.broadcast_to(held, (sites.count, WIDTHS[part]))
    return shaded


def shade_overpaint(name: str, paint: Overpaint, sites: ShadingPoints) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the (n, 1) amount of the overpaint of the element `name`, and its settings as `shade` does."""
    with _naming_errors(f"The overpaint of '{name}'"):
        amount = evaluate_scalar("Its amount", paint.amount, sites).clip(0, 1).astype(np.float32, copy=False)
    return np.broadcast_to(amount, (sites.count, 1)), shade(name, paint, sites, PAINT)


def evaluate_relief(name: str, material: Material, part: str, sites: ShadingPoints) -> np.ndarray:
    """Return the "displacement" or "bump" of the element `name`, in metres, as `Signal.at` does."""
    with _naming_errors(f"The {part} of '{name}'"):
        value = getattr(material, part)
        values = evaluate_scalar("It", value, sites) if part == "bump" else evaluate(value, sites)
        if not np.isfinite(values).all():
            raise VitriolError("It is NaN or infinite in places. Check its signal.")
    return values.astype(np.float32, copy=False)


def point_spacing(mesh: Mesh) -> float:
    """Return about how many metres apart a mesh's points lie."""
    ends = mesh.points[mesh.faces[:: 1 + len(mesh.faces) // _TESTED_FACES, :2]]
    edges = (ends[:, 1] - ends[:, 0]) @ mesh.transform[:3, :3].T
    return float(np.sqrt((edges**2).sum() / max(len(edges), 1)))


def is_coarse(mesh: Mesh) -> bool:
    """Whether a mesh is a model of a few large faces, which its maker could refine.

    One that was eroded, broken or meshed from a field has the points that its simulation gave it.
    """
    if mesh.attributes.keys() & {"cut", "broken"} or mesh.attributes.keys() >= {"rest", "normal"}:
        return False
    a, b, c, d = mesh.points[mesh.faces[:: 1 + len(mesh.faces) // _TESTED_FACES][:, [0, 1, 2, -1]].T].astype(np.float64)
    areas = np.linalg.norm(np.cross(c - a, d - b), axis=1)
    spans = np.linalg.norm([b - a, c - a, c - b], axis=2).max(0)
    return bool(
        areas.any() and np.average(spans, weights=areas) > _COARSE * np.linalg.norm(np.ptp(mesh.points, axis=0))
    )


def undersamples_pattern(
    name: str, material: Material, mesh: Mesh, sites: ShadingPoints, at_points: Mapping[str, np.ndarray]
) -> bool:
    """Whether the values shaded at a mesh's points, which are `sites`, miss the pattern between them."""
    faces = mesh.faces[:: 1 + len(mesh.faces) // _TESTED_FACES]
    a, b, c, d = mesh.points[faces[:, [0, 1, 2, -1]].T].astype(np.float64)
    areas = np.linalg.norm(np.cross(c - a, d - b), axis=1)
    if not areas.any():
        return False
    random = np.random.default_rng(0)
    corners = faces[random.choice(len(faces), _TESTED_FACES, p=areas / areas.sum())].T
    weights = random.dirichlet(np.ones(len(corners)), _TESTED_FACES).T.astype(np.float32)
    between = ShadingPoints(mesh, sites.time, corners, weights, span=sites.span, memo=sites.memo)
    for part, true in shade(name, material, between, at_points).items():
        blended = np.einsum("kn,knc->nc", weights, at_points[part][corners])
        if np.abs(blended - true).mean() > 0.2 * max(true.mean(), blended.mean()) + 0.002:
            return True
    return False


@contextlib.contextmanager
def _naming_errors(what: str) -> Iterator[None]:
    try:
        yield
    except VitriolError as error:
        raise VitriolError(f"{what} cannot be worked out. {error}") from None
