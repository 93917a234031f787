"""Writing a finished run as one Alembic file."""

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from vitriol.core.errors import VitriolError
from vitriol.core.instances import Instances
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.core.paths import user_path
from vitriol.core.volume import Volume
from vitriol.formats.alembic.archive import APPLICATION, library, writer_of
from vitriol.formats.alembic.writer import AlembicWriter
from vitriol.formats.opening import Unit, Up
from vitriol.formats.saving import saving
from vitriol.formats.spaces import Space
from vitriol.shot.output.attaching import held_take
from vitriol.shot.output.elements import Element
from vitriol.shot.output.names import STAGE
from vitriol.shot.reading import Run, camera_of


def export_alembic(
    run: Run | str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    unit: Unit = "m",
    up: Up = "y",
    say: Callable[[str], None] = print,
) -> Path:
    """Write a run's meshes, particles and camera to an Alembic file, and return its path.

    run: a run, or its folder.
    path: by default shot.abc in that folder. It may replace an earlier export, and nothing else. A file in the
        run's folder stays with its take.
    unit, up: those of the file's numbers. Blender turns every Alembic file from Y up as it reads.
    say: takes the lines that tell what was written and left out.
    """
    space = Space(unit, up)
    with held_take(run) as held:
        library()
        run, path = held.run, _target(held.out, path)
        if (place := held.place_for(path)) != path and path.parent.is_dir():
            place.parent.mkdir(parents=True, exist_ok=True)
        volumes = _write(run, _target(held.out, place), space)
        path, take = held.attach(path), run.take
    say(f"Wrote {path}: frames {take.start} to {take.number(len(run))} at {take.fps:g} fps, in {space}.")
    if volumes:
        say(f"Alembic has no volumes, so these stay OpenVDB files, in {Space()}: {', '.join(sorted(volumes))}.")
    say(f"Materials, textures and lights are left out; {STAGE} has them.")
    return path


def _write(run: Run, path: Path, space: Space) -> set[str]:
    """Write the file, and return the names of the volumes that it leaves out."""
    take, still, camera = run.take, run.delivery.still, camera_of(run)
    run.frame(len(run))  # An unfinished run is refused now, and not after most of the work.
    names, volumes = set(still), set[str]()
    with saving(path) as draft:
        draft.touch()  # Python says why a folder cannot be written in, where the library would not.
        try:
            writer = AlembicWriter(draft, take.fps, take.start, space, take.time_scale)
            try:
                for name, mesh in still.items():
                    writer.add_still(name, mesh)
                for frame in range(1, len(run) + 1):
                    elements = {name: each for name, each in run.frame(frame).items() if name not in still}
                    shapes = dict(_shapes(elements, volumes))
                    writer.add_frame(shapes, camera.at(frame * take.frame_duration))
                    names |= shapes.keys()
            finally:
                writer.close()
            whole = writer_of(draft) == APPLICATION
        except RuntimeError:
            whole = False
        if not whole:
            raise VitriolError(f"Cannot write all of {path}. Check the free space.")
        if not names:
            raise VitriolError(f"{run.out} has only volumes, which Alembic cannot hold. Use the files in volumes/.")
    return volumes


def _target(out: Path, file: str | os.PathLike[str] | None) -> Path:
    path = out / "shot.abc" if file is None else user_path(file)
    if path.suffix.lower() != ".abc":
        raise VitriolError(f"{path} is not the name of an Alembic file. End it with .abc.")
    if os.path.lexists(path) and writer_of(path) != APPLICATION:
        raise VitriolError(f"{path} was not written by Vitriol. Move it, or choose another --to.")
    return path


def _shapes(elements: Mapping[str, Element], volumes: set[str]) -> Iterator[tuple[str, Mesh | Particles]]:
    """Yield what Alembic can hold, with each instance as a mesh of its own, and add the others' names to `volumes`."""
    for name, element in elements.items():
        if isinstance(element, Volume):
            volumes.add(name)
        elif not isinstance(element, Instances):
            yield name, element
        else:
            for n, (placement, shown) in enumerate(zip(element.placements, element.showing.tolist(), strict=True)):
                for part, own in element.frames[shown].items() if shown else ():
                    if isinstance(own, Mesh):
                        placed = dataclasses.replace(own, transform=placement.transform @ own.transform)
                        yield f"{name}/copy_{n}/{part}", placed
                    else:
                        volumes.add(f"{name}/{part}")
