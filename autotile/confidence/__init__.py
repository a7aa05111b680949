"""How far a modelled time, and a modelled gain, can be trusted on a chip."""

from autotile.confidence.evidence import nearby_targets
from autotile.confidence.verdicts import Confidence, confidence_in

__all__ = ["Confidence", "confidence_in", "nearby_targets"]
