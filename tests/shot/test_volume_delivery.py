import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Usd, UsdGeom, UsdShade, UsdValidation, UsdVol
from toy_shots import bake, quad

import vitriol as vt
from vitriol.core.tiles import Tiles
from vitriol.shot.output import previewing
from vitriol.shot.output.elements import OutputElements


def puff(n):
    """Return n - 1 tiles in a row, so that the first frame is empty."""
    tiles = Tiles([(x, 2, -1) for x in range(n - 1)])

    def field(value, outside=0.0, inside=0.0):
        made = vt.Field.filled(tiles, 0.125, outside, inside, (1.0, 0.0, 0.0))
        made.values[1024:] = value
        return made

    grids = {"density": field(n), "vel": (field(1), field(2), field(3)), "surface": field(0.1, 0.3, -0.3)}
    return vt.Volume(grids | ({"my flame": field(1)} if n == 2 else {}))


@vt.shot_pass
def smoke():
    return lambda n: {"gas": puff(n)} if n != 4 else {}


def shot(take):
    return vt.Delivery([smoke()], {"floor": quad()}, {"gas": vt.VolumeMaterial(flame=7.0)}, frames=4)


@pytest.mark.parametrize("start", [-5, 1, 1001])
def test_a_volume_is_read_back_through_the_stage_from_a_moved_folder(tmp_path, start):
    first = bake(shot, tmp_path / "first", start=start, frames=4, time_scale=0.5)[0].out
    out = Path(shutil.move(first, tmp_path / "Säure test"))
    stage = Usd.Stage.Open(str(out / "shot.usda"))
    gas = UsdVol.Volume(stage.GetPrimAtPath("/shot/gas"))
    fields = {name: UsdVol.OpenVDBAsset(stage.GetPrimAtPath(path)) for name, path in gas.GetFieldPaths().items()}
    assert {
        name: (field.GetFieldNameAttr().Get(), field.GetFieldDataTypeAttr().Get(), field.GetFieldClassAttr().Get())
        for name, field in fields.items()
    } == {
        "density": ("density", "float", "fogVolume"),
        "vel": ("vel", "float3", "unknown"),
        "surface": ("surface", "float", "levelSet"),
        "my_flame": ("my flame", "float", "fogVolume"),
    }
    for n, number in enumerate(range(start, start + 3), 1):
        file = Path(fields["density"].GetFilePathAttr().Get(number).resolvedPath)
        assert file == out / f"volumes/gas.{number:04d}.vdb"
        grids = vt.load_volume(file).grids
        assert grids["density"].values.sum() == 512 * n * (n - 1)
        assert [part.values.max() for part in grids["vel"]] == ([0.5, 1, 1.5] if n > 1 else [0, 0, 0])
        assert bool(fields["my_flame"].GetFilePathAttr().Get(number).path) == (n == 2)
        extent = np.array([[1, 2, -1], [n, 3, 0]]) - 0.0625 if n > 1 else np.zeros((2, 3))
        np.testing.assert_array_equal(gas.GetExtentAttr().Get(number), extent)
    assert UsdGeom.Imageable(gas).ComputeVisibility(start + 3) == "invisible"
    material = UsdShade.MaterialBindingAPI(gas).ComputeBoundMaterial()[0]
    assert material.GetPrim().GetAttribute("vitriol:flame").Get() == 7
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert not [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)]


def test_volume_files_are_kept_remade_and_removed_as_other_files_are(tmp_path):
    bake(shot, tmp_path, frames=3)
    assert bake(shot, tmp_path, frames=3)[1].made == {}
    second = tmp_path / "volumes/gas.0002.vdb"
    before = second.read_bytes()
    second.unlink()
    assert bake(shot, tmp_path, frames=3)[1].made == {} and second.read_bytes() == before
    second.unlink(), (tmp_path / "takes/0001/volumes/gas.0002.vdb").unlink()
    assert bake(shot, tmp_path, frames=3)[1].made == {"delivery": 1} and second.read_bytes() == before
    (tmp_path / "volumes/mine.vdb").write_text("mine")
    second.write_text("retouched")
    bake(shot, tmp_path, frames=2)
    names = {file.name for file in second.parent.iterdir()}
    assert names == {"gas.0001.vdb", "gas.0002.vdb", "gas.0002.edited1.vdb", "mine.vdb"}


def test_the_preview_is_given_the_volume_and_its_material(tmp_path, monkeypatch):
    seen = []

    class Preview:
        def __init__(self, width, height, camera, materials, *more):
            seen.append(materials["gas"])

        def render(self, elements, time, shutter):
            seen.append(elements["gas"].grids["vel"][0].values.max())
            return np.zeros((18, 32, 3), np.uint8)

    monkeypatch.setattr("vitriol.render.preview.Preview", Preview)
    bake(shot, tmp_path, frames=2, time_scale=0.5, preview=True)
    assert seen == [vt.VolumeMaterial(flame=7.0), 0, 1]


@vt.shot_pass
def changing(other):
    return lambda n: {"gas": puff(2) if n == 1 else other}


@pytest.mark.parametrize(
    ("clip", "materials", "message"),
    [
        (smoke, {"gas": vt.Material()}, "give it a VolumeMaterial"),
        (smoke, {"floor": vt.VolumeMaterial()}, "give it a Material"),
        (lambda: changing(quad()), {}, "a volume on some frames and a mesh on others"),
        (lambda: changing(vt.Volume({"vel": puff(2).grids["density"]})), {}, "/shot/gas/vel changes type"),
        (lambda: changing(vt.Volume({"a": vt.Field.filled(Tiles(), 1, np.nan)})), {}, "(?s)NaN.*'gas' on frame 2"),
    ],
)
def test_mistakes_with_volumes_are_named(tmp_path, clip, materials, message):
    with pytest.raises(vt.VitriolError, match=message):
        bake(lambda take: vt.Delivery([clip()], {"floor": quad()}, materials), tmp_path, frames=2)


@vt.shot_pass
def sail():
    return lambda n: {"sail": quad()}


@pytest.mark.slow
def test_a_picture_drawn_out_of_turn_reads_no_volume_of_the_frame_before(tmp_path, monkeypatch):
    def both(take):
        camera = vt.Camera((0, 0, 9), (0, 0, 0))
        return vt.Delivery([smoke(), sail()], camera=camera, frames=3, first_look=3)

    meshes, asked = OutputElements.meshes, []
    monkeypatch.setattr(OutputElements, "meshes", lambda *given: asked.append(set(given[2])) or meshes(*given))
    monkeypatch.setitem(previewing.SIZES, "draft", (32, 18))
    bake(both, tmp_path / "out", frames=3, preview=True, workers=1)
    assert {"sail"} in asked and not any("gas" in names for names in asked)
