import json
import struct
from pathlib import Path

import pytest

from vitriol.core.errors import VitriolError
from vitriol.shot.cache.inputs import digest_file
from vitriol.shot.parameters import parameters_of

JSON = json.dumps({"images": [{"uri": "my%20skin.png"}]}).encode()
GLB = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(JSON), len(JSON), b"JSON") + JSON
LAYER = "#usda 1.0\n(subLayers = [@./b.usda@])\n"
SHADER = '#usda 1.0\ndef Shader "a" {\nasset inputs:file = @./skin.png@\n}\n'
CLIPS = '#usda 1.0\ndef "a" (clips = {dictionary default = {asset[] assetPaths = [@./c.1.usda@]}}) {}\n'


@pytest.mark.parametrize(
    ("model", "files", "changed"),
    [
        ("a.PLY", {"a.PLY": "ply\r\ncomment TextureFile my skin.png\r\nend_header\r\n"}, "my skin.png"),
        ("a.glb", {"a.glb": GLB}, "my skin.png"),
        ("cow.obj", {"cow.obj": "v 0 0 0"}, "cow_basecolor.png"),
        ("a.obj", {"a.obj": "mtllib É.MTL".encode("utf-16"), "é.mtl": r"map_Kd -s 1 1 1 C:\x\b c.png"}, "b c.png"),
        ("a.usda", {"a.usda": LAYER.encode("utf-8-sig"), "b.usda": SHADER}, "skin.png"),
        ("a.usda", {"a.usda": CLIPS}, "c.1.usda"),
        ("a.####.obj", {"a.0001.obj": ""}, "a.0002.obj"),
        ("a.$F.obj", {"a.1.obj": "", "a.2.obj": "mtllib b.mtl"}, "b.mtl"),
    ],
)
def test_a_models_digest_covers_every_file_that_its_reader_opens(tmp_path, model, files, changed):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
    digests = [digest_file(tmp_path / model)]
    for name, text in ((changed, "one"), (changed, "two"), ("unrelated.png", "three")):
        (tmp_path / name).write_text(text)
        digests.append(digest_file(tmp_path / model))
    assert len(set(digests)) == 3 and digests[2] == digests[3]


def test_a_file_parameter_takes_a_pattern(tmp_path):
    def shot(take, mesh: Path): ...

    parameter, pattern = parameters_of(shot)["mesh"], tmp_path / "a.####.obj"
    with pytest.raises(VitriolError, match="no numbered files"):
        parameter.checked(str(pattern))
    (tmp_path / "a.1001.obj").touch()
    assert parameter.checked(str(pattern)) == pattern
