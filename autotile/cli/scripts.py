"""What `autotile tune` does with a Python script."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotile.base import limits
from autotile.cli.failures import complain
from autotile.errors import InputError

if TYPE_CHECKING:
    from autotile.cli.destination import Destination
    from autotile.language.workloads import Workload

Knob = Annotated[
    list[str] | None,
    typer.Option(
        "--knob", metavar="NAME[=VALUES]", help="In a script, tune this too; as 16,32 or 1..128."
    ),
]
Save = Annotated[
    str | None,
    typer.Option("--save", metavar="OUT", help="Write a script's workloads to this file."),
]


def is_script(file: Path) -> bool:
    return file.suffix.lower() == ".py"


def run_scripts(
    files: Sequence[Path],
    arguments: Sequence[str],
    knobs: Sequence[str] | None,
    save: str | None,
    db: str | None,
    target: str | None,
    limit_s: float | None,
) -> tuple[list[Workload], list[str]]:
    """The scripts' workloads and failures. Notes and failures are told here."""
    if not (scripts := [*filter(is_script, files)]):
        if knobs or save:
            raise InputError(f"{'--knob' if knobs else '--save'} is for a script, a .py file")
        return [], []

    from autotile.cli.destination import Destination
    from autotile.cli.display import printable
    from autotile.triton.scripts import Findings, Script, read_knobs, run_script

    found = Findings()
    destination = Destination(save, db, files) if save else None
    for file in scripts:
        own = run_script(Script(file, arguments, read_knobs(knobs or ())), target, limit_s)
        for message in (*own.notes, *own.failures):
            complain(printable(message))
        found.workloads += own.workloads
        found.failures += own.failures
    if destination and found.workloads:
        _save(found.workloads, destination)
    return found.workloads, found.failures


def _save(workloads: Sequence[Workload], destination: Destination) -> None:
    import yaml

    assert destination.path
    documents, folder = [one.to_dict() for one in workloads], destination.path.parent.resolve()
    for document in documents:  # so that the file can move with the kernels beside it
        document["triton"] = document["triton"].removeprefix(f"{folder}{os.sep}")
    if destination.is_json:
        destination.write(json.dumps(documents, ensure_ascii=False) + "\n")
        return
    text = yaml.safe_dump_all(
        documents, sort_keys=False, default_flow_style=None, width=100, allow_unicode=True
    )
    destination.write(text)
    if text.count(",") + 2 * text.count(":") > limits.YAML_VALUES:
        complain(f"{destination.path} has too many values to be read as YAML; save it as .json")
