"""Decide whether a kernel computes its workload."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Literal, TypeAlias

from autotile.base.ranges import Point, Ranges, corners_of, spelt
from autotile.compiler.kernels import Kernel, RangedKernel
from autotile.compiler.verification import runs
from autotile.compiler.verification.comparison import compare, merit, tolerance_of
from autotile.compiler.verification.inputs import Inputs, candidates
from autotile.compiler.verification.runs import Planner, Run, SampledRun, WholeRun
from autotile.compiler.verification.scatters import ScatterRun
from autotile.compiler.verification.subjects import Subject
from autotile.compiler.verification.windows import NotNeutral
from autotile.errors import ExecutionError, VerificationError
from autotile.language.pieces import read_pieces
from autotile.language.workloads.values import ConstantValues, Values

Extent: TypeAlias = Literal["full", "sampled", "off"]
"""How much was compared. A wrong kernel is a VerificationError."""

_GOOD_MERIT, _POOR_MERIT = 0.85, 0.3
_RANGED_BUDGETS = 4
"""Once a ranged kernel's samples have taken so many budgets, optional sizes are left out."""


def verify(kernel: Kernel) -> Extent:
    if not isinstance(kernel, RangedKernel):
        return _verify(kernel, "", runs.BUDGET)[0]
    pieces = read_pieces(kernel.workload.ranges, kernel.dims)
    points = [_telling_points(piece.sizes, piece is pieces[0]) for piece in pieces]
    share = min(2 / sum(map(len, points)), 1)
    extents, spent = [list[Extent]() for _ in pieces], list[float]()

    def run(piece: int, point: Point) -> None:
        extent, work = _verify(kernel.at(**point), f" at {spelt(point)}", share * runs.BUDGET)
        extents[piece].append(extent)
        spent.append(work)

    for piece, own in enumerate(points):
        for point in own[:-1]:
            run(piece, point)
    # Even the least sample may exceed its share, so the ends between pieces get what is left.
    for piece, own in reversed(list(enumerate(points))):
        is_needed = own is points[-1] or set(extents[piece]) <= {"off"}
        if is_needed or sum(spent) < _RANGED_BUDGETS * runs.BUDGET:
            run(piece, own[-1])
    if any(set(own) == {"off"} for own in extents):
        return "off"
    return "full" if extents == [["full"] * len(own) for own in points] else "sampled"


def verify_at(kernel: RangedKernel, point: Point) -> Extent:
    return _verify(kernel.at(**point), f" at {spelt(point)}", runs.BUDGET)[0]


def check(subject: Subject, options: Iterable[Run], failure: str) -> Extent:
    """Carries out the first run that can compare anything. `failure` opens the message."""
    timed = {t.name: values for t, values in subject.workload.definition.timed_values.items()}
    given = {**timed, **subject.workload.values}
    # One number hides faults: adding 0 is subtracting it.
    is_uniform = any(
        isinstance(given.get(t.name), ConstantValues) and t.size > 1
        for t in subject.workload.inputs
    )
    try:
        for run in options:
            chosen = [_best_inputs(subject, run, given)]
            if given and (is_uniform or chosen[0][0] < _POOR_MERIT):
                chosen.append(_best_inputs(subject, run, {} if run.is_whole else timed))
            usable = (data for score, data in chosen if data and score)
            with suppress(NotNeutral):
                if judged := [_judge(subject, run, data) for data in usable]:
                    return "full" if all(judged) and run.is_whole else "sampled"
    except (ExecutionError, VerificationError) as error:
        raise VerificationError(f"{failure}: {error}") from error
    return "off"


def subject_of(kernel: Kernel) -> Subject:
    workload, program = kernel.workload, kernel.program
    inputs = dict(zip(program.inputs, workload.inputs, strict=True))
    settled = None if kernel.settled is program else kernel.settled
    return Subject(workload, program, inputs, program.outputs, settled=settled)


def _verify(kernel: Kernel, where: str, budget: float) -> tuple[Extent, float]:
    """Also the work of the samples that were tried."""
    workload, subject, spent = kernel.workload, subject_of(kernel), list[float]()

    def counted(samples: Iterable[SampledRun]) -> Iterator[SampledRun]:
        for run in samples:
            spent.append(run.work)
            yield run

    options: Iterable[Run]
    if any(result.place for result in workload.computation.results):
        options = ScatterRun.options(subject, budget / runs.BUDGET)
    elif (planner := Planner(subject)).fits_whole(2 * budget):
        options = [WholeRun(subject)]
    else:
        options = counted(planner.samples(budget))
    failure = f"{workload.name} on {workload.target.name} is wrong{where} with dims {kernel.dims}"
    return check(subject, options, failure), sum(spent)


def _telling_points(sizes: Ranges, is_first: bool) -> list[Point]:
    """A piece's largest sizes, and odd ones near its least: ends tend to leave no tail, or a tail
    of 1. The first piece also runs at its least."""
    corners = corners_of(sizes)
    odd = {size.name: min(size.least * 7 // 5 + 4 | 1, size.most) for size in sizes}
    points = [*corners[:is_first], odd, corners[-1]]
    return [point for n, point in enumerate(points) if point not in points[:n]]


def _best_inputs(
    subject: Subject, run: Run, given: Mapping[str, Values]
) -> tuple[float, Inputs | None]:
    """The first data that would show a fault well, or else the best, after its merit."""
    best: tuple[float, Inputs | None] = 0, None
    probes = run.probes
    work, spent = sum(probe.work(bounding=True) for probe in probes), 0.0
    for candidate in candidates(subject.workload.computation, given):
        if (inputs := run.prepared(candidate)) and (score := merit(probes, inputs)) > best[0]:
            best = score, inputs
        spent += work
        if best[0] >= _GOOD_MERIT or spent > (runs.BUDGET if best[0] else runs.MOST_WORK):
            break
    return best


def _judge(subject: Subject, run: Run, inputs: Inputs) -> bool:
    """Whether every element that ran was judged."""
    is_complete = True
    for points, got, want in run.outcomes(inputs):
        tolerance = tolerance_of(points.forms.result, keeps_precision=not subject.leniency)
        is_complete &= compare(points, got, want, inputs, tolerance, runs.MOST_WORK / 2)
    return is_complete
