"""`autotile report`."""

from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.application import Db, app
from autotile.cli.failures import complain, no_tracebacks
from autotile.cli.model_options import NO_FLAGS, ModelFlags, with_model_flags


@app.command("report")
@no_tracebacks()
@with_model_flags
def report(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Only these files' workloads, with their counts."),
    ] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="Write to this file.")
    ] = "autotile-report.html",
    plots: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many workloads get plots of their own.")
    ] = 12,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="T", help="In place of FILE's target; with no FILE, only this one."),
    ] = None,
) -> None:
    """Write the stored results as one HTML page, which needs no network."""
    from autotile import reports
    from autotile.cli.destination import Destination

    destination = Destination(output, db, files or ())
    workloads = model_flags.read(files, target).workloads if files else None
    results = reports.read(db, workloads, target)
    for workload in results.untuned:
        complain(f"{workload.name} on {workload.target.name} has no winner; tune it first")
    destination.write(reports.page(results, plots))
    typer.echo(f"wrote {output}")
