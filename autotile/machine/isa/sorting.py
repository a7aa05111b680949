"""Sorting, on records of a score and its index. Both instructions are stable, and put the greatest
score first. NaN lies beyond the infinity of its sign, as the vendor's library takes it to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import U8, U32, DType
from autotile.errors import ExecutionError
from autotile.machine.isa.description import Access, Action, Arguments, Instruction, OperandKind
from autotile.machine.isa.patterns import Pattern
from autotile.machine.isa.program import UB, Call, Pipe, Pointer
from autotile.machine.isa.vector import IN_UB, REPEAT, VectorOperation
from autotile.machine.isa.words import AddressWord, Bits, Word

RECORD_BYTES = 8
"""The score is at its start, and the index in its upper half."""

GROUP = 32
"""Records that vbitsort makes in a repeat."""

WAYS = 4
_LISTS = AddressWord(RECORD_BYTES, **{f"list{n}": Bits(16 * n + 15, 16 * n) for n in range(WAYS)})
_LENGTHS = Word(**{f"length{n}": Bits(16 * n + 15, 16 * n, most=4095) for n in range(WAYS)})
_MERGE = Word(repeat=Bits(7, 0), live=Bits(11, 8), stops_early=Bits(12, 12, most=0))
_LIVE = {0b0011: 2, 0b0111: 3, 0b1111: 4}


@dataclass(frozen=True, eq=False)
class SortGroups(VectorOperation):
    """src0 has the scores, and src1 the indices."""

    obeys_mask = False

    def element_type(self, pointers: Mapping[str, DType]) -> DType:
        return super().element_type({name: pointers[name] for name in ("dst", "src0")})

    def decode(self, arguments: Arguments) -> Action:
        dtype, repeat = arguments["dst"], arguments["repeat"]

        def sort(scores: Array, indices: Array) -> tuple[Array]:
            records = np.stack((scores.view(f"u{dtype.size}"), indices), -1, dtype=np.uint32)
            return (_descending(records.view(np.uint8).reshape(len(scores), -1), dtype),)

        scores = Access("src0", _dense(dtype, repeat, GROUP))
        indices = Access("src1", _dense(U32, repeat, GROUP))
        records = Access("dst", _dense(U8, repeat, GROUP * RECORD_BYTES))
        return Action((scores, indices), (records,), sort)


@dataclass(frozen=True, eq=False)
class Merge(VectorOperation):
    """Up to four sorted lists become one. Each repeat starts where the last one's lists ended."""

    obeys_mask = False
    cost_operands = ("dst", "lengths", "config")

    def repeats(self, arguments: Arguments) -> float:
        """Its slope is for as many records as vbitsort makes."""
        return _MERGE.raw("repeat", arguments["config"]) * sum(_lengths(arguments)) / GROUP

    def decode(self, arguments: Arguments) -> Action | None:
        repeat, lengths = _MERGE.raw("repeat", arguments["config"]), _lengths(arguments)
        if not lengths:
            raise ExecutionError("its live lists must be the first two, three or four")
        if not (repeat and any(lengths)):
            return None
        total = sum(lengths) * RECORD_BYTES
        starts = _LISTS.unpack(arguments["lists"]).values()
        spans = (
            range(start * RECORD_BYTES, (start + length) * RECORD_BYTES)
            for start, length in zip(starts, lengths, strict=False)
        )
        return Action(
            tuple(Access(UB, Pattern(U8, repeat, total, span)) for span in spans if span),
            (Access("dst", _dense(U8, repeat, total)),),
            lambda *lists: (_merged(lists, arguments["dst"]),),
        )


def merge_of(dst: Pointer, lists: Sequence[Pointer], lengths: Sequence[int]) -> Call:
    counts = _LENGTHS.pack(**dict(zip(_LENGTHS.fields, lengths, strict=False)))
    config = _MERGE.pack(repeat=1, live=2 ** len(lists) - 1)
    return Call("vmrgsort4", (dst, _LISTS.of_pointers(lists), counts, config))


def _lengths(arguments: Arguments) -> list[int]:
    live = _LIVE.get(_MERGE.raw("live", arguments["config"]), 0)
    return [_LENGTHS.raw(field, arguments["lengths"]) for field in _LENGTHS.fields][:live]


def _dense(dtype: DType, repeat: int, lanes: int) -> Pattern:
    return Pattern(dtype, repeat, lanes * dtype.size, range(lanes))


def _ranks(rows: Array, dtype: DType) -> Array:
    """Integers that ascend as the scores descend."""
    bits = rows.view(f"i{dtype.size}")[:, :: RECORD_BYTES // dtype.size]
    magnitude = bits & np.iinfo(bits.dtype).max
    ranks: Array = np.where(bits < 0, magnitude, -magnitude)
    return ranks


def _descending(rows: Array, dtype: DType) -> Array:
    return _ordered(rows, _ranks(rows, dtype))


def _merged(lists: tuple[Array, ...], dtype: DType) -> Array:
    """A record cannot pass one that is ahead of it in its list, even if that list is not sorted."""
    ranks = np.hstack([np.maximum.accumulate(_ranks(one, dtype), axis=1) for one in lists])
    return _ordered(np.hstack(lists), ranks)


def _ordered(rows: Array, ranks: Array) -> Array:
    order = np.argsort(ranks, kind="stable")
    return np.take_along_axis(rows.view(np.uint64), order, 1).view(np.uint8)


def sorting() -> Iterator[Instruction]:
    groups: dict[str, OperandKind] = {"dst": IN_UB, "src0": IN_UB, "src1": IN_UB, "repeat": REPEAT}
    yield SortGroups("vbitsort", Pipe.V, groups, "vbitsort")
    words = {"lists": _LISTS, "lengths": _LENGTHS, "config": _MERGE}
    yield Merge("vmrgsort4", Pipe.V, {"dst": IN_UB, **words}, "vmrgsort")
