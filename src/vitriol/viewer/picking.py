"""What a click meets, and what there is to say of it."""

import math
from collections.abc import Mapping

import numpy as np

from vitriol.core.tracks import transformed
from vitriol.geometry.solids.solid import Solid
from vitriol.shot.layout_items import DYNAMIC
from vitriol.shot.output.set_roles import user_paths
from vitriol.shot.reading import Run
from vitriol.viewer.dots import Dots
from vitriol.viewer.glb import DrawnMesh
from vitriol.viewer.smoke import Splats
from vitriol.viewer.watching import ViewerItem

Drawn = DrawnMesh | Dots | Splats
_REACH = 0.002  # Radians round a click in which it meets a particle: a few pixels.


def first_hit(drawn: Mapping[str, Drawn], origin: np.ndarray, direction: np.ndarray) -> tuple[str, np.ndarray] | None:
    """Return the first thing along a ray, and where it is met, in the browser's units."""
    direction = direction / np.linalg.norm(direction)
    distances = {name: _distance(each, origin, direction) for name, each in drawn.items()}
    name = min(distances, key=distances.__getitem__, default=None)
    return None if name is None or math.isinf(distances[name]) else (name, origin + distances[name] * direction)


def described(run: Run, label: str, item: ViewerItem, point: np.ndarray) -> list[str]:
    """Return lines about the element that was met at a point of the world."""
    name = item.name
    if isinstance(item.element, Solid):
        name = f"solids/{_asset_at(item.element, point)}"
    lines = [f"Element: {label}"]
    if path := user_paths(run.delivery).get(name):
        lines.append(f"Path: {path}")
    elif name != item.name:
        lines.append(f"Part: {name}")
    for part in run.delivery.layout:
        if name in part.elements:
            substance = part.label.removeprefix(DYNAMIC).strip() or "none"
            lines.append(f"Substance: {substance}{', a free body' if part.label.startswith(DYNAMIC) else ''}")
    return lines


def _asset_at(solid: Solid, point: np.ndarray) -> str:
    """Return the asset that a point on a solid's surface belongs to: of the nearest piece, the one it is deepest in."""
    found = []
    for piece in solid.split():
        rest = transformed(np.linalg.inv(piece.transform), point[None])
        off = round(abs(float(piece.field.sample(rest)[0])) / piece.field.cell)
        found += [(off, float(piece.parts[name].sample(rest)[0]), name) for name in piece.shapes]
    return min(found)[2]


def _distance(drawn: Drawn, origin: np.ndarray, direction: np.ndarray) -> float:
    if isinstance(drawn, DrawnMesh):
        return math.inf if drawn.is_film else _to_triangles(drawn.points[drawn.faces] - origin, direction)
    offsets = (drawn.points if isinstance(drawn, Dots) else drawn.centres) - origin
    along = offsets @ direction
    aside = np.linalg.norm(offsets - along[:, None] * direction, axis=1)
    if isinstance(drawn, Dots):
        return float(along[(along > 0) & (aside < drawn.radius + _REACH * along)].min(initial=math.inf))
    # A volume is met where it has hidden half of what is behind.
    order = np.argsort(along)
    covers = (drawn.opacities * np.exp(-0.5 * (aside / drawn.deviations) ** 2) * (along > 0))[order]
    return float(along[order][np.cumprod(1 - covers) < 0.5].min(initial=math.inf))


def _to_triangles(corners: np.ndarray, direction: np.ndarray) -> float:
    """Return how far a ray from zero goes to the nearest of (n, 3, 3) triangles."""
    # The volume that the ray spans with each edge is the weight of the corner opposite.
    weights = np.cross(np.roll(corners, 1, 1), np.roll(corners, 2, 1)) @ direction
    met = ((weights >= 0).all(1) | (weights <= 0).all(1)) & weights.any(1)
    along = (weights[met] * (corners[met] @ direction)).sum(1) / weights[met].sum(1)
    return float(along[along > 0].min(initial=math.inf))
