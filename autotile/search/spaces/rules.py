"""A consumer's rules, applied to one workload."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from autotile.base import fields
from autotile.base.aliases import Numeric
from autotile.base.integers import Int
from autotile.compiler.lowering.columns import Columns
from autotile.compiler.lowering.design import design_for
from autotile.compiler.lowering.vector.knobs import Knobs
from autotile.errors import AutotileWarning, InputError, UnsuitableError, some
from autotile.language.workloads import Workload
from autotile.language.workloads.options import read_bytes_per_element
from autotile.machine.isa.program import UB
from autotile.machine.targets.tools import serves
from autotile.search.consumers import consumer_named
from autotile.search.consumers.consumer import COMMON_TERMS, Fields, Form
from autotile.search.consumers.geometry import Geometry, Quantities, geometry_of
from autotile.search.spaces.constraints import Constraint


class Rulebook:
    """A consumer's rules for one workload. Raises UnsuitableError if the consumer has no form for
    such a workload."""

    def __init__(self, workload: Workload, consumer: str) -> None:
        if workload.is_triton:
            raise UnsuitableError("it is a Triton kernel already")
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
        self._knobs, self._ub = design_for(workload).knobs, workload.target.memories[UB]
        usable = self.consumer.usable_ub
        self.room = min(usable(workload.target), self._ub) if usable else self._ub
        """The bytes of UB that the consumer leaves a kernel."""
        rules = [*form.rules.items(), *self._room_rules(workload.bytes_per_element)]
        self._rules = [(Constraint.parse(text), words) for text, words in rules]
        if not serves(self.name, workload.target):
            unserved = f"{self.consumer.title} does not serve {workload.target.name}"
            advice = "name a second-generation chip, such as ascend910b3, as the target"
            warnings.warn(f"{unserved}; {advice}", AutotileWarning, stacklevel=1)

    def up_to(self, volume: int) -> Rulebook:
        """The same rules, and that a tile has at most so many elements."""
        book = copy(self)
        book._rules = [*self._rules, (Constraint.parse(f"volume <= {volume}"), "tiles are small")]
        book._was_met = {}
        return book

    def _room_rules(self, bytes_per_element: float | None) -> Iterator[tuple[str, str]]:
        if not self.geometry.loops:  # the cube's tiles are not in UB
            return
        room = f"{self.room:,} bytes of UB"
        if self.room < self._ub:
            yield f"footprint <= {self.room}", f"the buffers fit the {room} that it leaves a kernel"
        if bytes_per_element:
            words = f"a tile fits {room}, at your kernel's {bytes_per_element:g} for each element"
            yield f"volume <= {int(self.room // bytes_per_element)}", words

    def broken_by(self, dims: Mapping[str, int]) -> list[str]:
        fullness = self._knobs.fullness(dims) if isinstance(self._knobs, Knobs) else None
        known = self._quantities(dims, fullness)
        return [words for rule, words in self._rules if not rule.holds(known)]

    def volume(self, dims: Quantities) -> Numeric:
        return self._quantities(dims)["volume"]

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

    def admits(self, dims: Columns, fullness: Numeric) -> NDArray[np.bool_]:
        """Which rows obey, as far as the knobs that they have so far can tell."""
        keep = np.ones(len(next(iter(dims.values()))), bool)
        known = self._quantities(dims, fullness)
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

    def _quantities(self, dims: Quantities, fullness: Numeric = None) -> Quantities:
        known = _Lazy(self.form, self.geometry, dims)
        if fullness is not None:
            known["footprint"] = np.rint(fullness * self._ub)
        return known


def for_consumer(
    workloads: Sequence[Workload],
    consumer: str | None,
    skip: Callable[[str], object],
    bytes_per_element: float | None = None,
) -> list[Workload]:
    """Those that the consumer takes, confined to its rules."""
    workloads = [with_bytes_per_element(one, bytes_per_element) for one in workloads]
    if consumer is None:
        if bytes_per_element and not any(workload.consumer for workload in workloads):
            raise InputError("bytes per element describe another tool's kernel; name it with --for")
        return list(workloads)
    books = rulebooks(workloads, consumer, skip)
    return [replace(workloads[n], consumer=book.name) for n, book in books.items()]


def with_bytes_per_element(workload: Workload, stated: object) -> Workload:
    """What an option states takes the place of the workload's own."""
    if stated is None:
        return workload
    with fields.at("bytes per element"):
        return replace(workload, bytes_per_element=read_bytes_per_element(stated))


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


def tune_options(workload: Workload, consumer: str) -> str:
    """Those that make `tune` search within the rules that an export applies."""
    stated = workload.bytes_per_element
    return f"--for {consumer}" + (f" --bytes-per-element {stated:g}" if stated else "")


class _Lazy(dict[str, Numeric]):
    """Works a term out when it is first asked for."""

    def __init__(self, form: Form, geometry: Geometry, dims: Quantities) -> None:
        keys = {loop.name: loop.key for loop in geometry.loops}
        super().__init__(geometry.constants)
        self.update({keys.get(knob, knob): value for knob, value in dims.items()})
        self._terms, self._geometry = {**COMMON_TERMS, **form.terms}, geometry

    def __missing__(self, name: str) -> Numeric:
        return self.setdefault(name, self._terms[name](self._geometry, self))
