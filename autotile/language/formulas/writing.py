"""Write terms down as the `inputs`, `compute` and `outputs` of a workload."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from autotile.language.formulas.naming import IndexNames, identifier
from autotile.language.formulas.terms import Argument, Subscripted, Term, placeholders
from autotile.language.tensors.index import Axis, Index

_OPERATIONS_IN_A_LINE = 3
"""A term with this many gets a name, so that lines stay short."""


def describe(inputs: Mapping[str, Term], results: Mapping[str, Term]) -> dict[str, Any]:
    """The names are kept, so they must come from `identifier`."""
    return {
        "inputs": {name: spec(term) for name, term in inputs.items()},
        "compute": _Writer(inputs, results).text(),
        "outputs": {name: spec(term) for name, term in results.items()},
    }


def spec(term: Term) -> dict[str, Any]:
    return {"shape": list(term.shape), "dtype": term.dtype.value}


def needed(results: Sequence[Term]) -> list[Term]:
    """The results and all that they read, operands first."""
    found, pending = set(results), list(results)
    while pending:
        new = {element.term for element in pending.pop().elements} - found
        found |= new
        pending += new
    return sorted(found, key=lambda term: term.serial)


def _with_lines(terms: Sequence[Term], results: Sequence[Term]) -> set[Term]:
    """Results, reductions, what is read twice or looked up in, and what has grown long."""
    lines = {*results, *(term for term in terms if term.over)}
    uses = Counter[Term]()
    for term in reversed(terms):
        is_repeated = term.is_view and term not in lines
        for n, arg in enumerate(term.args):
            mentions = uses[term] if is_repeated else term.template.count(f"{{{n}}}")
            if isinstance(arg, Subscripted):
                uses[arg.term] += mentions
                if any(isinstance(subscript, Subscripted) for subscript in arg.subscripts):
                    lines.add(arg.term)
    operations = Counter[Term]()
    for term in terms:
        inner = sum(operations[e.term] for e in term.elements if e.term not in lines)
        computes = bool(term.args) and not term.is_view
        operations[term] = inner + computes
        if computes and (uses[term] > 1 or operations[term] >= _OPERATIONS_IN_A_LINE):
            lines.add(term)
    return lines


class _Writer:
    def __init__(self, inputs: Mapping[str, Term], results: Mapping[str, Term]) -> None:
        self.results, self.terms = results, needed(list(results.values()))
        self.taken = {*inputs, *results}
        self.written = {term: (name, [*range(len(term.shape))]) for name, term in inputs.items()}
        """The name of each input and line, and the axes that it has kept."""
        self.extents: dict[Axis, set[int]] = {}
        """For each index that this line uses, the extents of the axes that it subscripts alone."""
        self.names = IndexNames(self.terms)

    def text(self) -> str:
        # The largest result gets the first letters.
        for term in sorted(self.results.values(), key=lambda term: -term.size):
            self.names.choose(term, placeholders(term.shape))
        named, lines = _with_lines(self.terms, list(self.results.values())), []
        for term in self.terms:
            names = [name for name, result in self.results.items() if result is term]
            lines += [self.line(name, term, is_result=True) for name in names]
            if term in named and term not in self.written:
                lines.append(self.line(identifier(term.name, self.taken), term, is_result=False))
        return "".join(f"{line}\n" for line in lines)

    def line(self, name: str, term: Term, is_result: bool) -> str:
        own, rank = [*placeholders(term.shape), *term.over], len(term.shape)
        axes = self.names.choose(term, own)
        place = dict(zip(own, map(Index.of, axes), strict=True))
        self.extents.clear()
        if term in self.written:
            body = _tidy(self.element(term, list(place.values())[:rank]))
        else:
            body = _tidy(self.formula(term, place))
            if term.over:
                clauses = (f"for {axis} in range({axis.extent})" for axis in axes[rank:])
                body = f"{term.reduction}({body} {' '.join(clauses)})"
        kept = [n for n in range(rank) if is_result or axes[n] in self.extents]
        heads = [str(axes[n]) if is_result else self.head(axes[n]) for n in kept]
        self.written.setdefault(term, (name, kept))
        self.taken.add(name)
        return f"{_subscripted(name, heads)} = {body}"

    def head(self, axis: Axis) -> str:
        is_implied = self.extents[axis] == {axis.extent}
        return str(axis) if is_implied else f"{axis} < {axis.extent}"

    def formula(self, term: Term, place: Mapping[Axis, Index]) -> str:
        def text(arg: Argument) -> str:
            if isinstance(arg, Subscripted):
                return self.element(arg.term, list(map(index, arg.subscripts, arg.term.shape)))
            return self.index(index(arg))

        def index(arg: Argument, extent: int = 0) -> Index:
            if isinstance(arg, Subscripted):
                return Index.of(Axis(text(arg), extent))
            return arg.substitute(place.__getitem__)  # type: ignore[arg-type]

        return f"({term.template.format(*map(text, term.args))})"

    def element(self, term: Term, subscripts: Sequence[Index]) -> str:
        if term not in self.written:
            return self.formula(term, dict(zip(placeholders(term.shape), subscripts, strict=True)))
        name, kept = self.written[term]
        return _subscripted(name, [self.index(subscripts[n], term.shape[n]) for n in kept])

    def index(self, index: Index, extent: int = 0) -> str:
        for axis in index.axes:
            extents = self.extents.setdefault(axis, set())
            if extent and index is Index.of(axis):
                extents.add(extent)
        return f"({index})"


def _subscripted(name: str, subscripts: Sequence[str]) -> str:
    return f"{name}[{', '.join(subscripts)}]" if subscripts else name


def _tidy(expression: str) -> str:
    """Without the parentheses that it does not need."""
    return ast.unparse(ast.parse(expression))
