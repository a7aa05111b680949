"""Stored results, operators, targets and spaces as a person reads them."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from rich.cells import cell_len

from autotile.base.aliases import ReadOnlyDocument
from autotile.base.caches import cache_text
from autotile.cli.display import VERIFIED, printable
from autotile.language.pieces import labelled_tilings, timing_label
from autotile.language.workloads.definition import tensors_in

if TYPE_CHECKING:
    from autotile.cli.catalogue.results import StoredResult
    from autotile.store import Trial

Record = ReadOnlyDocument

WIDTH = 100

_KNOBS = "m1 n1 k1 m0 n0 k0 l1_buffers l0_buffers l0c_buffers buffers swizzle split_k blocks"
KNOB_RANKS = {knob: rank for rank, knob in enumerate(_KNOBS.split())}
"""The store sorts knobs by name. They read better in this order, after the axes."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()) -> str:
    """One line for each row, however long, so that grep finds it whole."""
    lines = [header, *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, title: str, width: int) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if title in right else cell + gap

    return "\n".join("  ".join(map(padded, line, header, widths)).rstrip() for line in lines)


def results(found: Sequence[StoredResult]) -> str:
    def row(result: StoredResult) -> list[str]:
        study, key = result.study, result.study.key
        notes = [] if key.backend == "native" else [key.backend]
        if result.status != "tuned":
            notes.append(result.status)
        if "ranges" in study.document:
            notes.append("mean over the range")
        first = next(map(_tensor, tensors_in(study.document).values()), "")
        time = "" if study.time_us is None else f"{study.time_us:,.2f} us {key.timing}"
        return [
            result.id,
            study.name,
            study.op,
            first,
            study.target,
            time,
            f"{study.trials:,}",
            ", ".join(notes),
        ]

    header = ("id", "name", "op", "first input", "target", "time", "trials", "")
    return table(header, map(row, found), right=("time", "trials"))


def result(found: StoredResult, trials: Sequence[Trial], most: int) -> str:
    from autotile.search.toolchains import toolchain_named

    study, key, document = found.study, found.study.key, found.study.document
    toolchain = toolchain_named(key.backend)
    facts: dict[str, str | list[str]] = {
        "also": ", ".join(name for name in study.counts if name != study.name),
        "op": f"{study.op} {_pairs(document.get('attrs', {}))}",
        "inputs": "; ".join(f"{name} {_tensor(x)}" for name, x in tensors_in(document).items()),
        "ranges": _pairs(document.get("ranges", {})),
        "cache": cache_text(document["cache"]),
        "backend": key.backend,
        "status": {
            "tuned": "",
            "stale": "stale: another compiler, model or target chose it; tune it again",
            "unfinished": "unfinished: it has no winner; tune it again",
        }[found.status],
    }
    if study.dims is not None and study.time_us and study.verified:
        gain = (
            study.baseline_time_us
            and f", {study.baseline_time_us / study.time_us:.2f}x as fast as {toolchain.baseline}"
        )
        facts["dims"] = _pieces(study.dims, toolchain.baseline)
        timing = timing_label(key.timing, study.dims)
        facts["time"] = f"{study.time_us:,.2f} us {timing}{gain or ''}"
        facts["result"] = VERIFIED[study.verified].format(toolchain.reference)
    timed = [trial for trial in trials if trial.rejection is None]
    causes = (trial.rejection for trial in trials if trial.rejection is not None)
    rejections = Counter(re.split(r":|;| \(`", cause, maxsplit=1)[0] for cause in causes)
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in rejections.most_common(3))
    facts["trials"] = (
        f"{len(timed):,} timed" + f", {rejections.total():,} rejected ({reasons})" * bool(reasons)
    )
    lines = [f"{study.name} on {study.target} (id {found.id})"]
    for label, text in facts.items():
        for n, line in enumerate([text] if isinstance(text, str) else text):
            lines += [f"  {'' if n else label:8}{line}".rstrip()] if line else []
    lines = [printable(line) for line in lines]
    if timed[:most]:
        rows = (
            ["" if n else f"{trial.time_us:,.2f}", line]
            for trial in timed[:most]
            for n, line in enumerate(_pieces(trial.dims, toolchain.baseline))
        )
        title = f"{'mean ' if 'ranges' in document else ''}us {key.timing}"
        lines += ["", textwrap.indent(table((title, "dims"), rows, right=[title]), "  ")]
    return "\n".join(lines)


def operators(records: Sequence[Record]) -> str:
    def row(record: Record) -> list[str]:
        inputs = [*record["inputs"], *(f"[{name}]" for name in record["optional_inputs"])]
        attrs = [*record["required_attrs"], *(f"[{name}]" for name in record["optional_attrs"])]
        return [record["op"], " ".join(inputs), " ".join(attrs)]

    listing = table(("operator", "inputs", "attributes"), map(row, records))
    return f"{listing}\n\n[...] is optional. `autotile init OP` writes a file to start from."


def targets(records: Sequence[Record]) -> str:
    memories = ("UB", "L1", "L0A", "L0B", "L0C", "L2")

    def row(record: Record) -> list[str]:
        numbers = (record[key] for key in ("cores", "vector_cores", "clock_mhz", "dram_gb_per_s"))
        sizes = (_size(record["memories"][memory]) for memory in memories)
        return [
            record["name"] + " (default)" * record["default"],
            *(f"{n:,.0f}" for n in numbers),
            *sizes,
        ]

    header = ("target", "cores", "vector", "MHz", "GB/s", *memories)
    return table(header, map(row, records), right=header[1:])


def space(record: Record) -> str:
    rules = f" for {record['for']}" if record["for"] else ""
    title = f"{record['name']} on {record['target']}: {record['size']:,} legal tilings{rules}"
    rows = {knob: _runs(values) for knob, values in record["knobs"].items()}
    extras = [("heuristic", record["heuristic"]), *(("sample", one) for one in record["samples"])]
    width = max(map(len, [*rows, "heuristic"]))
    lines = [
        textwrap.fill(
            text, WIDTH, initial_indent=f"  {label:{width}}  ", subsequent_indent=" " * (width + 4)
        )
        for label, text in (*rows.items(), *((label, _dims(dims)) for label, dims in extras))
    ]
    return "\n".join([printable(title), *lines])


def _runs(values: Sequence[int]) -> str:
    """Four or more in a row are written as a range."""
    groups = (list(run) for _, run in groupby(enumerate(values), lambda pair: pair[1] - pair[0]))
    runs = ([value for _, value in group] for group in groups)
    return " ".join(f"{run[0]}..{run[-1]}" if run[3:] else " ".join(map(str, run)) for run in runs)


def _pieces(dims: Record, baseline: str) -> list[str]:
    return [label + _dims(own) or baseline for label, own in labelled_tilings(dims)]


def _dims(dims: Record) -> str:
    return _pairs(dict(sorted(dims.items(), key=lambda pair: KNOB_RANKS.get(pair[0], -1))))


def _pairs(mapping: Record) -> str:
    def text(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))

    return " ".join(f"{key}={text(value)}" for key, value in mapping.items() if value is not None)


def _tensor(spec: Record) -> str:
    return f"{spec['dtype']}[{','.join(map(str, spec['shape']))}]"


def _size(size: int) -> str:
    return f"{size / 2**20:g} MiB" if size >= 2**20 else f"{size / 2**10:g} KiB"
