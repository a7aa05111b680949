"""`autotile import dims`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from autotile.cli.application import Db, Json, Target, app
from autotile.cli.failures import no_tracebacks

import_app = typer.Typer(no_args_is_help=True, help="Take results in.")
app.add_typer(import_app, name="import")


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
    from autotile.exports.importing import import_dims

    summary = import_dims(file, db, target)
    typer.echo(json.dumps(asdict(summary)) if as_json else display.import_summary(summary))
