"""Kernels as a project that builds them into PyTorch operators.

Exported projects import `card_cases` from here, so it keeps its name and its behaviour.
"""

from autotile.exports.pytorch.cases import card_cases

__all__ = ["card_cases"]
