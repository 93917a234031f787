"""Loading an artist's paths from files, in metres with Y up."""

import os
from pathlib import Path

import numpy as np

from vitriol.core.paths import user_path
from vitriol.core.tracks import transformed
from vitriol.formats.alembic.reader import read_alembic_curves
from vitriol.formats.curve_sampling import split_runs
from vitriol.formats.model import Model, Part, Unreadable
from vitriol.formats.obj.curves import read_obj_curves
from vitriol.formats.opening import (
    USD_SUFFIXES,
    Unit,
    Up,
    check_space,
    read_by_suffix,
    reading,
    to_world,
    warn_assumed,
    warn_of,
)
from vitriol.formats.usd_in.curves import read_usd_curves

READERS = {
    ".obj": read_obj_curves,
    **dict.fromkeys(USD_SUFFIXES, read_usd_curves),
    ".abc": read_alembic_curves,
}


def load_curves(path: str | os.PathLike[str], unit: Unit | None = None, up: Up | None = None) -> list[np.ndarray]:
    """Return the curves of an OBJ, USD or Alembic file as (n, 3) polylines in the world, in metres with Y up.

    `unit` and `up` are as for `load_mesh`. Each runs the way it was drawn, and a closed one ends where it starts.
    """
    check_space(unit, up)
    with reading(Path(path)):
        model = read_by_suffix(file := user_path(path), READERS, "curve")
        curves = polylines(model, model.parts, to_world(unit or model.metres, up or model.up))
        notes = list(dict.fromkeys(model.notes))
        if not curves:
            why = "".join(f"; {note.rstrip('.')}" for note in notes[:2])
            raise Unreadable(f"has no curves{why}", "Export visible curves, or edges that belong to no face.")
    warn_assumed(file, model.assumed, unit, up, model.metres)
    warn_of(file, notes + ["its curves are read as in its first frame."] * bool(model.animations))
    return curves


def polylines(model: Model, parts: list[Part], space: np.ndarray) -> list[np.ndarray]:
    """Return the curves of some parts in the world, to which `space` is the 3×3 matrix from the file's."""
    curves = []
    for part in parts:
        part.check()
        for line in split_runs(transformed(part.transform, part.points) @ space.T, part.counts):
            # A step of no length has no direction, and rounding makes such steps where control points repeat.
            moves = np.abs(np.diff(line, axis=0)).max(1) > 1e-13 * np.abs(line).max()
            if moves.any():
                curves.append(line[np.append(True, moves)])
            else:
                model.notes.append("curves of no length are left out.")
    return curves
