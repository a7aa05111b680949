"""Tune one workload, on the backend that the settings ask for."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from autotile.akg.backend import Akg
from autotile.akg.compiler import Compiler
from autotile.akg.graphs import fused_graph
from autotile.akg.installation import Installation
from autotile.errors import AutotileError, InputError, StoreError
from autotile.language.workloads import Workload
from autotile.search.backends import Device, Native
from autotile.search.backends.command import parse_command
from autotile.search.spaces import with_bytes_per_element
from autotile.search.tuning.ranged import tune_range
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.studies import Progress, TuneResult, run_study
from autotile.store import Database, Key, Store, open_for_writing
from autotile.triton import hosts
from autotile.triton.backend import Triton


@dataclass(frozen=True)
class Failure:
    error: str


Outcome = TuneResult | Failure


def quietly(workload: Workload, planned: int, done: int) -> None:
    """Progress that nobody watches."""


def tune(
    workload: Workload,
    db: Database = None,
    trials: int = 200,
    seed: int = 0,
    sampler: str = "auto",
    verify: bool = True,
    *,
    consumer: str | None = None,
    bytes_per_element: float | None = None,
    backend: str = "native",
    measure: str | Sequence[str] | None = None,
    shortlist: int = Settings.shortlist,
    progress: Progress = quietly,
) -> TuneResult:
    """Find the fastest dims in the workload's space, with at most `trials` candidates.

    Trials already in `db` are not run again. The winner is executed against the reference, and
    then stored unless a faster one is there. With a `consumer`, such as "triton", only dims that
    obey its rules are tried, and whose tiles fit UB at `bytes_per_element`. `backend="akg"` tunes
    for that compiler. With `measure`, that command then times a `shortlist` of candidates on a
    device, and the fastest there wins.
    """
    workload = replace(workload, consumer=consumer or workload.consumer)
    workload = with_bytes_per_element(workload, bytes_per_element)
    settings = Settings(
        trials, seed, sampler, verify, backend=backend, measure=measure, shortlist=shortlist
    )
    return tune_with(workload, db, settings, progress)


def tune_with(
    workload: Workload, db: Database | Store, settings: Settings, progress: Progress = quietly
) -> TuneResult:
    check_backend(workload, settings)
    if workload.is_triton:
        jobs, limit_s = settings.triton_processes, settings.time_limit or hosts.LIMIT_S
        with open_for_writing(db) as store:
            stored = store.trials(Key.of(workload))
            with closing(Triton(workload, stored, jobs, limit_s, settings.verify)) as triton:
                return run_study(triton, store, settings, progress)
    if settings.backend == "akg":
        compiler = Compiler(Installation.of_user(), settings.processes, settings.limit_s)
        with closing(compiler), open_for_writing(db) as store:
            return run_study(Akg(workload, compiler, settings.trials), store, settings, progress)
    native = Native(workload)
    with open_for_writing(db) as store:
        if workload.range:
            return tune_range(native, store, settings, progress)
        modelled = run_study(native, store, settings, progress)
        if settings.measure is None:
            return modelled
        command = parse_command(settings.measure)
        device = Device(native, store.trials(native.key), command, settings.limit_s)
        on_device = replace(settings, trials=settings.shortlist, sampler="auto")
        return run_study(device, store, on_device, progress)


def check_backend(workload: Workload, settings: Settings) -> None:
    """Refuse a workload that the backend cannot take."""
    if workload.is_triton:
        options = {
            "--backend akg": settings.backend == "akg",
            "--for": workload.consumer,
            "--measure": settings.measure,
            "--scheduler": settings.scheduler,
        }
        for option in (option for option, is_given in options.items() if is_given):
            raise InputError(f"{workload.origin}: {option} does not go with a Triton kernel")
        hosts.check(workload)
    if settings.backend == "akg":
        fused_graph(workload)
        if settings.scheduler is None:
            Installation.of_user().require()
    if settings.measure is not None and workload.range:
        raise InputError(f"{workload.origin}: --measure times fixed sizes, and this has `ranges`")


def try_tuning(workload: Workload, store: Store, settings: Settings, progress: Progress) -> Outcome:
    """A store's failure is still raised: it would fail the next workload too."""
    try:
        return tune_with(workload, store, settings, progress)
    except StoreError:
        raise
    except AutotileError as error:
        return Failure(str(error))
