"""`autotile export dims` and `autotile export records`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotile.cli.application import BytesPerElement, Db, Output, Target, app
from autotile.cli.failures import FAILED, complain, no_tracebacks
from autotile.cli.model_options import NO_FLAGS, ModelFlags, with_model_flags
from autotile.errors import InputError
from autotile.search.consumers import CONSUMERS

if TYPE_CHECKING:
    from autotile.cli.destination import Destination
    from autotile.exports.export import Export

FORMAT_NAMES = ["python", "json", "csv", "akg", *CONSUMERS]

export_app = typer.Typer(no_args_is_help=True, help="Hand stored results on.")
app.add_typer(export_app, name="export")


@export_app.command("dims")
@no_tracebacks()
@with_model_flags
def write_dims(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Only these files' workloads.")
    ] = None,
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="F",
            help=f"{', '.join(FORMAT_NAMES)}.  [default: python]",
            autocompletion=lambda: FORMAT_NAMES,
        ),
    ] = None,
    renames: Annotated[
        list[str] | None,
        typer.Option(
            "--rename",
            metavar="OLD=NEW",
            help="Your kernel's name for a config's key; OLD= drops it.",
        ),
    ] = None,
    bytes_per_element: BytesPerElement = None,
    merge: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For akg: a repository.json whose entries to keep."),
    ] = None,
    output: Output = None,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="T", help="In place of FILE's target; with no FILE, only this one."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Write the winners: all of them, or those of FILE."""
    from autotile.cli.destination import Destination
    from autotile.exports.exporting import export_dims
    from autotile.exports.naming import parse_renames
    from autotile.machine.targets.tools import SECOND_GENERATION_TOOLS

    if as_json and format_name not in (None, "json"):
        raise InputError(f"--json contradicts --format {format_name}")
    name = "json" if as_json else format_name or "python"
    new_names = parse_renames(renames or ())
    destination = Destination(output, db, files or (), updates=merge)

    def exported(consumer: str | None) -> "Export":
        workloads = model_flags.read(files, target, consumer).workloads if files else None
        return export_dims(name, db, workloads, target, new_names, merge, bytes_per_element)

    export = exported(name if name.lower() in CONSUMERS else None)
    if export.text is None and files and not target and name.lower() in SECOND_GENERATION_TOOLS:
        # A plain `tune` stores the winners of files without a target under the usual default.
        with suppress(InputError):
            export = usual if (usual := exported(None)).text else export
    _deliver(export, destination)


@export_app.command("records")
@no_tracebacks()
@with_model_flags
def write_records(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Only these files' workloads.")
    ] = None,
    output: Output = None,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Target = None,
) -> None:
    """Write the times that a device gave, as the JSON lines that `calibrate` reads."""
    from autotile.cli.destination import Destination
    from autotile.exports.records import export_records

    destination = Destination(output, db, files or ())
    workloads = model_flags.read(files, target).workloads if files else None
    _deliver(export_records(db, workloads, target), destination)


def _deliver(export: "Export", destination: "Destination") -> None:
    for note in export.notes:
        complain(note)
    if export.text is not None:
        destination.write(export.text)
    if not export.is_complete:
        raise typer.Exit(FAILED)
