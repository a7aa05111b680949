"""Tune a workload with `ranges` for a compiler that takes one size at a time.

Nothing says that dims which are right at one size are right at the next, so each piece is executed.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache
from itertools import product
from statistics import geometric_mean

from autotile.base import fields
from autotile.base.aliases import Dims
from autotile.base.ranges import Point, points_of, spelt, spread
from autotile.errors import AutotileError, DimsError, VerificationError
from autotile.language.pieces import RangePiece, dims_of, piece_at, read_pieces
from autotile.language.workloads import Workload
from autotile.search.backends import Backend, GuidedBackend
from autotile.search.toolchains import toolchain_of
from autotile.search.tuning.dispatch import (
    Option,
    Sample,
    cheapest_cover,
    pieces_of,
    samples_of,
)
from autotile.search.tuning.results import Progress, TuneResult
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.studies import explore
from autotile.store import Key, Store, Trial, Verified, open_for_writing
from autotile.store.records import canonical_json, digest

MOST_SEARCHED, LEAST_TRIALS_AT_A_SIZE = 4, 6
FINALISTS_OF_A_SIZE = 3

_WEAKEST_FIRST: tuple[Verified, ...] = ("off", "sampled", "full")


def tune_sizewise(
    workload: Workload, store: Store, settings: Settings, progress: Progress
) -> TuneResult:
    """The study keeps whole dispatches only. The trials at single sizes are not stored."""
    key = Key.of(workload)
    study = store.open_study(key, workload)
    steering = settings.trials, settings.seed, settings.sampler, settings.verify
    search = digest([workload.to_dict().get("space"), *steering])
    if (finished := store.searches(study).get(search)) and not settings.retry:
        return replace(TuneResult(**finished), trials=0, notes=tuple(finished["notes"]))
    with _Sizes(workload, settings) as sizes:
        if settings.verify and (former := store.winner(key)) and former.verified == "off":
            try:
                for piece in read_pieces(workload.ranges, former.dims):
                    sizes.verified(piece)
            except VerificationError as error:
                store.refute(study, former.dims, str(error))
        result = sizes.tuned(progress)
    winner = Trial(result.dims, result.time_us, verified=result.verified)
    store.offer_winner(study, winner, result.baseline_time_us)
    store.add_searches(study, {search: asdict(result)})
    return result


class _Sizes(ExitStack):
    """A backend for each size that is asked for."""

    def __init__(self, workload: Workload, settings: Settings) -> None:
        super().__init__()
        self._ranges, self._workload, self._settings = workload.ranges, workload, settings
        self._largest = tuple(size.most for size in self._ranges)
        self._at: Callable[[Sample, bool], Backend] = cache(self._opened)
        self._notes: list[str] = []

    def tuned(self, progress: Progress) -> TuneResult:
        finalists, ran = self._finalists(progress)
        pieces, verified = self._right_cover(finalists)
        dims, chosen, todays = dims_of(pieces), [], []
        for point in points_of(self._ranges):
            backend = self._at(tuple(point.values()), False)
            chosen.append(backend.score(piece_at(self._ranges, dims, point).dims or {}).time_us)
            todays.append(backend.score(backend.space.heuristic).time_us)
        largest, last = self._at(self._largest, False), pieces[-1].dims or {}
        return TuneResult(
            dims=dims,
            time_us=geometric_mean(filter(None, chosen)),
            baseline_time_us=geometric_mean(filter(None, todays)) if all(todays) else None,
            trials=ran,
            gap=None,
            verified=verified,
            memory=largest.memory(last),
            space_size=len(largest.space),
            backend=largest.key.backend,
            notes=(*largest.notes(last), *self._notes[:3]),
        )

    def verified(self, piece: RangePiece) -> Verified:
        """At its ends, and at an odd size between them."""
        odd = tuple(min((one.least + one.most) // 2 | 1, one.most) for one in piece.sizes)
        extents = []
        for sample in dict.fromkeys([odd, *product(*((x.most, x.least) for x in piece.sizes))]):
            backend, place = self._at(sample, False), f"at {spelt(self._point(sample))}"
            try:
                if rejection := backend.score(piece.dims or {}).rejection:
                    raise VerificationError(rejection)
                extents.append(backend.verify(piece.dims or {}))
            except (VerificationError, DimsError) as error:
                raise VerificationError(f"{place}: {error}") from None
            except AutotileError as error:
                raise AutotileError(f"{place}: {error}") from None
        return min(extents, key=_WEAKEST_FIRST.index)

    def _point(self, sample: Sample) -> Point:
        return {size.name: value for size, value in zip(self._ranges, sample, strict=True)}

    def _opened(self, sample: Sample, verifies: bool) -> Backend:
        settings, point = self._settings, self._point(sample)
        with fields.at(f"at {spelt(point)}"):
            fixed = self._workload.at(**point)
            return self.enter_context(
                toolchain_of(fixed).open(
                    fixed, settings.trials, settings.jobs, settings.time_limit, verifies
                )
            )

    def _finalists(self, progress: Progress) -> tuple[list[Dims], int]:
        """Today's and the fastest dims at a few sizes, and the trials that this took."""
        settings, ran, finalists = self._settings, 0, list[Dims]()
        count = min(MOST_SEARCHED, max(settings.trials // LEAST_TRIALS_AT_A_SIZE, 1))
        along = (spread(size.sizes, max(count // len(self._ranges), 1)) for size in self._ranges)
        probes = list(product(*along))

        def report(_: Workload, planned: int, done: int) -> None:
            progress(self._workload, settings.trials, ran + done)

        with open_for_writing(":memory:") as scratch:
            for number, probe in enumerate(probes):
                backend = self._at(probe, settings.verify)
                study = scratch.open_study(backend.key, backend.workload)
                share = replace(settings, trials=(settings.trials - ran) // (len(probes) - number))
                tried, new = explore(backend, scratch, study, share, report)
                right = (one for one in tried.values() if one.time_us and not one.rejection)
                fastest = sorted(right, key=lambda one: one.time_us or 0)[:FINALISTS_OF_A_SIZE]
                finalists += [backend.space.heuristic, *(one.dims for one in fastest)]
                ran += new
        progress(self._workload, settings.trials, settings.trials)
        knobs = self._at(self._largest, False).space.knobs
        whole = [{k: dims[k] for k in knobs} for dims in finalists if dims.keys() == {*knobs}]
        return list({canonical_json(dims): dims for dims in whole}.values()), ran

    def _times(self, sample: Sample, candidates: Sequence[Dims]) -> list[float | None]:
        backend = self._at(sample, False)
        if isinstance(backend, GuidedBackend):
            backend.prepare(candidates)
        return [backend.score(dims).time_us for dims in candidates]

    def _right_cover(self, finalists: Sequence[Dims]) -> tuple[list[RangePiece], Verified]:
        """Dims that are wrong at any size are given up for all."""
        grid = samples_of(self._ranges)
        times = {sample: self._times(sample, finalists) for sample in product(*grid)}
        options = [
            Option(dims, {at: time_us for at in times if (time_us := times[at][number])})
            for number, dims in enumerate(finalists)
        ]
        while pieces := pieces_of(self._ranges, cheapest_cover(grid, options)):
            if not self._settings.verify:
                return pieces, "off"
            extents = []
            try:
                for piece in pieces:
                    extents.append(self.verified(piece))
                return pieces, min(extents, key=_WEAKEST_FIRST.index)
            except VerificationError as error:
                wrong = pieces[len(extents)].dims or {}
                values = " ".join(f"{knob}={value}" for knob, value in wrong.items())
                self._notes.append(f"{values} is rejected {error}")
                options = [option for option in options if option.dims != wrong]
        reasons = "".join(f"; {note}" for note in self._notes[:1])
        raise VerificationError(f"at some size, none of the dims that were tried will do{reasons}")
