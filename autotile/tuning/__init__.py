"""The search for a workload's fastest dims."""

from autotile.tuning.batch import Failure, tune_each
from autotile.tuning.settings import Settings
from autotile.tuning.studies import TuneResult
from autotile.tuning.tuner import tune

__all__ = ["Failure", "Settings", "TuneResult", "tune", "tune_each"]
