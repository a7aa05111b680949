"""The `grid` of a workload, from a launch that gives only numbers or a function."""

import ast
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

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
    axes = []
    for axis, count in enumerate(launch.grid):
        fitting = (
            guess
            for guess in islice(_guesses(launch, knobs, probes, axis, cores), MOST_GUESSES)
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
    launch: CaughtLaunch,
    knobs: Sequence[str],
    probes: Sequence[_Probe],
    axis: int,
    cores: Mapping[str, int],
) -> Iterator[str]:
    """Many expressions give one number by chance, so for a grid of numbers few are offered."""
    extents, counts = _extents(probes[0][0], knobs), [grid[axis] for _, grid in probes]
    if callable(launch.grid_given):
        cutting = [k for k in knobs if any(_moves(one, probes[0], k, axis) for one in probes)]
        extents.append(str(max(counts)))
        for share in _shares(cutting, extents, [*extents, str(min(counts))]):
            yield from (share, f"min({share}, {max(counts)})")
        return
    cutting = [knob for knob in knobs if _strides_by(launch.function.parse(), knob, axis)]
    fills_chip = counts[0] in cores.values()
    if "num_programs" not in launch.function.src:
        yield from _shares(cutting, extents, [] if fills_chip else extents)
    elif not fills_chip:
        yield from (f"min({share}, vector_cores)" for share in _shares(cutting, extents, []))


def _extents(given: Mapping[str, Any], knobs: Sequence[str]) -> list[str]:
    """The sizes that a grid may be cutting up, by name where they have one."""
    sizes: dict[int, str] = {}
    for name, value in given.items():
        if type(value) is int and value > 0 and name not in knobs and "stride" not in name.lower():
            sizes.setdefault(value, name)
    for shape in (one.shape for one in given.values() if hasattr(one, "shape")):
        for size in (*shape, math.prod(shape), math.prod(shape[:-1])):
            sizes.setdefault(size, str(size))
    return list(sizes.values())


def _shares(knobs: Sequence[str], extents: Sequence[str], factors: Sequence[str]) -> Iterator[str]:
    starts = ["", *(f"{factor} * " for factor in factors)] if knobs else []
    for start, form in product(starts, ("cdiv({}, {})", "({} // {})")):
        for chosen in product(extents, repeat=len(knobs)):
            yield start + " * ".join(map(form.format, chosen, knobs))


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
    steps = [pair for step in steps for pair in _unpacked(*step)]
    for _ in steps:
        reached = [one for name, value in steps if follows(value) for one in ast.walk(name)]
        if (names := {one.id for one in reached if isinstance(one, ast.Name)}) <= following:
            break
        following |= names
    products = (x for x in nodes if isinstance(x, ast.BinOp) and _is_product(x))
    sides = (pair for x in products for pair in ((x.left, x.right), (x.right, x.left)))
    return any(
        getattr(one, "id", "") == knob and follows(other) and not _is_product(other)
        for one, other in sides
    )


def _is_product(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)


def _unpacked(target: ast.expr, value: ast.expr) -> Iterable[tuple[ast.expr, ast.expr]]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        return zip(target.elts, value.elts, strict=False)
    return [(target, value)]


def _is_id(node: ast.AST, axis: int) -> bool:
    if not (isinstance(node, ast.Call) and ast.unparse(node.func).endswith("program_id")):
        return False
    return [*map(ast.unparse, [*node.args, *(one.value for one in node.keywords)])] == [str(axis)]
