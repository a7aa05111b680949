"""Which of a workload's winners is served, when some of them are stale."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from autotile.base.backends import BACKENDS
from autotile.errors import DimsError
from autotile.language.workloads import Workload
from autotile.search.toolchains import toolchain_named
from autotile.store import Key, Store, Winner

if TYPE_CHECKING:
    from autotile.search.backends.backend import Backend, Timer


def backend_of(key: Key) -> type[Backend]:
    """One that this release does not know can neither check nor time its dims."""
    from autotile.search.backends.backend import Backend  # today's winners need no backend

    known = toolchain_named(key.backend).backends() if key.backend in BACKENDS else {}
    return known.get(key.timing, Backend)


class Retimer(ExitStack):
    """Brings stale winners up to date, in memory. Each backend's timer is started once."""

    def __init__(self) -> None:
        super().__init__()
        self._timers: dict[type[Backend], Timer | None] = {}

    def ranked(
        self, store: Store, workload: Workload, key: Key, stale: Sequence[Winner]
    ) -> Iterator[Winner]:
        """The measured before the modelled, and among each the faster first. Once today's study
        has tried a stale winner's dims, its own winner stands for both."""
        for today in (key.measured, key):
            current = store.winner(today)
            open_ = (
                winner
                for winner in stale
                if winner.key.timing == today.timing
                and not (current and store.has_tried(today, winner.dims))
            )
            candidates = [current] if current else []
            for renewed in filter(None, (self.renewed(winner, workload) for winner in open_)):
                if not (current and renewed.renewal == "displaced"):
                    candidates.append(renewed)
                if renewed.renewal == "stored_time":  # older times are of yet other kernels
                    break
            yield from sorted(candidates, key=lambda winner: winner.time_us)

    def renewed(self, winner: Winner, workload: Workload) -> Winner | None:
        """What a stale winner is worth for `workload` today. None if its dims are illegal."""
        backend, today = backend_of(winner.key), Key.of(workload, winner.key.backend)
        is_same_code = winner.key.compiler_version == today.compiler_version
        if workload.is_triton:  # its source is in the digest
            is_same_code &= winner.key.workload_digest == today.workload_digest
        verified = winner.verified if is_same_code else "off"
        timer = self._timer(backend)
        if timer and (trial := timer(workload, winner.dims)).time_us:
            baseline = timer(workload, None)
            winner = replace(winner, baseline_time_us=baseline.time_us)
            if baseline.time_us and baseline.time_us < trial.time_us:
                winner = replace(winner, dims=baseline.dims, time_us=baseline.time_us)
                return replace(winner, verified="off", renewal="displaced")
            winner = replace(winner, dims=trial.dims, time_us=trial.time_us)
            return replace(winner, verified=verified, renewal="timed_again")
        # Another's compiler that took these dims before, and is unchanged, may only have timed out.
        if timer and (toolchain_named(today.backend).is_ours or not is_same_code):
            return None
        try:
            dims = backend.completed(workload, winner.dims)
        except DimsError:
            return None
        return replace(winner, dims=dims, verified=verified, renewal="stored_time")

    def _timer(self, backend: type[Backend]) -> Timer | None:
        if backend not in self._timers:
            self._timers[backend] = self.enter_context(backend.timer())
        return self._timers[backend]
