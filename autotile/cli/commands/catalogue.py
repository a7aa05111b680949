"""`autotile operators`, `targets`, `space`, `init` and `schema`. None opens the database."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.application import BytesPerElement, Db, For, Json, Output, Target, app
from autotile.cli.failures import complain, no_tracebacks
from autotile.cli.model_options import NO_FLAGS, ModelFlags, with_model_flags
from autotile.errors import InputError


@app.command()
@no_tracebacks()
def operators(db: Db = None, as_json: Json = False) -> None:
    """List the library's operators."""
    from autotile.cli import listings
    from autotile.cli.catalogue import library

    records = library.operators()
    typer.echo(json.dumps(records, indent=2) if as_json else listings.operators(records))


@app.command()
@no_tracebacks()
def targets(
    db: Db = None,
    target: Annotated[
        str | None, typer.Option(metavar="T", help="Only this chip or target file.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the chips, with their cores and memories."""
    from autotile.cli import listings
    from autotile.cli.catalogue import library

    records = library.targets(target)
    typer.echo(json.dumps(records, indent=2) if as_json else listings.targets(records))


@app.command()
@no_tracebacks()
@with_model_flags
def space(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Workload files.")],
    consumer: For = None,
    bytes_per_element: BytesPerElement = None,
    sample: Annotated[int, typer.Option(metavar="N", min=0, help="Show some legal dims.")] = 0,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Print a search space's size, and its knobs' values."""
    from autotile.cli import listings
    from autotile.cli.catalogue import library
    from autotile.search.spaces import for_consumer

    workloads = model_flags.read(files, target, consumer).workloads
    workloads = for_consumer(workloads, consumer, complain, bytes_per_element)
    records = [library.space_of(one, sample) for one in workloads]
    typer.echo(json.dumps(records) if as_json else "\n\n".join(map(listings.space, records)))


def _operator_names() -> list[str]:
    from autotile.cli.catalogue.starters import STARTERS

    return STARTERS


@app.command()
@no_tracebacks()
def init(
    op: Annotated[
        str,
        typer.Argument(
            metavar="OP",
            help="An operator, or `compute` for your own.",
            autocompletion=_operator_names,
        ),
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="OUT", help="A new file, or - to print it.")
    ] = "op.yaml",
    force: Annotated[bool, typer.Option("--force", help="Replace OUT if it exists.")] = False,
    db: Db = None,
    target: Annotated[
        str | None, typer.Option(metavar="T", help="A chip or a target file.")
    ] = None,
) -> None:
    """Write a workload file to start from."""
    from autotile.cli.catalogue.starters import starter
    from autotile.cli.destination import Destination

    destination = Destination(None if output == "-" else output, db)
    text = starter(op, target)
    if destination.path and destination.path.is_file() and not force:
        raise InputError(f"{output} exists; choose another file with -o, or add --force")
    destination.write_document(text)
    if destination.path:
        typer.echo(f"wrote {output}; `autotile tune {output}` tunes it")


@app.command()
@no_tracebacks()
def schema(output: Output = None, db: Db = None) -> None:
    """Write the JSON Schema of workload files, for an editor."""
    from autotile.cli.catalogue.schema import workload_schema
    from autotile.cli.destination import Destination

    Destination(output, db).write(json.dumps(workload_schema(), indent=2) + "\n")
