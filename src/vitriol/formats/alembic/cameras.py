"""The cameras of an Alembic file."""

import functools
from pathlib import Path

import numpy as np

from vitriol.formats.alembic.archive import Archive, Node, bracket, decoding, selector, times_of
from vitriol.formats.camera_rigs import Rig, Rigs, View


def read_alembic_cameras(path: Path) -> Rigs:
    """Return every camera, named by its object's path."""
    with decoding():
        archive = Archive(path)
        cameras = [
            Rig(node.path, node.times(), functools.partial(_view, node, times_of(node.schema)))
            for node in archive.nodes
            if node.kind == "Camera"
        ]
    return Rigs(cameras, archive.metres, archive.up, archive.fps)


def _view(node: Node, times: np.ndarray, time: float) -> View:
    before, after, share = bracket(times, time)
    with decoding():
        first, last = _lens(node, before), _lens(node, after)
        focal, width, height, shift = first + share * (last - first)
        # The focus distance is left out: Maya and Blender write their defaults, whatever the scene's size.
        return View(node.transform(time), width / focal, height / focal, shift / width)


def _lens(node: Node, time: float) -> np.ndarray:
    """Return the focal length, the gate's width and height, and its offset, in millimetres."""
    lens = node.schema.getValue(selector(time))
    width, height = 10 * lens.getHorizontalAperture() * lens.getLensSqueezeRatio(), 10 * lens.getVerticalAperture()
    back = lens.getFilmBackMatrix()
    offset = 10 * np.hypot(lens.getHorizontalFilmOffset(), lens.getVerticalFilmOffset())
    offset += np.hypot(back[2][0], back[2][1]) * width / 2
    return np.array([lens.getFocalLength(), width * back[0][0], height * back[1][1], offset])
