"""Measured trials, as the records that `autotile calibrate` reads."""

import json
from collections.abc import Sequence

from autotile.exports.entries import select_winners
from autotile.exports.export import Export
from autotile.language.workloads import Workload
from autotile.store import Database, open_for_reading


def export_records(
    db: Database = None, workloads: Sequence[Workload] | None = None, target: str | None = None
) -> Export:
    """A line of JSON for each time that a device gave for a kernel. Those of an earlier
    compiler's kernels are marked as stale."""
    entries = select_winners(db, workloads, target).entries
    measured = [entry for entry in entries if entry.winner.key.timing == "measured"]
    export, lines = Export(None), []
    with open_for_reading(db, must_exist=True) as store:
        for entry in measured:
            assert store
            labels: dict[str, object] = {"workload": entry.workload.to_dict(), "timing": "measured"}
            if entry.winner.renewal:
                labels["stale"] = True
                export.notes.append(f"{entry.workload.name}: measured with an earlier release")
            lines += [
                json.dumps(labels | {"dims": trial.dims, "time_us": trial.time_us}) + "\n"
                for trial in store.trials(entry.winner.key)
                if trial.rejection is None
            ]
    export.text = "".join(lines) or None
    if not lines:
        export.lacks("no measured trials were found; `autotile tune --measure CMD` makes them")
    return export
