"""Lists that cannot be meant are refused before the first step, and all others run."""

import functools
import inspect

import numpy as np
import pytest
from support import unmoved

import vitriol as vt
from vitriol.core.spelling import is_misspelling

BALL, TAP = vt.Sphere((0, 0.5, 0), 0.1), vt.Nozzle((0, 1, 0), (0, -1, 0), 0.05)
FILL, GRAVITY, FLIP = vt.Fill("w", BALL), vt.Gravity("w"), vt.Flip("w")
PUFF, FLOW, FLY = vt.Inject("gas", BALL, smoke=1), vt.Flow("gas"), vt.Fly("dust")
CARVE, ON_FLOOR = vt.Carve("set", "w"), vt.Contact("w", "floor")
MELT = vt.Melt("w", {300: 1e3, 400: 1})


def simulation(steps):
    world = vt.World(w=vt.Liquid(0.05), gas=vt.Gas(0.1), dust=vt.Swarm(), set=vt.Solid(vt.Sphere((0, 0, 0), 0.2), 0.1))
    return vt.Simulation(vt.World(**world, floor=vt.Walls.floor()), steps)


def giving(**attributes):
    return vt.Emit("w", TAP, 1.0, start=5.0, attributes=attributes)


def pinhole(element, radius=2e-4, **more):
    return vt.Emit(element, vt.Nozzle((0, 1, 0), (0, -1, 0), radius), 1.0, **more)


class Until:
    """A wrapper that passes for its operator."""

    def __init__(self, operator, stop):
        self.operator, self.stop = operator, stop

    def __getattr__(self, name):
        return getattr(self.operator, name)

    def __call__(self, world, clock):
        if clock.time < self.stop:
            self.operator(world, clock)


