"""A scene's parts are found by path, and only those near the action are simulated."""

from dataclasses import replace

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx
from vitriol.shot.cache.fingerprint import Fingerprint

JET, POUR = fx.Jet((0.2, 1, 3), "/set/crate"), fx.Jet((1.5, 1, 2))


def part(path, low, size=1.0):
    name = path.strip("/").replace("/", "_")
    return fx.ScenePart(path, name, [vt.Asset(name, vt.Box(low, np.add(low, size).tolist()).mesh())])


def yard(*more, **settings):
    parts = [
        part("/set/crate", (-0.5, 0, -0.5)),
        part("/set/crate2", (0.7, 0, -0.5)),
        part("/set/drums/a", (-1.7, 0, 0)),
    ]
    return fx.Scene([*parts, *more], vt.Take(), **{"substances": {"crate*": "wood"}} | settings)


def keys(build):
    def digest(call):
        return Fingerprint(digest).of(call.arguments).hex()

    return {name: digest(clip.call) for name, clip in build.clips.items()}


@pytest.mark.parametrize(
    ("pattern", "found"),
    [("/set/crate", "crate"), ("/set/drums/", "a"), ("crate*", "crate crate2"), ("/*/d?ums", "a"), ("a", "a")],
)
def test_a_path_or_pattern_finds_what_is_at_or_under_it(pattern, found):
    assert [each.path.rpartition("/")[2] for each in yard().find(pattern)] == found.split()


