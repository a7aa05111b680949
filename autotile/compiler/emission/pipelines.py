"""Software pipelines: stages that run over the same steps, some of them a few steps behind.

    for each round:                 this block's next tile
      for each of its steps:
        the leading stages, at this step
        the lagging stages, at an earlier one, which may be an earlier round's
    the lagging stages, at the last steps

Where a stage stands is arithmetic on the two indices, so each has one body for each class of tile.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple, TypeAlias

from autotile.base.dtypes import I32
from autotile.base.integers import Int, Var, equal, less, minimum, round_up
from autotile.compiler.emission.frames import Frame, Trip
from autotile.compiler.emission.steps import Block, Item, Items, Step
from autotile.compiler.emission.tile_loops import named, only_if
from autotile.compiler.lowering.tiles.ops import (
    IS_CUT,
    IS_FIRST,
    IS_LAST,
    LENGTH,
    Lagged,
    Ops,
    SoftwarePipeline,
)
from autotile.compiler.lowering.tiling import Piece, Tiling
from autotile.compiler.lowering.visibility import (
    Steps,
    clamped,
    is_cut,
    length_address,
    place_in_round,
    step_of_part,
    tile_numbers,
    tiles_along,
    visible_steps,
)
from autotile.language.tensors.index import Axis
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa.folding import fold, folded
from autotile.machine.isa.program import (
    BLOCK_IDX,
    Assign,
    Buffer,
    Element,
    For,
    Let,
    Pointer,
    Statement,
)

Select: TypeAlias = Callable[[Ops, Frame], Items]


@dataclass(frozen=True, slots=True, eq=False)
class RoundIndex(Var):
    """Counts the rounds of a pipeline. Verification knows its loops by these indices."""


@dataclass(frozen=True, slots=True, eq=False)
class StepIndex(Var):
    """Counts the steps of a round, or those after the last round."""

    lookahead: int
    round: RoundIndex | None = None


@dataclass(frozen=True, slots=True, eq=False)
class LengthRegister(Var):
    """Holds a tile's length as it was read. The timer must be told its values."""


class _Round(NamedTuple):
    numbers: Mapping[Axis, Int]
    """Of its tile, along each axis that is dealt."""
    steps: Steps


class _Place(NamedTuple):
    """A stage is at `step` of `round`, if `holds`."""

    holds: Int
    round: _Round
    step: Int
    exists: Int = 1


