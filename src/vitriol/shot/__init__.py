"""Internal: passes, their cache, and delivery."""

from vitriol.shot.clips import Clip, shot_pass
from vitriol.shot.parameters import Range
from vitriol.shot.progress import Progress
from vitriol.shot.reading import Run
from vitriol.shot.runner import run
from vitriol.shot.take import Delivery, Take

__all__ = ["Clip", "Delivery", "Progress", "Range", "Run", "Take", "run", "shot_pass"]
