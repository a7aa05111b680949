"""Tune a workload with `ranges` for a compiler that takes one size at a time.

Nothing says that dims which are right at one size are right at the next, so each piece is executed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache
from itertools import pairwise
from statistics import geometric_mean

from autotile.base import fields
from autotile.base.aliases import Dims
from autotile.errors import AutotileError, DimsError, VerificationError
from autotile.language.pieces import RangePiece, dims_at, dims_of, read_pieces
from autotile.language.workloads import Workload
from autotile.search.backends import Backend, GuidedBackend
from autotile.search.toolchains import toolchain_of
from autotile.search.tuning.dispatch import Option, cheapest_cover
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.studies import Progress, TuneResult, explore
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
        return TuneResult(**finished | {"trials": 0, "notes": tuple(finished["notes"])})
    with _Sizes(workload, settings) as sizes:
        if settings.verify and (former := store.winner(key)) and former.verified == "off":
            try:
                for piece in read_pieces(sizes.range, former.dims):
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
        assert workload.range
        self.range, self._workload, self._settings = workload.range, workload, settings
        self._at: Callable[[int, bool], Backend] = cache(self._opened)
        self._notes: list[str] = []

    def tuned(self, progress: Progress) -> TuneResult:
        size = self.range
        finalists, ran = self._finalists(progress)
        # Sizes between the powers of two count too: they have tails, and uneven rounds.
        odd = ((low + high) // 2 | 1 for low, high in pairwise(size.sizes))
        sizes = sorted({*size.sizes, *(one for one in odd if one <= size.most)})
        times = {n: self._times(n, finalists) for n in sizes}
        options = [
            Option(dims, {n: time_us for n in sizes if (time_us := times[n][number])})
            for number, dims in enumerate(finalists)
        ]
        pieces, verified = self._right_cover(sizes, options)
        dims, largest = dims_of(pieces), self._at(size.most, False)
        chosen = [self._times(n, [dims_at(dims, n)])[0] for n in size.sizes]
        todays = [self._times(n, [self._at(n, False).space.heuristic])[0] for n in size.sizes]
        return TuneResult(
            dims=dims,
            time_us=geometric_mean(filter(None, chosen)),
            baseline_time_us=geometric_mean(filter(None, todays)) if all(todays) else None,
            trials=ran,
            gap=None,
            verified=verified,
            memory=largest.memory(dims_at(dims, size.most)),
            space_size=len(largest.space),
            backend=largest.key.backend,
            notes=(*largest.notes(dims_at(dims, size.most)), *self._notes[:3]),
        )

    def verified(self, piece: RangePiece) -> Verified:
        """At its ends, and at an odd size between them."""
        least, most = piece.sizes.least, piece.sizes.most
        extents = []
        for size in dict.fromkeys([min((least + most) // 2 | 1, most), most, least]):
            backend, place = self._at(size, False), f"at {self.range} = {size}"
            try:
                if rejection := backend.score(piece.dims or {}).rejection:
                    raise VerificationError(rejection)
                extents.append(backend.verify(piece.dims or {}))
            except (VerificationError, DimsError) as error:
                raise VerificationError(f"{place}: {error}") from None
            except AutotileError as error:
                raise AutotileError(f"{place}: {error}") from None
        return min(extents, key=_WEAKEST_FIRST.index)

    def _opened(self, size: int, verifies: bool) -> Backend:
        settings, fixed = self._settings, self._workload.at(**{self.range.name: size})
        with fields.at(f"at {self.range} = {size}"):
            return self.enter_context(
                toolchain_of(fixed).open(
                    fixed, settings.trials, settings.jobs, settings.time_limit, verifies
                )
            )

    def _finalists(self, progress: Progress) -> tuple[list[Dims], int]:
        """Today's and the fastest dims at a few sizes, and the trials that this took."""
        settings, sizes, ran = self._settings, self.range.sizes, 0
        count = min(MOST_SEARCHED, len(sizes), max(settings.trials // LEAST_TRIALS_AT_A_SIZE, 1))
        finalists: list[Dims] = []

        def report(_: Workload, planned: int, done: int) -> None:
            progress(self._workload, settings.trials, ran + done)

        with open_for_writing(":memory:") as scratch:
            for number in range(count):
                size = sizes[-1 - round(number * (len(sizes) - 1) / count)]
                backend = self._at(size, settings.verify)
                study = scratch.open_study(backend.key, backend.workload)
                share = replace(settings, trials=(settings.trials - ran) // (count - number))
                tried, new = explore(backend, scratch, study, share, report)
                right = (one for one in tried.values() if one.time_us and not one.rejection)
                fastest = sorted(right, key=lambda one: one.time_us or 0)[:FINALISTS_OF_A_SIZE]
                finalists += [backend.space.heuristic, *(one.dims for one in fastest)]
                ran += new
        progress(self._workload, settings.trials, settings.trials)
        knobs = self._at(sizes[-1], False).space.knobs
        whole = [{k: dims[k] for k in knobs} for dims in finalists if dims.keys() == {*knobs}]
        return list({canonical_json(dims): dims for dims in whole}.values()), ran

    def _times(self, size: int, candidates: Sequence[Dims]) -> list[float | None]:
        backend = self._at(size, False)
        if isinstance(backend, GuidedBackend):
            backend.prepare(candidates)
        return [backend.score(dims).time_us for dims in candidates]

    def _right_cover(
        self, sizes: Sequence[int], options: Sequence[Option]
    ) -> tuple[list[RangePiece], Verified]:
        """Dims that are wrong at any size are given up for all."""
        while pieces := [*self._pieces(cheapest_cover(sizes, options))]:
            if not self._settings.verify:
                return pieces, "off"
            extents = []
            try:
                for piece in pieces:
                    extents.append(self.verified(piece))
                return pieces, min(extents, key=_WEAKEST_FIRST.index)
            except VerificationError as error:
                wrong = pieces[len(extents)].dims or {}
                spelt = " ".join(f"{knob}={value}" for knob, value in wrong.items())
                self._notes.append(f"{spelt} is rejected {error}")
                options = [option for option in options if option.dims != wrong]
        reasons = "".join(f"; {note}" for note in self._notes[:1])
        raise VerificationError(
            f"the dims that were tried do not serve all of {self.range}{reasons}"
        )

    def _pieces(
        self, cover: Sequence[tuple[int, Mapping[str, int] | None]]
    ) -> Iterator[RangePiece]:
        least = self.range.least
        for most, dims in cover:
            yield RangePiece(replace(self.range, least=least, most=most), dims)
            least = most + 1
