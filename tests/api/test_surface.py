"""The public names, signatures and flags, which a program written against a release relies on."""

import inspect
import re

import pytest
from api import surface
from api.surface import reference

from vitriol.cli import main
from vitriol.effects.settings import settings_of

CALLED = [name for name in reference.MODULES if reference.is_constructed(reference.value_of(name))]


def test_the_api_is_as_pinned():
    pinned, found = set(surface.PINNED.read_text(encoding="utf-8").splitlines()), set(surface.lines())
    assert not pinned - found, "These were released. Keep them; a signature may gain only last, optional parameters."
    assert not found - pinned, "These are new, and will be promised. If that is meant, run tests/api/surface.py."


def test_every_parameter_and_member_is_explained():
    common, lacking = {name for names in reference.COMMON for name in names}, []
    for name in CALLED:
        value = reference.value_of(name)
        if reference.is_settings(value):
            lacking += [f"{name}({key})" for key, each in settings_of(value).items() if not each.description]
            continue
        text = inspect.getdoc(value).lower()
        for each in set(inspect.signature(value).parameters) - common:
            if not re.search(rf"\b({each}|{each.partition('_')[0]}_\*)", text):
                lacking.append(f"{name}({each})")
    for name in reference.MODULES:
        members = reference.members(value) if inspect.isclass(value := reference.value_of(name)) else {}
        protocol = ("__call__", "pace", "longest_step")
        lacking += [
            f"{name}.{key}" for key, each in members.items() if key not in protocol and not inspect.getdoc(each)
        ]
    assert not lacking


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run docs/reference.py."


def test_the_reference_gives_a_settings_default_limits_and_whether_it_is_keyable():
    page = reference.page()
    assert "| `stickiness` | `1.0` | 0 to 10 | Yes | How hard it clings" in page
    assert "| `stop` | `None` | -600 or more |  | When it ends" in page


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("vt.Gravty('water')", "Gravity"),
        ("vt.Stick('acid', strenght=3)", "strength"),
        ("vt.near(vt.Sphere((0, 0, 0), 1), distanse=3)", "distance"),
        ("vt.Camera.framing(None, azimut=3)", "azimuth"),
        ("vt.Liquid(0.1).particels", "particles"),
        ("vt.World(acid=vt.Liquid(0.1))['acd']", "acid"),
        ("vt.Liquid(0.1).particles['velocty']", "velocity"),
    ],
)
def test_a_typo_in_a_shot_is_answered_with_the_nearest_name(line, meant, tmp_path, capsys):
    (tmp_path / "typo.py").write_text(f"import vitriol as vt\ndef shot(take):\n    {line}\n")
    assert main(["info", str(tmp_path / "typo.py")]) == 2
    said = " ".join(capsys.readouterr().err.split())
    assert said.count(f"Did you mean '{meant}'?") == 1 and "line 3" in said
