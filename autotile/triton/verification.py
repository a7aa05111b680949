"""Holds a candidate's results against the kernel's own, under today's values.

It runs in the user's process.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial

import numpy as np

from autotile.base.aliases import Array
from autotile.compiler.verification.comparison import TOLERANCES
from autotile.compiler.verification.runs import BUDGET, MOST_ELEMENTS, MOST_WORK
from autotile.compiler.verification.sampling import Sampler
from autotile.compiler.verification.verify import Extent
from autotile.errors import ExecutionError, VerificationError
from autotile.language.pieces import assigned
from autotile.machine.isa.program import Buffer
from autotile.triton.failures import KernelBugError
from autotile.triton.host.session import Session
from autotile.triton.host.tensors import drawn, usual_values
from autotile.triton.races import loaded
from autotile.triton.recordings import CallResults
from autotile.triton.samples import Elements, ResultBytes, SampledCall

_Dims = tuple[tuple[str, int], ...]

_TOLERANCES = {str(dtype): tolerance for dtype, tolerance in TOLERANCES.items()}
_MOST_TIPPED = 0.02
"""The share of a quantised result that another order of summing may round the other way."""


def verify(candidate: Mapping[str, int], baseline: Mapping[str, int], session: Session) -> Extent:
    """A wrong candidate is a VerificationError, and a baseline that faults is a KernelBugError."""
    todays = tuple(baseline.items())
    reference = _sampled_call(session, todays)
    tried = reference if candidate == baseline else SampledCall(session, candidate)
    if max(reference.work, tried.work) <= MOST_WORK and reference.elements <= MOST_ELEMENTS:
        return _verify_whole(candidate, tried.may_race, todays, session)
    return _verify_sample(tried, reference, todays, session)


def unwritten(dims: Mapping[str, int], session: Session) -> list[str]:
    """Notes on the results that these block sizes store twice, or leave partly as they were. Where
    data decide what is stored, the latter is taken to be meant."""
    with _blaming_the_kernel(todays := tuple(dims.items()), session):
        notes = [
            f"under today's values the kernel races, though with the same bits: {race}"
            for race in _sampled_call(session, todays).overlaps()
        ]
    run = session.dry_run(dims)
    recording = run.recording()
    if any(launch.contents for launch in recording.launches):
        return notes
    sampler = Sampler(recording.steered, session.workload.target)
    read = {tensor for launch in recording.program.launches for tensor in loaded(launch)}
    for buffer in filter(run.is_result, recording.program.outputs):
        argument, stored = session.call.tensors.get(buffer.name), sampler.stored(buffer)
        if not stored or (argument and argument.strides):
            continue
        gaps, size = stored.complement(buffer.size), buffer.dtype.size
        if len(gaps.starts) == 1 and gaps.stops[0] == buffer.size:
            left = f"the last {gaps.size // size:,} elements of {buffer.name} unwritten"
        elif gaps and buffer not in read and not (argument and argument.values):
            first = _element(buffer.name, _shape(session, buffer), gaps.starts[0] // size)
            left = f"{gaps.size // size:,} elements, from {first} on, unwritten"
        else:
            continue
        notes.append(
            f"today's values leave {left}: unless that is meant, it is a bug in the kernel"
        )
    return notes


def _verify_whole(
    candidate: Mapping[str, int], may_race: bool, todays: _Dims, session: Session
) -> Extent:
    inputs, expected = _whole_reference(session, todays)
    if candidate == dict(todays):
        return "full"
    with _blaming_the_candidate():
        actual = _run_whole(session, candidate, inputs, may_race)
    _check_liberties(actual.liberties, expected.liberties)
    if list(actual.arrays) != list(expected.arrays):
        raise VerificationError(f"it writes {[*actual.arrays]}, not {[*expected.arrays]}")
    for name, wanted in expected.arrays.items():
        if (actual.arrays[name].shape, actual.arrays[name].dtype) != (wanted.shape, wanted.dtype):
            raise VerificationError(f"{name} has another shape or dtype than under today's values")
        own, theirs = _elements(actual, name), _elements(expected, name)
        _compare(name, wanted.shape, own, theirs, _tolerance(session, wanted))
    return "full"


def _run_whole(
    session: Session, dims: Mapping[str, int], inputs: Mapping[str, Array], may_race: bool
) -> CallResults:
    results = session.run(dims, inputs)
    if may_race:
        others = session.run(dims, inputs, backwards=True)
        for name, array in results.arrays.items():
            if name in others.arrays and others.arrays[name].shape == array.shape:
                _check_order(
                    session, name, array.shape, *(_elements(x, name) for x in (results, others))
                )
    return results


def _run_part(
    session: Session, call: SampledCall, run: Callable[[bool], dict[str, Elements]]
) -> dict[str, Elements]:
    results = run(False)
    for name, others in run(True).items() if call.may_race else ():
        if np.array_equal(results[name].indices, others.indices):
            _check_order(session, name, _shape(session, call.results[name]), results[name], others)
    return results


def _check_order(
    session: Session, name: str, shape: tuple[int, ...], forwards: Elements, backwards: Elements
) -> None:
    wrong = _differs(backwards.values, forwards.values, _tolerance(session, forwards.values))
    if wrong.any():
        first = _element(name, shape, forwards.indices[wrong.argmax()])
        raise ExecutionError(
            f"its programs race: one loads what another stores, so {first} depends on their order"
        )


def _elements(results: CallResults, name: str) -> Elements:
    values = results.arrays[name].ravel()
    stored = np.resize(results.stored.get(name, False), values.size)
    return Elements(np.arange(values.size), values, stored)


def _verify_sample(
    tried: SampledCall, reference: SampledCall, todays: _Dims, session: Session
) -> Extent:
    if pieces := _comparable_pieces(tried, reference):
        if any(tried.apart_from(reference)):  # it is most likely wrong, as the first pieces show
            _compare_pieces(pieces[:2], tried, reference, todays, session)
        if _compare_pieces(pieces, tried, reference, todays, session) == "sampled":
            return "sampled"
    with _blaming_the_kernel(todays, session):
        _run_part(session, reference, reference.run_outer_blocks)
    with _blaming_the_candidate():
        _run_part(session, tried, tried.run_outer_blocks)
    _check_liberties(tried.liberties, reference.liberties)
    return "off"


def _compare_pieces(
    pieces: Sequence[ResultBytes],
    tried: SampledCall,
    reference: SampledCall,
    todays: _Dims,
    session: Session,
) -> Extent:
    with _blaming_the_kernel(todays, session):
        expected = _run_part(session, reference, partial(reference.run, pieces))
    with _blaming_the_candidate():
        actual = (
            expected
            if tried is reference
            else _run_part(session, tried, partial(tried.run, pieces))
        )
    _check_liberties(tried.liberties, reference.liberties)
    for name, elements in expected.items():
        shape = _shape(session, reference.results[name])
        _compare(name, shape, actual[name], elements, _tolerance(session, elements.values))
    is_telling = any(np.isfinite(one.values[one.stored]).any() for one in expected.values())
    return "sampled" if is_telling else "off"


def _comparable_pieces(tried: SampledCall, reference: SampledCall) -> Sequence[ResultBytes]:
    sizes = [{name: one.size for name, one in call.results.items()} for call in (tried, reference)]
    if sizes[0] != sizes[1] or tried.made_up != reference.made_up:
        return ()
    wanted = tried.pieces(reference)
    tries = (reference.affordable(tried.affordable(wanted, x), x) for x in (BUDGET, MOST_WORK))
    return next(filter(None, tries), ())


@lru_cache(maxsize=1)
def _sampled_call(session: Session, dims: _Dims) -> SampledCall:
    return SampledCall(session, dict(dims))


@lru_cache(maxsize=1)
def _whole_reference(session: Session, todays: _Dims) -> tuple[dict[str, Array], CallResults]:
    inputs = {
        name: drawn(argument, argument.values or usual_values(argument.tensor.dtype))
        for name, argument in session.call.tensors.items()
    }
    with _blaming_the_kernel(todays, session):
        may_race = _sampled_call(session, todays).may_race
        return inputs, _run_whole(session, dict(todays), inputs, may_race)


@contextmanager
def _blaming_the_candidate() -> Iterator[None]:
    try:
        yield
    except ExecutionError as error:
        raise VerificationError(str(error)) from None


@contextmanager
def _blaming_the_kernel(todays: _Dims, session: Session) -> Iterator[None]:
    try:
        yield
    except ExecutionError as error:
        values = assigned(dict(todays))
        unsaid = [
            name
            for name in sorted(session.call.steering - session.call.values.keys())
            if not session.call.tensors[name].tensor.dtype.is_float
        ]
        doubt = f", unless {', '.join(unsaid)} must have `values`" if unsaid else ""
        raise KernelBugError(
            f"with today's values, {values}, the kernel faults: {error}. That is a bug in the "
            f"kernel{doubt}; --no-verify tunes it all the same"
        ) from None


def _check_liberties(actual: Mapping[str, str], expected: Mapping[str, str]) -> None:
    """That a fault did no harm here is enough only where the kernel relies on that today."""
    for kind, fault in actual.items():
        if kind not in expected:
            raise VerificationError(fault)


def _tolerance(session: Session, result: Array) -> float:
    """Block sizes reorder sums, which are only as good as the narrowest float on their way."""
    dtypes = (str(argument.tensor.dtype) for argument in session.call.tensors.values())
    return max(_TOLERANCES.get(dtype, 0) for dtype in (result.dtype.name, *dtypes))


def _shape(session: Session, result: Buffer) -> tuple[int, ...]:
    argument = session.call.tensors.get(result.name)
    return argument.tensor.shape if argument and not argument.strides else (result.size,)


def _element(name: str, shape: tuple[int, ...], index: int) -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(index, shape)))}]"


def _compare(
    name: str, shape: tuple[int, ...], actual: Elements, expected: Elements, tolerance: float
) -> None:
    def described(chosen: Array) -> str:
        first = _element(name, shape, expected.indices[chosen.argmax()])
        return f"{chosen.sum():,} of {chosen.size:,} checked elements, from {first} on,"

    if (left := expected.stored & ~actual.stored).any():
        raise VerificationError(f"it leaves {described(left)} unwritten")
    wrong = _differs(actual.values, expected.values, tolerance)
    if (wrong & (more := actual.stored & ~expected.stored)).any():
        raise VerificationError(f"it writes {described(more)} that today's values leave alone")
    if wrong.any():
        raise VerificationError(
            f"{described(wrong)} differ from the result under today's values: "
            f"{actual.values[wrong][0]} for {expected.values[wrong][0]}"
        )


def _differs(actual: Array, expected: Array, tolerance: float) -> Array:
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    if expected.dtype.name in _TOLERANCES:
        finite = wanted[np.isfinite(wanted)]
        scale = np.sqrt(np.mean(finite**2)) if finite.size else 0.0
        return ~np.isclose(got, wanted, tolerance, tolerance * scale, equal_nan=True)
    wrong: Array = actual != expected
    is_quantised = tolerance and expected.dtype in (np.int8, np.uint8)
    if is_quantised and wrong.sum() <= _MOST_TIPPED * wrong.size:
        return np.abs(got - wanted) > 1
    return wrong
