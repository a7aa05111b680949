"""The space of a workload with `ranges`."""

from collections.abc import Iterator, Mapping

from autotile.base.aliases import Document
from autotile.base.ranges import Ranges
from autotile.language.pieces import RangePiece, dims_of
from autotile.search.spaces.table import Table


class RangedSpace:
    """The tilings that fit at every size, each as dims of one piece. A winner joins several."""

    def __init__(self, tilings: Table, sizes: Ranges) -> None:
        self.tilings, self._sizes = tilings, sizes
        self.knobs, self.heuristic = tilings.knobs, self._alone(tilings.heuristic)

    def __len__(self) -> int:
        return len(self.tilings)

    def __getitem__(self, row: int) -> Document:
        return self._alone(self.tilings[row])

    def __iter__(self) -> Iterator[Document]:
        return map(self._alone, self.tilings)

    def sample(self, n: int, seed: int = 0) -> list[Document]:
        """`min(n, len(self))` different dims."""
        return list(map(self._alone, self.tilings.sample(n, seed)))

    def _alone(self, dims: Mapping[str, int]) -> Document:
        return dims_of([RangePiece(self._sizes, dims)])

    def __repr__(self) -> str:
        return f"{repr(self.tilings)[:-1]}, for all of {' and '.join(map(str, self._sizes))}>"
