"""The protocol between the tuner and a backend."""

import abc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import NDArray

from autotile.base.aliases import Dims, Document
from autotile.language.workloads import Workload
from autotile.machine.targets import Target
from autotile.search.spaces import Space, Table
from autotile.store import Key, Store, Trial, Verified

Timer = Callable[[Workload, Dims | None], Trial]
"""Times any dims of any workload, without a search space. None stands for the baseline's."""


class Backend(abc.ABC):
    """One workload's candidates, and the means to judge them."""

    workload: Workload
    key: Key
    """Under which its trials are stored."""
    space: Table
    """Its heuristic is tried first, and is the baseline."""
    runners_up = 0
    """How many trials beside the winner are verified, for an export that lists several."""
    least_gain = 1.0
    """The baseline stays, unless other dims are this many times as fast."""

    @classmethod
    def timer(cls) -> AbstractContextManager[Timer | None]:
        """The means to time a stored winner again, here and unasked. None where that would take a
        device, a compiler that is absent, or running the user's code: the stored time stands."""
        return nullcontext()

    @classmethod
    def completed(cls, workload: Workload, dims: Dims) -> Dims:
        """Stored dims as the compiler takes them. A DimsError if it can tell that it will not."""
        return dims

    def resume(self, store: Store) -> None:  # noqa: B027
        """Learn what it needs from the trials of earlier runs."""

    @abc.abstractmethod
    def score(self, dims: Dims) -> Trial:
        """A candidate that fails is a trial with a rejection, never an exception."""

    @abc.abstractmethod
    def verify(self, dims: Dims) -> Verified:
        """Execute the kernel. A wrong result is a VerificationError."""

    @abc.abstractmethod
    def memory(self, dims: Dims) -> dict[str, int]:
        """The kernel's peak bytes in each on-chip memory."""

    def request(self, dims: Dims) -> Document:
        """All that a command needs to time the kernel on a card."""
        raise NotImplementedError

    def tile_knobs(self) -> Sequence[str]:
        """The knobs that are sizes."""
        return self.space.knobs

    def times_on(self, targets: Sequence[Target], dims: Dims) -> list[float]:
        """The same kernel's time under other constants. Empty where that is not cheap to tell."""
        return []

    def notes(self, dims: Dims) -> tuple[str, ...]:
        """What the user should know of this winner, and of the search for it."""
        return ()

    def other_stages(self, dims: Dims) -> Sequence[Callable[[Dims], "Backend"]]:
        """For each stage of this kernel that the space does not tile: from the best dims so far, a
        backend that searches that stage."""
        return ()


class BoundedBackend(Backend):
    """A backend with lower bounds: they order the `auto` sampler's trials, and prove the gap."""

    space: Space

    @property
    @abc.abstractmethod
    def bounds(self) -> NDArray[np.float64]:
        """For each row of the space, a time that it cannot beat."""


class GuidedBackend(Backend):
    """A backend whose trials are so dear that it chooses them itself, for the `auto` sampler."""

    @abc.abstractmethod
    def rounds(self, times: NDArray[np.float64]) -> Iterator[list[int]]:
        """Rows of the space to try together, until no more are worth it. The caller fills in
        their times before it asks for the next round: NaN is untried, and infinite is rejected."""

    def prepare(self, candidates: Sequence[Dims]) -> None:
        """These are about to be scored, so work on them may begin."""
