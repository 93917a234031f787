"""Keeping the page in step with the user, the clock and the folder."""

import contextlib
import math
import queue
import time
from collections.abc import Iterable, Mapping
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
from vitriol.shot.reading import Run, camera_of
from vitriol.viewer.colouring import Colouring
from vitriol.viewer.overlay import LayoutOverlay
from vitriol.viewer.page import add_script
from vitriol.viewer.panel import ControlPanel
from vitriol.viewer.picking import described, first_hit
from vitriol.viewer.playhead import Playhead
from vitriol.viewer.scene import ViewerScene
from vitriol.viewer.space import ViewSpace
from vitriol.viewer.tabs import Tabs
from vitriol.viewer.watching import FolderWatcher, FrameView, ViewerItem

_POLL = 0.5  # Seconds between looks at the folder.
_LAYOUT_LIGHTS = (Light((-0.3, 0.86, 0.41), intensity=1.2), Light((0.8, 0.2, 0.3), intensity=0.6))


class Session:
    """One page, which all of its browsers share. Only the thread that calls `step` reads frames and runs kernels."""

    def __init__(self, server: viser.ViserServer, watcher: FolderWatcher) -> None:
        add_script(server)
        self.watcher, self.panel, self.scene, self.playhead = (
            watcher,
            ControlPanel(server),
            ViewerScene(server),
            Playhead(),
        )
        self._server, self.overlay = server, LayoutOverlay(server, self.panel)
        self.tabs, self.colouring = Tabs(server, self.panel), Colouring(server, self.panel, watcher)
        self._run: Run | None = None
        self._view = FrameView()
        self._read: tuple[int, str | None] | None = None
        self._enabled: dict[str, ViewerItem] = {}
        self._polled, self._followed, self._changed = -np.inf, 0, True

    def step(self, wait: float = 0.1) -> None:
        """Take in what has happened, waiting up to `wait` seconds for the user, and draw if anything is different."""
        wait = 0 if self.colouring.is_fitting else min(wait, 0.004) if self.playhead.playing else wait
        self.tabs.update()
        with contextlib.suppress(queue.Empty):
            self._handle_event(*self.panel.events.get(timeout=wait))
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
            self._draw(run)
        self.overlay.show(self.scene.space, with_parts=False)
        self._changed = self.colouring.read_on()

    def poll(self) -> None:
        """Look for new frames, and for a new run."""
        watcher, before = self.watcher, (dict(self.watcher.last_frames), self.watcher.state)
        if watcher.folder != watcher.top and not watcher.folder.is_dir():  # The take was pruned.
            watcher.turn_to(watcher.top)
        watcher.poll()
        self.panel.offer_takes(watcher.takes(), watcher.folder)
        self._polled = time.monotonic()
        if watcher.run is not self._run:
            self._begin(watcher.run)
        if self.overlay.poll(watcher.folder, watcher.run) and watcher.run is None and self.overlay.layout:
            self._entitle(self.overlay.layout.title, 1, 1, ())
            self.scene.begin(_LAYOUT_LIGHTS, keep_view=True)
            if self.scene.space is None:
                self._go_home(wide_camera(self.overlay.layout, ASPECT), is_shots=False)
        if watcher.run is None:
            self.panel.say("The layout, with nothing simulated" if self.overlay.layout else "", [watcher.problem])
        self.panel.show_progress(None if watcher.run is None else watcher.state, watcher.made, len(watcher.run or ()))
        if self._view.problem or (self._view.source and (watcher.last_frames, watcher.state) != before):
            self._read = None
        if self.panel.follow.value and not self.playhead.playing and watcher.newest not in (0, self._followed):
            self._followed = watcher.newest
            self._seek(watcher.newest)

    def _begin(self, run: Run | None) -> None:
        # Between takes of one shot, the user's own view is kept.
        old, new = (each.delivery.camera if each else None for each in (self._run, run))
        self._run, self._view, self._read, self._followed = run, FrameView(), None, 0
        self.scene.begin(() if run is None else lights_of(run.delivery), old is not None and old == new)
        self._enabled = {}
        self.colouring.begin()
        self.tabs.tell(None, [])
        self.tabs.can_ride = new is not None and new.moves
        if run is None:
            return self._entitle("", 1, 1, ())
        self._entitle(run.name, run.take.number(1), run.take.number(len(run)), run.clips)
        self._seek(self.playhead.frame)

    def _entitle(self, name: str, first: int, last: int, passes: Iterable[str]) -> None:
        folder = self.watcher.folder
        name += f", take {folder.resolve().name.lstrip('0')}" if name and folder != self.watcher.top else ""
        self.panel.begin(name or "Vitriol", first, last, passes)
        self.tabs.title = f"{name} - Vitriol" if name else "Vitriol"

    def _handle_event(self, what: str, value: Any, tab: int) -> None:
        if what == "view":
            return self._aim(tab, value)
        if what == "click":
            return self.tabs.tell(tab, self.pick(*value))
        self._changed = True
        if what == "take":
            self.watcher.turn_to(self.watcher.takes().get(value, self.watcher.top))
            return self.poll()
        if (run := self._run) is None:
            return None
        if what == "play":
            self.playhead.toggle(time.monotonic())
            self._seek(self.playhead.frame)
            self.panel.play.label = "Pause" if self.playhead.playing else "Play"
        elif what in ("seek", "step"):
            steps = {"First": 1, "Back": self.playhead.frame - 1, "Next": self.playhead.frame + 1, "Last": self._last()}
            if what == "step":
                self._seek(steps[value])
            else:  # The slider is there already.
                self.playhead.seek(self._clamped(math.floor(value + 0.5) - run.take.start + 1), time.monotonic())
            self.panel.follow.value, self._followed = self.panel.follow.value and self.playhead.frame >= self._last(), 0
        elif what == "fit":
            self.colouring.fit(value, self._enabled)

    def pick(self, origin: np.ndarray, direction: np.ndarray) -> list[str]:
        """Return what there is to say of the first thing along a ray in the browser's units."""
        run, space = self._run, self.scene.space
        if run is None or space is None or (hit := first_hit(self.scene.shapes, origin, direction)) is None:
            return []
        return described(run, hit[0], self._enabled[hit[0]], space.origin + hit[1] / space.scale)

    def _aim(self, tab: int, view: str) -> None:
        if (run := self._run) is not None:
            own, wide = self._camera(run), _framing(self._enabled)
        elif (layout := self.overlay.layout) is not None:
            own, wide = layout.camera and layout.camera.at(0.0), wide_camera(layout, ASPECT)
        else:
            return
        own = own if view == "Shot camera" else None
        if (camera := own or wide) is not None and self.scene.space is not None:
            self.tabs.aim(tab, camera, self.scene.space, is_shots=own is not None)

    def _go_home(self, camera: Camera, is_shots: bool) -> None:
        """Start every tab at a camera, which fixes the space. After that, move only those that ride it."""
        has_begun, self.scene.space = self.scene.space is not None, self.scene.space or ViewSpace.seen_by(camera)
        self.tabs.go_home(camera, self.scene.space, is_shots, riders_only=has_begun)

    def _draw(self, run: Run) -> None:
        panel, frame_view, frame = self.panel, self._view, self.playhead.frame
        self._enabled = panel.enabled_items(frame_view.items, frame_view.source)
        self.colouring.offer(frame_view.items.values())
        notes, scale = [frame_view.problem] if frame_view.problem else [], self.colouring.scale(self._enabled)
        if self.scene.space is None or self.tabs.can_ride:
            # With no camera, the last frame tells the size of an effect better than the first does.
            own, last = self._camera(run), self._last()
            if (camera := own or _framing(self.watcher.frame_view(max(last, 1)).items, not last)) is not None:
                self._go_home(camera, is_shots=own is not None)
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
        """Return the shot's camera on this frame. If it gave none, that is known once it has been delivered."""
        camera = camera_of(run) if "delivery" in run.report else run.delivery.camera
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
