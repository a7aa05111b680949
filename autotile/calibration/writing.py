"""A calibration, as a target file and as a report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import fill

import yaml

from autotile.base.aliases import Document
from autotile.calibration.calibrate import Calibration


def target_file(calibration: Calibration, files: Sequence[Path]) -> str:
    source = f"autotile calibrate, on {calibration.rows} rows of {', '.join(f.name for f in files)}"
    groups = (
        ("fitted", source, calibration.fitted),
        ("guessed", f"{source}, which fix these only together with others", calibration.loose),
    )
    constants = [
        {"basis": basis, "source": text, "values": {n: _rounded(x) for n, x in values.items()}}
        for basis, text, values in groups
        if values
    ]
    document = {"base": calibration.target.to_spec(), "constants": constants}
    return yaml.safe_dump(document, sort_keys=False, width=100, allow_unicode=True)


def as_json(calibration: Calibration) -> Document:
    held_out = {
        group: {"rows": rows, "before": before._asdict(), "after": after._asdict()}
        for group, (rows, before, after) in calibration.held_out.items()
    }
    return {
        "target": calibration.target.name,
        "rows": calibration.rows,
        "held_out": held_out,
        "constants": {n: _rounded(x) for n, x in (calibration.fitted | calibration.loose).items()},
        "undetermined": [*calibration.loose, *calibration.untouched],
        "skipped": [{"name": one.name, "reason": one.reason} for one in calibration.skipped],
    }


def report(calibration: Calibration) -> Iterator[str]:
    yield f"Fitted {calibration.target} to {calibration.rows:,} rows."
    yield f"\n{'error on held-out rows':26}{'rows':>6}{'median':>18}{'90th percentile':>20}"
    for group, (rows, before, after) in calibration.held_out.items():
        median, p90 = (f"{old:.1%} -> {new:.1%}" for old, new in zip(before, after, strict=True))
        yield f"  {group:24}{rows:6,}{median:>18}{p90:>20}"
    yield f"\n{'constant':26}{'before':>12}{'after':>12}"
    for name, value in (calibration.fitted | calibration.loose).items():
        note = "  not determined on its own" if name in calibration.loose else ""
        yield f"  {name:24}{calibration.target[name]:12.4g}{value:12.4g}{note}"
    if names := ", ".join(calibration.untouched):
        yield "\n" + fill(f"Not determined by the data, and left as they were: {names}", 100)
    for reason, count in Counter(one.reason for one in calibration.skipped).most_common():
        yield f"Skipped {count:,}: {reason}"


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
