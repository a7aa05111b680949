"""What every kind of worker does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

Send = Callable[[Any], None]
Task = Callable[[Send], Any]
"""Can be pickled, and can be run twice. It sends interim messages, and returns its last one."""


@dataclass(frozen=True)
class Lost:
    """The last message of a task that took down every worker that tried it."""

    attempts: int


class Workers(Protocol):
    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Yield each message with its task's index, until every task has ended.

        The task of a lost worker starts again on another. Interim messages can therefore come
        twice, and also late or never; the last one comes once. A task's exception is raised here.
        """
