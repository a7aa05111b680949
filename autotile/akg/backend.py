"""A trial hands dims to the real AKG, and times the CCE that comes back."""

import json
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from autotile.akg.compiler import AkgCompiler, Compiled
from autotile.akg.graphs import fused_graph
from autotile.akg.installation import Installation
from autotile.akg.loops import read_loops, read_peelings
from autotile.akg.repository import Graph, look_up
from autotile.akg.space import AkgSpace, Candidate
from autotile.akg.tilings import TimedTiling, loop_tilings, own_tiling, peeled_tilings
from autotile.akg.verification import verify_foreign_quickly
from autotile.base.aliases import Dims, Floats
from autotile.errors import InputError, VerificationError
from autotile.language.workloads import Workload
from autotile.machine.foreign import ForeignKernel, read_cce
from autotile.search.backends.backend import GuidedBackend, Timer
from autotile.search.backends.surrogate import most_promising
from autotile.store import Key, Trial, Verified
from autotile.store.records import canonical_json

# AKG's build attributes that changed a kernel's time on its own sample graphs.
FUSION_SWITCHES = ({"enable_auto_inline": 1}, {"pragma_disable_loop_fusion": 1})
ORDER_SWITCHES = ({"pragma_keep_outer_band_order": 1}, {"pragma_sink_last_axis": 0})
"""Each of these four gives other loops. All but the first matter where cores stand idle."""
CODE_SWITCHES: tuple[Dims, ...] = ({}, {"enable_quadruple_buffer": 1})

ROUND = 3
"""Trials chosen together, to run side by side. It is fixed, so that no winner depends on --jobs."""

LIMIT_S = 120.0
"""For one run of AKG, unless the user sets another."""

PATIENCE, GAIN = 24, 1.01
"""The search ends once that many trials in a row have not gained that much."""


