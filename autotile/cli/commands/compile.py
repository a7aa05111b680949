"""`autotile compile`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.app import Db, Json, Output, Target, app, parse_dims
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
    output: Output = None,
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
    from autotile.exports import write_atomically
    from autotile.kernels import PASSES
    from autotile.lookup import compile

    def show_program(name: str, program: str) -> None:
        if name == dump_after:
            typer.echo(program, err=True)

    if dump_after and dump_after not in PASSES:
        raise InputError(
            f"--dump-after: unknown pass {dump_after!r}; {suggest(dump_after, PASSES)}"
        )
    given, dump = parse_dims(dims), show_program if dump_after else None
    compiled = []
    for workload in read_files([file], target, dim, dtype).workloads:
        try:
            compiled.append((workload, compile(workload, db, given, comments=comments, dump=dump)))
        except DimsError as error:
            raise InputError(f"{workload.origin}: {error}") from error
    source = "\n".join(kernel.source for _, kernel in compiled)
    if output:
        write_atomically(output, source)
    if as_json:
        typer.echo(json.dumps([display.kernel_fields(*pair) for pair in compiled], indent=2))
        return
    if not output:
        typer.echo(source, nl=False)
    for pair in compiled:
        typer.echo(display.kernel_summary(*pair), err=True)
