"""The sizes of one step of serving: of a prefill, and of a decode."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from autotile.base.integers import ceil_div
from autotile.errors import InputError
from autotile.loading.model import DECODE, PREFILL

SYMBOLS = ("tokens", "context", "batch")
MOST_TOKENS, MOST_BATCH, MOST_CONTEXT = 8192, 256, 32768
LONGEST_TIMED = 4096
"""A decode step of any context is timed on lengths up to this. No card holds a full batch of the
longest."""


class DynamicSize(NamedTuple):
    """A size that is known only at run time."""

    name: str
    least: int
    most: int

    def __str__(self) -> str:
        return self.name


Extent: TypeAlias = int | DynamicSize


def most(extent: Extent) -> int:
    return extent.most if isinstance(extent, DynamicSize) else extent


def capped(extent: Extent, limit: int) -> Extent:
    if isinstance(extent, DynamicSize) and extent.least < limit:
        return extent._replace(most=min(extent.most, limit))
    return min(most(extent), limit)


@dataclass(frozen=True)
class ServingStep:
    phase: str
    tokens: Extent
    """The rows that go through each layer."""
    sequences: Extent
    queries: Extent
    """The new tokens of each sequence."""
    context: Extent
    """The keys of each sequence, its new ones included."""

    def __str__(self) -> str:
        def told(extent: Extent) -> str:
            return (
                f"{extent.least:,} to {extent.most:,}"
                if isinstance(extent, DynamicSize)
                else f"{extent:,}"
            )

        return (
            f"{self.phase} has sequences: {told(self.sequences)}, new tokens in each: "
            f"{told(self.queries)}, context: {told(self.context)}"
        )


def steps(sizes: Mapping[str, int], positions: int) -> tuple[ServingStep, ServingStep]:
    for name in SYMBOLS:
        if sizes.get(name) == 0:
            raise InputError(f"dimension: {name}: must be at least 1")
    tokens: Extent = sizes.get("tokens") or DynamicSize("tokens", 1, MOST_TOKENS)
    longest = max(min(positions, MOST_CONTEXT), sizes.get("tokens", 0) + 1)
    context: Extent = sizes.get("context") or DynamicSize("context", 1, longest)
    batch = sizes.get("batch") or capped(tokens, MOST_BATCH)
    decode = ServingStep(DECODE, batch, batch, 1, context)
    if isinstance(tokens, DynamicSize):
        return ServingStep(PREFILL, tokens, 1, capped(tokens, most(context)), context), decode
    if isinstance(context, DynamicSize):
        return ServingStep(PREFILL, tokens, 1, tokens, context._replace(least=tokens)), decode
    sequences = ceil_div(tokens, context)
    return ServingStep(PREFILL, tokens, sequences, ceil_div(tokens, sequences), context), decode
