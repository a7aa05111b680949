"""`autotile tune`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from autotile.cli.application import BytesPerElement, Db, For, Json, Target, app
from autotile.cli.failures import FAILED, complain, no_tracebacks
from autotile.cli.model_options import NO_FLAGS, ModelFlags, with_model_flags
from autotile.cli.scripts import Knob, Save, is_script, run_scripts


class _WithScriptArguments(TyperCommand):
    """What follows `--` after a script is the script's."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        if any(is_script(Path(word)) for word in args[:end]):
            args, ctx.meta["argv"] = args[:end], args[end + 1 :]
        return super().parse_args(ctx, args)


@app.command("tune", cls=_WithScriptArguments)
@no_tracebacks()
@with_model_flags
def tune(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Workload files, models, profiles or Triton scripts."),
    ],
    trials: Annotated[int, typer.Option(metavar="N", help="The most for each workload.")] = 200,
    seed: Annotated[int, typer.Option(metavar="N", help="One seed gives one answer.")] = 0,
    sampler: Annotated[str, typer.Option(metavar="S", help="auto, tpe, random or grid.")] = "auto",
    consumer: For = None,
    bytes_per_element: BytesPerElement = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Local processes.  [default: 1; for a model or Triton, all cores]"
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Tune on this Dask scheduler's workers.")
    ] = None,
    backend: Annotated[
        str, typer.Option(metavar="B", help="The compiler to tune for: native or akg.")
    ] = "native",
    measure: Annotated[
        str | None, typer.Option(metavar="CMD", help="Let this command time the best on a card.")
    ] = None,
    measure_mixed: Annotated[
        bool, typer.Option("--measure-mixed", help="CMD can start cube and vector cores together.")
    ] = False,
    shortlist: Annotated[int, typer.Option(metavar="N", help="The most that CMD times.")] = 12,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For each run of a compiler, script or CMD."),
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Run failed trials again.")] = False,
    no_verify: Annotated[
        bool, typer.Option("--no-verify", help="Store winners without executing them.")
    ] = False,
    knob: Knob = None,
    save: Save = None,
    model_flags: ModelFlags = NO_FLAGS,
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Find, verify and store each workload's fastest dims."""
    # Read before the search is imported, so that a bad file is refused at once.
    loaded = model_flags.read([one for one in files if not is_script(one)], target, consumer)

    from autotile.cli import display
    from autotile.cli.model_summary import layer_line, model_summary
    from autotile.search.spaces import for_consumer
    from autotile.search.tuning import Failure, Settings, tune_each
    from autotile.search.workers import usable_cores

    if jobs is None and loaded.models and not scheduler:
        jobs = usable_cores()
    settings = Settings(
        trials,
        seed,
        sampler,
        verify=not no_verify,
        jobs=jobs,
        scheduler=scheduler,
        backend=backend,
        measure=measure,
        measure_mixed=measure_mixed,
        shortlist=shortlist,
        time_limit=time_limit,
        retry=retry,
    )
    workloads = for_consumer(loaded.workloads, consumer, complain, bytes_per_element)
    argv = context.meta.get("argv", ())
    found, failures = run_scripts(files, argv, knob, save, db, target, time_limit)
    workloads = [*workloads, *found]
    if failures and not workloads:
        raise typer.Exit(FAILED)
    outcomes, bar = [], display.ProgressBar()
    try:
        for workload, outcome in tune_each(workloads, db, settings, bar.update):
            bar.clear()
            outcomes.append((workload, outcome))
            if isinstance(outcome, Failure):
                complain(f"{workload.name} failed: {outcome.error}")
            elif loaded.models:
                typer.echo(layer_line(len(outcomes), len(workloads), workload, outcome), err=True)
            elif not as_json:
                typer.echo(display.tuning_summary(workload, outcome))
    finally:
        bar.clear()
    for model in loaded.models:
        typer.echo(model_summary(model, outcomes), err=as_json)
    if as_json:
        typer.echo(json.dumps([display.outcome_fields(*pair) for pair in outcomes], indent=2))
    if failures or any(isinstance(outcome, Failure) for _, outcome in outcomes):
        raise typer.Exit(FAILED)
