"""`autotile compile`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotile.cli.application import Db, Json, Target, app, parse_dims
from autotile.cli.failures import no_tracebacks
from autotile.cli.model_options import NO_FLAGS, ModelFlags, with_model_flags
from autotile.errors import DimsError, InputError, suggest

if TYPE_CHECKING:
    from autotile.cli.destination import Destination
    from autotile.compiler.kernels import Kernel

FORMATS = ("cce", "torch")


@app.command("compile")
@no_tracebacks()
@with_model_flags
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
    format: Annotated[
        str,
        typer.Option(metavar="F", help="cce: the source. torch: a project of PyTorch operators."),
    ] = "cce",
    namespace: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For torch.ops.NAME.  [default: autotile_ops]"),
    ] = None,
    comments: Annotated[
        int, typer.Option(metavar="N", min=0, max=3, help="How much the source explains.")
    ] = 1,
    dump_after: Annotated[
        str | None,
        typer.Option(metavar="PASS", help="Show the program after this pass, on standard error."),
    ] = None,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Write the CCE source or a PyTorch project, with the stored dims. Never tunes."""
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
    if format.lower() not in FORMATS:
        raise InputError(f"--format: unknown format {format!r}; {suggest(format, FORMATS)}")
    if format.lower() == "torch":
        from autotile.exports.pytorch.project import check_workloads
        from autotile.exports.pytorch.signatures import DEFAULT_NAMESPACE, check_namespace

        if not output:
            raise InputError("--format torch writes a project; name its folder with -o DIR")
        output = os.path.join(output, "")
        check_namespace(namespace := DEFAULT_NAMESPACE if namespace is None else namespace)
    elif namespace is not None:
        raise InputError("--namespace is for --format torch")
    given, dump = parse_dims(dims), show_program if dump_after else None
    destination = Destination(output, db, [file], may_be_folder=True)
    workloads, kernels = model_flags.read([file], target).workloads, []
    if namespace:
        check_workloads(workloads)
    for workload in workloads:
        try:
            kernels.append(compile(workload, db, given, comments=comments, dump=dump))
        except DimsError as error:
            raise InputError(f"{workload.origin}: {error}") from error
    if namespace:
        _write_project(kernels, namespace, destination, as_json)
        return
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


def _write_project(
    kernels: "Sequence[Kernel]", namespace: str, destination: "Destination", as_json: bool
) -> None:
    from autotile.cli import display
    from autotile.exports.pytorch import folder
    from autotile.exports.pytorch.project import project_files
    from autotile.exports.pytorch.signatures import torch_operators

    assert destination.path
    operators = torch_operators(kernels, namespace)
    files = project_files(operators)
    folder.check_replaceable(destination.path, files)
    outdated = folder.outdated(destination.path, files)
    destination.write_folder(folder.with_manifest(files))
    for path in outdated:
        path.unlink()
    named = {f"torch.ops.{namespace}.{one.name}": one.kernel for one in operators}
    if as_json:
        records = [display.kernel_fields(one) | {"operator": name} for name, one in named.items()]
        typer.echo(json.dumps(records, indent=2))
        return
    for name, kernel in named.items():
        typer.echo(f"{name}: {display.kernel_summary(kernel)}", err=True)
    typer.echo(f"wrote {destination.path}; `sh build.sh` there builds it", err=True)
