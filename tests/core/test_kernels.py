import ast
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from vitriol.core.compute import device, kernels
from vitriol.core.compute.buffer import aligned
from vitriol.core.compute.costs import counting_costs
from vitriol.core.compute.device import current_device, qd, use_device
from vitriol.core.compute.kernels import Floats, Rows, kernel, simd_kernel
from vitriol.core.errors import VitriolError
from vitriol.core.tiles import Tiles, TilesView, index_near, within
from vitriol.numerics.simd.rows import load_row, store_row

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Terms:
    unread: Floats
    added: Floats
    ignored: int
    times: float


@simd_kernel
def scale(terms: Terms, rows: int, values: Rows) -> None:
    for row in range(rows):
        store_row(values, row * 8, load_row(values, row * 8) * terms.times + terms.added[row])


@pytest.fixture(params=[True, False], ids=["with llvmlite", "without"])
def has_llvm(request, monkeypatch):
    monkeypatch.setattr(device, "_HAS_LLVM", request.param)
    for each in (scale, least_round):
        monkeypatch.setattr(each, "_device", None)


@pytest.mark.parametrize("first", [0, 1])
def test_a_kernel_gets_its_arguments_on_every_launch_however_they_are_aligned(first, has_llvm, monkeypatch):
    ordinary, launch = [], kernels.launch_and_learn
    monkeypatch.setattr(kernels, "launch_and_learn", lambda *given: ordinary.append(given) or launch(*given))
    values = aligned(17, np.float32)[first : first + 16]
    values[:] = expected = np.arange(16)
    for times in (2, 0.5, np.float32(3)):
        added = np.float32([times, -1])
        scale(Terms(np.zeros(1, np.float32), added, 7, times), np.int64(2), values)
        expected = expected * times + added.repeat(8)
        assert np.array_equal(values, expected)
    assert len(ordinary) == (not current_device().keeps_machine_code), "no later launch goes Quadrants' slow way"


def test_only_the_tested_versions_of_quadrants_are_installed_or_started(monkeypatch):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = [each.partition(";")[0] for each in project["dependencies"] if each.startswith("quadrants")]
    assert pins == [f"quadrants=={version}" for version in device.TESTED_QUADRANTS]
    monkeypatch.setattr(device, "QUADRANTS", "1.6.1")
    with pytest.raises(VitriolError, match=r"Quadrants 1\.6\.1 is installed"):
        use_device("cpu", current_device().threads + 1)


def test_no_kernel_adds_to_an_array_with_an_operator_that_only_some_versions_make_atomic():
    found = []
    for file in (ROOT / "src").rglob("*.py"):
        for function in ast.parse(file.read_text()).body:
            if {"func", "kernel", "simd_kernel"} & set(map(ast.unparse, getattr(function, "decorator_list", ()))):
                arrays = "|".join(argument.arg for argument in function.args.args)
                targets = (ast.unparse(node.target) for node in ast.walk(function) if isinstance(node, ast.AugAssign))
                found += [f"{file.name}: {each}" for each in targets if re.match(rf"({arrays})(\.\w+)?\[", each)]
    assert not found


def test_an_array_of_the_wrong_type_is_refused_after_a_good_launch(has_llvm):
    values = aligned(8, np.float32, zeroed=True)
    scale(Terms(values, np.ones(1, np.float32), 0, 1.0), 1, values)
    with pytest.raises(TypeError, match="added holds float64"):
        scale(Terms(values, np.ones(1), 0, 1.0), 1, values)


def test_asking_for_the_device_in_use_loads_no_kernel_again():
    values = aligned(8, np.float32, zeroed=True)
    scale(Terms(values, values, 0, 1.0), 1, values)
    use_device("cpu", current_device().threads)
    with counting_costs() as costs:
        scale(Terms(values, values, 0, 1.0), 1, values)
    assert costs.seconds and not costs.loading


def test_only_a_simd_kernel_takes_rows():
    def narrow(values: Rows) -> None: ...

    with pytest.raises(TypeError, match="simd_kernel"):
        kernel(narrow)


@kernel
def least_round(tiles: TilesView, values: Floats, costs: Floats, count: int, found: Floats) -> None:
    for n in range(count):
        least, slot, local = 3e38, n >> 9, within(n)
        for column in range(9):
            i, j = column // 3 - 1, column % 3 - 1
            below, level, above = [
                values[index_near(tiles.neighbours, slot, local + qd.Vector([i, j, k]))] for k in qd.static((-1, 0, 1))
            ]
            across = qd.cast(i * i + j * j, qd.f32)
            aslant = qd.min(below, above) + costs[n] * qd.sqrt(across + 1)
            least = qd.min(least, level + costs[n] * qd.sqrt(across), aslant)
        found[n] = least


def test_a_running_minimum_has_every_turn_of_its_loop_and_passes_over_nan(has_llvm):
    tiles = Tiles(np.zeros((1, 3), np.int32))
    values = np.random.default_rng(0).uniform(0, 30, (tiles.slots, 8, 8, 8)).astype(np.float32)
    values[:, 2, 2, 2] = np.nan
    own = tiles.find(np.zeros((1, 3), np.int32))[0]
    blocks = np.lib.stride_tricks.sliding_window_view(values[own], (3, 3, 3))
    wanted = np.nanmin(blocks + np.linalg.norm(np.indices((3, 3, 3)) - 1, axis=0), (3, 4, 5))
    for is_writeable in (True, True, False):  # The first launch, a fast one, and one that goes the slow way again.
        (costs := np.ones(values.size, np.float32)).flags.writeable = is_writeable
        least_round(tiles.view, values.ravel(), costs, values.size, found := np.zeros(values.size, np.float32))
        assert found.reshape(values.shape)[own, 1:-1, 1:-1, 1:-1] == pytest.approx(wanted)
