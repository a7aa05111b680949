"""`autotile export dims` and `autotile import dims`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.app import Db, Json, Output, Target, app
from autotile.cli.failures import FAILED, complain, no_tracebacks
from autotile.errors import InputError

export_app = typer.Typer(no_args_is_help=True, help="Hand stored results on.")
import_app = typer.Typer(no_args_is_help=True, help="Take results in.")
app.add_typer(export_app, name="export")
app.add_typer(import_app, name="import")


@export_app.command("dims")
@no_tracebacks()
def export_dims(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Only these files' workloads.")
    ] = None,
    format_name: Annotated[
        str | None,
        typer.Option("--format", metavar="F", help="python, json or csv.  [default: python]"),
    ] = None,
    output: Output = None,
    db: Db = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="T", help="In place of FILE's target; with no FILE, only this one."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Write the winners: all of them, or those of FILE."""
    from autotile.exports import formatter, select_winners, write_atomically
    from autotile.loading import load

    if as_json and format_name not in (None, "json"):
        raise InputError(f"--json contradicts --format {format_name}")
    render = formatter("json" if as_json else format_name or "python")
    workloads = [workload for file in files for workload in load(file, target)] if files else None
    selection = select_winners(db, workloads, target)
    if selection.stale:
        complain(f"stale winners left out: {selection.stale}; tune their workloads again")
    for workload in selection.untuned:
        complain(f"{workload.name} on {workload.target.name} has no winner; tune it first")
    if selection.entries or not selection.untuned:
        if output:
            write_atomically(output, render(selection.entries))
        else:
            typer.echo(render(selection.entries).encode(), nl=False)
    if selection.untuned:
        raise typer.Exit(FAILED)


@import_app.command("dims")
@no_tracebacks()
def merge_dims(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A JSON export or a database.")],
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Merge a JSON export or another database, keeping the better entry."""
    from autotile.cli import display
    from autotile.exports import import_dims

    summary = import_dims(file, db, target)
    typer.echo(json.dumps(asdict(summary)) if as_json else display.import_summary(summary))
