"""Execute part of a program within a budget of work, and say which bytes are then final.

Nothing here knows what a program computes. Tiles are taken to be independent: a trip of a loop that
loads and stores needs no earlier trip, unless it is a scan's, or carries a register or a routine's
buffer, and a block needs no other block of its launch.
"""

from autotile.compiler.verification.sampling.regions import ByteRanges
from autotile.compiler.verification.sampling.sampler import OutputBytes, Sample, Sampler

__all__ = ["ByteRanges", "OutputBytes", "Sample", "Sampler"]
