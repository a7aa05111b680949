"""Names for tensors and indices."""

import itertools
import keyword
import re
from collections.abc import Collection, Iterator, Sequence

from autotile.language.formulas.terms import Term, placeholders
from autotile.language.tensors.index import Axis, Index

_LETTERS, _UNIT_LETTERS = "ijklmnopqrst", "uvwz"
_RESERVED = re.compile(rf"inf|([{_LETTERS}{_UNIT_LETTERS}])\1*")

_Place = tuple[Term, Axis]


def identifier(wish: str, taken: Collection[str]) -> str:
    """The nearest to `wish` that a `compute` can use for a tensor."""
    stem = re.sub(r"\W+", "_", wish, flags=re.ASCII)
    if not stem.isidentifier() or keyword.iskeyword(stem) or _RESERVED.fullmatch(stem):
        stem = f"t_{stem}"
    names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _names(letters: str) -> Iterator[str]:
    return (letter * times for times in itertools.count(1) for letter in letters)


class IndexNames:
    """An axis keeps its index from line to line, which lets the results share their loops."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._parents: dict[_Place, _Place] = {}
        self._chosen: dict[_Place, list[Axis]] = {}
        self._unused = _names(_LETTERS)
        for term in terms:
            own = {Index.of(axis): axis for axis in (*placeholders(term.shape), *term.over)}
            for element in term.elements:
                theirs = placeholders(element.term.shape)
                for subscript, axis in zip(element.subscripts, theirs, strict=True):
                    mine = own.get(subscript) if isinstance(subscript, Index) else None
                    if mine and mine.extent == axis.extent:
                        self._parents[self._root((term, mine))] = self._root((element.term, axis))

    def choose(self, term: Term, axes: Sequence[Axis]) -> list[Axis]:
        """A different index for each of these placeholders of `term`."""
        chosen: list[Axis] = []
        units = _names(_UNIT_LETTERS)
        for axis in axes:
            if axis.extent == 1:
                chosen.append(Axis(next(units), 1))
                continue
            known = self._chosen.setdefault(self._root((term, axis)), [])
            if set(known) <= set(chosen):
                known.append(Axis(next(self._unused), axis.extent))
            chosen.append(next(index for index in known if index not in chosen))
        return chosen

    def _root(self, place: _Place) -> _Place:
        while (parent := self._parents.get(place, place)) != place:
            place = parent
        return place
