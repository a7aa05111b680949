"""One case of the hunt for miscompiles: how it is drawn, judged and shrunk."""

import ast
import random
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from host_compiler import HAS_COMPILER, compiler_errors
from kernels import bounds_of

import autotile
from autotile.compiler.verification import verify
from autotile.compiler.verification.inputs import candidates
from autotile.compiler.verification.runs import Planner
from autotile.compiler.verification.verify import subject_of
from autotile.errors import InputError
from hunting.ranges import random_pieces, random_points, with_ranges
from hunting.workloads import other_values, random_workload

MOST_WORK = 8e7
"""Of executing one kernel, as verification counts it: under half a second."""


class Case(NamedTuple):
    document: dict
    dims: dict | int | None
    """A number seeds random dims, a negative one a point of the space. None is the heuristic."""
    seed: int = 0
    """Of the sizes and the values that it is run with."""
    reads_back: bool = False
    is_bounded: bool = False
    """Whether its time is held against the lower bound."""
    huge: bool = False


def cases_of(seed, huge=False, family=None, tilings=1, ranged=0.15):
    """One workload, with several dims. `ranged` is the chance that some of its sizes vary."""
    draw, document = random.Random(f"case {seed}"), random_workload(seed, huge, family)
    if draw.random() < ranged:
        document = with_ranges(document, seed)
    has_ranges, numbers = "ranges" in document, [seed * 100 + n for n in range(tilings)]
    (first,) = draw.choices([numbers[0], None, ~seed], [12, 7, not has_ranges])
    return [
        Case(document, dims, number, draw.random() < 0.04 and not huge, draw.random() < 0.3, huge)
        for number, dims in zip(numbers, [first, *numbers[1:]], strict=True)
    ]


def case_of(seed, **settings):
    return cases_of(seed, **settings)[0]


def dims_of(case, workload):
    if not isinstance(case.dims, int):
        return case.dims
    if case.dims < 0:
        return autotile.space(workload).sample(1, seed=~case.dims)[0]
    return random_pieces(workload, case.dims)


def outcome_of(case, workload=None):
    """Says what became of a case that did not fail."""
    workload = workload or autotile.Workload.from_dict(case.document)
    is_our_choice = not case.dims or (isinstance(case.dims, int) and case.dims < 0)
    try:
        kernel = autotile.compile(workload, ":memory:", dims_of(case, workload))
    except autotile.CapacityError:
        if is_our_choice and "ub_bytes" not in case.document["target"]:
            raise
        return "overflows"
    points = random_points(kernel, case.seed) if workload.ranges else [{}]
    outcomes = {_outcome_at(case, kernel, point) for point in points}
    return next(one for one in ("right", "not compared", "too slow to execute") if one in outcomes)


def _outcome_at(case, whole, point):
    kernel = whole.at(**point) if point else whole
    if case.is_bounded:
        bound = 0 if point else bounds_of(kernel.workload, [kernel.dims])[0]
        assert bound <= kernel.time_us, f"a bound of {bound} us, on {kernel.time_us}"
    if not case.huge and Planner(subject_of(kernel)).work > MOST_WORK:
        return "too slow to execute"
    if case.reads_back:
        assert_reads_back(whole, **point)
    if case.seed % 2 and (other := other_values(case.document, case.seed)) != case.document:
        workload = autotile.Workload.from_dict(other)
        kernel = replace(kernel, workload=workload.at(**point) if point else workload)
    return "not compared" if verify(kernel) == "off" else "right"


def assert_reads_back(kernel, **point):
    """Its source compiles, and gives the same time and the same bytes. `point` has the sizes of
    its ranges."""
    kernel = kernel.at(**point) if point else kernel
    workload, inputs = kernel.workload, next(candidates(kernel.workload.computation, {}))
    if HAS_COMPILER:
        assert compiler_errors(kernel.source, workload.target) == ""
    foreign = autotile.read_cce(kernel.source, workload.target, cache=workload.cache, scalars=point)
    if kernel.settled is kernel.program:  # a source does not say what data to time it for
        assert foreign.time_us == pytest.approx(kernel.time_us, rel=1e-9)
    arrays = {tensor.name: inputs.whole(tensor) for tensor in workload.inputs}
    expected, places = kernel.run(**arrays), {}
    for result in workload.computation.results:
        tensor = result.overwrites or result.tensor
        places[result.tensor.name] = arrays.setdefault(
            tensor.name, np.zeros(tensor.shape, tensor.dtype.numpy)
        )
    foreign.run(*arrays.values())
    for name, array in places.items():
        assert array.tobytes() == expected[name].tobytes(), f"{name} differs once read back"
    assert not foreign.warnings


def shrinking(case, error):
    """Ever smaller cases that fail in the same way, each with its error."""
    for smaller in _smaller(case):
        try:
            outcome_of(smaller)
        except Exception as other:
            if type(other) is type(error) and type(other) is not InputError:
                yield smaller, other
                yield from shrinking(smaller, other)
                return


def _smaller(case):
    document = case.document
    if isinstance(case.dims, int):
        with suppress(Exception):
            yield case._replace(dims=dims_of(case, autotile.Workload.from_dict(document)))
    if isinstance(case.dims, dict) and "pieces" not in case.dims:
        yield from (case._replace(dims=_without(case.dims, knob)) for knob in case.dims)
    if "emitter" in document:
        yield case._replace(document=_without(document, "emitter"))
    if "ub_bytes" in document["target"]:
        yield case._replace(document=document | {"target": document["target"]["base"]})
    for tree in _pruned(document.get("compute", "")):
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        kept = {
            key: {name: spec for name, spec in document[key].items() if name in used}
            for key in ("inputs", "outputs")
            if key in document
        }
        yield case._replace(document=document | kept | {"compute": ast.unparse(tree)})


def _without(mapping, key):
    return {other: value for other, value in mapping.items() if other != key}


def _pruned(compute):
    """The program without a line, or with an operand in place of its operation."""
    tree = ast.parse(compute)
    for n in range(len(tree.body)):
        yield ast.Module(tree.body[:n] + tree.body[n + 1 :], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.IfExp | ast.Call):
            for operand in ast.iter_child_nodes(node):
                if isinstance(operand, ast.expr):
                    yield _replaced(tree, node, operand)


def _replaced(node, old, new):
    if isinstance(node, list):
        return [_replaced(item, old, new) for item in node]
    if node is old or not isinstance(node, ast.AST):
        return new if node is old else node
    fields = {name: _replaced(value, old, new) for name, value in ast.iter_fields(node)}
    return ast.copy_location(type(node)(**fields), node)
