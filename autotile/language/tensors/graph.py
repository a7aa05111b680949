"""Questions about whole expression graphs. Each visits a shared node once."""

from collections.abc import Iterable, Iterator

from autotile.base.dtypes import I64
from autotile.language.tensors.index import Axis, Index, Quotient, Remainder
from autotile.language.tensors.nodes import (
    Apply,
    Computation,
    Const,
    Expr,
    Lookup,
    Position,
    Read,
    Reduce,
    Size,
    Stage,
    Tensor,
    lookups_in,
)


def parts(node: Expr, through_stages: bool = True) -> Iterator[Expr]:
    """What `node` is computed from: its operands, its looked-up subscripts, the stage it reads."""
    yield from node.operands
    yield from (lookup.value for lookup in lookups_in(*node.indices))
    if through_stages and isinstance(node, Read) and isinstance(node.tensor, Stage):
        yield node.tensor.body


def walk(roots: Iterable[Expr], through_stages: bool = True) -> Iterator[Expr]:
    """Every node, after its parts. It does not recurse, so it is safe at any depth."""
    seen: set[Expr] = set()
    stack: list[tuple[Expr | None, Iterator[Expr]]] = [(None, iter(roots))]
    while stack:
        node, pending = stack[-1]
        if part := next((part for part in pending if part not in seen), None):
            seen.add(part)
            stack.append((part, parts(part, through_stages)))
        else:
            stack.pop()
            if node:
                yield node


def conjuncts(condition: Expr) -> Iterator[Expr]:
    """The conditions that `and` joins into `condition`."""
    if isinstance(condition, Apply) and condition.op == "and":
        for side in condition.args:
            yield from conjuncts(side)
    else:
        yield condition


def nodes(computation: Computation) -> Iterator[Expr]:
    results = computation.results
    return walk(
        [*(one.stage.body for one in results), *(one.place for one in results if one.place)]
    )


def depth(root: Expr) -> int:
    """How deep a pass over `root` recurses, once its stages are inlined."""
    depths: dict[Expr, int] = {}

    def of_index(index: Index) -> int:
        deepest = 0
        for atom, _ in index.terms:
            if isinstance(atom, Lookup):
                deepest = max(deepest, 1 + depths[atom.value])
            elif isinstance(atom, Quotient | Remainder):
                deepest = max(deepest, 1 + of_index(atom.dividend))
        return deepest

    for node in walk([root]):
        below = max((depths[operand] for operand in node.operands), default=0)
        if isinstance(node, Read) and isinstance(node.tensor, Stage):
            below = depths[node.tensor.body]
        depths[node] = 1 + below + max(map(of_index, node.indices), default=0)
    return depths[root]


def listing(computation: Computation) -> list[str]:
    """A line for each node and result, with tensors numbered instead of named.

    Axes keep their names, because they name the knobs.
    """
    labels: dict[Expr | Tensor, str] = {t: f"input{n}" for n, t in enumerate(computation.inputs)}

    def of_axes(axes: tuple[Axis, ...]) -> str:
        return " ".join(f"{axis.name}<{axis.extent}" for axis in axes)

    def of_tensor(tensor: Tensor) -> str:
        if isinstance(tensor, Stage):
            return f"({of_axes(tensor.axes)}: {labels[tensor.body]})"
        return labels[tensor]

    def of_index(index: Index) -> str:
        terms = []
        for atom, factor in index.terms:
            match atom:
                case Axis():
                    terms.append(f"{factor}*{atom.name}")
                case Quotient(dividend, divisor):
                    terms.append(f"{factor}*(({of_index(dividend)})//{divisor})")
                case Remainder(dividend, divisor):
                    terms.append(f"{factor}*(({of_index(dividend)})%{divisor})")
                case Lookup(value):
                    terms.append(f"{factor}*{labels[value]}")
        return "+".join([*sorted(terms), str(index.constant)])

    lines: list[str] = []
    for node in nodes(computation):
        match node:
            case Const(value):
                line = repr(value if node.dtype is I64 else float(value))
            case Size():
                line = str(node)
            case Position(index):
                line = of_index(index)
            case Read(tensor, subscripts):
                line = f"{of_tensor(tensor)}[{', '.join(map(of_index, subscripts))}]"
            case Apply(op, args):
                line = f"{op}({', '.join(labels[arg] for arg in args)})"
            case Reduce(op, over, body):
                line = f"{op}({of_axes(over)}: {labels[body]})"
                line += "".join(f"[{of_index(rank)}]" for rank in node.indices)
        labels[node] = f"v{len(lines)}"
        lines.append(f"{node.dtype} {labels[node]} = {line}")
    for result in computation.results:
        target = result.place or result.overwrites
        place = labels[target] if target else "output"
        lines.append(f"{place}{list(result.tensor.shape)} = {of_tensor(result.stage)}")
    return lines
