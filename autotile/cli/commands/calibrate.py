"""`autotile calibrate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.application import Db, Json, Output, Target, app
from autotile.cli.failures import complain, no_tracebacks


@app.command()
@no_tracebacks()
def calibrate(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="RECORDS", help="JSON lines, or the profiler's CSV files."),
    ],
    output: Output = None,
    target: Target = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fit only these, such as 'load.*'.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave these constants as they are.")
    ] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Fit a target's constants to measured times, and write a target file."""
    from autotile.calibration import calibrate, writing
    from autotile.cli.destination import Destination

    destination = Destination(output, db, [*files, target])
    calibration = calibrate.calibrate(files, target, only or (), keep or (), complain)
    if output:
        destination.write_document(writing.target_file(calibration, files))
    if as_json:
        typer.echo(json.dumps(writing.as_json(calibration), indent=2))
    else:
        typer.echo("\n".join(writing.report(calibration)))
