"""`autotile list`, `autotile show` and `autotile remove`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from autotile.cli.application import Db, Json, app
from autotile.cli.failures import no_tracebacks

WHICH = typer.Argument(
    metavar="RESULT", help="An id, a name, a pattern such as 'conv*', or a workload file."
)
OnlyTarget = Annotated[
    str | None, typer.Option("--target", metavar="T", help="Only the results for this target.")
]
Stale = Annotated[
    bool, typer.Option("--stale", help="Only those of another compiler, model or target version.")
]


@app.command("list")
@no_tracebacks()
def list_results(
    wanted: Annotated[list[str] | None, WHICH] = None,
    stale: Stale = False,
    db: Db = None,
    target: OnlyTarget = None,
    as_json: Json = False,
) -> None:
    """List the stored results."""
    from autotile.cli import listings
    from autotile.cli.catalogue.results import find

    found = find(db, wanted or (), target, stale)
    if as_json:
        typer.echo(json.dumps([result.to_dict() for result in found], indent=2))
    else:
        typer.echo(listings.results(found) if found else "no results")


@app.command()
@no_tracebacks()
def show(
    wanted: Annotated[list[str], WHICH],
    most: Annotated[
        int, typer.Option("--trials", metavar="N", min=0, help="How many of the fastest to show.")
    ] = 5,
    db: Db = None,
    target: OnlyTarget = None,
    as_json: Json = False,
) -> None:
    """Show a stored result, with its fastest trials."""
    from autotile.cli import listings
    from autotile.cli.catalogue.results import find, trials_of

    found = [(result, trials_of(db, result)) for result in find(db, wanted, target)]
    if as_json:
        records = [
            one.to_dict() | {"fastest": [*map(asdict, trials[:most])]} for one, trials in found
        ]
        typer.echo(json.dumps(records, indent=2))
    else:
        typer.echo("\n\n".join(listings.result(*pair, most) for pair in found))


@app.command("remove")
@no_tracebacks()
def remove_results(
    wanted: Annotated[list[str] | None, WHICH] = None,
    stale: Stale = False,
    several: Annotated[
        bool, typer.Option("--all", help="All that RESULT matches; with no RESULT, all there are.")
    ] = False,
    db: Db = None,
    target: OnlyTarget = None,
    as_json: Json = False,
) -> None:
    """Remove stored results, with their trials."""
    from autotile.cli import listings
    from autotile.cli.catalogue.results import remove

    removed = remove(db, wanted or (), target, stale, several)
    if as_json:
        typer.echo(json.dumps([result.to_dict() for result in removed], indent=2))
    else:
        typer.echo(f"{listings.results(removed)}\n" * bool(removed) + f"{len(removed)} removed")
