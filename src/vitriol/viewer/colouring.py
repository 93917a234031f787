"""Colour by: its controls, its range and its legend, which says only what is true of the picture."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import viser

from vitriol.core.text import and_more, counted
from vitriol.viewer.colours import ALL_GREY, ColourScale, Range, attributes_of, is_empty, range_of, union, unit_of
from vitriol.viewer.panel import ControlPanel, text_block
from vitriol.viewer.ranges import RangeSurvey
from vitriol.viewer.watching import FolderWatcher, ViewerItem

MATERIAL = "(material)"
_MOST_NAMED = 12


class Colouring:
    def __init__(self, server: viser.ViserServer, panel: ControlPanel, watcher: FolderWatcher) -> None:
        self._panel, self._watcher, gui = panel, watcher, server.gui
        with panel.colour_folder:
            self.choice: Any = gui.add_dropdown("By", (MATERIAL,))
            self.ends: list[Any] = [gui.add_text(label, "", visible=False) for label in ("From", "To")]
            self._fit: Any = gui.add_button_group("Fit to", ("Run", "Frame"), visible=False)
            self.legend, self.caption = gui.add_html(""), gui.add_html("")
        self._surveys: dict[tuple[str, str | None], RangeSurvey] = {}
        self._held: dict[str, tuple[str, str]] = {}  # By attribute, the ranges that the user has set.
        self._in_boxes: str | None = None  # The attribute whose range From and To show.
        self._fitted: Range | None = None
        self._greyed: list[str] = []
        self.choice.on_update(panel.reporter("other"))
        self._fit.on_click(panel.reporter("fit"))
        for end in self.ends:
            end.on_update(panel.reporter("other", lambda _: self.hold()))

    @property
    def attribute(self) -> str | None:
        return None if self.choice.value == MATERIAL else self.choice.value.removesuffix(" ")

    @property
    def is_fitting(self) -> bool:
        return (survey := self._survey()) is not None and survey.left > 0

    def begin(self) -> None:
        """Forget the last run. The attribute is kept, and so are the user's ranges, by which takes can be compared."""
        self._surveys = {}
        self.choice.options = tuple(dict.fromkeys((MATERIAL, self.choice.value)))
        self.scale({})

    def offer(self, items: Iterable[ViewerItem]) -> None:
        """Add the attributes of some elements to those that can be chosen."""
        found = (name for item in items for name in attributes_of(item.element))
        names = {*self.choice.options[1:], *(f"{n} " if n.strip() in ("", MATERIAL) else n for n in found)}
        if len(names) >= len(self.choice.options):
            self.choice.options = (MATERIAL, *sorted(names))

    def hold(self) -> None:
        """Keep the range in the boxes, whatever else changes."""
        if self._in_boxes is not None:
            self._held[self._in_boxes] = self.ends[0].value, self.ends[1].value

    def fit(self, extent: str, shown: Mapping[str, ViewerItem]) -> None:
        """Go back to the range of the "Run", or hold that of this "Frame"."""
        if (name := self.attribute) is None:
            return
        if extent == "Run":
            self._held.pop(name, None)
        elif (own := union(range_of(item.element, name) for item in shown.values())) is not None:
            self._held[name], self._in_boxes = _as_text(own), None

    def read_on(self) -> bool:
        """Take one more frame into the range, if any is left, and say whether the colours have changed."""
        if (survey := self._survey()) is None or not survey.left:
            return False
        survey.read_next()
        self._explain()
        return not survey.left or union([self._fitted, survey.range(self._panel.is_on)]) != self._fitted

    def scale(self, shown: Mapping[str, ViewerItem]) -> ColourScale | None:
        """Bring the controls and the legend up to date, and return the scale for these elements."""
        name = self.attribute
        self._fit.visible = self.ends[0].visible = self.ends[1].visible = name is not None
        if name is None:
            self.legend.content = self.caption.content = ""
            return None
        drawn = {label: item.element for label, item in shown.items() if not is_empty(item.element)}
        having = {label: each for label, each in drawn.items() if name in attributes_of(each)}
        self._greyed = [label for label in drawn if label not in having]
        if (survey := self._survey()) is not None:
            here = (range_of(each, name) for each in having.values())
            self._fitted = union([survey.range(self._panel.is_on), *here])
        if name not in self._held or name != self._in_boxes:  # Otherwise the user may be typing.
            self.ends[0].value, self.ends[1].value = self._held.get(name) or _as_text(self._fitted)
        self._in_boxes = name
        try:
            low, high = (float(end.value) for end in self.ends)
        except ValueError:
            low = high = math.nan
        if having and math.isfinite(high - low):
            scale = ColourScale(name, low, high)
            self.legend.content = scale.legend(unit_of(name, having.values()))
            self._explain()
            return scale
        why = "Give the range as two numbers." if name in self._held else f"'{name}' has no finite value here."
        self.legend.content = ""
        self.caption.content = text_block(
            [], [why if having else f"Nothing that is shown has '{name}', so all is grey."]
        )
        return ALL_GREY

    def _survey(self) -> RangeSurvey | None:
        """Return the survey that sets the range, unless the user has."""
        if (name := self.attribute) is None or name in self._held or self._watcher.run is None:
            return None
        key = name, self._panel.source
        return self._surveys.setdefault(key, RangeSurvey(self._watcher, *key))

    def _explain(self) -> None:
        if not self.legend.content:
            return
        if (survey := self._survey()) is None:
            extent = "Your own range."
        elif survey.left:
            extent = f"Fitting the range: {survey.total - survey.left} of {survey.total} frames."
        elif survey.total < len(self._watcher.run or ()):
            extent = f"Fitted to the {counted(survey.total, 'frame')} made so far."
        else:
            extent = "Fitted to the whole run."
        labels = list(dict.fromkeys(map(self._panel.switch_label, self._greyed)))
        named = ", ".join(
            [*labels[: _MOST_NAMED - 1], and_more(labels[_MOST_NAMED - 1 :])] if len(labels) > _MOST_NAMED else labels
        )
        grey = [f"Grey, with no '{self.attribute}': {named}."] if labels else []
        self.caption.content = text_block([extent, *grey])


def _as_text(ends: Range | None) -> tuple[str, str]:
    if ends is None:
        return "", ""
    digits = 4 if ends[1] - ends[0] > 0.1 * abs(ends[1]) else 9 if ends[1] > ends[0] else 6
    return f"{ends[0]:.{digits}g}", f"{ends[1]:.{digits}g}"
