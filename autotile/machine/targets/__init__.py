"""Chips as data: sizes, rates and instruction sets, each with its source."""

from autotile.machine.targets.resolution import DEFAULT_TARGET, SHIPPED_TARGETS, resolve_target
from autotile.machine.targets.target import Constant, Target

__all__ = ["DEFAULT_TARGET", "SHIPPED_TARGETS", "Constant", "Target", "resolve_target"]