class Akg(GuidedBackend):
    """The backend that compiles with AKG. It surveys only the schedules that `trials` leaves room
    to try."""

    space: AkgSpace

    def __init__(self, workload: Workload, compiler: AkgCompiler, trials: int) -> None:
        self.workload, self.key = workload, Key.of(workload, "akg")
        self._graph, self._compiler = fused_graph(workload), compiler
        self._answers: dict[str, Future[Compiled]] = {}
        self._trials: dict[str, Trial] = {}
        shipped = _shipped(self._graph, compiler)
        self._shipped = shipped
        self._reschedules: list[Dims] = []
        if "buffer_stitch" in self._graph:
            # AKG has no tiler for the pieces of such a graph. It takes them from its table.
            self.space = AkgSpace([Candidate(shipped, shipped), *self._peelings()])
        else:
            self._reschedules = self._switches_worth_trying()[: max(trials - ROUND - 1, 0)]
            self.prepare(self._reschedules)
            schedules = enumerate([{}, *self._reschedules])
            tilings = (candidate for pair in schedules for candidate in self._schedule(*pair))
            self.space = AkgSpace([*tilings, Candidate(shipped, shipped)])

    @classmethod
    @contextmanager
    def timer(cls) -> Iterator[Timer | None]:
        if not (installation := Installation.of_user()).exists:
            yield None
            return
        with closing(AkgCompiler(installation, 1, LIMIT_S)) as compiler:
            yield partial(_timed, compiler)

    def rounds(self, times: Floats) -> Iterator[list[int]]:
        space = self.space
        plain = np.where(space.schedules == 0, space.estimates, math.inf)
        yield [space.index(self._shipped), *most_promising(space.places, plain, times, ROUND - 1)]
        yield list(map(space.index, self._reschedules))
        record, since = math.inf, 0
        while since < PATIENCE:
            estimates = np.where(self._cannot_fit(times), math.inf, space.estimates)
            if not (rows := most_promising(space.places, estimates, times, ROUND)):
                return
            yield rows
            best = float(np.nanmin(times))
            record, since = (best, 0) if best * GAIN < record else (record, since + len(rows))

    def prepare(self, candidates: Sequence[Dims]) -> None:
        for dims in candidates:
            if (key := canonical_json(dims)) not in self._answers:
                self._answers[key] = self._compiler.start(self._graph, dims)

    def score(self, dims: Dims) -> Trial:
        if (key := canonical_json(dims)) not in self._trials:
            try:
                self._trials[key] = Trial(dims, self.kernel(dims).time_us)
            except InputError as error:
                self._trials[key] = Trial(dims, rejection=str(error))
        return self._trials[key]

    def verify(self, dims: Dims) -> Verified:
        return verify_foreign_quickly(self.workload, self.kernel(dims).program)

    def memory(self, dims: Dims) -> dict[str, int]:
        return {}  # AKG's source says where each buffer starts, but not how long it is

    def kernel(self, dims: Dims) -> ForeignKernel:
        return _kernel(self.workload, self._compiled(dims))

    def _compiled(self, dims: Dims) -> Compiled:
        self.prepare([dims])
        return self._answers[canonical_json(dims)].result()

    def _switches_worth_trying(self) -> list[Dims]:
        own = self._compiled({})
        if any(loop.cube_role for loop in read_loops(own.survey)):
            return []
        fusions = FUSION_SWITCHES if len(self._graph["op_desc"]) > 1 else ()
        has_idle_cores = own.blocks <= self.workload.target.cores // 2
        return [*fusions, *ORDER_SWITCHES] if has_idle_cores else [*fusions[:1]]

    def _schedule(self, number: int, switches: Dims) -> Iterator[Candidate]:
        """The tiler's choice under these switches, and the other tilings of the same loops."""
        compiled, time_us = self._compiled(switches), self.score(switches).time_us
        loops = read_loops(compiled.survey, _tensor_sizes(self._graph))
        if not loops or (switches and time_us and not self._is_worth_tiling(switches, time_us)):
            yield Candidate(switches, switches)
            return
        own = own_tiling(self.workload, loops)
        # Where the tiler failed, the plain schedule lends its scale, less a margin for the doubt.
        scale = time_us or 2 * (self.score({}).time_us or own.cycles)
        yield _candidate(own, switches, number, scale / own.cycles, tiled_by_akg=True)
        for tiling in loop_tilings(self.workload, loops):
            for code in CODE_SWITCHES:
                if code or tiling.dims != own.dims:
                    yield _candidate(tiling, {**switches, **code}, number, scale / own.cycles)

    def _is_worth_tiling(self, switches: Dims, time_us: float) -> bool:
        """A switch may change nothing. It may also be fast because it breaks the kernel, and
        would then draw all the remaining trials."""
        if self._compiled(switches).source == self._compiled({}).source:
            return False
        try:
            if time_us < (self.score({}).time_us or math.inf):
                self.verify(switches)
        except VerificationError:
            return False
        return True

    def _peelings(self) -> Iterator[Candidate]:
        yield Candidate({}, {})
        for tiling in peeled_tilings(self.workload, read_peelings(self._compiled({}).survey)):
            for code in CODE_SWITCHES:
                yield _candidate(tiling, code, 0, 1 / self.workload.target.clock_mhz)

    def _cannot_fit(self, times: Floats) -> NDArray[np.bool_]:
        """The untried tiles that are as large as one that failed, where none that large passed."""
        space, ruled_out = self.space, np.zeros(len(times), bool)
        for schedule in np.unique(space.schedules):
            own = space.schedules == schedule
            passed = space.volumes[own & np.isfinite(times)].max(initial=0)
            failed = space.volumes[own & np.isinf(times) & (space.volumes > passed)]
            if len(failed):
                ruled_out |= own & (space.volumes >= failed.min())
        return ruled_out & np.isnan(times)


def _shipped(graph: Graph, compiler: AkgCompiler) -> Dims:
    return look_up(graph, json.loads(compiler.installation.repository.read_bytes()))


def _kernel(workload: Workload, compiled: Compiled) -> ForeignKernel:
    if compiled.failure:
        raise InputError(compiled.failure)
    try:
        return read_cce(compiled.source, workload.target, compiled.blocks, cache=workload.cache)
    except InputError as error:
        raise InputError(f"AKG's kernel cannot be timed: {error}") from error


def _timed(compiler: AkgCompiler, workload: Workload, dims: Dims | None) -> Trial:
    try:
        graph = fused_graph(workload)
        if dims is None:
            dims = _shipped(graph, compiler) if "buffer_stitch" in graph else {}
        return Trial(dims, _kernel(workload, compiler.start(graph, dims).result()).time_us)
    except InputError as error:
        return Trial(dims or {}, rejection=str(error))


def _tensor_sizes(graph: Graph) -> set[int]:
    inputs = (group[0] for group in graph.get("input_desc") or ())
    results = (tensor for operation in graph["op_desc"] for tensor in operation["output_desc"])
    return {math.prod(tensor["shape"]) for tensor in (*inputs, *results)}


def _candidate(
    tiling: TimedTiling,
    switches: Dims,
    schedule: int,
    us_per_cycle: float,
    tiled_by_akg: bool = False,
) -> Candidate:
    tiles = {**tiling.dims, **switches}
    dims, estimate_us = switches if tiled_by_akg else tiles, tiling.cycles * us_per_cycle
    return Candidate(dims, tiles, schedule, estimate_us, tiling.volume, tiling.ragged)
