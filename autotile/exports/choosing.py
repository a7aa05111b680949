"""The stored trials that a consumer can take, and what its rules cost."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from autotile.errors import DimsError, UnsuitableError
from autotile.exports.entries import Entry
from autotile.kernels import Kernel, build
from autotile.lowering.design import design_for
from autotile.spaces import Rulebook, Space
from autotile.store import Key, Store, Trial
from autotile.workloads import Workload


@dataclass(frozen=True)
class Pick:
    kernel: Kernel
    time_us: float
    timing: str

    @property
    def time(self) -> str:
        return f"{self.time_us:.2f} us {self.timing}"


@dataclass(frozen=True)
class Picks:
    """Different in the consumer's eyes, and the fastest first."""

    picks: list[Pick]
    notes: list[str]
    may_improve: bool
    """Whether a search for this consumer could find faster ones, or more."""


def choose(entry: Entry, book: Rulebook, store: Store) -> Picks:
    """Raises UnsuitableError, which says what to do, if no stored trial obeys the rules."""
    workload, winner = entry.workload, entry.winner
    picks: list[Pick] = []
    for key in dict.fromkeys([winner.key, Key.of(workload)]):  # measured times come first
        obeying = _obeying(workload, book, store.trials(key), key.timing)
        picks = picks or list(itertools.islice(obeying, book.consumer.choices))
    if not (broken := book.broken_by(entry.dims)) and picks:
        notes = []
    elif picks:
        notes = [f"Not the winner, which {_breach(book, broken)}.", _cost(picks[0], entry)]
    else:
        Space(replace(workload, consumer=book.name))  # it refuses if tuning would not help
        raise UnsuitableError(
            f"the winner {_breach(book, broken)}, and no stored trial obeys them all; "
            f"run `autotile tune FILE --for {book.name}`"
        )
    falls_short = bool(broken) or len(picks) < book.consumer.choices
    return Picks(picks, notes, falls_short and winner.document.get("for") != book.name)


def _obeying(
    workload: Workload, book: Rulebook, trials: Iterable[Trial], timing: str
) -> Iterator[Pick]:
    design, seen = design_for(workload), set()
    for trial in sorted(trials, key=lambda trial: trial.time_us or math.inf):
        if trial.rejection or trial.time_us is None:
            continue
        with suppress(DimsError):  # what a store holds is checked before it is used
            dims = design.complete(design.knobs.check(trial.dims), may_split=False)
            if not book.broken_by(dims) and (signature := book.signature(dims)) not in seen:
                yield Pick(build(workload, dims), trial.time_us, timing)
                seen.add(signature)


def _breach(book: Rulebook, broken: list[str]) -> str:
    return f"breaks {book.consumer.title}'s rules ({'; '.join(broken)})"


def _cost(pick: Pick, entry: Entry) -> str:
    winner = entry.winner
    theirs = f"the winner's {winner.time_us:.2f} us {winner.key.timing}"
    if pick.timing != winner.key.timing:
        return f"No measured trial obeys them, so {pick.time} cannot be compared with {theirs}."
    return f"This takes {pick.time}, {pick.time_us / winner.time_us - 1:.1%} more than {theirs}."
