"""Winners written for another tool. None is bent to its rules in silence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autotile.consumers import consumer_named
from autotile.consumers.consumer import Choice, Section
from autotile.errors import UnsuitableError
from autotile.exports.choosing import Picks, choose
from autotile.exports.entries import Entry
from autotile.exports.naming import check_renames, identifiers, label, renamed
from autotile.spaces import Rulebook, rulebooks
from autotile.spaces.rules import some
from autotile.store import Database, open_for_reading


@dataclass
class Export:
    text: str | None = None
    """None if all that was asked for is missing."""
    notes: list[str] = field(default_factory=list)
    is_complete: bool = True

    def lacks(self, note: str) -> None:
        self.notes.append(note)
        self.is_complete = False


def hand_over(
    entries: Sequence[Entry], name: str, db: Database, renames: Mapping[str, str]
) -> Export:
    """A workload of a kind that the consumer has no form for is skipped, which is no failure."""
    export, sections, known, improvable = Export(), [], set[str](), []
    books = rulebooks([entry.workload for entry in entries], name, skip=export.notes.append)
    suitable = [(entries[n], book) for n, book in books.items()]
    # Named before any is left out, so that a name keeps its meaning when the others are tuned.
    names = identifiers([entry.workload for entry, _ in suitable])
    with open_for_reading(db) as store:
        for (entry, book), identifier in zip(suitable, names, strict=True):
            assert store
            try:
                chosen = choose(entry, book, store)
            except UnsuitableError as error:
                export.lacks(f"{entry.workload.name} is left out: {error}")
                continue
            if chosen.notes:
                export.notes.append(f"{entry.workload.name}: {' '.join(chosen.notes)}")
            improvable += [entry.workload.name] * chosen.may_improve
            known.update(book.fields(chosen.picks[0].parts[-1].dims))
            sections.append(_section(identifier, book, chosen, renames))
    if improvable:
        advice = f"`autotile tune FILE --for {name}` may find faster or further tilings"
        export.notes.append(f"{advice} for {some(improvable)}")
    if sections:
        check_renames(renames, sorted(known))
    if sections or export.is_complete:
        export.text = consumer_named(name).write(sections)
    return export


def _section(identifier: str, book: Rulebook, chosen: Picks, renames: Mapping[str, str]) -> Section:
    best = chosen.picks[0]
    kernel, sizes = best.kernel, best.kernel.workload.target.memories
    memory = (f"{name} {used:,} of {sizes[name]:,}" for name, used in kernel.memory.items() if used)
    if size := kernel.workload.range:
        time = f"`size` is {size.name!r}. {best.time}, as a geometric mean over its range."
    else:
        time = f"{best.time}, with {_dims(kernel.dims)}."
    remarks = [label(kernel.workload), time, f"Bytes used: {'; '.join(memory)}."]
    remarks += [*chosen.notes, *book.legend(best.parts[-1].dims)]
    choices = [
        Choice(
            renamed(part.book.fields(part.dims), renames),
            _dims(part.dims) if part.sizes else pick.time,
            part.sizes,
            part.book.divisibility(part.dims),
        )
        for pick in chosen.picks
        for part in pick.parts
    ]
    return Section(identifier, remarks, book.geometry.kind, choices)


def _dims(dims: Mapping[str, int]) -> str:
    return f"dims {' '.join(f'{knob}={value}' for knob, value in dims.items())}"
