"""One case of the hunt for miscompiles: how it is drawn, judged and shrunk."""

import ast
import random
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from host_compiler import HAS_COMPILER, compiler_errors
from random_workloads import random_dims, random_workload

import autotile
from autotile.compiler.verification import verify
from autotile.compiler.verification.inputs import candidates
from autotile.errors import InputError

MOST_CORE_CYCLES = 500_000
"""Kernels that take longer are also slow to execute."""


class Case(NamedTuple):
    document: dict
    dims: dict | int | None
    """A number seeds random dims, a negative one a point of the space. None is the heuristic."""
    reads_back: bool = False
    huge: bool = False


def case_of(seed, huge=False, family=None):
    draw = random.Random(f"case {seed}")
    (dims,) = draw.choices([seed, None, ~seed], [16, 3, 1])
    return Case(random_workload(seed, huge, family), dims, draw.random() < 0.1 and not huge, huge)


def dims_of(case, workload):
    if not isinstance(case.dims, int):
        return case.dims
    if case.dims < 0:
        return autotile.space(workload).sample(1, seed=~case.dims)[0]
    return random_dims(workload, case.dims)


def outcome_of(case):
    """Says what became of a case that did not fail."""
    workload = autotile.Workload.from_dict(case.document)
    is_our_choice = not case.dims or (isinstance(case.dims, int) and case.dims < 0)
    try:
        kernel = autotile.compile(workload, ":memory:", dims_of(case, workload))
    except autotile.CapacityError:
        if is_our_choice and "ub_bytes" not in case.document["target"]:
            raise
        return "overflows"
    if kernel.cycles * min(kernel.blocks, 32) > MOST_CORE_CYCLES and not case.huge:
        return "too slow to execute"
    verify(kernel)
    # A source alone does not say what data to time it for.
    if case.reads_back and kernel.settled is kernel.program:
        assert_reads_back(kernel)
    return "right"


def assert_reads_back(kernel):
    """Its source compiles, and gives the same time and the same bytes."""
    workload, inputs = kernel.workload, next(candidates(kernel.workload.computation, {}))
    if HAS_COMPILER:
        assert compiler_errors(kernel.source, workload.target) == ""
    foreign = autotile.read_cce(kernel.source, workload.target, cache=workload.cache)
    if not workload.definition.timed_values:  # which the source does not hold
        assert (foreign.cycles, foreign.time_us) == (kernel.cycles, kernel.time_us)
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


def shrunk(case, error):
    """A case from which nothing more can be taken without losing the failure, and its error."""
    for smaller in _smaller(case):
        try:
            outcome_of(smaller)
        except Exception as other:
            if type(other) is type(error) and type(other) is not InputError:
                return shrunk(smaller, other)
    return case, error


def _smaller(case):
    document = case.document
    if isinstance(case.dims, int):
        with suppress(Exception):
            yield case._replace(dims=dims_of(case, autotile.Workload.from_dict(document)))
    if isinstance(case.dims, dict):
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
