"""Importing each of a package's public names when it is first used, so that a shot waits only for what it needs."""

import functools
import importlib
import sys


@functools.cache
def homes(package: str) -> dict[str, str]:
    """Return the module of each of a package's public names, from the text of its `_api`."""
    import ast
    import pkgutil

    lines = ast.parse(pkgutil.get_data(package, "_api.py") or b"").body
    return {each.name: str(line.module) for line in lines if isinstance(line, ast.ImportFrom) for each in line.names}


def public(package: str, name: str) -> object:
    """Serve as a package's `__getattr__`."""
    if name == "__all__":
        return sorted(homes(package))
    if name.startswith("_"):
        raise AttributeError(f"module '{package}' has no attribute '{name}'")
    if name not in homes(package):
        from vitriol.core.errors import suggestion

        raise AttributeError(f"module '{package}' has no attribute '{name}'.{suggestion(name, homes(package))}")
    value = vars(sys.modules[package])[name] = getattr(importlib.import_module(homes(package)[name]), name)
    return value
