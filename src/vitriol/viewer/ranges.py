"""The range of an attribute over a whole run."""

from collections.abc import Callable, Hashable

from vitriol.viewer.colours import Range, range_of, union
from vitriol.viewer.watching import FolderWatcher


class RangeSurvey:
    """Reads a run one frame at a time, so that the page answers meanwhile, and takes in frames as they are made.

    total: how many frames there are to read so far.
    """

    def __init__(self, watcher: FolderWatcher, attribute: str, source: str | None) -> None:
        self._watcher, self._attribute, self._source = watcher, attribute, source
        self._read: dict[int, Hashable] = {}  # What each frame was shown from, which changes as later passes reach it.
        self._ranges: dict[Hashable, dict[tuple[str, bool], Range | None]] = {}
        self._made: object = None
        self._left: list[int] = []
        self.total = 0

    @property
    def left(self) -> int:
        """How many frames it has yet to read."""
        watcher = self._watcher
        if self._made != watcher.last_frames:
            self._made = dict(watcher.last_frames)
            origins = {frame: watcher.passes_shown(frame, self._source) for frame in range(1, watcher.last + 1)}
            frames = [frame for frame, origin in origins.items() if origin != ()]
            left = [frame for frame in frames if self._read.get(frame, ()) != origins[frame]]
            # From the end of the list, which goes from coarse steps to fine, so that the range soon settles.
            self._left, self.total = sorted(left, key=lambda n: (n == frames[-1], n & -n, n)), len(frames)
        return len(self._left)

    def read_next(self) -> None:
        if not self.left:
            return
        frame = self._left.pop()
        self._read[frame] = origin = self._watcher.passes_shown(frame, self._source)
        ranges = self._ranges.setdefault(origin, {})
        for name, item in self._watcher.frame_view(frame, self._source).items.items():
            if (own := range_of(item.element, self._attribute)) is not None:
                ranges[name, item.hidden] = union([own, ranges.get((name, item.hidden))])

    def range(self, is_on: Callable[[str, bool], bool]) -> Range | None:
        """Return the range so far. `is_on` says whether an element counts, from its name and whether it is hidden."""
        current = (self._ranges[origin] for origin in set(self._read.values()))
        return union(own for ranges in current for key, own in ranges.items() if is_on(*key))
