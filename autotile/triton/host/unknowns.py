"""Which tensors hold made-up contents, in a run that skips launches and large operations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class NeededError(BaseException):
    """Skipped work turns out to steer the run. No `except Exception` of the user's catches this."""

    def __init__(self, launches: int) -> None:
        self.launches = launches
        """How many of the first launches have to be executed."""


class Unknowns:
    """Storages are told apart by their addresses."""

    def __init__(self, executed: int | None) -> None:
        self.executed = executed or 0
        self.is_exact = executed is not None
        """Whether all PyTorch code runs, and the first `executed` launches too."""
        self.is_paused = False
        self.unsaid: dict[int, str] = {}
        """Those that follow from an argument without `values`, and its name."""
        self.guessed: set[str] = set()
        """Such arguments that the host function has looked into."""
        self._launches: dict[int, int] = {}  # how many would have to be executed to know it
        self._alive: list[object] = []  # so that no address is used twice

    def derive(self, address: int, owner: object, sources: Sequence[int], skipped: bool) -> None:
        """An operation's result is known as well as its sources are."""
        needs = [self._launches[source] for source in sources if source in self._launches]
        names = [self.unsaid[source] for source in sources if source in self.unsaid]
        if needs or skipped:
            self._launches[address] = max([*needs, self._launches.get(address, 0)])
        if names:
            self.unsaid[address] = names[0]
        if needs or skipped or names:
            self._alive.append(owner)

    def written(self, address: int, launch: int) -> None:
        """The launch of this index stores there."""
        self.unsaid.pop(address, None)
        self.may_be_written(address, launch)

    def may_be_written(self, address: int, launch: int) -> None:
        if launch >= self.executed:
            self._launches[address] = launch + 1

    def read(self, address: int) -> None:
        if address in self.unsaid:
            self.guessed.add(self.unsaid[address])
        elif address in self._launches:
            raise NeededError(max(self._launches[address], self.executed))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For our own use of the tensors."""
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False
