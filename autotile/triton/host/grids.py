"""The `grid` of a workload, from a launch that gives only numbers or a function."""

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product

from autotile.language.workloads.grids import evaluate
from autotile.machine.targets import Target
from autotile.triton.host.launching import CaughtLaunch

MOST_GUESSES = 20_000

_Probe = tuple[Mapping[str, object], Sequence[int]]
"""Arguments, and the grid that they give."""


def grid_of(launch: CaughtLaunch, knobs: Sequence[str], target: Target) -> list[str]:
    """Each axis as the simplest share of the launch's sizes that explains all that is known of it,
    or else as today's number. Verification rejects the block sizes that a wrong guess harms."""
    cores = {"vector_cores": target.vector_cores, "cube_cores": target.cores}
    today = {name: getattr(x, "value", x) for name, x in launch.given.items()}
    probes = [(today, launch.grid), *_probes(launch, knobs)]
    tree, axes = launch.function.parse(), []
    for axis, count in enumerate(launch.grid):
        if callable(launch.grid_given):
            cutting = [
                k for k in knobs if any(_moves(probe, probes[0], k, axis) for probe in probes)
            ]
        else:
            cutting = [knob for knob in knobs if _strides_by(tree, knob, axis)]
        is_persistent = not callable(launch.grid_given) and "num_programs" in launch.function.src
        if is_persistent and count in cores.values():
            cutting = []
        counts = [grid[axis] for _, grid in probes]
        guesses = _guesses(cutting, today, knobs, counts, callable(launch.grid_given))
        if is_persistent:
            guesses = (f"min({guess}, vector_cores)" for guess in guesses)
        fitting = (
            guess
            for guess in islice(guesses, MOST_GUESSES)
            if all(evaluate(guess, {**cores, **given}) == grid[axis] for given, grid in probes)
        )
        axes.append(next(fitting, str(count)))
    while len(axes) > 1 and axes[-1] == "1":
        axes.pop()
    return axes


def _probes(launch: CaughtLaunch, knobs: Sequence[str]) -> Iterator[_Probe]:
    """A grid that is a function can be asked about other block sizes."""
    changes = [{k: n} for k in knobs for n in (1, 7, 3 * int(launch.given[k]), 2**40)]
    for change in changes if callable(launch.grid_given) else ():
        given = {**launch.given, **change}
        with suppress(Exception):  # it may insist on sizes that divide
            yield given, [*map(int, launch.grid_given(given)), 1, 1]


def _moves(probe: _Probe, today: _Probe, knob: str, axis: int) -> bool:
    return probe[0][knob] != today[0][knob] and probe[1][axis] != today[1][axis]


def _guesses(
    cutting: Sequence[str],
    given: Mapping[str, object],
    knobs: Sequence[str],
    counts: Sequence[int],
    is_probed: bool,
) -> Iterator[str]:
    if not cutting:
        return
    named = {k: x for k, x in given.items() if type(x) is int and x > 0 and k not in knobs}
    sizes = {x: k for k, x in reversed(named.items()) if "stride" not in k.lower()}
    extents = [*reversed(sizes.values())]
    for shape in (x.shape for x in given.values() if hasattr(x, "shape")):
        extents += [str(n) for n in (*shape, math.prod(shape), math.prod(shape[:-1]))]
    extents = [*dict.fromkeys([*extents, *[str(max(counts))] * is_probed])]
    factors = ["", *(f"{one} * " for one in [*extents, *[str(min(counts))] * is_probed])]
    for factor, form in product(factors, ("cdiv({}, {})", "({} // {})")):
        for chosen in product(extents, repeat=len(cutting)):
            guess = factor + " * ".join(map(form.format, chosen, cutting))
            yield guess
            if is_probed:
                yield f"min({guess}, {max(counts)})"


def _strides_by(kernel: ast.AST, knob: str, axis: int) -> bool:
    """Whether the kernel multiplies the knob by what follows from this axis's program id."""
    following: set[str] = set()

    def follows(node: ast.AST) -> bool:
        return any(
            _is_id(one, axis) or getattr(one, "id", "") in following for one in ast.walk(node)
        )

    nodes = list(ast.walk(kernel))
    steps = [(one.targets[0], one.value) for one in nodes if isinstance(one, ast.Assign)]
    steps += [(one.target, one.iter) for one in nodes if isinstance(one, ast.For)]
    for _ in steps:
        reached = [one for name, value in steps if follows(value) for one in ast.walk(name)]
        if (names := {one.id for one in reached if isinstance(one, ast.Name)}) <= following:
            break
        following |= names
    products = (x for x in nodes if isinstance(x, ast.BinOp) and isinstance(x.op, ast.Mult))
    sides = (pair for x in products for pair in ((x.left, x.right), (x.right, x.left)))
    return any(getattr(one, "id", "") == knob and follows(other) for one, other in sides)


def _is_id(node: ast.AST, axis: int) -> bool:
    if not (isinstance(node, ast.Call) and ast.unparse(node.func).endswith("program_id")):
        return False
    return [*map(ast.unparse, [*node.args, *(one.value for one in node.keywords)])] == [str(axis)]
