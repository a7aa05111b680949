"""From a store to the text of an export."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autotile.base.backends import BACKENDS
from autotile.errors import InputError, some, unsupported
from autotile.exports.entries import Entry, SelectedEntries, select_winners
from autotile.exports.export import Export, is_written_in
from autotile.exports.formats import FORMATS
from autotile.language.workloads import Workload
from autotile.search.consumers import CONSUMERS, consumer_named
from autotile.search.toolchains import toolchain_named
from autotile.store import Database, Key
from autotile.store.records import RENEWALS


def export_dims(
    format_name: str,
    db: Database = None,
    workloads: Sequence[Workload] | None = None,
    target: str | None = None,
    renames: Mapping[str, str] | None = None,
    merge: Path | None = None,
    bytes_per_element: float | None = None,
) -> Export:
    """The winners of `workloads`; without them, all that are for `target`, or for any."""
    owners = {one: toolchain_named(one) for one in BACKENDS if toolchain_named(one).export}
    name, known = format_name.lower(), (*FORMATS, *owners, *CONSUMERS)
    if name not in known:
        raise InputError(f"unknown format {format_name!r}; {unsupported(name, known)}")
    if renames and not (name in CONSUMERS and consumer_named(name).takes_renames):
        takers = " and ".join(one for one in CONSUMERS if consumer_named(one).takes_renames)
        raise InputError(f"--rename is for the formats {takers}")
    if merge and name not in owners:
        raise InputError(f"--merge is for the format {' or '.join(owners)}")
    if bytes_per_element is not None and name not in CONSUMERS:
        raise InputError(f"--bytes-per-element is for the formats {', '.join(CONSUMERS)}")

    skipped: list[str] = []
    if workloads and name in CONSUMERS:  # before they can be missed
        from autotile.search.spaces import for_consumer

        others = [one for one in workloads if not is_written_in(name, one)]
        own = [one for one in workloads if is_written_in(name, one)]
        workloads = [*for_consumer(others, name, skip=skipped.append), *own]
    owner = owners.get(name)
    selection = select_winners(db, workloads, target, name if owner else "native")
    if owner and owner.export:
        export = Export(*owner.export([(e.workload, e.dims) for e in selection.entries], merge))
    elif name in CONSUMERS:
        from autotile.exports.handover import hand_over
        from autotile.search.spaces import with_bytes_per_element

        entries = [
            replace(entry, workload=with_bytes_per_element(entry.workload, bytes_per_element))
            for entry in _by_name(selection.entries, workloads)
        ]
        export = hand_over(entries, name, db, renames or {})
    else:
        export = Export(FORMATS[name](selection.entries))
    export.notes[:0] = skipped
    export.notes += _stale_notes(selection)
    how = f" with --backend {name}" if owner else f" with --for {name}" if name in CONSUMERS else ""
    if selection.foreign:
        whose = " or ".join(f"{one.title}'s" for one in owners.values())
        export.notes.append(
            f"native winners left out: {selection.foreign}; "
            f"{owner.title} takes only those tuned{how}"
            if owner
            else f"{whose} winners left out: {selection.foreign}; "
            f"--format {' or '.join(owners)} writes those"
        )
    for workload in selection.untuned:
        way = "" if is_written_in(name, workload) else how
        export.lacks(f"{workload.name} on {workload.target.name} has no winner; tune it first{way}")
    if name in CONSUMERS and not (selection.entries or selection.untuned):
        export.lacks("there is no winner to export")  # and a source file that works is kept
    if not (selection.entries or export.is_complete):
        export.text = None
    return export


def _stale_notes(selection: SelectedEntries) -> Iterator[str]:
    for renewal, words in RENEWALS.items():
        if names := [e.workload.name for e in selection.entries if e.winner.renewal == renewal]:
            yield f"stale winners, {words}: {some(names)}; tune them again as before"
    if selection.stale:
        yield f"stale winners left out as illegal: {selection.stale}; tune their workloads again"


def _by_name(entries: Sequence[Entry], workloads: Sequence[Workload] | None) -> Sequence[Entry]:
    """Equal workloads share a winner, but a user's source asks for each under its own name."""
    if workloads is None:
        return entries
    by_key = {Key.of(entry.workload): entry for entry in entries}
    named = {(Key.of(workload), workload.name): workload for workload in workloads}
    return [replace(by_key[key], workload=w) for (key, _), w in named.items() if key in by_key]
