"""Throws under gravity, with no drag."""

import math

import numpy as np


def least_speed(offset: np.ndarray, gravity: float) -> float:
    """Return the lowest speed, in m/s, at which a throw reaches a point that is `offset` away."""
    return math.sqrt(max(gravity * (offset[1] + float(np.linalg.norm(offset))), 0.0))


def flight_time(offset: np.ndarray, speed: float, gravity: float, lob: bool = False) -> float:
    """Return the seconds that the flat throw, or the lob, takes. Too low a speed counts as the least."""
    # |offset + g t²/2 up|² = (speed t)² is a quadratic in t².
    half, squared = max(speed, least_speed(offset, gravity)) ** 2 - gravity * offset[1], float(offset @ offset)
    larger = half + math.sqrt(max(half**2 - gravity**2 * squared, 0.0))
    return math.sqrt(2 * larger / gravity**2 if lob else 2 * squared / larger)


def launch(offset: np.ndarray, seconds: float, gravity: float) -> np.ndarray:
    """Return the velocity that covers `offset` in so many seconds."""
    return offset / seconds + (0.0, gravity * seconds / 2, 0.0)


def arc(position: np.ndarray, velocity: np.ndarray, seconds: np.ndarray, gravity: float) -> np.ndarray:
    """Return where a throw is after each of several times."""
    return position + np.outer(seconds, velocity) - np.outer(seconds**2, (0.0, gravity / 2, 0.0))


def fall_time(drop: float, rising: float, gravity: float) -> float:
    """Return the seconds in which a throw that is `rising` m/s comes to be `drop` metres lower."""
    return (rising + math.sqrt(rising**2 + 2 * gravity * max(drop, 0.0))) / gravity