REFUSED = {
    "liquid with no solver": ([FILL, GRAVITY], r'Fill \(step 1\).*Put Flip\("w"\)'),
    "gas with no solver": ([FILL, FLIP, PUFF, vt.Buoyancy("gas")], r'Inject \(step 3\).*Put Flow\("gas"\)'),
    "swarm with no solver": ([PUFF, FLOW, vt.Spark("dust", "gas", 9)], r'Spark.*Put Fly\("dust"\)'),
    "drip with no solver": ([vt.Drip("w", "set", BALL)], "Drip.*no solver"),
    "two kinds of solver": ([FILL, FLIP, vt.LevelSet("w"), unmoved], "two solvers, Flip.*LevelSet.*Keep one"),
    "one solver twice": ([PUFF, FLOW, functools.partial(FLOW)], r"two solvers, Flow \(step 2\) and Flow \(step 3\)"),
    "source after": ([FLIP, FILL, GRAVITY], r"Flip \(step 1\).*before Fill.*after Gravity \(step 3\)"),
    "force after": ([vt.Fill("dust", BALL), FLY, vt.Drag("dust", 1)], "Fly.*before Drag"),
    "gas force after": ([PUFF, FLOW, vt.Buoyancy("gas")], "Flow.*before Buoyancy"),
    "no contact": ([giving(), vt.Carve("set", "w"), FLIP], r'Carve \(step 2\).*Put Contact\("w"\) before'),
    "stick": ([giving(), vt.Stick("w"), FLIP], "Stick.*Contact"),
    "mask": ([giving(), FLIP, vt.Sink("w", vt.near(BALL) | ~vt.touching)], "Sink.*Contact"),
    "late contact": ([giving(), CARVE, vt.Contact("w"), FLIP], r"Carve \(step 2\).*before Contact \(step 3\)"),
    "contact elsewhere": ([giving(), ON_FLOOR, CARVE, FLIP], r"Carve.*'set'.*Contact \(step 2\) leaves out"),
    "contact replaced": ([giving(), vt.Contact("w"), ON_FLOOR, CARVE, FLIP], r"Contact \(step 3\) leaves out"),
    "stick elsewhere": ([giving(), ON_FLOOR, vt.Stick("w", "set"), FLIP], "Stick.*Add 'set'"),
    "Fly on a liquid": ([giving(), vt.Fly("w")], r'Fly \(step 2\) needs a Swarm.*Flip\("w"\)'),
    "Flow on a liquid": ([giving(), vt.Flow("w")], r'Flow \(step 2\) needs a Gas.*Flip\("w"\)'),
    "Flip on a swarm": ([vt.Fill("dust", BALL), vt.Flip("dust")], r'needs a Liquid.*Fly\("dust"\)'),
    "Flip on a solid": ([vt.Flip("set")], "'set' is a Solid. Name a Liquid"),
    "v": ([giving(v=(1, 0, 0)), FLIP], "Emit.*'v'.*Emit's speed"),
    "vel": ([FILL, vt.Assign("w", "vel", 1), FLIP], "Assign.*'vel'.*Name it 'velocity'"),
    "P": ([giving(P=(1, 0, 0)), FLIP], "Emit.*'P'.*Move the source"),
    "no rest": ([FILL, vt.Heat("w", 1, where=vt.near(BALL, rest=True)), FLIP], "Heat.*rest=True"),
    "misspelt reader": ([giving(salt=1), vt.Consume("w", "slat", 1), FLIP], "'slat'.*it. Did you mean 'salt'. If not"),
    "misspelt for Melt": ([giving(temprature=900), MELT, FLIP], "Emit.*'temprature'.*Did you mean 'temperature'"),
    "cut short": ([giving(temp=900), MELT, FLIP], "'temp'.*Did you mean 'temperature'"),
    "misspelt for Flip": ([FILL, vt.Assign("w", "viscocity", 5), FLIP], "Assign.*Did you mean 'viscosity'"),
    "misspelt for Fly": ([vt.Fill("dust", BALL, attributes={"Cooling": 1}), FLY], "Did you mean 'cooling'"),
    "misspelt once": ([giving(salt=1), giving(slat=1), vt.Consume("w", "salt", 1), FLIP], r"step 2.*mean 'salt'"),
    "misspelt element": ([FILL, vt.Flip("ww")], "'ww'. Did you mean 'w'"),
    "poured velocity": ([giving(velocity=(1, 0, 0)), FLIP, unmoved], "Emit.*'velocity'.*speed"),
    "filled velocity": ([vt.Fill("w", BALL, attributes={"velocity": (1, 0, 0)}), FLIP], "Fill's velocity"),
    "position": ([giving(position=(1, 0, 0)), FLIP], "Emit.*'position'"),
    "id": ([giving(id=1), FLIP], "Emit.*'id'"),
    "pinhole": ([giving(), pinhole("w", name="the leak"), FLIP], "Emit.*the leak.*Widen it, or use smaller cells"),
    "brief pinhole": ([pinhole("w", 0.005, stop=0.05), FLIP], "Widen it"),
    "pinhole for a swarm": ([pinhole("dust"), FLY], "give Emit a rate"),
}
ACCEPTED = {
    "own solver": [FILL, GRAVITY, unmoved],
    "wrapped solvers": [FILL, Until(FLIP, 1), Until(vt.LevelSet("w"), 0)],
    "own attribute": [FILL, unmoved, vt.Carve("set", "w"), FLIP],
    "for the look": [giving(rust=1, tint=(1, 0, 0), temperature_2=1, vorticity=0, full=1), MELT, FLIP],
    "a short name for the look": [giving(temp=900), FLIP],
    "an odd name that is read": [giving(viscosty=1), vt.Consume("w", "viscosty", 1), FLIP],
    "carving by another mask": [FILL, vt.Carve("set", "w", where=vt.near(BALL)), FLIP],
    "a contact for each solid": [FILL, ON_FLOOR, vt.Stick("w"), vt.Contact("w", ["floor", "set"]), CARVE, FLIP],
    "carving with no need of contact": [FILL, ON_FLOOR, vt.Carve("set", "w", where=None), FLIP],
    "texture coordinates and a normal": [giving(u=0, v=1, N=(0, 1, 0)), FLIP],
    "a reader before the source": [vt.Sink("w", vt.touching), FILL, vt.Contact("w"), FLIP],
    "a v that is read": [giving(v=1), vt.Consume("w", "v", 1), FLIP],
    "no force after": [FILL, FLIP, vt.Contact("w"), vt.Carve("set", "w"), vt.Shaping("w", 0.1, measure=True)],
    "one element after another": [FILL, FLIP, PUFF, FLOW],
    "a drip's velocity": [vt.Drip("w", "set", BALL, attributes={"velocity": (1, 0, 0)}), FLIP],
    "a pinhole with a rate": [pinhole("dust", rate=100), FLY],
    "a trickle": [pinhole("w", 0.005), FLIP],
    "a tap that is off": [vt.Emit("w", TAP, 0.0), FLIP],
    "spray under a particle": [*vt.gush("w", (0, 1, 0), (1, 0, 0), 0.02, 0, 0.1, roughness=0.1), FLIP],
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_list_that_cannot_be_meant_is_refused_before_its_first_step(name):
    steps, message = REFUSED[name]
    refused = simulation(steps)
    with pytest.raises(vt.VitriolError, match=message):
        refused.advance(1 / 24)
    assert refused.world.steps == len(refused.world["w"].particles) == 0


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_list_that_may_be_meant_is_accepted_in_silence(name):
    assert simulation(ACCEPTED[name]).begin(1 / 24).notes == ()


def test_attributes_that_the_particles_already_have_count():
    started = simulation([vt.Consume("w", "salt", 24.0)])
    started.world["w"].particles.add(np.zeros((1, 3)), salt=3.0)
    started.advance(1 / 24)
    assert started.world["w"].particles["salt"] == pytest.approx(2)


def test_a_doubtful_attribute_is_a_warning():
    (note,) = simulation([giving(temprature=900), unmoved]).advance(1 / 24).notes
    assert "Did you mean 'temperature'" in note
    (note,) = simulation([giving(viscosity=5), MELT, FLIP]).advance(1 / 24).notes
    assert "Melt (step 2) replaces the 'viscosity'" in note


def test_every_operator_declares_what_it_uses():
    classes = [each for each in map(vt.__getattr__, vt.__all__) if inspect.isclass(each)]
    operators = [
        each for each in classes if list(inspect.signature(each.__call__).parameters)[1:] == ["world", "clock"]
    ]
    assert len(operators) > 40 and [each for each in operators if not hasattr(each, "uses")] == []


@pytest.mark.parametrize(
    ("meant", "slips", "others"),
    [
        ("temperature", "temprature tempurture Temperature temperatures", "temperature0 temperature_c texture"),
        ("viscosity", "viscocity viscosty", "velocity vorticity"),
        ("cooling", "coolling coolign", "coating pooling"),
        ("fuel", "feul fuell FUEL", "full duel fuel2"),
        ("rest", "rset", "rust crest"),
    ],
)
def test_a_slip_is_told_from_another_word(meant, slips, others):
    assert [word for word in (*slips.split(), *others.split()) if is_misspelling(word, meant)] == slips.split()
