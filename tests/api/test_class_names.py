"""A search for a class's name finds one class."""

import ast
import collections
from pathlib import Path

import vitriol as vt


def test_no_name_serves_two_classes_or_a_class_and_another_public_thing():
    package, homes = Path(vt.__file__).parent, collections.defaultdict(set)
    for name in vt.__all__:
        if name[0].isupper() and not isinstance(getattr(vt, name), type):
            homes[name].add("the public API")
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].add(f"{file.relative_to(package)}:{node.lineno}")
    # `fx.Fuel` is the effect, and `vt.Fuel` is what a gas burns.
    homes["Fuel"] = {place for place in homes["Fuel"] if Path(place).parts[0] != "effects"}
    assert {name: places for name, places in homes.items() if len(places) > 1} == {}
