"""A trial runs the user's function with other block sizes, and times what it launches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter, methodcaller

from autotile.base.aliases import Dims, Document, Floats
from autotile.errors import AutotileError, CapacityError, VerificationError
from autotile.language.pieces import assigned, dims_of, read_pieces
from autotile.language.workloads import Workload
from autotile.search.backends.backend import GuidedBackend
from autotile.store import Key, Store, Trial, Verified
from autotile.store.records import canonical_json
from autotile.triton import tasks
from autotile.triton.failures import CompilerCrashError, KernelBugError, UserCodeError
from autotile.triton.hosts import Hosts
from autotile.triton.kernels import survey_of
from autotile.triton.knobs import MULTIBUFFER
from autotile.triton.search import ROUND, Search
from autotile.triton.space import TritonSpace

WORTH_VERIFYING = 1.05
"""A kernel may be fast because it leaves work out, and would then draw all the remaining trials.
So the search verifies a round's best, if it gains this much on the fastest that is right."""

_FAULT = "please report this fault of autotile"


class Triton(GuidedBackend):
    space: TritonSpace
    runners_up, least_gain = 2, 1.005

    def __init__(self, workload: Workload, jobs: int, limit_s: float, verifies: bool) -> None:
        self.workload, self.key = workload, Key.of(workload)
        self._hosts, self._verifies = Hosts(workload, limit_s), verifies
        self.space = TritonSpace(workload, survey_of(workload, self._hosts), with_baseline=True)
        self._trials: dict[int, Trial] = {}
        self._jobs = min(jobs, ROUND)
        self._threads = ThreadPoolExecutor(self._jobs)
        self._answers: dict[str, Future[tasks.Timed]] = {}
        self._verdicts: dict[str, Trial] = {}
        self._round: Sequence[Dims] = []

    @classmethod
    def completed(cls, workload: Workload, dims: Dims) -> Dims:
        """Only the user's code knows its knobs. The store keeps no order, so this gives one."""
        if workload.ranges:
            pieces = read_pieces(workload.ranges, dims)
            return dims_of(
                one._replace(dims=cls._ordered(workload, one.dims or {})) for one in pieces
            )
        return cls._ordered(workload, dims)

    @staticmethod
    def _ordered(workload: Workload, dims: Dims) -> Dims:
        order = [*workload.space, *workload.attrs, *dims]
        return {k: dims[k] for k in sorted(dims, key=lambda k: (k == MULTIBUFFER, order.index(k)))}

    def resume(self, store: Store) -> None:
        stored = store.trials(self.key)
        self._trials = {self.space.index(one.dims): one for one in stored if one.dims in self.space}

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._hosts.interrupt()

    def rounds(self, times: Floats) -> Iterator[list[int]]:
        return Search(self.space, self._trials).rounds(times)

    def prepare(self, candidates: Sequence[Dims]) -> None:
        for dims in candidates:
            self._answer(dims)
        if candidates and not self._round:  # the other processes start during the first trial
            for _ in range(self._jobs - len(candidates)):
                self._threads.submit(self._hosts.run, attrgetter("survey"))
        self._round = candidates or self._round

    def score(self, dims: Dims) -> Trial:
        """Today's values may overflow, or crash this compiler. If they fail in any other way, so
        would all, and that is raised."""
        answer = self._answer(dims)
        error = answer.exception()
        is_of_dims = isinstance(error, CapacityError | CompilerCrashError)
        if error and (is_of_dims or dims != self.space.baseline):
            is_refusal = isinstance(error, AutotileError)
            trial = Trial(dims, rejection=str(error) if is_refusal else f"{_FAULT}: {error!r}")
        else:
            trial = Trial(dims, answer.result().time_us)
            if self._verifies and self._leads(dims):
                trial = self._verdict(dims)
        if dims in self.space:  # another size's dims need not be
            self._trials[self.space.index(dims)] = trial
        return trial

    def verify(self, dims: Dims) -> Verified:
        if (verdict := self._verdict(dims)).rejection:
            raise VerificationError(verdict.rejection)
        return verdict.verified

    def memory(self, dims: Dims) -> dict[str, int]:
        return self._answer(dims).result().memory

    def tile_knobs(self) -> Sequence[str]:
        return [knob for knob in self.space.knobs if knob != MULTIBUFFER]

    def request(self, dims: Dims) -> Document:
        recording = self._hosts.run(methodcaller("record", dict(dims)))
        return {
            "workload": self.workload.to_dict(),
            "dims": dict(dims),
            "source": recording.source,
            "launches": [
                {"name": one.name, "grid": one.grid, "blocks": math.prod(one.grid)}
                for one in recording.launches
            ],
        }

    def notes(self, dims: Dims) -> tuple[str, ...]:
        return (*self._answer(dims).result().notes, *self._findings())

    def _answer(self, dims: Dims) -> Future[tasks.Timed]:
        if (key := canonical_json(dims)) not in self._answers:
            self._answers[key] = self._threads.submit(
                self._hosts.run, partial(tasks.timed, dict(dims))
            )
        return self._answers[key]

    def _time_of(self, dims: Dims) -> float:
        answer = self._answer(dims)
        return math.inf if answer.exception() else answer.result().time_us

    def _leads(self, dims: Dims) -> bool:
        """Whether it gains enough, and every faster one of its round is wrong."""
        time_us = self._time_of(dims)
        trusted = (
            one.time_us
            for one in self._trials.values()
            if one.verified != "off"
            or one.dims == self.space.baseline
            or canonical_json(one.dims) in self._verdicts
            if one.time_us and not one.rejection
        )
        if dims == self.space.baseline or time_us * WORTH_VERIFYING > min(
            trusted, default=math.inf
        ):
            return False
        rivals = [other for other in self._round if self._time_of(other) < time_us]
        return all(self._verdict(other).rejection for other in sorted(rivals, key=self._time_of))

    def _verdict(self, dims: Dims) -> Trial:
        if (key := canonical_json(dims)) not in self._verdicts:
            task, trial = (
                partial(tasks.verified, dict(dims), self._reference),
                Trial(dims, self._time_of(dims)),
            )
            try:
                trial = replace(trial, verified=self._hosts.run(task, is_limited=False))
            except (VerificationError, UserCodeError) as error:
                trial = replace(trial, verified="failed", rejection=str(error))
            self._verdicts[key] = trial
        return self._verdicts[key]

    @cached_property
    def _reference(self) -> dict[str, int]:
        """Today's values; or, if they do not compile, the first smaller ones that do."""
        space = self.space
        for dims in [space.baseline, *space.configs, *_halvings(space.baseline)]:
            if self._time_of(dims) < math.inf:
                return dict(dims)
        raise KernelBugError(
            f"today's values do not compile, nor do smaller ones, so there is no result to hold "
            f"others against: {self._answer(space.baseline).exception()}"
        )

    def _findings(self) -> Iterator[str]:
        space = self.space
        today = self._trials.get(space.index(space.baseline))
        if today and today.time_us is None:
            yield f"today's values fail: {self._in_full(space.baseline) or today.rejection}"
            if self._verifies:
                yield f"the result was held against that of {assigned(self._reference)}"
        elif self._verifies:
            yield from self._hosts.run(partial(tasks.unwritten, dict(space.baseline)))
        configs = [self._trials.get(space.index(dims)) for dims in space.configs]
        if times := [one.time_us for one in configs if one and one.time_us and not one.rejection]:
            yield (
                f"today's values are the first config of triton.autotune; the fastest of the "
                f"{len(times)} that were timed takes {min(times):.2f} us"
            )
        known = {canonical_json(one.dims): one for one in self._trials.values()} | self._verdicts
        wrong = [one for one in known.values() if one.verified == "failed"]
        wrong.sort(key=lambda one: one.time_us or math.inf)
        broken = [one for one in self._trials.values() if self._broke_users_code(one.dims)]
        for trial in (*wrong[:3], *broken[:3]):
            yield f"{assigned(trial.dims)} is rejected: {trial.rejection}"

    def _broke_users_code(self, dims: Dims) -> bool:
        """In this run. Unlike an overflow, that may be a fault which the user wants to mend."""
        answer = self._answers.get(canonical_json(dims))
        return bool(answer and answer.done() and isinstance(answer.exception(), UserCodeError))

    def _in_full(self, dims: Dims) -> str | None:
        """An overflow, with its largest buffers."""
        if isinstance(self._answer(dims).exception(), CapacityError):
            try:
                self._hosts.run(partial(tasks.timed, dict(dims)), lists_buffers=True)
            except AutotileError as error:
                return str(error)
        return None


def _halvings(dims: Dims) -> Iterator[Dims]:
    for _ in range(6):
        largest = max(dims, key=dims.__getitem__)
        if dims[largest] > 1:
            yield (dims := {**dims, largest: dims[largest] // 2})
