"""Acid and Fire on small sets, with their defaults."""

import numpy as np
import pytest

import vitriol as vt
from vitriol import effects as fx

pytestmark = pytest.mark.slow

CRATE, DRUM = vt.Box((-0.5, 0, -0.5), (0.5, 1, 0.5)), vt.Box((0.52, 0, -0.5), (1.2, 1, 0.5))
QUIET = {"steam": 0, "fire": 0}


def run(folder, shapes, substances, *effects, frames=4, fps=4, passes=(), **settings):
    def shot(take):
        return fx.Scene(shapes, take, substances=substances, **{"voxel_size": 0.04} | settings).deliver(*effects)

    return vt.run(shot, out=folder, frames=frames, fps=fps, passes=passes, preview=False, device="cpu")


def test_acid_eats_wood_where_it_may_spares_steel_and_drains_off_the_set(tmp_path):
    jet = fx.Jet((0.5, 1.2, 2.5), (0.45, 0.6, 0.5), radius=0.05, stop=0.5)
    kept = vt.Box((-1, 0, -1), (1, 0.35, 1))
    done = run(
        tmp_path,
        {"crate": CRATE, "drum": DRUM},
        {"crate": "wood", "drum": "steel"},
        fx.Acid(jet, protect=kept, **QUIET),
        frames=6,
    )
    crate, ledger = done.frame(6)["solids/crate"], done.report["passes"]["spit"]["frames"][-1]["ledger"]["acid"]
    cut = crate.world_points[crate.attributes["cut"] > 0]
    assert crate.volume < 0.998 and cut[:, 1].min() > 0.35 - 0.04 and abs(np.median(cut[:, 0]) - 0.4) < 0.15
    assert done.frame(6)["solids/drum"].volume == pytest.approx(0.68)
    assert ledger["drained"] > 0 and done.clips["spit"][6]["acid"].particles.world_positions[:, 1].min() > -1


def test_a_jet_pours_its_area_times_its_speed(tmp_path):
    jet = fx.Jet((0, 1.2, 2.5), "crate", radius=0.06, speed=6, start=0.1, stop=0.4, roughness=0)
    done = run(tmp_path, {"crate": CRATE}, {"crate": "wood"}, fx.Acid(jet, **QUIET), frames=2, passes="spit")
    ledger = done.report["passes"]["spit"]["frames"][-1]["ledger"]["acid"]
    assert ledger["emitted"] == pytest.approx(np.pi * 0.06**2 * 6 * 0.3, rel=0.01)


@pytest.mark.parametrize("radius", [0.01, 0.1])
def test_the_set_shows_through_a_stream_of_any_width(radius):
    scene = fx.Scene({"crate": CRATE}, vt.Take(), substances={"crate": "wood"})
    look = scene.deliver(fx.Acid(fx.Jet((0, 1.2, 2.5), "crate", radius=radius), **QUIET)).materials["acid"]
    depths = 2 * radius / look.depth
    red, green, _ = np.power(look.color, depths)
    assert green > red > 0.6
    assert max(look.emission) * -np.expm1(-depths) < 0.18 * red, "Its glow outshines a grey set behind it"


def test_a_hole_rides_on_a_part_that_moves(tmp_path):
    moves = np.tile(np.eye(4), (2, 1, 1, 1))
    moves[1, 0, 0, 3] = 2.0
    cart = fx.ScenePart(
        "/cart", "cart", [vt.Asset("cart", CRATE.mesh())], poses=vt.Poses(["cart"], [0, 2], moves, [(0, 0, 0)])
    )
    jet = fx.Jet((0, 1, 2.5), "cart", radius=0.05, start=0.25, stop=0.6, wander=0)
    done = run(tmp_path, [cart], {"cart": "wood"}, fx.Acid(jet, **QUIET), frames=8)
    mesh = done.frame(8)["solids/cart"]
    assert mesh.bounds.mean(0) == pytest.approx((2, 0.5, 0), abs=1e-3)
    assert abs(np.median(mesh.world_points[mesh.attributes["cut"] > 0, 0]) - 2) < 0.25


def test_a_beam_that_is_hit_comes_down_only_with_collapse(tmp_path):
    shapes = {"beam": vt.Box((-1.5, 1.5, -0.1), (1.5, 1.7, 0.1))}
    shapes |= {f"post{n}": vt.Box((x - 0.1, 0, -0.2), (x + 0.1, 1.5, 0.2)) for n, x in enumerate((-1.4, 1.4))}
    jet = fx.Jet((0, 2.2, 2.5), (0, 1.6, 0.1), radius=0.06, stop=0.4)

    def lowest(collapse):
        acid = fx.Acid(jet, bite=0.01, collapse=collapse, **QUIET)
        done = run(tmp_path, shapes, {"beam": "wood"}, acid, frames=5, fps=2, floor=0, voxel_size=0.08)
        return done.frame(1)["solids/beam"].bounds[0, 1], done.frame(5)["solids/beam"].bounds[0, 1]

    assert lowest(False) == pytest.approx((1.5, 1.5), abs=0.01)
    assert lowest(fx.Collapse(delay=0.3)) == pytest.approx((1.5, 0), abs=0.05)


def test_fire_spreads_from_where_it_is_lit_and_stops_at_steel(tmp_path):
    planks = {
        name: vt.Box((x, 0, 0), (x + wide, 0.5, 0.1))
        for name, x, wide in (("near", 0, 1), ("plate", 1, 0.2), ("far", 1.2, 0.3))
    }
    fire = fx.Fire((0.7, 0.25, 0.15), start=0.5, spread=2, embers=0)
    done = run(tmp_path, planks, {"*": "wood", "plate": "steel"}, fire, frames=8, voxel_size=0.04)

    def charred(frame, name):
        mesh = done.frame(frame)[f"solids/{name}"]
        return mesh.world_points[mesh.attributes["char"] > 0.3]

    assert not len(charred(1, "near")) and not len(charred(8, "far"))
    assert np.ptp(charred(5, "near")[:, 0]) < np.ptp(charred(8, "near")[:, 0]) and charred(8, "near")[:, 0].max() > 0.95
    burnt = [frame["ledger"]["fuel_kg"]["burnt"] for frame in done.report["passes"]["blaze"]["frames"]]
    assert burnt[0] == 0 < burnt[-1]


def test_embers_land_on_a_ground_that_is_a_mesh(tmp_path):
    shapes = {"log": vt.Box((-0.5, 0, -0.1), (0.5, 0.2, 0.1)), "ground": vt.Box((-9, -0.5, -9), (9, 0, 9))}
    fire = fx.Fire("log", spread=4, embers=10, wind=(0, -1, 0))
    embers = run(tmp_path, shapes, {"log": "wood"}, fire, frames=5, passes="sparks").clips["sparks"][5]["embers"]
    x, y, z = embers.particles.world_positions.T
    under_the_fire = (np.abs(x) < 1) & (np.abs(z) < 0.6)
    assert (y[under_the_fire] < 0.03).sum() > 5 and y[under_the_fire].min() > -0.02


def test_a_fire_with_nothing_to_burn_is_refused(tmp_path):
    with pytest.raises(vt.VitriolError, match="near nothing that burns"):
        run(tmp_path, {"drum": DRUM}, {"drum": "steel"}, fx.Fire((0.8, 0.5, 0.55)))
