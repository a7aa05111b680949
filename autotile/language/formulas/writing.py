"""Write terms down as the `inputs`, `compute` and `outputs` of a workload."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, cast

from autotile.language.formulas.naming import IndexNames, identifier
from autotile.language.formulas.syntax import Syntax, binary, named, syntax_of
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
        for arg, count in zip(term.args, _mentions(term), strict=True):
            if isinstance(arg, Subscripted):
                uses[arg.term] += uses[term] if is_repeated else count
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


def _mentions(term: Term) -> list[int]:
    """How often the formula names each argument."""
    args = [named("_") for _ in term.args]
    counts = Counter(ast.walk(syntax_of(term.formula(*args)).node) if args else ())
    return [counts[arg.node] for arg in args]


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
        with_lines, lines = _with_lines(self.terms, list(self.results.values())), []
        for term in self.terms:
            names = [name for name, result in self.results.items() if result is term]
            lines += [self.line(name, term, is_result=True) for name in names]
            if term in with_lines and term not in self.written:
                lines.append(self.line(identifier(term.name, self.taken), term, is_result=False))
        return "".join(f"{line}\n" for line in lines)

    def line(self, name: str, term: Term, is_result: bool) -> str:
        own, rank = [*placeholders(term.shape), *term.over], len(term.shape)
        axes = self.names.choose(term, own)
        place = dict(zip(own, map(Index.of, axes), strict=True))
        self.extents.clear()
        if term in self.written:
            body = str(self.element(term, list(place.values())[:rank]))
        else:
            body = str(self.formula(term, place))
            if term.over:
                clauses = (f"for {axis} in range({axis.extent})" for axis in axes[rank:])
                body = f"{term.reduction}({body} {' '.join(clauses)})"
        kept = [n for n in range(rank) if is_result or axes[n] in self.extents]
        heads = [named(axes[n].name) if is_result else self.head(axes[n]) for n in kept]
        self.written.setdefault(term, (name, kept))
        self.taken.add(name)
        return f"{named(name, heads)} = {body}"

    def head(self, axis: Axis) -> Syntax:
        is_implied = self.extents[axis] == {axis.extent}
        return named(axis.name) if is_implied else binary("<", Index.of(axis), axis.extent)

    def formula(self, term: Term, place: Mapping[Axis, Index]) -> Syntax:
        def placed(arg: Argument) -> Index | Syntax:
            if isinstance(arg, Subscripted):
                return self.element(arg.term, list(map(placed, arg.subscripts)))
            return arg.substitute(place.__getitem__)  # type: ignore[arg-type]

        return syntax_of(term.formula(*(self.used(placed(arg)) for arg in term.args)))

    def element(self, term: Term, subscripts: Sequence[Index | Syntax]) -> Syntax:
        if term not in self.written:  # then nothing looks up in it
            place = zip(placeholders(term.shape), cast(list[Index], subscripts), strict=True)
            return self.formula(term, dict(place))
        name, kept = self.written[term]
        return named(name, [self.used(subscripts[n], term.shape[n]) for n in kept])

    def used(self, x: Index | Syntax, extent: int = 0) -> Syntax:
        for axis in x.axes if isinstance(x, Index) else ():
            extents = self.extents.setdefault(axis, set())
            if extent and x is Index.of(axis):
                extents.add(extent)
        return syntax_of(x)
