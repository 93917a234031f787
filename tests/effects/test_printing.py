"""A set-up prints as the list that one would have written."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx
from vitriol.effects.printing import as_code, as_lines

BALL = vt.Sphere((0.0, 0.5, 0.0), 0.5)


def assert_alike(ours, theirs):
    """Compare all that two values hold, to the four figures that are printed."""
    if isinstance(ours, Mapping):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if dataclasses.is_dataclass(ours) and not isinstance(ours, vt.Track):
        assert type(ours) is type(theirs)
        assert_alike(*({f.name: getattr(each, f.name) for f in dataclasses.fields(each)} for each in (ours, theirs)))
    elif isinstance(ours, vt.Track):
        assert_alike(list(ours.keys.items()), list(theirs.keys.items()))
    elif isinstance(ours, list | tuple | np.ndarray):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        assert ours == (pytest.approx(theirs, rel=2e-3, abs=1e-4) if isinstance(ours, float) else theirs)


@pytest.mark.parametrize(
    "effect", [fx.Acid, fx.Water, fx.Sand, lambda *given: fx.Water(*given, form="drops", wind=(1, 0, 0), drain=BALL)]
)
def test_the_printed_text_runs_and_gives_an_equal_list(effect):
    scene = fx.Scene([], vt.Take(), floor=0.0)
    sources = [fx.Jet((2, 1, 0), (0, 0, 0), radius=vt.Track({0: 0.02, 1: 0.03})), fx.Pool(BALL, start=0.5)]
    setup = next(iter(scene.build(effect(sources)).setups.values()))
    setup = setup.insert(**{"a rock": fx.Voxelised({"rock": BALL}, 0.1, substances={"rock": vt.SUBSTANCES["stone"]})})
    text, made = str(setup), {"vt": vt}
    exec(text.replace("\nvt.Simulation(", "\nsimulation = vt.Simulation("), made)

    assert_alike(list(setup.operators), made["steps"])
    assert made["simulation"].cfl == pytest.approx(setup.cfl, rel=1e-3)
    assert list(made["world"]) == list(setup.elements) and isinstance(made["world"]["a rock"], vt.Solid)
    name, first = next(iter(setup.elements.items()))
    assert made["world"][name].cell == pytest.approx(first.cell, rel=1e-3)
    assert made["world"][name].particles.radius == pytest.approx(first.particles.radius, rel=1e-3)
    assert max(map(len, text.splitlines())) <= 120


@pytest.mark.parametrize(
    "text",
    [
        'vt.Gravity("acid")',
        'vt.Stick("acid", grip=3.142, where=vt.touching & vt.between("acidity", low=0.9, soft=0.85))',
        "(vt.touching | vt.some(0.5)) & ~(vt.during(stop=2) & vt.near(vt.Sphere((0, 0, 10000.125), 1), rest=True))",
        "vt.touching | vt.some(0.5) & ~vt.touching",
        'vt.Gas(0.1, detail=2, fuel="heptane")',
        'vt.Walls(high=(1, float("inf"), 1))',
        "vt.Walls.floor(2)",
        'vt.Track({0: 1, 2.5: 0}, ease="smooth")',
    ],
)
def test_it_prints_as_it_was_written(text):
    assert as_code(eval(text)) == text


def test_bulk_is_a_short_placeholder_and_text_stays_text():
    scene = fx.Scene({"ball": BALL}, vt.Take(), substances={"ball": "wood"})
    setups = scene.build(fx.Acid(fx.Jet((2, 1, 0), "ball"))).setups
    assert 'set=vt.Solid({"ball": <mesh of ' in str(setups["spit"]) and str(setups["spit"]).count("*vt.gush(") == 3
    assert 'vt.Replay(<clip spit>, "acid", "set")' in str(setups["smoulder"])
    assert as_code(vt.Track(dict.fromkeys(range(40), 1.0))) == "<track of 40 keys>"
    name = 'a", \\ \n' * 30
    assert eval(f"[{as_lines([as_code([name, name])])}]") == [[name, name]]
