"""The page's controls. Labels are text to viser, and whatever goes into HTML is escaped here."""

import functools
import html
import queue
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import viser

from vitriol.core.particles import Particles
from vitriol.core.volume import Volume
from vitriol.viewer.activity import State
from vitriol.viewer.watching import ViewerItem

LATEST = "(latest run)"
DELIVERY = "(delivery)"
_BLOCK = '<div style="padding:0 .75em .5em;font-size:.8em;overflow-wrap:anywhere">{}</div>'
_STATE_COLOURS = {"Running": "#78aa28", "Stopped": "#f2664b", "Finished": "#909296"}


class ControlPanel:
    """What the user does arrives in `events` as (what, value, tab), for the one thread that draws.

    tabs_order: where each tab's own controls go.
    """

    def __init__(self, server: viser.ViserServer) -> None:
        gui = self._gui = server.gui
        self.events: queue.SimpleQueue[tuple[str, Any, int]] = queue.SimpleQueue()
        gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False, brand_color=(120, 170, 40))
        gui.main_panel.dock_right()
        self.state, self.status = gui.add_html(""), gui.add_html("")
        self.take: Any = gui.add_dropdown("Take", (LATEST,), visible=False)
        self.frame: Any = gui.add_slider("Frame", 1.0, 2.0, 1.0, 1.0)
        self.frame.precision = 3  # With none, its box drops a typed point, and 14.5 is 145.
        self.play = gui.add_button("Play")
        steps = gui.add_button_group("Step", ("First", "Back", "Next", "Last"))
        views = gui.add_button_group("View", ("Shot camera", "Frame all"))
        self.tabs_order = views.order + 0.1
        self.colour_folder = gui.add_folder("Colour")
        self._elements = gui.add_folder("Elements")
        with gui.add_folder("Layout", visible=False) as self._layout:
            self.shows_guides: Any = gui.add_checkbox("Guides", False, hint="Sources, arcs, masks, paths and limits.")
            self.shows_picture: Any = gui.add_checkbox("Picture", False, hint="What `vitriol layout` draws.")
            self.picture = gui.add_image(np.zeros((9, 16, 3), np.uint8), format="png", visible=False)
        self._alone = False
        self._offered: object = None
        with gui.add_folder("Passes"):
            self._source = gui.add_dropdown("Show", (DELIVERY,))
            self.follow: Any = gui.add_checkbox("Follow", True, hint="Go to each new frame as it is made.")
            self._progress = gui.add_html("")
        self._switches: dict[str, viser.GuiCheckboxHandle] = {}
        self._chosen: dict[str, bool] = {}
        for what, button in {"play": self.play, "step": steps, "view": views}.items():
            button.on_click(self.reporter(what))  # type: ignore[attr-defined]
        inputs: list[Any] = [self.follow, self._source, self.shows_guides, self.shows_picture]
        for what, control in [("seek", self.frame), ("take", self.take), *(("other", each) for each in inputs)]:
            control.on_update(self.reporter(what))

        async def click(event: viser.SceneClickEvent) -> None:
            self.events.put(("click", np.array([event.ray_origin, event.ray_direction]), event.client_id))

        server.scene.on_click()(click)  # type: ignore[arg-type]

    @property
    def source(self) -> str | None:
        return None if self._source.value == DELIVERY else self._source.value

    def begin(self, title: str, first: int, last: int, passes: Iterable[str]) -> None:
        """Start on a run. What the user chose is kept, for the names that it has too."""
        self._gui.set_panel_label(title)
        self.frame.min, self.frame.max, self.frame.disabled = first, max(last, first + 1), last <= first
        self.frame.value = first
        self._source.options = (DELIVERY, *passes)
        for switch in self._switches.values():
            switch.remove()
        self._switches = {}

    def offer_layout(self, exists: bool, alone: bool) -> None:
        """Show the layout's switches. They are turned on for a layout that is `alone`, and off when a run joins it."""
        self._layout.visible = exists
        if self._alone != (exists and alone):
            self.shows_guides.value = self.shows_picture.value = self._alone = exists and alone

    def offer_takes(self, takes: Mapping[str, Path], shown: Path) -> None:
        if (takes, shown) != self._offered:
            self._offered, labels = (takes, shown), {path.resolve(): label for label, path in takes.items()}
            self.take.options, self.take.visible = (LATEST, *takes), bool(takes)
            self.take.value = labels.get(shown.resolve(), LATEST)

    @staticmethod
    def switch_label(name: str, hidden: bool = False) -> str:
        # Numbered pieces, such as "beam/0" and "beam/1", may run to hundreds, and share a switch.
        return name if hidden else re.sub(r"/\d+$", "/*", name)

    def is_on(self, name: str, hidden: bool) -> bool:
        """Say whether an element is switched on, or will be when it appears."""
        return self._chosen.get(self.switch_label(name, hidden), not hidden)

    def enabled_items(self, items: Mapping[str, ViewerItem], source: str | None) -> dict[str, ViewerItem]:
        """Give new elements a switch, show the switches that belong with these, and return the items that are on."""
        labels = {name: self.switch_label(name, item.hidden) for name, item in items.items()}
        for name, label in labels.items():
            if label not in self._switches:
                order = 1e6 * _rank(items[name]) + len(self._switches)
                with self._elements:
                    switch = self._gui.add_checkbox(label, self.is_on(name, items[name].hidden), order=order)
                switch.on_update(self.reporter("other", functools.partial(self._chosen.__setitem__, label)))
                self._switches[label] = switch
        present = set(labels.values())
        passes = tuple(f"{name}: " for name in self._source.options)
        for name, switch in self._switches.items():
            # An element that comes and goes keeps its switch, so that the list holds still during play.
            switch.visible = name in present or (
                name.startswith(f"{source}: ") if source else not name.startswith(passes)
            )
        return {name: item for name, item in items.items() if self.is_on(name, item.hidden)}

    def say(self, line: str, notes: Iterable[str] = ()) -> None:
        self.status.content = text_block([line], notes)

    def show_progress(self, state: State | None, made: Mapping[str, int], length: int) -> None:
        """Show a run's state, and a bar for each pass that has frames left."""
        left = {name: count for name, count in made.items() if count < length}
        colour = _STATE_COLOURS[state or "Finished"]
        rows = [
            f'<div style="display:flex;justify-content:space-between"><span>{html.escape(name)}</span>'
            f'<span>{count} of {length}</span></div><div style="background:#3a3d44;margin-bottom:.4em">'
            f'<div style="height:3px;width:{count / length:.1%};background:{colour}"></div></div>'
            for name, count in left.items()
        ]
        if done := [name for name in made if name not in left]:
            rows.append(f"Done: {html.escape(', '.join(done))}")
        self._progress.content = _BLOCK.format("".join(rows))
        more = f", with {sum(made.values()) / (length * len(made)):.0%} of its passes' frames" if left else ""
        more += ". The same command resumes it" if state == "Stopped" else ""
        line = f'<div style="margin-top:.5em"><span style="color:{colour}">● {state}</span>{more}</div>'
        self.state.content = _BLOCK.format(line) if state else ""

    def reporter(self, what: str, remember: Callable[[Any], None] | None = None) -> Any:
        """Return a callback that tells of a control's use. It hands the value to `remember` at once."""

        async def report(event: viser.GuiEvent) -> None:  # Viser keeps the order of coroutines, and not of functions.
            if event.client_id is not None:
                if remember is not None:
                    remember(event.target.value)
                self.events.put((what, event.target.value, event.client_id))

        return report


def text_block(lines: Iterable[str], warnings: Iterable[str] = ()) -> str:
    """Return some text as HTML for the panel."""
    rows = [f"<div>{html.escape(line)}</div>" for line in lines]
    rows += [f'<div style="color:#f2b84b;margin-top:.3em">{html.escape(line)}</div>' for line in warnings]
    return _BLOCK.format("".join(rows)) if rows else ""


def _rank(item: ViewerItem) -> int:
    """Put an effect's own elements before the parts of a set, which may run to hundreds."""
    if isinstance(item.element, Volume | Particles):
        return 0
    return 3 if item.still else 2 if item.name.startswith("solids/") else 1
