"""Search spaces: the dims that are worth trying, all of which compile."""

from autotile.search.spaces.rules import Rulebook, for_consumer, rulebooks, with_bytes_per_element
from autotile.search.spaces.space import Space, StageSpace
from autotile.search.spaces.table import Table

__all__ = [
    "Rulebook",
    "Space",
    "StageSpace",
    "Table",
    "for_consumer",
    "rulebooks",
    "with_bytes_per_element",
]
