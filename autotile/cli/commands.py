"""The commands. Each imports the library only when it runs, so that `--help` is quick."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.failures import FAILED, complain, no_tracebacks
from autotile.errors import DimsError, InputError, suggest

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
export_app = typer.Typer(no_args_is_help=True, help="Hand stored results on.")
import_app = typer.Typer(no_args_is_help=True, help="Take results in.")
app.add_typer(export_app, name="export")
app.add_typer(import_app, name="import")

Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DB",
        help="A path, an SQLAlchemy URL or :memory:.  [default: $AUTOTILE_DB, else autotile.db]",
    ),
]
Target = Annotated[
    str | None,
    typer.Option("--target", metavar="T", help="A chip or a target file, in place of the file's."),
]
Json = Annotated[bool, typer.Option("--json", help="Put JSON alone on standard output.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="OUT", help="Write to this file.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"autotile {version('autotile')}")
        raise typer.Exit


@app.callback()
def autotile(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find tile sizes for Huawei Ascend kernels, without a card. All times are modelled."""


@app.command("tune")
@no_tracebacks()
def tune(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Workload files.")],
    trials: Annotated[int, typer.Option(metavar="N", help="The most for each workload.")] = 200,
    seed: Annotated[int, typer.Option(metavar="N", help="One seed gives one answer.")] = 0,
    sampler: Annotated[str, typer.Option(metavar="S", help="auto, tpe, random or grid.")] = "auto",
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Find, verify and store each workload's fastest dims."""
    from autotile.cli import display
    from autotile.tuning import Failure, tune_each
    from autotile.workloads import load

    workloads = [workload for file in files for workload in load(file, target)]
    outcomes, bar = [], display.ProgressBar()
    try:
        for workload, outcome in tune_each(workloads, db, trials, seed, sampler, bar.update):
            bar.clear()
            outcomes.append(display.outcome_fields(workload, outcome))
            if isinstance(outcome, Failure):
                complain(f"{workload.name} failed: {outcome.error}")
            elif not as_json:
                typer.echo(display.tuning_summary(workload, outcome))
    finally:
        bar.clear()
    if as_json:
        typer.echo(json.dumps(outcomes, indent=2))
    if any("error" in outcome for outcome in outcomes):
        raise typer.Exit(FAILED)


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
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Write the CCE source, with the stored dims. Never tunes."""
    from autotile.cli import display
    from autotile.exports import write_atomically
    from autotile.kernels import PASSES
    from autotile.lookup import compile
    from autotile.workloads import load

    def show_program(name: str, program: str) -> None:
        if name == dump_after:
            typer.echo(program, err=True)

    if dump_after and dump_after not in PASSES:
        raise InputError(
            f"--dump-after: unknown pass {dump_after!r}; {suggest(dump_after, PASSES)}"
        )
    given, dump = _parse_dims(dims), show_program if dump_after else None
    compiled = []
    for workload in load(file, target):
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
    from autotile.workloads import load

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


def _parse_dims(text: str | None) -> dict[str, int] | None:
    if text is None:
        return None
    try:
        dims = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"--dims is not valid JSON: {error}") from None
    if not isinstance(dims, dict):
        raise InputError('--dims: expected a mapping from knob to value, such as {"blocks": 32}')
    return dims
