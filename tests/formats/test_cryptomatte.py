"""Cryptomatte's hashes and ranks, against those that Blender writes."""

import json

import numpy as np
import pytest

from vitriol.formats.cryptomatte import id_of, layer_of, renamed


def as_float(name):
    return np.uint32(id_of(name)).view(np.float32)


def test_names_hash_as_they_do_elsewhere():
    assert [f"{id_of(name):08x}" for name in ("Cube", "Light", "object")] == ["a8fce865", "c77d43e5", "055ec73d"]
    floats = np.abs([as_float(f"/World/{n}") for n in range(2000)])
    assert np.isfinite(floats).all() and floats.min() >= np.finfo(np.float32).tiny


def test_objects_that_get_one_name_merge_and_are_ranked_again():
    pixel = [(as_float("a"), 0.4), (as_float("b"), 0.35), (as_float("c"), 0.25), (0, 0)]
    ranks = renamed(np.array([[pixel]], np.float32), {"a": "/one", "b": "/Säure", "c": "/Säure"})
    channels, header = layer_of("CryptoObject", ranks, {"/one", "/Säure"})
    found = [channels[f"CryptoObject0{n}.{letter}"].item() for n in range(2) for letter in "rgba"]
    assert found == pytest.approx([as_float("/Säure"), 0.6, as_float("/one"), 0.4, 0, 0, 0, 0], rel=1e-6, abs=0)
    manifest = json.loads(header.pop("cryptomatte/3ae39a5/manifest"))
    assert int(manifest["/Säure"], 16) == id_of("/Säure")
    assert set(header.values()) == {"CryptoObject", "MurmurHash3_32", "uint32_to_float32"}
