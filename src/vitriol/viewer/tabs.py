"""What each browser tab has of its own: a camera, the guide to the shot's frame, and the answer to its last click."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import viser

from vitriol.core.camera import ASPECT, Camera
from vitriol.viewer.page import call_script
from vitriol.viewer.panel import ControlPanel, text_block
from vitriol.viewer.space import DISTANCE, ViewSpace

_MARGIN = 1.06  # A view shows this much more than its camera's frame.


@dataclass
class _Tab:
    client: viser.ClientHandle
    ride: Any
    picked: viser.GuiHtmlHandle
    camera: Camera | None = None  # The last that it was moved to.
    title: str = ""


class Tabs:
    """The open tabs. `title` names them all, and `can_ride` says that the shot's camera moves."""

    def __init__(self, server: viser.ViserServer, panel: ControlPanel) -> None:
        self._server, self._panel = server, panel
        self._tabs: dict[int, _Tab] = {}
        self._home: tuple[Camera, ViewSpace, bool] | None = None
        self.title, self.can_ride = "Vitriol", False
        server.initial_camera.near, server.initial_camera.far = DISTANCE / 200, DISTANCE * 500

    def update(self) -> None:
        """Take in tabs that have opened, closed or changed their shape."""
        clients = self._server.get_clients()
        self._tabs = {number: self._tabs.get(number) or self._opened(client) for number, client in clients.items()}
        for tab in self._tabs.values():
            tab.ride.visible = self.can_ride
            if tab.title != self.title:
                call_script(tab.client, "title", self.title)
                tab.title = self.title
            if tab.camera is not None:  # Viser sends a lens only if it differs from the one that the tab reported.
                _fit_lens(tab, tab.camera)

    def go_home(self, camera: Camera, space: ViewSpace, is_shots: bool, riders_only: bool = False) -> None:
        """Move the tabs to a camera, at which new ones then start. `is_shots` says that it is the shot's own."""
        self._home, start = (camera, space, is_shots), self._server.initial_camera
        start.position, start.look_at, start.up = _pose(camera, space)
        start.fov = fov_round(camera, ASPECT)
        for tab in self._tabs.values():
            if tab.ride.value or not riders_only:
                _aim(tab, camera, space, is_shots)

    def aim(self, number: int, camera: Camera, space: ViewSpace, is_shots: bool) -> None:
        """Move one tab's view to a camera, which it then rides if that is the shot's."""
        if tab := self._tabs.get(number):
            tab.ride.value = is_shots
            _aim(tab, camera, space, is_shots)

    def tell(self, number: int | None, lines: list[str]) -> None:
        """Say what a click met, in one tab or in all."""
        for own, tab in self._tabs.items():
            if number in (None, own):
                tab.picked.content = text_block(lines)

    def _opened(self, client: viser.ClientHandle) -> _Tab:
        order, hint = self._panel.tabs_order, "Move with the shot's camera."
        ride = client.gui.add_checkbox("Ride camera", True, visible=False, hint=hint, order=order)
        ride.on_update(self._panel.reporter("other"))
        tab = _Tab(client, ride, client.gui.add_html("", order=order + 0.1))
        if self._home is not None:
            _aim(tab, *self._home)
        return tab


def frame_sides(camera: Camera) -> np.ndarray:
    """Return the left, right, bottom and top of a camera's picture, as tangents of the angles from its axis."""
    half = math.tan(math.radians(camera.fov) / 2)
    shift = np.repeat(camera.offset, 2) * 2 * ASPECT / camera.gate[0]
    return half * (shift + np.array([-ASPECT, ASPECT, -1, 1]))


def fov_round(camera: Camera, aspect: float) -> float:
    """Return the radians from top to bottom at which a view of that shape holds all of a camera's picture."""
    return 2 * math.atan(_MARGIN * np.abs(frame_sides(camera) / (aspect, aspect, 1, 1)).max())


def _pose(camera: Camera, space: ViewSpace) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    position, target = space.of(np.array([camera.position, camera.target], np.float64))
    up = camera.transform[:3, 1]
    # An orbit turns about the up direction, so that stays Y unless the camera rolls or looks straight down.
    return position, target, up if abs(camera.transform[1, 0]) > 1e-4 or up[1] < 1e-3 else np.array([0.0, 1.0, 0.0])


def _aim(tab: _Tab, camera: Camera, space: ViewSpace, is_shots: bool) -> None:
    view, (position, target, up) = tab.client.camera, _pose(camera, space)
    guide = {"position": position.tolist(), "sides": frame_sides(camera).tolist()}
    with tab.client.atomic():
        view.position, view.look_at, view.up_direction = position, target, up
        _fit_lens(tab, camera)
        call_script(tab.client, "guide", guide if is_shots else None)


def _fit_lens(tab: _Tab, camera: Camera) -> None:
    tab.camera, view = camera, tab.client.camera
    view.fov = fov_round(camera, view.aspect if view.aspect > 0 else ASPECT)
