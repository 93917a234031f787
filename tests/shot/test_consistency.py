"""Frames whose checksums are good, and whose arrays do not fit together."""

import itertools

import numpy as np
import pytest
from records import samples
from toy_shots import assert_same_drops, bake, quad, rerun, shower

import vitriol as vt
from vitriol.core.record import encode
from vitriol.shot.cache import drafts, store


def forge(monkeypatch, folder, frame, value, facts=None, short=None):
    """Store a frame with no checks, and with a row missing from the array numbered `short`."""
    numbers = itertools.count()

    def unchecked(value, keep, check, keep_rounded):
        return encode(value, lambda array: keep(array[:-1] if next(numbers) == short else array))

    with monkeypatch.context() as patch:
        patch.setattr(drafts, "encode", unchecked)
        store.FrameStore(folder).write(frame, value, facts or {})
    return store.FrameStore(folder)


@pytest.mark.parametrize(
    "tag",
    [
        "field",
        "volume",
        "mesh",
        "particles",
        "liquid_grids",
        "marks",
        "poses",
        "pieces",
        "flights",
        "gas",
        "mass_properties",
    ],
)
def test_any_array_that_is_a_row_short_makes_a_frame_unusable(tmp_path, monkeypatch, tag):
    value, arrays = samples()[tag], []
    encode(value, arrays.append)
    assert type(forge(monkeypatch, tmp_path, 1, value).read(1)) is type(value)
    # With one face fewer, or one tile fewer inside, it is another sound record.
    spared = ([[0, 1, 2, 3]], [[1, 0, 0]])
    for short in (n for n, array in enumerate(arrays) if len(array) and array.tolist() not in spared):
        with pytest.raises(store.UnusableFrame):
            forge(monkeypatch, tmp_path, 1, value, short=short).read(1)


@pytest.mark.parametrize("fault", ["column", "facts", "value"])
def test_a_run_makes_an_inconsistent_frame_again(tmp_path, monkeypatch, fault):
    whole = list(bake(shower, tmp_path)[0].clips["rain"])
    (folder,) = tmp_path.glob("cache/rain-*")
    world, facts = store.FrameStore(folder).read(2), store.FrameStore(folder).header(2).facts
    if fault == "column":
        columns = world["drops"].to_record()["columns"]
        world["drops"] = vt.Particles.from_record(columns | {"heat": columns["heat"][:1]})
    forge(monkeypatch, folder, 2, 7 if fault == "value" else world, None if fault == "facts" else facts)
    with pytest.raises(vt.VitriolError, match="Frame 2 of 'rain' is not in the cache, or is damaged"):
        vt.open_run(tmp_path).clips["rain"][2]
    result = bake(shower, tmp_path, parameters={"size": 2})[0]
    assert "rain" in rerun(result)
    assert_same_drops(result.clips["rain"], whole)


def test_a_pass_that_returns_one_is_stopped_on_that_frame(tmp_path):
    @vt.shot_pass
    def ragged():
        return lambda n: {"tile": quad(attributes={"heat": np.zeros(4 if n < 2 else 3)})}

    with pytest.raises(vt.VitriolError, match=r"attribute 'heat' has shape \(3,\); give \(4,\)") as error:
        bake(lambda take: vt.Delivery([ragged()], frames=3), tmp_path)
    assert error.value.__notes__ == ["In the pass 'ragged', frame 2."]
