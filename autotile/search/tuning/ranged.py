"""Tune a workload with `ranges`: search a few sizes, then share the range among their best."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from autotile.base.aliases import Document
from autotile.base.ranges import Point, Range, Ranges, points_of, spread
from autotile.compiler.kernels import build
from autotile.compiler.lowering.design import design_for
from autotile.errors import UnsuitableError
from autotile.language.pieces import RangePiece, dims_of
from autotile.language.workloads import Workload
from autotile.search.backends import BoundedBackend, Native
from autotile.search.tuning.dispatch import Finalist, choose_pieces, is_dear_to_time, samples_of
from autotile.search.tuning.results import Progress, TuneResult
from autotile.search.tuning.seeds import open_seeded
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.studies import (
    check_bounds,
    explore,
    fastest_right,
    is_narrowed,
    search_name,
)
from autotile.store import Key, Store, Trial, open_for_writing

MOST_PROBES, LEAST_TRIALS_IN_A_PROBE = 7, 5
MOST_PROBES_OF_EACH = 3
"""Of two sizes."""

LARGE_SPACE = 20_000
"""Listing and bounding more tilings than this takes seconds, so fewer sizes are probed."""

FINALISTS = 4
"""From each probe. The fastest there is often not the one that suits its neighbours. Where
timing is dear, only the fastest is taken, on all cores."""

DISPATCHES = 2
"""Trials of the whole range: the heuristic's pieces, and the chosen ones."""


class _Search(NamedTuple):
    """Of one fixed size."""

    fastest: Sequence[Trial]
    ran: int
    fault: str | None


_SEARCHES = WeakKeyDictionary[Store, dict[Hashable, _Search]]()
"""Kept while a store is open. A model has one operator for several ranges, as in prefill and
decode, and those probe the same sizes."""


def tune_range(
    backend: BoundedBackend, store: Store, settings: Settings, progress: Progress
) -> TuneResult:
    """The study keeps whole dispatches only. The trials at single sizes are not stored."""
    workload, key, sizes = backend.workload, backend.key, backend.workload.ranges
    study, ran = open_seeded(store, key, workload), 0
    start = dims_of([RangePiece(sizes, backend.space.heuristic)]) if is_narrowed(workload) else None
    search = search_name(backend.space, workload, settings)
    fault = None
    if not (chosen := store.searches(study).get(search)):
        finalists, ran, fault = _probe(backend, store, settings, progress)
        chosen = dims_of(choose_pieces(workload, finalists)) if finalists else start

    stored, trials = store.trials(key), list[Trial]()
    kernels = [build(workload, start)]
    kernels.append(kernels[0] if chosen == start else build(workload, chosen))
    for kernel in kernels:
        if not (trial := next((t for t in (*stored, *trials) if t.dims == kernel.dims), None)):
            store.add_trials(study, [trial := Trial(kernel.dims, kernel.time_us)])
            ran += 1
        trials.append(trial)
    store.add_searches(study, {search: trials[1].dims})
    progress(workload, settings.trials, settings.trials)

    earlier = [] if is_narrowed(workload) else stored
    winner = fastest_right(backend, store, study, [*trials, *earlier], settings.verify)
    store.offer_winner(study, winner, trials[0].time_us)
    assert winner.time_us is not None
    kernel = next((k for k in kernels if k.dims == winner.dims), None) or build(
        workload, winner.dims
    )
    return TuneResult(
        dims=kernel.dims,
        time_us=winner.time_us,
        baseline_time_us=trials[0].time_us,
        trials=ran,
        gap=None,
        verified=winner.verified,
        memory=kernel.memory,
        space_size=len(backend.space),
        fault=fault,
    )


def _probe(
    backend: BoundedBackend, store: Store, settings: Settings, progress: Progress
) -> tuple[list[Finalist], int, str | None]:
    """The best dims of a few sizes, the trials spent, and any fault of the bounds."""
    workload, budget = backend.workload, max(settings.trials - DISPATCHES, 0)
    probes = _probes(workload.ranges, budget, is_dear=len(backend.space) > LARGE_SPACE)
    if not probes:
        return [], 0, None
    # Where the budget allows, a search does not depend on how many others there are.
    least = min(budget // len(probes), LEAST_TRIALS_IN_A_PROBE)
    share = replace(settings, trials=max(budget // max(len(probes), MOST_PROBES), least))
    finalists, ran, fault = list[Finalist](), 0, None
    searches, is_dear = _SEARCHES.setdefault(store, {}), is_dear_to_time(workload)

    def report(_: Workload, planned: int, done: int) -> None:
        progress(workload, settings.trials, ran + done)

    for probe in probes:
        fixed = workload.at(**probe)
        narrowing = repr(fixed.space), fixed.consumer, fixed.bytes_per_element
        name = Key.of(fixed), *narrowing, share.trials, share.seed, share.sampler
        if name not in searches:
            searches[name] = _search(_backend_at(fixed), share, report)
        for trial in searches[name].fastest[: 1 if is_dear else FINALISTS]:
            variants = _ranged(backend, trial.dims)[is_dear:]
            finalists += [Finalist(dims, probe, trial.time_us or 0) for dims in variants]
        ran, fault = ran + searches[name].ran, fault or searches[name].fault
    return finalists, ran, fault


def _search(backend: Native, settings: Settings, progress: Progress) -> _Search:
    with open_for_writing(":memory:") as scratch:
        study = scratch.open_study(backend.key, backend.workload)
        tried, ran = explore(backend, scratch, study, settings, progress)
    timed = (trial for trial in tried.values() if trial.time_us)
    fastest = sorted(timed, key=lambda trial: trial.time_us or 0)[:FINALISTS]
    return _Search(fastest, ran, check_bounds(backend, tried))


def _probes(ranges: Ranges, budget: int, is_dear: bool) -> list[Point]:
    """Evenly on a logarithmic scale, from the top. A size of 1 would have no knob."""
    count = min(max(budget // LEAST_TRIALS_IN_A_PROBE, 1), budget)
    if len(ranges) > 1:
        count = min(math.isqrt(count), MOST_PROBES_OF_EACH)
        grid = ([n for n in along if n > 1] or along for along in samples_of(ranges))
        return points_of(ranges, [spread(along, count) for along in grid])
    sizes = _rungs(ranges[0], 8 if is_dear else 4)
    return points_of(ranges, [spread(sizes, min(count, MOST_PROBES))])


def _rungs(size: Range, ratio: int) -> list[int]:
    """Its top, and the sizes of a ladder that is the same for every range. A range that holds too
    little of that takes its own."""
    ladder = {4 * ratio**n for n in range(size.most.bit_length())}
    rungs = [n for n in size.sizes if n in ladder or n == size.most]
    own = sorted(spread([n for n in size.sizes if n > 1] or [1], MOST_PROBES_OF_EACH))
    return max(rungs, own, key=len)


def _backend_at(fixed: Workload) -> Native:
    """A size that would need padding for the consumer still shows which tilings are good."""
    try:
        return Native(fixed)
    except UnsuitableError:
        return Native(replace(fixed, consumer=None))


def _ranged(backend: BoundedBackend, found: Mapping[str, int]) -> list[Document]:
    """A probe's dims, and the same on all cores: a block without a tile is not launched."""
    design = design_for(backend.workload)
    known = {knob: value for knob, value in found.items() if knob in design.knobs.names}
    variants = [known, known | {"blocks": max(known["blocks"], design.knobs.cores)}]
    return list(map(backend.space.nearest, variants)) if is_narrowed(backend.workload) else variants
