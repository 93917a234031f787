"""The engine, which goes no further than a frame of its delivery: `held.py FRAME ... JOB.json`."""

import sys
import time
from pathlib import Path

from vitriol.addon import child


class Held(child.EngineJob):
    def advance(self, stage):
        super().advance(stage)
        while stage == "delivery" and self._counts[stage].done >= int(sys.argv[1]):
            time.sleep(0.05)


if __name__ == "__main__":
    child.EngineJob = Held
    child.main(Path(sys.argv[-1]))
