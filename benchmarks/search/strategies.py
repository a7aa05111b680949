"""The searches that are compared. Each is given the heuristic's dims to start from."""

import random
from collections.abc import Callable
from functools import partial

import numpy as np
from kernel_tuner.interface import Options, strategy_map
from kernel_tuner.searchspace import Searchspace
from kernel_tuner.util import TuningBudget
from landscapes import Walk

from autotile.compiler.bounds import lower_bounds
from autotile.search.tuning.best_first import BestFirst
from autotile.search.tuning.samplers import SAMPLERS, LegalSampler
from autotile.search.tuning.search import search
from autotile.store import Trial

KERNEL_TUNER = ("genetic_algorithm", "simulated_annealing", "greedy_ils", "dual_annealing", "pso")

RESTARTS = 20
"""A strategy that ends by itself, with trials to spare, starts again at random."""


def auto(walk: Walk, seed: int) -> None:
    space = walk.landscape.space
    columns = dict(zip(space.knobs, space.points.T, strict=True))
    _sample(walk, BestFirst(space, (), lower_bounds(walk.landscape.workload, columns)))


def ours(name: str, walk: Walk, seed: int) -> None:
    _sample(walk, SAMPLERS[name](walk.landscape.space, seed))


def _sample(walk: Walk, sampler: LegalSampler) -> None:
    space = walk.landscape.space
    for _ in search(space, sampler, len(space), lambda x: Trial(x, walk.score(space.index(x))), {}):
        pass


class _Runner:
    """Stands where Kernel Tuner has a GPU. A point that is proposed again costs nothing."""

    def __init__(self, walk: Walk, knobs: list[str]) -> None:
        self._walk, self._knobs = walk, knobs

    def add_strategy_time(self, seconds: float) -> None:
        pass

    def run(self, configs: list[tuple[int, ...]], options: Options) -> list[dict[str, float]]:
        space, results = self._walk.landscape.space, []
        for config in configs:
            dims = dict(zip(self._knobs, map(int, config), strict=True))
            seen = len(self._walk.rows)
            results.append(dims | {"time": self._walk.score(space.index(space.heuristic | dims))})
            options.budget.add_evaluations(len(self._walk.rows) - seen)
        return results


def kernel_tuner(name: str, walk: Walk, seed: int) -> None:
    space = walk.landscape.space
    values = dict(zip(space.knobs, (np.unique(x).tolist() for x in space.points.T), strict=True))
    params = {knob: choices for knob, choices in values.items() if len(choices) > 1}
    legal = {"tune_params": params, "cache": dict(enumerate(space))}
    searchspace = Searchspace(None, None, None, from_cache=legal)
    random.seed(seed)
    np.random.seed(seed)
    walk.score(space.index(space.heuristic))
    start: dict[str, object] = {"x0": [space.heuristic[knob] for knob in params]}
    for _ in range(RESTARTS):
        options = Options(
            objective=["time"],
            objective_higher_is_better=[False],
            strategy_options=Options(start, max_fevals=walk.most_trials),
            budget=TuningBudget(None, walk.most_trials),
            max_fevals=walk.most_trials,
            tune_params=params,
            restrictions=None,
            verbose=False,
        )
        strategy_map[name].tune(searchspace, _Runner(walk, list(params)), options)
        start = {}


STRATEGIES: dict[str, Callable[[Walk, int], None]] = {
    "auto": auto,
    "tpe": partial(ours, "tpe"),
    "random": partial(ours, "random"),
    **{name: partial(kernel_tuner, name) for name in KERNEL_TUNER},
}
