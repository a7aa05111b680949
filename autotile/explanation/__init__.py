"""Why a kernel takes as long as it does."""

from autotile.explanation.explanations import Explanation, explain, explain_source
from autotile.explanation.screen import screen
from autotile.explanation.trace import trace

__all__ = ["Explanation", "explain", "explain_source", "screen", "trace"]
