"""Compile a workload with the best dims that are known."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from autotile.compiler.kernels import Kernel
from autotile.compiler.lowering.dims import main_dims
from autotile.errors import DimsError, VerificationError
from autotile.language.workloads import Workload
from autotile.search.serving import Retimer
from autotile.search.toolchains import toolchain_of
from autotile.store import Database, Key, Store, Winner, look_up
from autotile.store.queries import ruling_among
from autotile.store.stale import families_of, stale_among

NEAREST_SHAPES = 16
"""How many tuned shapes are tried, nearest first, before the heuristic."""


def compile(
    workload: Workload,
    db: Database = None,
    dims: Mapping[str, int] | None = None,
    *,
    comments: int = 1,
    dump: Callable[[str, str], None] | None = None,
) -> Kernel:
    """Build the kernel with the given dims, the tuned ones, the nearest shape's or the heuristic's.

    `kernel.dims_from` says which, and `kernel.stale` whether another release chose them. Nothing
    is tuned, and the database is only read. `comments` is the source's comment level, 0 to 3;
    `dump(pass_name, text)` sees the program after each pass.
    """
    compile_with = partial(toolchain_of(workload).builder(), workload, comments=comments)
    if dims is not None:
        return compile_with(dims, "given", dump=dump)
    kernel = look_up(
        db, lambda store: _first_usable(workload, store, compile_with) if store else None
    )
    if kernel is None:
        return compile_with(None, "heuristic", dump=dump)
    if dump:  # built again, to show none of the candidates that were turned down
        compile_with(kernel.dims, kernel.dims_from, dump=dump)
    return kernel


def _first_usable(workload: Workload, store: Store, compile_with: Callable[..., Kernel]) -> Kernel:
    key = Key.of(workload)
    here = store.winners_at(workload, key)
    # One light query spares a new shape those for its own winner and its refuted trials.
    is_known = bool(here) or store.knows_workload(key)
    refuted = cache(lambda: store.refuted(key) if is_known else [])
    for winner, dims_from in _winners(workload, key, store, here, is_known):
        try:
            # Another shape may have other stages.
            dims = main_dims(winner.dims) if dims_from == "nearest" else winner.dims
            kernel = compile_with(dims, dims_from)
        except DimsError:
            continue
        is_todays = winner.key == key and winner.dims == kernel.dims  # a refuted one is deposed
        if not is_todays and any(trial.dims == kernel.dims for trial in refuted()):
            continue
        if winner.renewal == "displaced":
            return replace(kernel, dims_from="heuristic")
        is_measured = dims_from == "tuned" and winner.key.timing == "measured"
        measured_time_us = winner.time_us if is_measured else None
        return replace(kernel, measured_time_us=measured_time_us, stale=bool(winner.renewal))
    kernel = compile_with(None, "heuristic")
    for trial in refuted():
        if trial.dims == kernel.dims:
            raise VerificationError(
                f"{workload.name} has no winner, and its heuristic dims failed verification: "
                f"{trial.rejection}"
            )
    return kernel


def _winners(
    workload: Workload, key: Key, store: Store, here: list[Winner], is_known: bool
) -> Iterator[tuple[Winner, str]]:
    stale, borrows = stale_among(here, workload, key), toolchain_of(workload).borrows_dims
    if not borrows:
        stale = [one for one in stale if one.key.workload_digest == key.workload_digest]
    if stale:
        with Retimer() as retimer:
            yield from ((one, "tuned") for one in retimer.ranked(store, workload, key, stale))
    elif is_known and (winner := ruling_among(here, key) or store.ruling_winner(key)):
        yield winner, "tuned"
    if not borrows:
        return
    families = families_of(store, workload, key)
    for winner in store.nearest_winners(workload, NEAREST_SHAPES, key, families):
        if winner.key[1:] in (key[1:], key.measured[1:]):  # of today's target and versions
            yield winner, "nearest"
            continue
        with Retimer() as retimer:  # no device has timed them on this shape
            if renewed := retimer.renewed(winner.unmeasured, workload):
                yield renewed, "nearest"
