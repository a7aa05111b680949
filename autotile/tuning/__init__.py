"""The search for a workload's fastest dims."""

from autotile.tuning.batch import tune_each
from autotile.tuning.settings import Settings
from autotile.tuning.studies import TuneResult
from autotile.tuning.tuner import Failure, tune

__all__ = ["Failure", "Settings", "TuneResult", "tune", "tune_each"]
