"""A run's work as stages, each of which makes frames from those that the stages before it have stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum, auto

from vitriol.core.compute.stopwatch import REST
from vitriol.shot.cache.frame_locks import FrameLocks
from vitriol.shot.pass_runner import PassRunner


class Order(Enum):
    """How a stage's frames must be made."""

    SIMULATION = auto()  # In order, by one process. It is also that of a pass whose kind is not known yet.
    SEQUENCE = auto()  # Likewise, but by any process.
    ANY = auto()


class Stage(ABC):
    """A pass, the delivery or the preview, as one process sees it.

    place: the stage and the part to which a profile charges it.
    made: the frames from 1 to this are all there.
    first: the frame that the first look needs of it, or 0.
    may_read_far: the shot has not said that a first look suits it, so its first frame may need all of its inputs.
    is_shared: workers can make its frames.
    is_solver: it is known to be a simulation before it is set up, as those of effects are.
    is_reported: the user has heard that it is complete.
    """

    locks: FrameLocks
    is_shared, is_solver, is_reported = True, False, False

    def __init__(self, place: tuple[str, str], length: int, inputs: Sequence["Stage"]) -> None:
        self.place, self.length, self.inputs = place, length, inputs
        self.made = self.first = 0
        self.may_read_far = False

    @property
    def is_done(self) -> bool:
        return self.made == self.length

    @property
    def is_urgent(self) -> bool:
        """Whether the first look waits for it. No process is hurried into waiting for another's simulation."""
        is_in_doubt = self.may_read_far and not self.made and not all(each.is_done for each in self.inputs)
        return self.made < self.first and not is_in_doubt

    @property
    def wanted(self) -> int:
        """The frame that is needed next."""
        return self.made + 1

    @property
    def order(self) -> Order:
        return Order.ANY

    @property
    def ready(self) -> int:
        """The last frame whose inputs are stored."""
        made = min((each.made for each in self.inputs), default=self.length)
        return self.length if made == self.length else made - self.lead

    @property
    def lead(self) -> int:
        """How many frames beyond its own it reads."""
        return 0

    @abstractmethod
    def has(self, frame: int) -> bool:
        """Say whether a frame is made."""

    @abstractmethod
    def make(self, frame: int) -> bool:
        """Make a frame. Return False if another process is at it."""

    def look(self) -> None:
        """Notice the frames that have appeared."""
        while not self.is_done and self.has(self.made + 1):
            self.made += 1

    def warm_up(self) -> bool:
        """Use an idle moment to get ready. Return whether there was anything to do."""
        return False

    def set_aside(self) -> None:  # noqa: B027
        """Let go of what it holds in memory, until its turn."""

    def look_early(self) -> None:  # noqa: B027
        """Choose a first look if the shot has none, as stages begin to work at once."""

    def hold(self) -> None:  # noqa: B027
        """In the run's own process, get ready for workers, and keep them from it if `open` is yet to reuse frames."""

    def open(self) -> None:  # noqa: B027
        """In the run's own process, find the frames that need not be made. It may be called again."""

    def report(self) -> None:  # noqa: B027
        """In the run's own process, tell the user of the frames that have appeared."""


class PassStage(Stage):
    def __init__(self, runner: PassRunner, inputs: Sequence[Stage]) -> None:
        super().__init__((runner.stage, REST), runner.cache.length, inputs)
        self.runner, self.locks = runner, runner.cache.locks
        self.is_solver, runner.stays_ready = runner.node.call.declared_kind == "simulation", True

    @property
    def order(self) -> Order:
        if self.runner.may_simulate:
            return Order.SIMULATION
        return Order.SEQUENCE if self.runner.cache.is_stateful else Order.ANY

    @property
    def lead(self) -> int:
        header = self.runner.cache.header(self.made) if self.made else None
        return max([0, *(last - self.made for *_, last in header.facts.get("reads", ()))]) if header else 0

    def has(self, frame: int) -> bool:
        return self.runner.cache.header(frame) is not None

    def make(self, frame: int) -> bool:
        return self.runner.make(frame, wait=False)

    def set_aside(self) -> None:
        if not self.runner.cache.is_stateful:
            self.runner.release()

    def look(self) -> None:
        if not self.is_done:
            self.made = self.runner.complete_to()
            if self.is_done:
                self.runner.stays_ready = False
                self.runner.release()


def pass_stages(runners: Sequence[PassRunner], stage: Callable[..., PassStage] = PassStage) -> list[PassStage]:
    """Return the stages of some passes, which are in the order to run."""
    stages: list[PassStage] = []
    for runner in runners:
        stages.append(stage(runner, [each for each in stages if each.runner.cache in runner.upstream]))
    return stages
