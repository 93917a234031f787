import dataclasses

import numpy as np
import pytest

from vitriol.core.compute.device import current_device
from vitriol.core.compute.kernels import Buffer
from vitriol.core.tiles import Tiles
from vitriol.numerics import multigrid, poisson


def ragged_system():
    """Return a system with holes and random links, its right-hand side, and its matrix as a function."""
    rng = np.random.default_rng(0)
    coords = np.indices((7, 4, 4)).reshape(3, -1).T
    tiles = Tiles(coords[rng.random(len(coords)) < 0.8])
    samples, size = tiles.samples(), tiles.slots * 512
    is_unknown = np.append(np.zeros(1024, bool), np.sin(samples / 3.1).sum(1) < 1.2)
    below = np.pad([tiles.indices(samples - step) for step in np.eye(3, dtype=int)], ((0, 0), (1024, 0)))
    links = rng.uniform(0.5, 1, (3, size)) * is_unknown * is_unknown[below]

    def linked(x):
        return sum(
            link * x[lower] + np.bincount(lower, link * x, size) for link, lower in zip(links, below, strict=True)
        )

    diagonal = (linked(np.ones(size)) + 0.05) * is_unknown
    system = multigrid.Multigrid(tiles, np.ones(len(tiles), bool))
    system.matrix.host.reshape(-1, 4, 8)[: size // 8] = np.vstack([links, diagonal]).reshape(4, -1, 8).swapaxes(0, 1)
    system.coarsen()
    return system, Buffer.of(rng.normal(size=size) * is_unknown), lambda x: diagonal * x - linked(x)


def test_a_solution_satisfies_its_system():
    system, rhs, times = ragged_system()
    solved = poisson.solve(system, rhs, 1e-5)
    assert np.linalg.norm(times(solved.values.read()) - rhs.read()) < 2e-5 * np.linalg.norm(rhs.read())
    assert solved.iterations <= 12


@pytest.mark.parametrize("threads", [1, 3, 50])
def test_sweeping_both_colours_in_one_pass_changes_no_bit_of_a_cycle(threads, monkeypatch):
    system, rhs, _ = ragged_system()
    apart = poisson.estimate(system, rhs).read().copy()
    monkeypatch.setattr(multigrid, "CACHED_SHEETS", 10)
    monkeypatch.setattr(multigrid, "current_device", lambda: dataclasses.replace(current_device(), threads=threads))
    system, rhs, _ = ragged_system()
    assert apart.any()
    assert np.array_equal(poisson.estimate(system, rhs).read(), apart)
