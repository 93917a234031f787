"""Keeping the page in step with the user, the clock and the folder."""

import contextlib
import queue
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import viser

from vitriol.core.camera import ASPECT, Camera
from vitriol.core.mesh import Mesh
from vitriol.core.particles import Particles
from vitriol.geometry.solids.solid import Solid
from vitriol.shading.lights import Light
from vitriol.shot.output.delivering import framing, lights_of
from vitriol.shot.output.layout.picture import wide_camera
from vitriol.shot.reading import Run
from vitriol.viewer.colours import attributes_of, fit_scale
from vitriol.viewer.overlay import LayoutOverlay
from vitriol.viewer.panel import Panel
from vitriol.viewer.playhead import Playhead
from vitriol.viewer.scene import ViewerScene
from vitriol.viewer.watching import FolderWatcher, FrameView, ViewerItem

_POLL = 0.5  # Seconds between looks at the folder.
_LAYOUT_LIGHTS = (Light((-0.3, 0.86, 0.41), intensity=1.2), Light((0.8, 0.2, 0.3), intensity=0.6))


class Session:
    """One page, which all of its browsers share. Only the thread that calls `step` reads frames and runs kernels."""

    def __init__(self, server: viser.ViserServer, watcher: FolderWatcher) -> None:
        self.watcher, self.panel, self.scene, self.playhead = watcher, Panel(server), ViewerScene(server), Playhead()
        self._server, self.overlay = server, LayoutOverlay(server, self.panel)
        self._run: Run | None = None
        self._view = FrameView()
        self._read: tuple[int, str | None] | None = None
        self._enabled: dict[str, ViewerItem] = {}
        self._polled, self._followed, self._changed, self._needs_fit = -np.inf, 0, True, False

    def step(self, wait: float = 0.1) -> None:
        """Take in what has happened, waiting up to `wait` seconds for the user, and draw if anything is different."""
        with contextlib.suppress(queue.Empty):
            self._handle_event(*self.panel.events.get(timeout=min(wait, 0.004) if self.playhead.playing else wait))
            while True:
                self._handle_event(*self.panel.events.get_nowait())
        if time.monotonic() - self._polled > _POLL:
            self.poll()
        if (run := self._run) is None:
            return self.overlay.show(self.scene.space, with_parts=True)
        if self._server.get_clients():
            self.playhead.advance(time.monotonic(), run.take.fps, self._last())
        if (wanted := (self.playhead.frame, self.panel.source)) != self._read:
            self._view, self._read, self._changed = self.watcher.frame_view(*wanted), wanted, True
        if self._changed:
            self._changed = False
            self._draw(run)
        self.overlay.show(self.scene.space, with_parts=False)

    def poll(self) -> None:
        """Look for new frames, and for a new run."""
        watcher, before = self.watcher, dict(self.watcher.last_frames)
        watcher.poll()
        self._polled = time.monotonic()
        if watcher.run is not self._run:
            self._begin(watcher.run)
        if self.overlay.poll(watcher.folder, watcher.run) and watcher.run is None and self.overlay.layout:
            self.panel.begin(self.overlay.layout.title, 1, 1, ())
            self.scene.begin(_LAYOUT_LIGHTS, keep_view=True)
            if self.scene.space is None:
                self._aim_at_layout("Frame all")
        if watcher.run is None:
            self.panel.say("The layout, with nothing simulated" if self.overlay.layout else "", [watcher.problem])
        self.panel.show_progress(watcher.made, len(watcher.run or ()))
        if self._view.problem or (self._view.source and watcher.last_frames != before):
            self._read = None
        if self.panel.follow.value and not self.playhead.playing and watcher.newest not in (0, self._followed):
            self._followed = watcher.newest
            self._seek(watcher.newest)

    def _begin(self, run: Run | None) -> None:
        # Between takes of one shot, the user's own view is kept.
        old, new = (each.delivery.camera if each else None for each in (self._run, run))
        self._run, self._view, self._read, self._followed = run, FrameView(), None, 0
        self.scene.begin(() if run is None else lights_of(run.delivery), old is not None and old == new)
        if run is None:
            return self.panel.begin("Vitriol", 1, 1, ())
        self.panel.begin(run.name, run.take.number(1), run.take.number(len(run)), run.clips)
        self.panel.ride.visible = run.delivery.camera is not None and run.delivery.camera.moves
        self._seek(self.playhead.frame)

    def _handle_event(self, what: str, value: Any) -> None:
        self._changed = True
        if (run := self._run) is None:
            return self._aim_at_layout(value) if what == "view" else None
        if what == "play":
            self.playhead.toggle(time.monotonic())
            self._seek(self.playhead.frame)
            self.panel.play.label = "Pause" if self.playhead.playing else "Play"
        elif what in ("seek", "step"):
            steps = {"First": 1, "Back": self.playhead.frame - 1, "Next": self.playhead.frame + 1, "Last": self._last()}
            if what == "step":
                self._seek(steps[value])
            else:  # The slider is there already.
                self.playhead.seek(self._clamped(round(value) - run.take.start + 1), time.monotonic())
            self.panel.follow.value, self._followed = self.panel.follow.value and self.playhead.frame >= self._last(), 0
        elif what == "fit":
            self._needs_fit = True
        elif what == "view":
            own = self._camera(run) if value == "Shot camera" else None
            self.panel.ride.value = own is not None
            if (camera := own or _framing(self._enabled)) is not None:
                self.scene.aim(camera)

    def _aim_at_layout(self, view: str) -> None:
        if (layout := self.overlay.layout) is not None:
            own = layout.camera if view == "Shot camera" else None
            self.scene.aim(wide_camera(layout, ASPECT) if own is None else own.at(0.0))

    def _draw(self, run: Run) -> None:
        panel, frame_view, frame = self.panel, self._view, self.playhead.frame
        self._enabled = panel.enabled_items(frame_view.items, frame_view.source)
        panel.add_attributes(name for item in frame_view.items.values() for name in attributes_of(item.element))
        notes = [frame_view.problem] if frame_view.problem else []
        if (name := panel.attribute) is not None and self._needs_fit:
            if (fit := fit_scale((item.element for item in self._enabled.values()), name)) is None:
                notes.append(f"Nothing that is switched on has '{name}' on this frame.")
            else:
                panel.set_range(fit)
                self._needs_fit = False
        if (scale := panel.scale()) is None and name is not None and not self._needs_fit:
            notes.append("Give the range as two numbers.")
        if self.scene.space is None or (panel.ride.visible and panel.ride.value):
            # With no camera, the last frame tells the size of an effect better than the first does.
            last = self._last()
            camera = self._camera(run) or _framing(self.watcher.frame_view(max(last, 1)).items, not last)
            if camera is not None:
                self.scene.aim(camera)
        seconds = frame * run.take.frame_duration
        if self.scene.space is not None:
            notes += self.scene.show(self._enabled, seconds, scale)
        notes += [f"'{n}' is grey: its material holds the shot's own code." for n in run.unstored if n in self._enabled]
        if self.playhead.playing and panel.events.empty():
            panel.frame.value = run.take.number(frame)
        source = f", from the pass '{frame_view.source}'" if frame_view.source else ""
        panel.say(f"Frame {run.take.number(frame)} at {seconds:.2f} s{source}", notes)

    def _seek(self, frame: int) -> None:
        assert self._run is not None
        self.playhead.seek(self._clamped(frame), time.monotonic())
        self.panel.frame.value = self._run.take.number(self.playhead.frame)

    def _clamped(self, frame: int) -> int:
        return max(1, min(frame, len(self._run or ())))

    def _last(self) -> int:
        return self.watcher.last_frames.get(self.panel.source or "", self.watcher.last)

    def _camera(self, run: Run) -> Camera | None:
        camera = run.delivery.camera
        return None if camera is None else camera.at(self.playhead.frame * run.take.frame_duration)


def _framing(items: Mapping[str, ViewerItem], moving_only: bool = False) -> Camera | None:
    """Return a camera that sees what moves, or else the still meshes, among which a floor may be vast."""
    for still in (False,) if moving_only else (False, True):
        corners = np.concatenate([np.zeros((0, 3)), *(_corners(i.element) for i in items.values() if i.still == still)])
        if len(corners := corners[np.isfinite(corners).all(1)]):
            return framing([corners.min(0), corners.max(0)])
    return None


def _corners(element: Any) -> np.ndarray:
    if isinstance(element, Particles):
        return element.world_positions
    if isinstance(element, Mesh):
        return element.world_points
    if isinstance(element, Solid):
        return element.in_world(element.surface_points(), element.time)
    return element.bounds if np.ptp(element.bounds, axis=0).any() else np.zeros((0, 3))
