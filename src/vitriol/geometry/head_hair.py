"""The mane and whiskers of the sculpted head, in the face's millimetres."""

import numpy as np

from vitriol.geometry.sculpting import Clay, Form, curve, egg, overlap, spline

_CENTRE, _RADII = np.array([0.0, 25.0, -5.0]), np.array([77.0, 91.0, 98.0])
_PARTING = np.array([12.0, 55.0, 92.0])  # Hair streams away from here.
# Degrees round from the front, and the y of the hairline there.
_HAIRLINE = [(0, 68), (22, 71), (40, 68), (54, 48), (68, 30), (85, 30), (105, 18), (120, -15), (140, -45), (180, -52)]
_ROOTS = 95  # Over the whole of the scalp's ellipsoid; those below the hairline do not grow.
_FRINGE = [-84, -68, -57, -46, -31, -13, 6, 25, 42, 55, 67, 84]  # Degrees round the hairline at which locks start.
_STEPS = 12
# Along a lock, from root to tip: its height off the scalp and its width, as shares of the most.
_LOCK = [(0, -0.2, 0.65), (0.25, 0.7, 1), (0.55, 1, 1), (0.8, 0.95, 0.75), (1, 0.8, 0.3)]
# x, y, z, radius
_WHISKERS = [
    [(71, 28, 24, 6), (74, 8, 22, 6.5), (73, -10, 19, 5.5), (70, -28, 23, 5), (66, -40, 31, 2.5)],
    [(69, 30, 34, 5), (71, 12, 32, 5.5), (72, -4, 29, 5), (71, -17, 32, 4), (68, -24, 39, 2)],
    [(73, 22, 13, 5), (74, 0, 13, 4.5), (71, -22, 13, 4.5), (67, -40, 17, 4.5), (63, -51, 25, 2.5)],
]


def sculpt_hair(clay: Clay) -> None:
    """Cover the scalp in wavy locks, swept back from the brow, with whiskers before the ears."""
    scalp = egg(_CENTRE.tolist(), (_RADII + 6).tolist())
    clay.add(Form(lambda x, y, z: overlap(scalp.distance(x, y, z), _hairline(x, z) + 6 - y, 14), scalp.bounds), 3)
    for whisker in _WHISKERS:
        clay.coil(spline(whisker), 1.5, paired=True)
    random = np.random.default_rng(3)
    for root in _roots():
        _lock(clay, root, random)


def _hairline(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    return curve(_HAIRLINE, np.degrees(np.arctan2(np.abs(x), z)))[0]


def _roots() -> np.ndarray:
    """Return a row of roots along the hairline, and an even spread behind it."""
    count = np.arange(_ROOTS) + 0.5
    height, turn = 1 - 2 * count / _ROOTS, count * np.pi * (3 - 5**0.5)
    spread = _on_scalp(turn, _CENTRE[1] + height * _RADII[1])
    spread = spread[spread[:, 1] > _hairline(spread[:, 0], spread[:, 2]) + 10]
    return np.concatenate([spread, _on_scalp(np.radians(_FRINGE), curve(_HAIRLINE, np.abs(_FRINGE))[0])])


def _on_scalp(turn: np.ndarray, y: np.ndarray) -> np.ndarray:
    height = (y - _CENTRE[1]) / _RADII[1]
    girth = np.sqrt(1 - height**2)
    return _CENTRE + _RADII * np.stack([girth * np.sin(turn), height, girth * np.cos(turn)], 1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _lock(clay: Clay, root: np.ndarray, random: np.random.Generator) -> None:
    """Lay a lock of three strands, which rises from the scalp, waves and hooks to a point."""
    length, girth, rise = random.uniform(62, 84), random.uniform(0.95, 1.2), random.uniform(17, 27)
    rise *= 1.15 - 0.4 * abs(root[1] - 60) / 80  # The mane is fullest above the temples.
    share = np.linspace(0, 1, _STEPS + 1)
    hand = np.sign(root[0] - _PARTING[0]) * random.choice([-1, 1], p=[0.75, 0.25])
    swing = hand * (0.65 * np.sin(6.5 * share + random.uniform(2.6, 3.8)) + 1.7 * share**4) + random.normal(0, 0.12)
    place, places, normals = root, [], []
    for angle in swing:
        place = _CENTRE + _RADII * _unit((place - _CENTRE) / _RADII)
        normal = _unit((place - _CENTRE) / _RADII**2)
        places.append(place)
        normals.append(normal)
        flow = _unit(place - _PARTING) + np.array([0, -0.7 * np.clip((50 - place[2]) / 90, 0, 1), 0])
        flow = _unit(flow - normal * (flow @ normal))
        place = place + length / _STEPS * (np.cos(angle) * flow + np.sin(angle) * np.cross(normal, flow))
    lift, width = curve(_LOCK, share)
    spine = np.array(places) + np.array(normals) * (rise * lift)[:, None]
    across = _unit(np.cross(normals, np.gradient(spine, axis=0)))
    thick = (girth * width)[:, None]
    for depth in (0.35, 0.75):
        clay.coil(np.hstack([spine - depth * (spine - places) - 2 * thick * normals, 1 + 8.5 * thick]), 3)
    for strand in (-1, 0, 1):
        path = spine + thick * (8.5 * strand * across - 3.5 * abs(strand) * np.array(normals))
        clay.coil(spline(np.hstack([path, 2.2 + 3 * thick]), 2), 1)
