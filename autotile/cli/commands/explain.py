"""`autotile explain`."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotile.cli.application import Db, Json, Target, app, parse_dims
from autotile.cli.failures import complain, no_tracebacks
from autotile.cli.model_options import NO_FLAGS, ModelFlags, with_model_flags
from autotile.errors import DimsError, InputError, suggest

if TYPE_CHECKING:
    from autotile.language.workloads import Workload


@app.command("explain")
@no_tracebacks()
@with_model_flags
def explain(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A workload file, or a .cce file.")],
    dims: Annotated[
        str | None, typer.Option(metavar="JSON", help="Your own dims, to set beside the winner.")
    ] = None,
    trace: Annotated[
        str | None, typer.Option(metavar="OUT", help="Write a timeline that Perfetto opens.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Only this workload of the file.")
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=SIZE", help="With `ranges`: which size.  [default: the largest]"
        ),
    ] = None,
    blocks: Annotated[
        int | None, typer.Option(metavar="N", help="For a .cce file: the blocks to launch.")
    ] = None,
    cache: Annotated[
        str | None, typer.Option(metavar="STATE", help="For a .cce file: cold (default) or warm.")
    ] = None,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Say why a kernel takes as long as it does. Never tunes."""
    from autotile import explanation
    from autotile.cli.destination import Destination
    from autotile.machine.foreign import read_cce_file

    destination = Destination(trace, db, [file])
    explained = []
    if file.suffix.lower() == ".cce":
        others = {
            "--dims": dims,
            "--name": name,
            "--at": at,
            **model_flags.given(),
        }
        _refuse(others, "a workload file, not for CCE source")
        kernel = read_cce_file(file, target, blocks, cache or "cold")
        for warning in kernel.warnings:
            complain(f"warning: {file}, {warning}")
        explained.append(explanation.explain_source(file.name, kernel, cache or "cold"))
    else:
        _refuse({"--blocks": blocks, "--cache": cache}, "a .cce file; a workload has its own")
        workloads = _named(model_flags.read([file], target).workloads, name)
        given, size = parse_dims(dims), _size(at, workloads)
        for workload in workloads:
            try:
                explained.append(explanation.explain(workload, db, given, size))
            except DimsError as error:
                raise InputError(f"{workload.origin}: {error}") from error
    if trace:
        destination.write(explanation.trace(explained))
    if as_json:
        typer.echo(json.dumps([one.to_dict() for one in explained], indent=2))
    else:
        width = min(max(shutil.get_terminal_size((100, 0)).columns, 80), 120)
        typer.echo("\n\n".join(explanation.screen(one, width) for one in explained))


def _named(workloads: Sequence[Workload], name: str | None) -> list[Workload]:
    names = [workload.name for workload in workloads]
    if name is not None and name not in names:
        raise InputError(f"--name: no workload is named {name!r}; {suggest(name, names)}")
    return [workload for workload in workloads if name in (None, workload.name)]


def _size(at: str | None, workloads: Sequence[Workload]) -> dict[str, int] | None:
    from autotile.base import fields
    from autotile.language.workloads.ranges import read_point

    if at is None:
        return None
    with fields.at("--at"):
        if not any(workload.ranges for workload in workloads):
            raise InputError("no workload here has `ranges`")
        sizes = {}
        for entry in at.split(","):
            name, _, size = map(str.strip, entry.rpartition("="))
            if not name:
                raise InputError(
                    f"expected NAME=SIZE, such as tokens=512 or batch=8,context=512, got {at!r}"
                )
            sizes[name] = fields.positive(size)
        for ranges in (workload.ranges for workload in workloads if workload.ranges):
            read_point(ranges, {size.name: size.most for size in ranges} | sizes)
        return sizes


def _refuse(options: Mapping[str, object], meant_for: str) -> None:
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{option} is for {meant_for}")
