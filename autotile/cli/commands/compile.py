"""`autotile compile`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.application import Db, Json, Target, app, parse_dims
from autotile.cli.failures import no_tracebacks
from autotile.cli.model_options import Dim, Dtype, read_files
from autotile.errors import DimsError, InputError, suggest


@app.command("compile")
@no_tracebacks()
def compile_source(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A workload file.")],
    dims: Annotated[
        str | None, typer.Option(metavar="JSON", help="Dims to use in place of the stored ones.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A file, or FOLDER/ for a file for each workload."
        ),
    ] = None,
    comments: Annotated[
        int, typer.Option(metavar="N", min=0, max=3, help="How much the source explains.")
    ] = 1,
    dump_after: Annotated[
        str | None,
        typer.Option(metavar="PASS", help="Show the program after this pass, on standard error."),
    ] = None,
    dim: Dim = None,
    dtype: Dtype = None,
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Write the CCE source, with the stored dims. Never tunes."""
    from autotile.cli import display
    from autotile.cli.destination import Destination
    from autotile.compiler.kernels import PASSES
    from autotile.exports.naming import file_stems, with_distinct_functions
    from autotile.search.lookup import compile

    def show_program(name: str, program: str) -> None:
        if name == dump_after:
            typer.echo(program, err=True)

    if dump_after and dump_after not in PASSES:
        raise InputError(
            f"--dump-after: unknown pass {dump_after!r}; {suggest(dump_after, PASSES)}"
        )
    given, dump = parse_dims(dims), show_program if dump_after else None
    destination = Destination(output, db, [file], may_be_folder=True)
    kernels = []
    for workload in read_files([file], target, dim, dtype).workloads:
        try:
            kernels.append(compile(workload, db, given, comments=comments, dump=dump))
        except DimsError as error:
            raise InputError(f"{workload.origin}: {error}") from error
    kernels = with_distinct_functions(kernels)
    records = json.dumps([*map(display.kernel_fields, kernels)], indent=2) if as_json else None
    if destination.is_folder:
        stems = file_stems([kernel.workload for kernel in kernels])
        destination.write_folder(
            {stem + one.suffix: one.source for stem, one in zip(stems, kernels, strict=True)}
        )
    elif records and destination.is_json:
        destination.write(records + "\n")
    elif output or not records:
        destination.write("\n".join(kernel.source for kernel in kernels))
    typer.echo(records or "\n".join(map(display.kernel_summary, kernels)), err=not records)
