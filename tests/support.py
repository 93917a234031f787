"""Helpers that tests in several folders share."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

ASSETS = Path(__file__).resolve().parents[2] / "shared" / "assets"


def asset(name):
    """Return a real model from beside the checkout, or skip the test."""
    if not (ASSETS / name).exists():
        pytest.skip(f"needs the third-party file {name} in ../shared/assets, which is not part of the repository")
    return ASSETS / name


def play(simulation, frames, fps=24):
    """Advance a simulation, and return the last frame's report with the notes of all."""
    reports = [simulation.advance(1 / fps) for _ in range(frames)]
    return dataclasses.replace(reports[-1], notes=tuple(note for report in reports for note in report.notes))


def by_id(particles, name):
    """Return a column in the order of the ids."""
    return particles[name][np.argsort(particles["id"])]
