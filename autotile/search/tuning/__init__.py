"""The search for a workload's fastest dims."""

from autotile.search.tuning.batch import tune_each
from autotile.search.tuning.results import TuneResult
from autotile.search.tuning.settings import Settings
from autotile.search.tuning.tuner import Failure, tune

__all__ = ["Failure", "Settings", "TuneResult", "tune", "tune_each"]
