"""A shot's layout in the browser: its guides over the scene, and its picture in the panel."""

from pathlib import Path
from typing import Any

import numpy as np
import viser

from vitriol.shot.output.layout.guides import Layout, LayoutGuide
from vitriol.shot.output.layout.picture import layout_picture
from vitriol.shot.output.layout.writing import layout_of_run, stored_layout
from vitriol.shot.output.names import LAYOUT, PLAN
from vitriol.shot.reading import Run
from vitriol.viewer.panel import ControlPanel
from vitriol.viewer.space import ViewSpace

_OPACITY = {"source": 0.7, "mask": 0.35, "path": 0.5, "limit": 0.12}


class LayoutOverlay:
    """The `layout` of a folder: its run's, or the one that `vitriol layout` drew if that came later."""

    def __init__(self, server: viser.ViserServer, panel: ControlPanel) -> None:
        self.layout: Layout | None = None
        self.handles: list[Any] = []
        self._scene, self._panel = server.scene, panel
        self._source: object = None
        self._drawn: object = None
        self._pictured: Layout | None = None

    def poll(self, folder: Path, run: Run | None) -> bool:
        """Look at the folder again, and say whether its layout is another."""
        drawn_at = _modified(folder / LAYOUT)
        if (run, drawn_at) == self._source:
            return False
        self._source = run, drawn_at
        own = stored_layout(folder) if run is None or drawn_at > _modified(folder / PLAN) else None
        self.layout = own or (None if run is None else layout_of_run(run))
        self._panel.offer_layout(self.layout is not None, alone=run is None)
        return True

    def show(self, space: ViewSpace | None, with_parts: bool) -> None:
        """Draw what is switched on. A run draws its own parts."""
        layout, panel = self.layout, self._panel
        if layout is not None and panel.shows_picture.value and self._pictured is not layout:
            panel.picture.image, self._pictured = np.asarray(layout_picture(layout)), layout
        panel.picture.visible = layout is not None and panel.shows_picture.value
        if (wanted := (layout, space, with_parts, panel.shows_guides.value)) == self._drawn:
            return
        self._drawn = wanted
        while self.handles:
            self.handles.pop().remove()
        if layout is not None and space is not None:
            for number, guide in enumerate(layout.guides):
                if with_parts if guide.kind == "substance" else panel.shows_guides.value:
                    self._draw(f"/guide{number}", guide, space)

    def _draw(self, path: str, guide: LayoutGuide, space: ViewSpace) -> None:
        scene, add = self._scene, self.handles.append
        if guide.mesh is not None:
            look: dict[str, Any] = {"color": guide.colour, "opacity": _OPACITY.get(guide.kind), "side": "double"}
            look |= {"flat_shading": True, "cast_shadow": False, "receive_shadow": False}
            add(scene.add_mesh_simple(f"{path}mesh", space.of(guide.mesh.points), guide.mesh.faces, **look))
        if len(guide.segments):
            ends, width = space.of(guide.segments), 3.0 if guide.kind in ("arc", "path") else 1.5
            add(scene.add_line_segments(f"{path}lines", ends, guide.colour, thickness=width, thickness_units="screen"))
        if guide.anchor is not None and guide.kind != "camera":  # The view often stands where that is.
            add(scene.add_label(f"{path}label", guide.caption, position=space.of(guide.anchor), anchor="bottom-left"))


def _modified(path: Path) -> int:
    """Return when a file or folder last changed, or 0 if there is none."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
