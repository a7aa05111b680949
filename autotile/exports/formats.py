"""The formats that take winners as they are. Those with rules are in `search.consumers`."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict

from autotile.exports.entries import Entry
from autotile.exports.set_dim_maps import as_python
from autotile.language.workloads.definition import tensors_in

Formatter = Callable[[Sequence[Entry]], str]

CSV_COLUMNS = (
    "name op target shapes dtypes attrs dims time_us baseline_time_us timing verified ranges "
    "stale renewal verdict likely_least_us likely_most_us"
)


def as_json(entries: Sequence[Entry]) -> str:
    """A list with an entry on each line, so that it diffs well."""
    lines = (
        json.dumps(
            {"workload": entry.workload.to_dict(), "dims": entry.dims}
            | _figures(entry)
            | {"confidence": asdict(entry.confidence)}
            | _origin(entry)
        )
        for entry in entries
    )
    return "[" + ",".join(f"\n  {line}" for line in lines) + "\n]\n"


def as_csv(entries: Sequence[Entry]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, CSV_COLUMNS.split())
    writer.writeheader()
    for entry in entries:
        workload, document = entry.workload, entry.workload.to_dict()
        row = {
            "name": _inert(workload.name),
            "op": _inert(workload.op),
            "target": _inert(workload.target.name),
            "shapes": json.dumps([spec["shape"] for spec in tensors_in(document).values()]),
            "dtypes": " ".join(tensor.dtype for tensor in workload.inputs),
            "attrs": json.dumps(dict(workload.attrs)),
            "dims": json.dumps(entry.dims),
            "ranges": json.dumps(document["ranges"]) if workload.range else "",
        }
        confidence = entry.confidence
        least, most = confidence.likely_us or (None, None)
        trust = {"verdict": confidence.verdict, "likely_least_us": least, "likely_most_us": most}
        writer.writerow(row | _figures(entry) | trust)
    return text.getvalue()


FORMATS: dict[str, Formatter] = {"python": as_python, "json": as_json, "csv": as_csv}


def _figures(entry: Entry) -> dict[str, object]:
    stale = {"stale": True, "renewal": entry.winner.renewal} if entry.winner.renewal else {}
    return {
        "time_us": entry.winner.time_us,
        "baseline_time_us": entry.winner.baseline_time_us,
        "timing": entry.winner.key.timing,
        "verified": entry.winner.verified,
        **stale,
    }


def _origin(entry: Entry) -> dict[str, object]:
    """No import may run a Triton kernel to time it again, so its time comes with its key."""
    return {"key": entry.winner.key._asdict()} if entry.workload.is_triton else {}


def _inert(text: str) -> str:
    """Keep a spreadsheet from taking a user's text for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
