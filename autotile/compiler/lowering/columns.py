"""Tables of dims: an array for each knob."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from autotile.base.aliases import Array

Columns: TypeAlias = dict[str, Array]


def crossed(columns: Columns, name: str, values: Sequence[int]) -> Columns:
    """Every row with every value. A table without columns has one row."""
    rows = len(next(iter(columns.values()), [None]))
    repeated = {key: np.repeat(column, len(values)) for key, column in columns.items()}
    return repeated | {name: np.tile(np.array(values, np.int64), rows)}


def where(columns: Columns, keep: NDArray[np.bool_] | slice) -> Columns:
    return {name: column[keep] for name, column in columns.items()}


def group_numbers(columns: Sequence[Array], rows: int) -> NDArray[np.int64]:
    """A number for each row, the same for rows that are the same."""
    groups = np.zeros(rows, np.int64)
    for column in columns:
        values, codes = np.unique(column, return_inverse=True)
        groups = groups * len(values) + codes
    return np.unique(groups, return_inverse=True)[1]


def groups_of(columns: Sequence[Array], among: NDArray[np.bool_]) -> Iterator[Array]:
    """The rows of each group of rows that are the same."""
    rows = np.flatnonzero(among)
    numbers = group_numbers([column[rows] for column in columns], len(rows))
    return (rows[numbers == number] for number in range(numbers.max(initial=-1) + 1))
