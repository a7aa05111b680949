"""Turns the text of a `compute` into a computation. The text is parsed, never evaluated."""

import ast
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from autotile.base import limits
from autotile.base.aliases import Numeric
from autotile.base.dtypes import DTYPE_NAMES, DType
from autotile.base.fields import at
from autotile.base.ranges import Point, Ranges
from autotile.errors import InputError, suggest
from autotile.language.tensors import build
from autotile.language.tensors.bounds import check_bounds
from autotile.language.tensors.expressions import LineScope, quote, subscripts_of
from autotile.language.tensors.graph import depth, parts, walk
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.limits import MAX_CHARACTERS, MAX_DEPTH, check_shape
from autotile.language.tensors.nodes import Computation, Read, Result, Stage, Tensor
from autotile.language.tensors.whole_numbers import exact_span, span_of

_TOO_DEEP = f"nested more than {MAX_DEPTH} operations deep"


@dataclass(frozen=True)
class Output:
    """A declared result. By default it has its line's shape and the first input's dtype."""

    shape: tuple[int, ...] | None = None
    dtype: DType | None = None
    overwrites: Tensor | None = None


@dataclass(frozen=True)
class _Line:
    number: int
    name: str
    indices: tuple[str, ...]
    body: ast.expr
    limits: Mapping[str, ast.expr] = field(default_factory=dict)
    """The extents that it states, as in `y[i < 8]`."""
    place: tuple[ast.expr, ...] = ()
    """The subscripts of a scatter."""


def parse(
    text: str,
    inputs: Sequence[Tensor],
    outputs: Mapping[str, Output] | None = None,
    sizes: Ranges = (),
) -> Computation:
    """Without `outputs`, the result is the last line's tensor."""
    lines = _lines(text)
    outputs = {_identifier(name): output for name, output in (outputs or {}).items()}
    outputs = outputs or {lines[-1].name: Output()}
    defined = [line.name for line in lines]
    for name in outputs:
        if name not in defined:
            raise InputError(f"no line defines the output {name!r}; {suggest(name, defined)}")

    tensors = {_identifier(tensor.name): tensor for tensor in inputs}
    constants: dict[str, float] = {}
    results: dict[str, Result] = {}
    warnings: list[str] = []
    for line in lines:
        with at(f"line {line.number}"):
            _check_new(line.name, tensors, inputs)
            for size in (size for size in sizes if size.name in _names_bound_by(line)):
                raise InputError(f"{size} is a size in `ranges`, so it can name nothing else")
            output = outputs.get(line.name)
            if line.place:
                line = _as_scatter(line, lines, output, [*tensors, *(one.name for one in sizes)])
            axes = _axes(
                line, LineScope(tensors, constants, {}, sizes), output.shape if output else None
            )
            indices = {axis.name: Index.of(axis) for axis in axes}
            scope = LineScope(tensors, constants, indices, sizes)
            body = scope.operand(line.body)
            stage = tensors[line.name] = build.stage(line.name, axes, body)
            if depth(stage.body) > MAX_DEPTH:
                raise InputError(f"{_TOO_DEEP}, counting the lines that it reads")
            check_bounds(stage.body)
            if isinstance(body, int | float) and not axes and not output:
                constants[line.name] = body
            if output:
                dtype = output.dtype or (inputs[0] if inputs else stage).dtype
                if not output.dtype and (loss := _lost_integers(stage, dtype)):
                    warnings.append(f"line {line.number}: {loss}")
                stored = build.stage(line.name, axes, build.cast(body, dtype))
                results[line.name] = build.result(stored, overwrites=output.overwrites)
                if line.place and output.overwrites:
                    places = map(scope.subscript, line.place)
                    results[line.name] = build.scatter(stored, output.overwrites, places)
                    _check_place(results[line.name], outputs.values())
                # Later lines read what was stored, except that a float keeps its precision.
                if not (stage.dtype.is_float and dtype.is_float and stage.dtype.size > dtype.size):
                    tensors[line.name] = stored
    ordered = tuple(results[name] for name in outputs)
    numbers = {line.name: line.number for line in lines}
    return Computation(tuple(inputs), ordered, warnings=tuple(warnings), lines=numbers)


def _as_scatter(
    line: _Line, lines: Sequence[_Line], output: Output | None, known: Collection[str]
) -> _Line:
    """With only those names on its left as indices that mean nothing else."""
    if not (output and output.overwrites):
        raise InputError(
            f"{line.name!r} is scattered, so it needs an input for its other elements: "
            f"add `outputs: {{{line.name}: {{overwrites: ...}}}}`"
        )
    if len(line.place) != len(shape := output.overwrites.shape):
        raise InputError(
            f"{line.name!r} needs a subscript for each axis of the shape {list(shape)}"
        )
    for later in (other for other in lines if other.number > line.number):
        if any(getattr(node, "id", None) == line.name for node in ast.walk(later.body)):
            raise InputError(f"{line.name!r} is scattered, so line {later.number} cannot read it")
    return replace(line, indices=tuple(name for name in line.indices if name not in known))


