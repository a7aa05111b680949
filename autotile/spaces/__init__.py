"""Search spaces: the dims that are worth trying, all of which compile."""

from autotile.spaces.ranged import space_of
from autotile.spaces.rules import Rulebook, for_consumer, rulebooks, with_bytes_per_element
from autotile.spaces.space import Space
from autotile.spaces.table import Table

__all__ = [
    "Rulebook",
    "Space",
    "Table",
    "for_consumer",
    "rulebooks",
    "space_of",
    "with_bytes_per_element",
]
