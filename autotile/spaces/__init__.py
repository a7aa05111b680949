"""Search spaces: the dims that are worth trying, all of which compile."""

from autotile.spaces.space import Space

__all__ = ["Space"]
