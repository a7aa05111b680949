"""The search for a workload's fastest dims."""

from autotile.tuning.batch import Failure, tune_each
from autotile.tuning.tuner import TuneResult, tune

__all__ = ["Failure", "TuneResult", "tune", "tune_each"]