class PipelineLoops:
    def __init__(
        self,
        op: SoftwarePipeline,
        tiling: Tiling,
        blocks: int,
        frame: Frame,
        select: Select,
        tensors: Mapping[Tensor, Buffer],
    ) -> None:
        self._tensors = tensors
        self._op, self._tiling, self._blocks = op, tiling, blocks
        self._frame, self._select = frame, select
        self._tiles = tiling.plan.tiles(tiling.tiles)
        self.tiles = folded(math.prod(tiles_along(axis, self._tiles) for axis in op.axes))
        self._stages = [(frame.value(one.lag), one) for one in op.body if isinstance(one, Lagged)]
        self._lag: int = max(lag for lag, _ in self._stages)

    def items(self) -> Iterator[Item]:
        whole, rest = (fold(op, self.tiles, self._blocks) for op in ("//", "%"))
        rounds = whole + less(self._position(whole), rest) if whole and rest else whole or 1
        names, rounds = named("rounds", rounds)
        yield Step(names)
        yield from _loop(RoundIndex("round"), rounds, self._one_round)
        loads, earlier = self._earlier(rounds)
        yield Step(loads)
        index = StepIndex("step", self._lag)
        yield from _loop(index, self._lag, lambda step: self._step(rounds, step, None, earlier))

    def _one_round(self, number: Int) -> Items:
        names, own = self._round(number, 0)
        more, earlier = self._earlier(number)
        index = StepIndex("step", self._lag, number if isinstance(number, RoundIndex) else None)
        steps = _loop(index, own.steps.count, lambda step: self._step(number, step, own, earlier))
        return [Step([*names, *more]), *steps]

    def _earlier(self, number: Int) -> tuple[list[Statement], list[_Round]]:
        """As many rounds before this one as a stage can still be in."""
        names, rounds, reached = list[Statement](), list[_Round](), 0
        while reached < self._lag:
            more, one = self._round(number, len(rounds) + 1)
            names, rounds = names + more, [*rounds, one]
            reached += one.steps.count if isinstance(one.steps.count, int) else 1
        return names, rounds

    def _round(self, number: Int, back: int) -> tuple[list[Statement], _Round]:
        """Tiles are counted round a circle, so that those before the first have numbers too."""
        op, names, suffix = self._op, list[Statement](), f" {back}" * bool(back)

        def name(stem: str, value: Int) -> Int:
            more, value = named(stem + suffix, folded(value))
            names.extend(more)
            return value

        shift = round_up(back * self._blocks, self.tiles) - back * self._blocks
        tile = name("tile", number * self._blocks + self._position(number + back) + shift)
        digits = tile_numbers(op, self._tiles, tile)
        numbers = {axis: name(f"{axis} tile", digit) for axis, digit in digits.items()}
        if length := op.length:
            register, start = (
                LengthRegister("read length"),
                Pointer(self._tensors[length.tensor], I32),
            )
            names.append(Assign(register, Element(start + length_address(length, numbers))))
            numbers[length.axis] = name("length", clamped(length, register))
        first, count = visible_steps(op, self._tiles, numbers)
        return names, _Round(numbers, Steps(name("first step", first), name("steps", count)))

    def _position(self, number: Int) -> Int:
        position: Int = place_in_round(self._op, number, BLOCK_IDX, self._blocks)
        return 0 if self._blocks == 1 else position

    def _step(self, number: Int, step: Int, own: _Round | None, earlier: Sequence[_Round]) -> Items:
        items: list[Item] = []
        count = own.steps.count if own and isinstance(own.steps.count, int) else 1
        for n, (lag, stage) in enumerate(self._stages):
            trip = Trip().within(1, number).within(count, step).within(len(self._stages), n)
            if lag:
                items += self._stage(stage, [*_places(number, step, lag, own, earlier)], trip)
            elif own:
                items += self._stage(stage, [_Place(1, own, step)], trip)
        return items

    def _stage(self, stage: Lagged, places: Sequence[_Place], trip: Trip) -> Items:
        op, dims, names = self._op, self._tiling.plan.dims, list[Let]()

        def chosen(name: str, value: Callable[[_Place], Int], scale: int = 1) -> Int:
            options = [folded(value(place)) for place in places]
            terms = (place.holds * option for place, option in zip(places, options, strict=True))
            more, var = named(name, (options[0] if len({*options}) == 1 else sum(terms)) * scale)
            names.extend(more)
            return var

        def tile_number(axis: Axis, place: _Place) -> Int:
            if axis is not op.axis:
                return place.round.numbers[axis]
            step: Int = place.round.steps.first + place.step
            number: Int = step_of_part(op, self._tiles, step, place.round.numbers)
            return number

        def classes(axis: Axis) -> list[tuple[Int, Piece]]:
            *full, last = self._tiling.cuts[axis]
            if not full or self._tiles[axis] == 1:
                return [(1, last)]
            is_tail = chosen("is tail", lambda p: equal(tile_number(axis, p), full[0].count))
            return [(equal(is_tail, 0), full[0]), (is_tail, last)]

        axes = (*op.axes, op.axis)
        origins = [
            chosen(axis.name, partial(tile_number, axis), self._tiles[axis]) for axis in axes
        ]
        ends = {IS_FIRST: chosen("is first", _is_first), IS_LAST: chosen("is last", _is_last)}
        if length := op.length:
            ends[LENGTH] = chosen("length", partial(tile_number, length.axis))
        if length and stage.lag:  # only its loads ask
            stop = minimum(origins[-1] + self._tiles[op.axis], op.axis.extent)
            ends[IS_CUT] = chosen("is cut", lambda _: less(ends[LENGTH], stop))
        if not stage.lag:
            numbers = {
                axis: tile_number(axis, places[0]) for axis in (*places[0].round.numbers, op.axis)
            }
            ends[IS_CUT] = chosen("is cut", lambda _: is_cut(op, self._tiles, numbers))
        items: list[Item] = []
        for choices in product(*map(classes, axes)):
            pairs = zip(axes, choices, origins, strict=True)
            where = {dims[axis]: (piece, origin) for axis, (_, piece), origin in pairs}
            body = self._select(stage.body, self._frame.at(where, trip).binding(ends))
            items += _only_if_all([condition for condition, _ in choices], body)
        exists = chosen("exists", lambda place: place.exists)
        return [Step(names), *_only_if_all([exists], items)]


def _places(
    number: Int, step: Int, lag: int, own: _Round | None, earlier: Sequence[_Round]
) -> Iterator[_Place]:
    """Where a stage may be that is `lag` steps behind."""
    places = [_Place(less(lag - 1, step), own, step - lag)] if own else []
    for back, one in enumerate(earlier, 1):
        is_before = less(step, lag) if own or back > 1 else 1
        step = step + one.steps.count
        holds = is_before if back == len(earlier) else is_before * less(lag - 1, step)
        places.append(_Place(holds, one, step - lag, less(back - 1, number)))
    return (place for place in places if place.holds != 0)


def _is_first(place: _Place) -> Int:
    return 1 if place.round.steps.count == 1 else equal(place.step, 0)


def _is_last(place: _Place) -> Int:
    count = place.round.steps.count
    return 1 if count == 1 else equal(place.step + 1, count)


def _only_if_all(conditions: Sequence[Int], items: Items) -> Items:
    for condition in reversed(conditions):
        items = only_if(condition, items) if condition != 0 else []
    return items


def _loop(var: Var, trips: Int, body: Callable[[Int], Items]) -> Items:
    """One trip needs no loop."""
    if trips == 1:
        return body(0)
    return [Block(For(var, 0, trips, ()), body(var))]
