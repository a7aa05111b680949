"""`autotile tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.app import Db, For, Json, Target, app
from autotile.cli.failures import FAILED, complain, no_tracebacks


@app.command("tune")
@no_tracebacks()
def tune(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Workload files.")],
    trials: Annotated[int, typer.Option(metavar="N", help="The most for each workload.")] = 200,
    seed: Annotated[int, typer.Option(metavar="N", help="One seed gives one answer.")] = 0,
    sampler: Annotated[str, typer.Option(metavar="S", help="auto, tpe, random or grid.")] = "auto",
    consumer: For = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes.  [default: 1]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Tune on this Dask scheduler's workers.")
    ] = None,
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Find, verify and store each workload's fastest dims."""
    from autotile.cli import display
    from autotile.loading import load
    from autotile.spaces import for_consumer
    from autotile.tuning import Failure, Settings, tune_each

    settings = Settings(
        trials, seed, sampler, jobs=1 if jobs is None else jobs, scheduler=scheduler
    )
    workloads = [workload for file in files for workload in load(file, target)]
    workloads = for_consumer(workloads, consumer, skip=complain)
    outcomes, bar = [], display.ProgressBar()
    try:
        for workload, outcome in tune_each(workloads, db, settings, bar.update):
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
