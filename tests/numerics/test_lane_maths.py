import numpy as np

from vitriol.core.compute.kernels import Floats, simd_kernel
from vitriol.numerics.simd.lane_maths import fast_log, fast_pow, vexp, vlog
from vitriol.numerics.simd.rows import load_row, store_row


@simd_kernel
def both(bases: Floats, exponents: Floats, rows: int, logarithms: Floats, powers: Floats):
    for row in range(rows):
        base = load_row(bases, 8 * row)
        store_row(logarithms, 8 * row, fast_log(base))
        store_row(powers, 8 * row, fast_pow(base, load_row(exponents, 8 * row)))


def test_logarithms_and_powers_match_numpy():
    bases = np.geomspace(1e-6, 1e6, 4096, dtype=np.float32)
    exponents = np.random.default_rng(0).uniform(0, 5, len(bases)).astype(np.float32)
    logarithms, powers = np.empty_like(bases), np.empty_like(bases)
    both(bases, exponents, len(bases) // 8, logarithms, powers)
    np.testing.assert_allclose(logarithms, np.log(bases), atol=2e-5, rtol=0)
    exact = bases.astype(float) ** exponents
    np.testing.assert_allclose(powers[exact < 1e3], exact[exact < 1e3], rtol=1e-4, atol=1e-6)


@simd_kernel
def exact(numbers: Floats, exponents: Floats, rows: int, logarithms: Floats, powers: Floats):
    for row in range(rows):
        store_row(logarithms, 8 * row, vlog(load_row(numbers, 8 * row)))
        store_row(powers, 8 * row, vexp(load_row(exponents, 8 * row)))


def test_whole_rows_of_logarithms_and_exponentials_are_right_to_rounding():
    numbers = np.append(np.geomspace(1e-30, 1e30, 2048), np.linspace(0.99, 1.01, 2048)).astype(np.float32)
    exponents = np.append(np.linspace(-80, 80, 4093), [0, -100, -1e30]).astype(np.float32)
    logarithms, powers = np.empty_like(numbers), np.empty_like(numbers)
    exact(numbers, exponents, len(numbers) // 8, logarithms, powers)
    np.testing.assert_allclose(logarithms, np.log(numbers.astype(float)), rtol=1e-6)
    np.testing.assert_allclose(powers[:-3], np.exp(exponents[:-3].astype(float)), rtol=1e-5)
    assert powers[-3:].tolist() == [1, 0, 0]
