"""Winners written for another tool. None is bent to its rules in silence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from autotile.compiler.lowering.design import design_for
from autotile.confidence import confidence_in
from autotile.errors import UnsuitableError, some
from autotile.exports import users_kernels
from autotile.exports.choosing import Pick, Picks, choose
from autotile.exports.entries import Entry
from autotile.exports.export import Export, is_written_in
from autotile.exports.fallback import fall_back
from autotile.exports.naming import check_renames, identifiers, label, renamed
from autotile.language.pieces import assigned
from autotile.language.workloads import Workload
from autotile.search.consumers import consumer_named
from autotile.search.consumers.consumer import ExportedConfig, Section
from autotile.search.consumers.geometry import sizes_legend
from autotile.search.spaces import Rulebook, rulebooks
from autotile.search.spaces.rules import tune_options
from autotile.store import Database, Key, open_for_reading


def hand_over(
    entries: Sequence[Entry], name: str, db: Database, renames: Mapping[str, str]
) -> Export:
    """A workload of a kind that the consumer has no form for is skipped, which is no failure."""
    export, sections, known, improvable = Export(), [], set[str](), defaultdict(list)
    own = [entry for entry in entries if is_written_in(name, entry.workload)]
    entries = [entry for entry in entries if not is_written_in(name, entry.workload)]
    books = rulebooks([entry.workload for entry in entries], name, skip=export.notes.append)
    suitable = [(entries[n], book) for n, book in books.items()]
    # Named before any is left out, so that a name keeps its meaning when the others are tuned.
    names = identifiers([entry.workload for entry in (*(entry for entry, _ in suitable), *own)])
    with open_for_reading(db) as store:
        for entry, identifier in zip(own, names[len(suitable) :], strict=True):
            assert store
            sections.append(users_kernels.section_of(entry, identifier, store, renames))
            known.update(users_kernels.knobs_of(entry))
        for (entry, book), identifier in zip(suitable, names, strict=False):
            assert store
            try:
                chosen = choose(entry, book, store)
            except UnsuitableError as error:
                export.lacks(f"{entry.workload.name} is left out: {error}")
                continue
            chosen = replace(chosen, notes=[*chosen.notes, *_other_launches(chosen.picks[0])])
            if chosen.notes:
                export.notes.append(f"{entry.workload.name}: {' '.join(chosen.notes)}")
            if chosen.may_improve:
                improvable[tune_options(entry.workload, name)].append(entry.workload.name)
            known.update(book.fields(chosen.picks[0].parts[-1].dims), book.form.optional)
            wrong = [one.dims for one in store.trials(Key.of(entry.workload)) if one.rejection]
            found = _choices(entry.workload, book, chosen.picks, wrong)
            choices = [replace(one, fields=renamed(one.fields, renames)) for one in found]
            remarks = _remarks(entry, book, chosen)
            sections.append(Section(identifier, remarks, book.geometry.kind, choices))
    for options, workloads in improvable.items():
        advice = f"`autotile tune FILE {options}` may find faster or further tilings"
        export.notes.append(f"{advice} for {some(workloads)}")
    if sections:
        check_renames(renames, sorted(known))
    if sections or export.is_complete:
        write = users_kernels.as_module if own and not suitable else consumer_named(name).write
        export.text = write(sections)
    return export


def _other_launches(pick: Pick) -> Iterator[str]:
    design = design_for(pick.kernel.workload)
    stagings = (design.stages(part.dims) for part in pick.parts)
    plans = [[one for stage in stages for one in stage.tiling.plan.launches] for stages in stagings]
    if design.knobs.kind != "fused attention" and any(one.units for some in plans for one in some):
        yield "The time includes vector work that shares the matrix product's launch."
    if (launches := max(map(len, plans))) > 1:
        yield (
            f"These tiles are for only one of the kernel's {launches} launches, that of its "
            "largest matrix product. The time covers them all."
        )


def _remarks(entry: Entry, book: Rulebook, chosen: Picks) -> list[str]:
    workload, best = entry.workload, chosen.picks[0]
    kernel, sizes = best.kernel, best.kernel.workload.target.memories
    memory = (f"{name} {used:,} of {sizes[name]:,}" for name, used in kernel.memory.items() if used)
    if ranges := kernel.workload.ranges:
        time = f"{sizes_legend(ranges)}. {best.time}, as a geometric mean over its range."
    else:
        time = f"{best.time}, with dims {assigned(kernel.dims)}."
    remarks = [label(kernel.workload), time, f"Bytes used: {'; '.join(memory)}."]
    baseline_us = entry.winner.baseline_time_us if best.timing == entry.winner.key.timing else None
    remarks += confidence_in(workload, best.time_us, baseline_us, best.timing).remarks
    if (stated := workload.bytes_per_element) and book.geometry.loops:
        remarks.append(
            f"For a kernel that keeps {stated:g} bytes in UB for each element of a tile."
        )
    return [*remarks, *chosen.notes, *book.legend(best.parts[-1].dims)]


def _choices(
    workload: Workload, book: Rulebook, picks: Sequence[Pick], wrong: Sequence[object]
) -> Iterator[ExportedConfig]:
    """A list, or one for each piece. Where the tool tries several, it ends with a fall-back."""
    for parts in zip(*(pick.parts for pick in picks), strict=True):
        for (own, dims, sizes), pick in zip(parts, picks, strict=True):
            remark = f"dims {assigned(dims)}" if sizes else pick.time
            yield ExportedConfig(own.fields(dims), remark, sizes, own.divisibility(dims))
        if book.consumer.choices > 1:
            piece = workload.over(sizes)
            if smaller := fall_back(piece, own, [part.dims for part in parts], wrong):
                yield replace(smaller, sizes=sizes)
