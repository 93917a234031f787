"""The page's controls. Labels are text to viser, and whatever goes into HTML is escaped here."""

import html
import math
import queue
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import viser

from vitriol.viewer.colours import ColourScale
from vitriol.viewer.watching import ViewerItem

MATERIAL = "(material)"
DELIVERY = "(delivery)"
_BLOCK = '<div style="padding:0 .75em .5em;font-size:.8em;overflow-wrap:anywhere">{}</div>'


class Panel:
    """What the user does arrives in `events` as (what, value), for the one thread that draws."""

    def __init__(self, server: viser.ViserServer) -> None:
        gui = self._gui = server.gui
        self.events: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False, brand_color=(120, 170, 40))
        gui.main_panel.dock_right()
        self.status = gui.add_html("")
        self.frame: Any = gui.add_slider("Frame", 1, 2, 1, 1)
        self.play = gui.add_button("Play")
        steps = gui.add_button_group("Step", ("First", "Back", "Next", "Last"))
        views = gui.add_button_group("View", ("Shot camera", "Frame all"))
        self.ride: Any = gui.add_checkbox("Ride camera", True, visible=False, hint="Move with the shot's camera.")
        with gui.add_folder("Layout", visible=False) as self._layout:
            self.shows_guides: Any = gui.add_checkbox("Guides", False, hint="Sources, arcs, masks, paths and limits.")
            self.shows_picture: Any = gui.add_checkbox("Picture", False, hint="What `vitriol layout` draws.")
            self.picture = gui.add_image(np.zeros((9, 16, 3), np.uint8), format="png", visible=False)
        self._alone = False
        with gui.add_folder("Colour"):
            self._attribute: Any = gui.add_dropdown("By", (MATERIAL,))
            self._legend = gui.add_html("")
            self._ends: list[Any] = [gui.add_text(label, "", visible=False) for label in ("From", "To")]
            self._fit = gui.add_button("Fit range to this frame", visible=False)
        with gui.add_folder("Passes"):
            self._progress = gui.add_html("")
            self._source = gui.add_dropdown("Show", (DELIVERY,))
            self.follow: Any = gui.add_checkbox("Follow", True, hint="Go to each new frame as it is made.")
        self._elements = gui.add_folder("Elements")
        self._switches: dict[str, viser.GuiCheckboxHandle] = {}
        self._chosen: dict[str, bool] = {}
        for what, button in {"play": self.play, "step": steps, "view": views, "fit": self._fit}.items():
            button.on_click(self._reporter(what))  # type: ignore[attr-defined]
        inputs: list[Any] = [self.ride, self.follow, self._source, *self._ends, self.shows_guides, self.shows_picture]
        for what, control in [("seek", self.frame), ("fit", self._attribute), *(("other", each) for each in inputs)]:
            control.on_update(self._reporter(what))

    @property
    def attribute(self) -> str | None:
        return None if self._attribute.value == MATERIAL else self._attribute.value.removesuffix(" ")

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

    def enabled_items(self, items: Mapping[str, ViewerItem], source: str | None) -> dict[str, ViewerItem]:
        """Give new elements a switch, show the switches that belong with these, and return the items that are on."""
        # Numbered pieces, such as "beam/0" and "beam/1", may run to hundreds, and share a switch.
        labels = {name: name if item.hidden else re.sub(r"/\d+$", "/*", name) for name, item in items.items()}
        for name, label in labels.items():
            if label not in self._switches:
                with self._elements:
                    switch = self._gui.add_checkbox(label, self._chosen.get(label, not items[name].hidden))
                switch.on_update(self._reporter("other", remember=label))
                self._switches[label] = switch
        present = set(labels.values())
        passes = tuple(f"{name}: " for name in self._source.options)
        for name, switch in self._switches.items():
            # An element that comes and goes keeps its switch, so that the list holds still during play.
            switch.visible = name in present or (
                name.startswith(f"{source}: ") if source else not name.startswith(passes)
            )
        return {name: item for name, item in items.items() if self._switches[labels[name]].value}

    def add_attributes(self, attributes: Iterable[str]) -> None:
        """Add attributes to colour by."""
        names = {*self._attribute.options[1:], *(f"{n} " if n.strip() in ("", MATERIAL) else n for n in attributes)}
        if len(names) >= len(self._attribute.options):
            self._attribute.options = (MATERIAL, *sorted(names))

    def set_range(self, scale: ColourScale) -> None:
        digits = 4 if scale.high - scale.low > 0.1 * abs(scale.high) else 9
        self._ends[0].value, self._ends[1].value = f"{scale.low:.{digits}g}", f"{scale.high:.{digits}g}"

    def scale(self) -> ColourScale | None:
        """Return the attribute and range that are asked for, if both are sound, and show their legend."""
        try:
            low, high = (float(end.value) for end in self._ends)
        except ValueError:
            low = high = math.nan
        name = self.attribute
        scale = ColourScale(name, low, high) if name is not None and math.isfinite(high - low) else None
        self._legend.content = scale.legend() if scale else ""
        self._fit.visible = self._ends[0].visible = self._ends[1].visible = name is not None
        return scale

    def say(self, line: str, notes: Iterable[str] = ()) -> None:
        warned = "".join(f'<div style="color:#f2b84b;margin-top:.3em">{html.escape(note)}</div>' for note in notes)
        self.status.content = _BLOCK.format(f'<div style="margin-top:.5em">{html.escape(line)}</div>{warned}')

    def show_progress(self, made: Mapping[str, int], length: int) -> None:
        rows = (
            f'<div style="display:flex;justify-content:space-between"><span>{html.escape(name)}</span>'
            f'<span>{count} of {length}</span></div><div style="background:#3a3d44;margin-bottom:.4em">'
            f'<div style="height:3px;width:{count / length:.1%};background:#78aa28"></div></div>'
            for name, count in made.items()
        )
        self._progress.content = _BLOCK.format("".join(rows))

    def _reporter(self, what: str, remember: str | None = None) -> Any:
        async def report(event: viser.GuiEvent) -> None:  # Viser keeps the order of coroutines, and not of functions.
            if event.client is not None:
                if remember is not None:
                    self._chosen[remember] = event.target.value
                self.events.put((what, event.target.value))

        return report
