"""Tune one workload, on the backend that the settings ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.stage import Staging
from autotile.errors import AutotileError, DimsError, InputError, StoreError
from autotile.language.workloads import Narrowing, Workload
from autotile.search.backends import BoundedBackend, Device
from autotile.search.backends.command import parse_command
from autotile.search.backends.device import LIMIT_S
from autotile.search.spaces import with_bytes_per_element
from autotile.search.toolchains import toolchain_of
from autotile.search.tuning.conclusions import recall_each, remember
from autotile.search.tuning.results import Progress, TuneResult
from autotile.search.tuning.settings import Settings
from autotile.store import Database, Key, Store, open_for_writing

_OPT_IN = "if your command can start them, say so with --measure-mixed"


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
    measure_mixed: bool = False,
    progress: Progress = quietly,
) -> TuneResult:
    """Find the fastest dims in the workload's space, with at most `trials` candidates.

    Trials already in `db` are not run again. The winner is executed against the reference, and
    then stored unless a faster one is there. With a `consumer`, such as "triton", only dims that
    obey its rules are tried, and whose tiles fit UB at `bytes_per_element`. `backend="akg"` tunes
    for that compiler. With `measure`, that command then times a `shortlist` of candidates on a
    device, and the fastest there wins. It is sent mixed launches only with `measure_mixed`.
    """
    workload = replace(workload, consumer=consumer or workload.consumer)
    workload = with_bytes_per_element(workload, bytes_per_element)
    settings = Settings(
        trials, seed, sampler, verify, backend=backend, measure=measure, shortlist=shortlist
    )
    return tune_with(workload, db, replace(settings, measure_mixed=measure_mixed), progress)


def tune_with(
    workload: Workload, db: Database | Store, settings: Settings, progress: Progress = quietly
) -> TuneResult:
    check_backend(workload, settings)
    (result,) = recall_each([workload], db, settings)
    if result is None:
        return _search(workload, db, settings, progress)
    with open_for_writing(db) as store:  # the study takes the workload's present name
        store.open_study(Key.of(workload), workload)
    return result


def _search(
    workload: Workload, db: Database | Store, settings: Settings, progress: Progress
) -> TuneResult:
    # They import Optuna, which a finished search does without.
    from autotile.search.tuning.ranged import tune_range
    from autotile.search.tuning.sizewise import tune_sizewise
    from autotile.search.tuning.studies import run_study

    if workload.ranges and not toolchain_of(workload).is_ours:
        with open_for_writing(db) as store:
            return tune_sizewise(workload, store, settings, progress)
    notes: tuple[str, ...] = ()
    if unmixed := _unmixed(workload, settings):
        workload, notes = unmixed, (f"kernels with mixed launches were left out; {_OPT_IN}",)
    opened = toolchain_of(workload, settings.backend).open(
        workload, settings.trials, settings.jobs, settings.time_limit, settings.verify
    )
    with opened as backend, open_for_writing(db) as store:
        backend.resume(store)
        if workload.ranges:
            assert isinstance(backend, BoundedBackend)
            modelled = tune_range(backend, store, settings, progress)
        else:
            modelled = run_study(backend, store, settings, progress)
        remember(store, workload, settings, modelled)
        if settings.measure is None:
            return modelled
        command, limit_s = parse_command(settings.measure), settings.time_limit or LIMIT_S
        device = Device(backend, store.trials(backend.key), command, limit_s)
        on_device = replace(settings, trials=settings.shortlist, sampler="auto")
        measured = run_study(device, store, on_device, progress)
        return replace(measured, notes=(*measured.notes, *notes))


def _unmixed(workload: Workload, settings: Settings) -> Workload | None:
    """The workload, narrowed to what the command can launch, if that is not everything."""
    if settings.measure is None or settings.measure_mixed or not toolchain_of(workload).is_ours:
        return None
    design = design_for(workload)
    if not design.has_mixed_launch(Staging()):
        return None
    space = {**workload.space, "units": Narrowing((1,))}
    knobs = design.for_dims({"units": 1}).knobs
    try:
        for name in workload.space:
            knobs.resolve(name)
    except DimsError:
        space = {}
    if not space or 1 not in (workload.space.get("units", space["units"]).values or (1,)):
        raise InputError(f"{workload.origin}: its `space` is of mixed launches; {_OPT_IN}")
    return replace(workload, space=space)


def check_backend(workload: Workload, settings: Settings) -> None:
    """Refuse a workload that the backend cannot take."""
    own, asked = toolchain_of(workload), toolchain_of(workload, settings.backend)
    options = {
        f"--backend {settings.backend}": asked is not own,
        "--for": workload.consumer,
        "--measure": settings.measure,
        "--scheduler": settings.scheduler,
    }
    for toolchain in dict.fromkeys([own, asked]):
        toolchain.check(workload, [option for option, is_given in options.items() if is_given])
    if settings.measure is not None and workload.ranges:
        raise InputError(f"{workload.origin}: --measure times fixed sizes, and this has `ranges`")
    _unmixed(workload, settings)


def try_tuning(workload: Workload, store: Store, settings: Settings, progress: Progress) -> Outcome:
    """A store's failure is still raised: it would fail the next workload too."""
    try:
        return tune_with(workload, store, settings, progress)
    except StoreError:
        raise
    except AutotileError as error:
        return Failure(str(error))
