"""Helpers that tests in several folders share."""

from pathlib import Path

import pytest

ASSETS = Path(__file__).resolve().parents[2] / "shared" / "assets"


def asset(name):
    """Return a real model from beside the checkout, or skip the test."""
    if not (ASSETS / name).exists():
        pytest.skip(f"needs the third-party file {name} in ../shared/assets, which is not part of the repository")
    return ASSETS / name
