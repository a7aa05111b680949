"""A consumer's rules, applied to one workload."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autotile.consumers import consumer_named
from autotile.consumers.consumer import COMMON_TERMS, Fields, Form
from autotile.consumers.geometry import Geometry, Quantities, geometry_of
from autotile.errors import InputError, UnsuitableError
from autotile.integers import Int
from autotile.lowering.columns import Columns
from autotile.spaces.constraints import Constraint
from autotile.workloads import Workload


class Rulebook:
    """Raises UnsuitableError if the consumer has no form for such a workload."""

    def __init__(self, workload: Workload, consumer: str) -> None:
        self.name = consumer.lower()
        self.consumer, self.geometry = consumer_named(consumer), geometry_of(workload)
        form = self.consumer.forms.get(self.geometry.kind)
        if form is None:
            raise UnsuitableError(f"a {self.geometry.kind} has no {self.consumer.title} form")
        if objection := form.objection(self.geometry):
            raise UnsuitableError(f"it has no {self.consumer.title} form: {objection}")
        self.form, self._run_time = form, self.geometry.at_run_time()
        self._where = "that `space:` allows" if workload.space else "in the space"
        self._was_met: dict[str, bool] = {}
        self._rules = [(Constraint.parse(text), words) for text, words in form.rules.items()]

    def broken_by(self, dims: Mapping[str, int]) -> list[str]:
        known = self._quantities(dims)
        return [words for rule, words in self._rules if not rule.holds(known)]

    def fields(self, dims: Mapping[str, int]) -> Fields:
        return self.form.fields(self._run_time, _Lazy(self.form, self._run_time, dims))

    def divisibility(self, dims: Mapping[str, int]) -> tuple[Int, int] | None:
        demand = self.form.divisibility(self._run_time, _Lazy(self.form, self._run_time, dims))
        return demand if demand and not isinstance(demand[0], int) else None

    def signature(self, dims: Mapping[str, int]) -> tuple[Int, ...]:
        """The same for dims that the consumer cannot tell apart, or only by how tiles are dealt."""
        return tuple(self.fields({**dims, "blocks": 1, "swizzle": 1}).values())

    def legend(self, dims: Mapping[str, int]) -> list[str]:
        return list(self.form.legend(self.geometry, self._quantities(dims)))

    def admits(self, dims: Columns) -> NDArray[np.bool_]:
        """Which rows obey, as far as the knobs that they have so far can tell."""
        keep, known = np.ones(len(next(iter(dims.values()))), bool), self._quantities(dims)
        for rule, words in self._rules:
            with suppress(KeyError):  # it is about a later knob
                if keep.any():
                    keep = keep & rule.holds(known)
                    self._was_met[words] = self._was_met.get(words, False) or bool(keep.any())
        return keep

    def refusal(self) -> UnsuitableError:
        """Why nothing is left of the rows that `admits` has seen."""
        title = self.consumer.title
        for words in (words for words, was_met in self._was_met.items() if not was_met):
            return UnsuitableError(f"nothing {self._where} obeys {title}'s rule that {words}")
        return UnsuitableError(f"no tiling that obeys {title}'s rules fits the chip")

    def _quantities(self, dims: Quantities) -> Quantities:
        return _Lazy(self.form, self.geometry, dims)


def for_consumer(
    workloads: Sequence[Workload], consumer: str | None, skip: Callable[[str], object]
) -> list[Workload]:
    """Those that the consumer takes, confined to its rules."""
    if consumer is None:
        return list(workloads)
    books = rulebooks(workloads, consumer, skip)
    return [replace(workloads[n], consumer=book.name) for n, book in books.items()]


def rulebooks(
    workloads: Sequence[Workload], consumer: str, skip: Callable[[str], object]
) -> dict[int, Rulebook]:
    """By position, for those that the consumer has a form for; some must. `skip` hears why not."""
    books, refused = {}, defaultdict(list)
    for n, workload in enumerate(workloads):
        try:
            books[n] = Rulebook(workload, consumer)
        except UnsuitableError as error:
            refused[str(error)].append(workload.name)
    notes = [f"{some(names)}: {reason}" for reason, names in refused.items()]
    if notes and not books:
        raise InputError("; ".join(notes))
    for note in notes:
        skip(f"skipped {note}")
    return books


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


class _Lazy(dict[str, Any]):
    """Works a term out when it is first asked for."""

    def __init__(self, form: Form, geometry: Geometry, dims: Quantities) -> None:
        keys = {loop.name: loop.key for loop in geometry.loops}
        super().__init__(geometry.constants)
        self.update({keys.get(knob, knob): value for knob, value in dims.items()})
        self._terms, self._geometry = {**COMMON_TERMS, **form.terms}, geometry

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._terms[name](self._geometry, self))
