"""The stored trials that a consumer can take, and what its rules cost."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from autotile.base.aliases import ReadOnlyDocument
from autotile.base.ranges import Ranges
from autotile.compiler.kernels import Kernel, build
from autotile.compiler.lowering.design import design_for
from autotile.errors import DimsError, UnsuitableError
from autotile.exports.entries import Entry
from autotile.language.pieces import read_pieces, timing_label
from autotile.language.workloads import Workload
from autotile.search.spaces import Rulebook, Space
from autotile.search.spaces.rules import tune_options
from autotile.store import Key, Store, Trial
from autotile.store.stale import stale_winners


class Part(NamedTuple):
    """One tiling: all of a trial, or with `ranges` one of its pieces."""

    book: Rulebook
    dims: Mapping[str, int]
    sizes: Ranges = ()


@dataclass(frozen=True)
class Pick:
    kernel: Kernel
    parts: list[Part]
    time_us: float
    timing: str

    @property
    def time(self) -> str:
        return f"{self.time_us:.2f} us {timing_label(self.timing, self.kernel.dims)}"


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
    wanted = 1 if workload.range else book.consumer.choices
    picks = _fastest(entry, book, store, wanted)
    try:
        broken = _broken(_parts(workload, book, entry.dims))
    except DimsError:  # a stale winner on the general path
        broken = ["the dims tile the cube"]
    demand = f"{book.consumer.title} requires that {', and that '.join(broken)}"
    if not picks:
        Space(replace(workload, consumer=book.name))  # it refuses if tuning would not help
        raise UnsuitableError(
            f"{demand}. Neither the winner nor another stored trial will do; "
            f"run `autotile tune FILE {tune_options(workload, book.name)}`"
        )
    notes = [f"Not the winner, since {demand}.", _cost(picks[0], entry)] if broken else []
    falls_short = bool(broken) or len(picks) < wanted
    tuned_for = winner.document.get("for"), winner.document.get("bytes_per_element")
    return Picks(picks, notes, falls_short and tuned_for != (book.name, workload.bytes_per_element))


def _fastest(entry: Entry, book: Rulebook, store: Store, wanted: int) -> list[Pick]:
    """Measured trials if any will do; or else today's, and those of stale studies timed again."""
    workload, winner, key = entry.workload, entry.winner, Key.of(entry.workload)

    def best(trials: Iterable[Trial], timing: str) -> list[Pick]:
        return list(itertools.islice(_obeying(workload, book, trials, timing), wanted))

    if winner.key.timing == "measured" and (picks := best(store.trials(winner.key), winner.timing)):
        return picks
    refuted = [trial.dims for trial in store.refuted(key)]
    studies = (one.key for one in stale_winners(store, workload, key))
    former = (trial for one in studies if one.timing == "modelled" for trial in store.trials(one))
    timing = replace(winner.unmeasured, renewal="timed_again").timing
    stale = best((trial for trial in former if trial.dims not in refuted), timing)
    if winner.renewal:
        stale += best([Trial(entry.dims, winner.time_us)], timing)
    picks = best(store.trials(key), "modelled")
    picks += (replace(pick, time_us=pick.kernel.time_us) for pick in stale)
    distinct: dict[object, Pick] = {}
    for pick in sorted(picks, key=lambda pick: (pick.kernel.dims != entry.dims, pick.time_us)):
        distinct.setdefault(_signature(pick.parts), pick)
    return list(distinct.values())[:wanted]


def _signature(parts: Iterable[Part]) -> tuple[object, ...]:
    return tuple(part.book.signature(part.dims) for part in parts)


def _obeying(
    workload: Workload, book: Rulebook, trials: Iterable[Trial], timing: str
) -> Iterator[Pick]:
    seen = set()
    for trial in sorted(trials, key=lambda trial: trial.time_us or math.inf):
        if trial.rejection or trial.time_us is None:
            continue
        with suppress(DimsError):  # what a store holds is checked before it is used
            parts = _parts(workload, book, trial.dims)
            signature = _signature(parts)
            if not _broken(parts) and signature not in seen:
                yield Pick(build(workload, trial.dims), parts, trial.time_us, timing)
                seen.add(signature)


def _parts(workload: Workload, book: Rulebook, dims: ReadOnlyDocument) -> list[Part]:
    if not workload.range:
        return [Part(book, _complete(workload, dims))]
    parts = []
    for sizes, own in read_pieces(workload.ranges, dims):
        piece = workload.over(sizes)
        parts.append(Part(Rulebook(piece, book.name), _complete(piece, own), sizes))
    return parts


def _complete(workload: Workload, dims: object) -> dict[str, int]:
    design = design_for(workload)
    chosen = design.complete(dims, may_split=False)
    return {knob: int(value) for knob, value in chosen.items()}


def _broken(parts: Iterable[Part]) -> list[str]:
    return list(dict.fromkeys(rule for part in parts for rule in part.book.broken_by(part.dims)))


def _cost(pick: Pick, entry: Entry) -> str:
    winner = entry.winner
    theirs = f"the winner's {winner.time_us:.2f} us {winner.timing}"
    if not pick.timing.startswith(winner.key.timing):
        return f"No measured trial will do, so {pick.time} cannot be compared with {theirs}."
    return f"This takes {pick.time}, {pick.time_us / winner.time_us - 1:.1%} more than {theirs}."