def _check_place(scatter: Result, outputs: Iterable[Output]) -> None:
    assert scatter.place
    if not any(index.is_indirect for index in scatter.place.subscripts):
        raise InputError("a scatter takes a subscript from an integer tensor, as in `y[slot[t]]`")
    check_bounds(scatter.place)
    overwritten = {output.overwrites for output in outputs}
    for node in walk(parts(scatter.place)):
        if isinstance(node, Read) and node.tensor in overwritten:
            raise InputError(f"{node.tensor.name!r} is overwritten, so it cannot place a scatter")


def _lost_integers(stage: Stage, default: DType) -> str | None:
    """A warning, if `stage` holds integers, such as indices, that the default dtype would alter."""
    if stage.dtype is default or not (span := span_of(stage.body)):
        return None
    least, greatest = exact_span(default)
    if least <= span[0] and span[1] <= greatest:
        return None
    return (
        f"{stage.name!r} may reach {span[1] if span[1] > greatest else span[0]:,}, but is stored "
        f"in the first input's dtype, {default}, which is exact only from {least:,} to "
        f"{greatest:,}; state its dtype, as in `outputs: {{{stage.name}: {{dtype: int32}}}}`"
    )


def outline(text: str) -> list[str]:
    """The lines of a valid `compute` with their numbers left out: any of them may be a size."""

    def words(node: ast.AST) -> Iterator[str]:
        for part in ast.walk(node):
            if isinstance(part, ast.Name):
                yield str(DTYPE_NAMES.get(part.id, part.id))
            elif not isinstance(part, ast.expr_context):
                yield type(part).__name__

    def outlined(line: _Line) -> str:
        place = (word for subscript in line.place for word in words(subscript))
        return " ".join([line.name, *line.indices, *place, "=", *words(line.body)])

    return list(map(outlined, _lines(text)))


def with_sizes(text: str, point: Point) -> str:
    """A valid `compute`, with numbers in place of the sizes that it names."""

    def spelt(node: ast.AST, is_extent: bool) -> ast.AST:
        if isinstance(node, ast.Name) and node.id in point:
            size = point[node.id]
            return ast.parse(str(size) if is_extent else f"int32({size})", mode="eval").body
        is_extent |= isinstance(node, ast.Call) and quote(node.func) == "`range`"
        for key, child in ast.iter_fields(node):
            if isinstance(child, list):
                child[:] = [spelt(item, is_extent or key == "targets") for item in child]
            elif isinstance(child, ast.AST):
                setattr(node, key, spelt(child, is_extent))
        return node

    return ast.unparse(spelt(ast.parse(textwrap.dedent(text)), False)) + "\n"


def _names_bound_by(line: _Line) -> set[str]:
    names = (node for node in ast.walk(line.body) if isinstance(node, ast.Name))
    return {line.name, *line.indices, *(n.id for n in names if isinstance(n.ctx, ast.Store))}


def _identifier(name: str) -> str:
    """A name as Python's parser spells it."""
    return unicodedata.normalize("NFKC", name)


def _lines(text: str) -> list[_Line]:
    limits.check("characters", len(text), MAX_CHARACTERS)
    try:
        statements = ast.parse(textwrap.dedent(text)).body
    except SyntaxError as error:
        source = f" in `{error.text.strip()[:80]}`" if error.text else ""
        raise InputError(f"line {error.lineno or 1}: {error.msg}{source}") from None
    except (RecursionError, MemoryError):
        raise InputError(_TOO_DEEP) from None
    except ValueError as error:
        raise InputError(str(error)) from None
    if not statements:
        raise InputError("expected at least one line, such as `y[i] = x[i] + 1`")
    return [_line(statement) for statement in statements]


def _line(statement: ast.stmt) -> _Line:
    with at(f"line {statement.lineno}"):
        _check_nesting(statement)
        match statement:
            case ast.Assign([ast.Name(name)], body):
                return _Line(statement.lineno, name, (), body)
            case ast.Assign([ast.Subscript(ast.Name(name)) as target], body):
                heads = dict(filter(None, map(_head, subscripts_of(target))))
                stated = {index: limit for index, limit in heads.items() if limit}
                if any(isinstance(node, ast.Subscript) for node in ast.walk(target.slice)):
                    place = tuple(
                        ast.Name(head[0]) if (head := _head(subscript)) else subscript
                        for subscript in subscripts_of(target)
                    )
                    names = tuple(dict.fromkeys(name for part in place for name in _names_in(part)))
                    return _Line(statement.lineno, name, names, body, stated, place)
                if len(heads) < len(subscripts_of(target)):
                    raise InputError(f"the indices of {quote(target)} must be different names")
                return _Line(statement.lineno, name, tuple(heads), body, stated)
        raise InputError(f"expected `name[indices] = expression`, got {quote(statement)}")