def test_a_later_substance_wins_and_none_is_inert():
    scene = yard(substances={"/set": "wood", "crate2": "steel", "drums": None})
    assert [each.substance and each.substance.name for each in scene.parts] == ["wood", "steel", None]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: yard(substances={"crate": "wod"}), "Did you mean 'wood'"),
        (lambda: yard(substances={"/set/drum": "wood"}), "Did you mean '/set/drums'"),
        (lambda: yard().deliver(), "has no effect"),
        (lambda: yard().deliver(JET), "give effects"),
        (lambda: yard().deliver(fx.Acid(JET), camara=None), "Did you mean 'camera'"),
        (lambda: yard().deliver(fx.Acid(JET, edit={"spat": print})), "Did you mean 'spit'"),
        (lambda: fx.Acid(JET, steam=-1), "Acid's steam is -1"),
        (lambda: fx.Acid("/set/crate"), "must be a Jet or a Pool"),
        (lambda: fx.Acid(JET, molten=vt.Sphere((0, 0, 0), 1)), "molten must be a path"),
        (lambda: fx.Fire("crate", stop=2), "stop is for a gas flame"),
        (lambda: fx.Fire("crate", power=20, debris=3), "debris is for fire on parts"),
        (lambda: fx.Water(JET, shaping_radius=0.1), "needs shaping"),
        (lambda: yard().deliver(fx.Acid(fx.Jet((0, 3, 0), wander=1))), "is at no mesh"),
        (lambda: fx.Scene("set.usd", vt.Take()), "use Scene.load"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(make, words):
    with pytest.raises(vt.VitriolError, match=words):
        make()


def test_far_props_change_no_pass():
    props = [part(f"/far/{n}", (30 + 2 * (n % 25), -3 * (n % 2), 2 * (n // 25))) for n in range(500)]
    tagged = {"substances": {"crate*": "wood", "/far": "wood"}}
    assert keys(yard(*props, **tagged).build(fx.Acid(JET))) == keys(yard().build(fx.Acid(JET)))


@pytest.mark.parametrize(
    "effect",
    [
        fx.Acid(POUR),
        fx.Lava(POUR),
        fx.Fuel(JET),
        fx.Fuel(fx.Pool("drums"), explode=True),
        fx.Sand(POUR),
        fx.Water(POUR),
        fx.Melting("drums", drips=0),
    ],
    ids=lambda effect: type(effect).__name__,
)
def test_a_prop_far_off_and_far_below_changes_no_effect(effect):
    ground = part("/ground", (-3, -0.1, -3), (6, 0.1, 6))
    assert keys(yard(ground, part("/far", (80, -37, 3))).build(effect)) == keys(yard(ground).build(effect))


def test_a_nudge_of_a_camera_that_sets_the_size_of_the_action_runs_no_liquid_again():
    def spit(distance):
        return keys(yard(camera=vt.Camera((0, 0.6, distance), (0, 0.6, 0), fov=20)).build(fx.Acid(JET)))["spit"]

    assert spit(1.5) == spit(1.501) != spit(3)


def test_a_pool_fills_where_its_moving_mesh_is_at_its_start():
    moves = np.array([[np.eye(4)], [vt.Motion((2, 0, 0)).at(0)]])
    blob = replace(
        part("/blob", (0, 2, 0), 0.5), poses=vt.Poses(["blob"], np.array([0.0, 2.0]), moves, np.zeros((1, 3)))
    )
    fill = yard(blob).build(fx.Water(fx.Pool("blob", start=1))).setups["flow"].operators[0]
    np.testing.assert_allclose(fill.shape[0].bounds, [(1, 2, 0), (1.5, 2.5, 0.5)], atol=1e-6)


@pytest.mark.parametrize(
    ("changed", "again"),
    [
        ({"embers": 2}, "sparks"),
        ({"fire": 2}, "blaze sparks"),
        ({"steam": 2}, "fume"),
        ({"spread": 2}, "smoulder blaze sparks"),
        ({"color": (1, 0, 0)}, ""),
        ({"bite": 0.1}, "spit smoulder fume blaze sparks wetting surface whitewater"),
        ({"whitewater": 2}, "whitewater"),
    ],
)
def test_each_pass_takes_only_its_own_settings(changed, again):
    before, after = keys(yard().build(fx.Acid(JET))), keys(yard().build(fx.Acid(JET, **changed)))
    assert [name for name in after if after[name] != before[name]] == again.split()


def in_picture(camera, points):
    seen = (points - camera.position) @ camera.transform[:3, :3]
    return (np.abs(seen[:, :2] / seen[:, 2:]) < np.tan(np.radians(camera.fov) / 2) * np.array([16 / 9, 1])).all(1)


def test_the_gases_limit_is_out_of_the_cameras_picture_and_a_nudge_keeps_it():
    def limit(camera):
        operators = yard(camera=camera).build(fx.Acid(JET)).setups["blaze"].operators
        return next(each.limit for each in operators if isinstance(each, vt.Flow)).bounds

    near, far = vt.Camera((0, 0.6, 3), (0, 0.6, 0)), vt.Camera((0, 0.6, 5.5), (0, 0.6, 0))
    for camera in (near, far):
        low, high = limit(camera)
        assert not in_picture(camera, np.array([(0, high[1], 0), (low[0], 0.6, 0), (high[0], 0.6, 0)])).any()
    assert limit(near)[1, 1] < limit(far)[1, 1]
    assert np.array_equal(limit(vt.Camera((0.001, 0.6, 3), (0, 0.6, 0))), limit(near))


def test_a_supplied_camera_sees_the_target_past_what_stands_in_the_way():
    crate = vt.Box((-0.5, 0, -0.5), (0.5, 1, 0.5))
    first = yard().deliver(fx.Acid(JET)).camera
    middle = (np.array(first.position) + first.target) / 2
    screen = part("/screen", tuple(middle - 0.6), 1.2)
    camera = yard(screen).deliver(fx.Acid(JET)).camera
    assert in_picture(camera, crate.mesh().points).all()
    assert vt.Box(*screen.bounds).distance(np.linspace(camera.position, (0, 0.5, 0.5), 500)).min() > 0


def test_two_effects_deliver_under_names_of_their_own():
    far = fx.Acid(fx.Jet((60, 1, 3), "crate3"), color=(1, 0, 0))
    delivery = yard(part("/set/crate3", (60, 0, 0))).deliver(fx.Acid(JET), far)
    names = {name for clip in delivery.clips for name in clip.selection}
    assert {"acid", "acid_2", "fire", "fire_2", "solids/set_crate", "solids/set_crate2"} <= names
    assert delivery.materials["acid_2"].color == (1, 0, 0) and list(delivery.still) == ["solids/set_drums_a"]


def test_lava_that_is_given_no_stop_still_comes_in_bursts():
    operators = yard().build(fx.Lava(replace(JET, bursts=3))).setups["flow"].operators
    assert sum(isinstance(each, vt.Emit) for each in operators) == 3


def test_each_effects_debris_has_its_materials():
    delivery = yard().deliver(fx.Acid(JET, debris=1), fx.Acid(fx.Jet((1.2, 1, 3), "crate2"), debris=1))
    assert {"debris/fire", "debris/chunk", "debris_2/fire", "debris_2/chunk"} <= delivery.materials.keys()


def test_an_edit_splices_an_operator_into_the_list():
    wind = vt.Wind("acid", (1, 0, 0))
    edit = {"spit": lambda setup: setup.insert(wind, before=vt.Contact).without(vt.CurlNoise)}
    kinds = [type(each) for each in yard().build(fx.Acid(JET, edit=edit)).setups["spit"].operators]
    assert kinds[kinds.index(vt.Contact) - 1] is vt.Wind and vt.CurlNoise not in kinds
