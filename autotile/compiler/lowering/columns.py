"""Tables of dims: an array for each knob."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from autotile.base.aliases import Array

Columns: TypeAlias = dict[str, Array]

_MOST_GROUPS, _MOST_COUNTED = 2**62, 2**13


def crossed(columns: Columns, name: str, values: Sequence[int]) -> Columns:
    """Every row with every value. A table without columns has one row."""
    rows = len(next(iter(columns.values()), [None]))
    repeated = {key: np.repeat(column, len(values)) for key, column in columns.items()}
    return repeated | {name: np.tile(np.array(values, np.int64), rows)}


def where(columns: Columns, keep: NDArray[np.bool_] | slice) -> Columns:
    return {name: column[keep] for name, column in columns.items()}


def group_numbers(columns: Sequence[Array], rows: int) -> NDArray[np.int64]:
    """A number for each row, the same for rows that are the same."""
    groups, count = np.zeros(rows, np.int64), 1
    for column in columns:
        codes, values = _ranks(column)
        if count * values > _MOST_GROUPS:
            groups, count = _ranks(groups)
        groups, count = groups * values + codes, count * values
    return _ranks(groups)[0]


def _ranks(column: Array) -> tuple[NDArray[np.int64], int]:
    """Of each element among the distinct ones, and how many those are. Small ones need no sort."""
    column = np.asarray(column)
    is_whole = column.dtype.kind in "bi" and column.size
    if is_whole and column.min() >= 0 and column.max() < _MOST_COUNTED + column.size:
        occurs = np.zeros(int(column.max()) + 1, bool)
        occurs[column := column.astype(np.int64, copy=False)] = True
        ranks = np.cumsum(occurs) - 1
        return ranks[column], int(ranks[-1]) + 1
    values, codes = np.unique(column, return_inverse=True)
    return codes, len(values)


def groups_of(columns: Sequence[Array], among: NDArray[np.bool_]) -> Iterator[Array]:
    """The rows of each group of rows that are the same."""
    rows = np.flatnonzero(among)
    numbers = group_numbers([column[rows] for column in columns], len(rows))
    return (rows[numbers == number] for number in range(numbers.max(initial=-1) + 1))