def _names_in(node: ast.AST) -> Iterator[str]:
    """From left to right, but for those of tensors that are subscripted, and of functions."""
    if isinstance(node, ast.Name):
        yield node.id
    head = node.value if isinstance(node, ast.Subscript) else getattr(node, "func", None)
    for child in ast.iter_child_nodes(node):
        yield from _names_in(child) if child is not head else ()


def _head(subscript: ast.expr) -> tuple[str, ast.expr | None] | None:
    match subscript:
        case ast.Name(index):
            return index, None
        case ast.Compare(ast.Name(index), [ast.Lt()], [limit]):
            return index, limit
    return None


def _check_nesting(statement: ast.stmt) -> None:
    pending: list[tuple[ast.AST, int]] = [(statement, 0)]
    while pending:
        node, level = pending.pop()
        if level > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        # Passes recurse through several calls for each level of a subscript.
        in_index = isinstance(getattr(node, "op", None), ast.FloorDiv | ast.Mod)
        level += 4 if in_index or isinstance(node, ast.Subscript) else 1
        # `a or b or c` and `max(a, b, c)` nest once they are taken in pairs.
        terms = [getattr(node, part, ()) for part in ("values", "comparators", "args")]
        level += max(0, *(len(part) - 2 for part in terms if isinstance(part, list | tuple)))
        pending += [(child, level) for child in ast.iter_child_nodes(node)]


def _check_new(name: str, tensors: Mapping[str, Tensor], inputs: Sequence[Tensor]) -> None:
    if tensors.get(name) in inputs:
        raise InputError(
            f"{name!r} is an input; to update it, give the result another name and "
            f"`overwrites: {name}` in outputs"
        )
    if name in tensors:
        raise InputError(f"{name!r} is already defined")


def _axes(line: _Line, scope: LineScope, shape: tuple[int, ...] | None) -> tuple[Axis, ...]:
    stated = {index: _limit(limit, scope) for index, limit in line.limits.items()}
    if line.place and shape:
        # An index that nothing reads along runs over the whole axis that it writes along.
        whole = {
            part.id: n
            for part, n in zip(line.place, shape, strict=True)
            if isinstance(part, ast.Name)
        }
        shape = tuple(
            stated.get(i) or _extent(i, line, scope.tensors, whole.get(i)) for i in line.indices
        )
    if shape is None:
        shape = tuple(stated.get(i) or _extent(i, line, scope.tensors) for i in line.indices)
    if len(shape) != len(line.indices):
        raise InputError(
            f"{line.name!r} has {len(line.indices)} indices, but the shape {list(shape)} in outputs"
        )
    for index, extent in zip(line.indices, shape, strict=True):
        if stated.get(index, extent) != extent:
            raise InputError(f"{index!r} has the extent {stated[index]}, but {extent} in outputs")
    check_shape(shape)
    return tuple(map(Axis, line.indices, shape))


def _limit(node: ast.expr, scope: LineScope) -> Numeric:
    if extent := scope.varying_extent(node):
        return extent
    limit = build.as_index(scope.operand(node))
    if not limit or limit.terms or limit.constant < 1:
        raise InputError(f"the extent {quote(node)} must be a positive whole constant")
    return limit.constant


def _extent(
    index: str, line: _Line, tensors: Mapping[str, Tensor], default: int | None = None
) -> int:
    """The extent of the axes that `index` subscripts on its own."""
    extents: dict[int, ast.Subscript] = {}
    for read in _reads(ast.Tuple([line.body, *line.place]), index):
        tensor, subscripts = LineScope(tensors, {}, {}).element(read)
        for subscript, extent in zip(subscripts, tensor.shape, strict=True):
            if isinstance(subscript, ast.Name) and subscript.id == index:
                extents.setdefault(extent, read)
    remedy = f"give the shape of {line.name!r} in outputs, or write `{index} < extent` on the left"
    if default and not extents:
        return default
    if not extents:
        raise InputError(
            f"{index!r} never stands alone as a subscript, so it has no extent; {remedy}"
        )
    if len(extents) > 1:
        found = " but ".join(f"{extent} in {quote(read)}" for extent, read in extents.items())
        raise InputError(f"{index!r} has the extent {found}; make them agree, or {remedy}")
    return next(iter(extents))


def _reads(node: ast.AST, index: str) -> Iterator[ast.Subscript]:
    """The reads under `node`, apart from those in a reduction that rebinds `index`."""
    if isinstance(node, ast.Subscript):
        yield node
    clauses = node.generators if isinstance(node, ast.GeneratorExp | ast.ListComp) else []
    if not any(getattr(clause.target, "id", None) == index for clause in clauses):
        for child in ast.iter_child_nodes(node):
            yield from _reads(child, index)
