"""A recipe that is fitted to a model gives the same shot from a millimetre to a kilometre."""

import numpy as np
import pytest
from meshes import write_obj
from support import write_falling_beam

import vitriol as vt
from vitriol.shot.loading import recipes

PAWN = vt.lathe([(0, 0), (0.3, 0), (0.3, 0.15), (0.16, 0.4), (0.16, 0.6), (0.26, 0.8), (0.15, 0.97), (0, 1)])
HILL = vt.terrain(1, lambda x, z: -0.17 * z, 4)
SHOTS = {
    "acid": (PAWN, {"resolution": 24, "delay": 0.1, "steam": 0}, 5),
    "melt": (PAWN, {"resolution": 16, "detail": 1, "drips": 0, "pace": 2}, 3),
    "lava": (HILL, {"resolution": 40, "barrier": False}, 3),
}


def run(recipe, size, folder):
    model, settings, frames = SHOTS[recipe]
    # A model off zero moves the world's origin once it is large, which lays the cells and the eddies differently.
    mesh = write_obj(
        folder / "model.obj", vt.Mesh((model.points - model.bounds.mean(0)) * size, model.triangulated().faces)
    )
    return vt.run(recipe, parameters=settings | {"mesh": mesh}, out=folder / "out", frames=frames, fps=6, preview=False)


def outcome(recipe, size, folder):
    """Return each pass's substeps, and each amount in its last ledger over the cube of the size."""
    report, found = run(recipe, size, folder).report, {}
    assert not report["warnings"]
    for name, facts in report["passes"].items():
        found[name] = sum(frame["substeps"] for frame in facts["frames"])
        if name == "whitewater":  # It is counted in points, and surface tension and viscosity do not scale.
            continue
        for element, row in facts["frames"][-1]["ledger"].items():
            found |= {(element, key): row[key] / size**3 for key in ("present", "eroded", "burnt") if key in row}
    return found


@pytest.mark.slow
@pytest.mark.parametrize("recipe", SHOTS)
def test_a_millimetre_and_a_kilometre_give_the_same_shot_in_as_many_steps(recipe, tmp_path):
    # Powers of two round alike, so the flow's chaos has nothing to grow from.
    small, large = (outcome(recipe, size, tmp_path) for size in (2.0**-10, 2.0**10))
    assert small == pytest.approx(large, rel=0.01)
    assert recipe != "acid" or small["fuel_kg", "burnt"] > 0


@pytest.mark.parametrize("size", [1e-7, 1e7])
@pytest.mark.parametrize("recipe", SHOTS)
def test_a_model_beyond_all_sizes_is_refused_by_its_name_before_any_work(recipe, size, tmp_path):
    with pytest.raises(vt.VitriolError, match=r"model\.obj is .* m across.* unit"):
        run(recipe, size, tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_an_animation_of_another_size_is_fitted_to_the_hall_and_lands_on_its_floor(unit, tmp_path):
    from pxr import Usd, UsdGeom

    stage = Usd.Stage.Open(str(animation := write_falling_beam(tmp_path / "fall.usda")))
    UsdGeom.SetStageMetersPerUnit(stage, unit)
    stage.Save()
    settings = {"animation": animation, "resolution": 40, "chunks": 0}
    done = vt.run("staircase", parameters=settings, out=tmp_path / "out", frames=1, preview=False)
    pieces, poses = (done.clips["imported"][1][name] for name in ("pieces", "poses"))
    last = dict(zip(poses.names, poses.at(9), strict=True))
    points = np.vstack([mesh.world_points @ last[name][:3, :3].T + last[name][:3, 3] for name, mesh in pieces.items()])
    assert points[:, 1].min() == pytest.approx(0, abs=1e-3) and 3 < np.ptp(points[:, 0]) <= 6.5


def test_a_recipe_is_only_staging():
    assert max(len(file.read_text(encoding="utf-8").splitlines()) for file in recipes().values()) <= 120


def test_a_tank_too_small_for_its_surface_tension_is_refused_in_its_own_terms(tmp_path):
    with pytest.raises(vt.VitriolError, match=r"^surface_tension .* --time-scale"):
        vt.run("tank", parameters={"size": (1e-3,) * 3, "surface_tension": 0.072}, out=tmp_path)


def test_a_front_too_fast_for_its_cells_is_refused():
    with pytest.raises(vt.VitriolError, match="Burn's speed"):
        vt.Simulation(vt.World(gas=vt.Gas(0.1)), [vt.Burn("gas", speed=1e9)]).advance(1 / 24)
