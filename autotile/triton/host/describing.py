"""What a script launches, as the documents of workloads."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autotile.base.aliases import Document
from autotile.errors import InputError
from autotile.machine.isa.patterns import POISON
from autotile.machine.targets import Target
from autotile.triton.arguments import spec_of
from autotile.triton.host.grids import grid_of
from autotile.triton.host.launching import CaughtLaunch
from autotile.triton.host.tensors import as_array
from autotile.triton.knobs import MULTIBUFFER, usual_knobs, whole_numbers
from autotile.triton.tunables import Tunable

MOST_LISTED = 2**16
"""Of a longer tensor of integers, only the least and the largest are kept."""


class Description:
    """Of one call. Raises an InputError if no workload can stand for it."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        given: Mapping[str, Any],
        knobs: Sequence[str],
    ) -> None:
        name = name.replace(".<locals>", "")
        if "<" in name or name.partition(".")[0] not in function.__globals__:
            raise InputError("its file has no name for it")
        self._home = f"{Path(function.__code__.co_filename).resolve()}:{name}"
        self._given, self.knobs = given, knobs
        self._args = {key: spec_of(key, value) for key, value in given.items()}
        fixed = {key: spec for key, spec in self._args.items() if key not in knobs}
        self.signature = json.dumps([self._home, fixed], sort_keys=True)
        """The same for calls that differ only in their knobs, or in their tensors' contents."""

    def document(self) -> Document:
        args = {
            name: spec | _values(self._given[name]) if isinstance(spec, dict) else spec
            for name, spec in self._args.items()
        }
        return {"triton": self._home, "args": args, "space": {knob: {} for knob in self.knobs}}


class TunableDescription(Description):
    def __init__(self, tunable: Tunable, given: Mapping[str, Any], named: Sequence[str]) -> None:
        parameters = tunable.signature.parameters
        knobs = [*dict.fromkeys([*tunable.knobs, *(one for one in named if one in parameters)])]
        for one in (parameters[name] for name in given if name in parameters):
            if one.kind in (one.POSITIONAL_ONLY, one.VAR_POSITIONAL):
                raise InputError(f"its argument {one.name} cannot be passed by name")
        function = inspect.unwrap(tunable.function)
        if function.__closure__:
            raise InputError("it uses the variables of the function around it")
        super().__init__(function, function.__qualname__, given, knobs)


class LaunchDescription(Description):
    def __init__(self, launch: CaughtLaunch, named: Sequence[str], target: Target) -> None:
        self._launch, self._target = launch, target
        function, constexprs = launch.function.fn, whole_numbers(launch.constexprs)
        others = [one for one in named if one in whole_numbers(launch.given) and one != MULTIBUFFER]
        knobs = [*dict.fromkeys([*usual_knobs(constexprs, launch.configs), *others])]
        holders = [name for name, x in function.__globals__.items() if x is launch.outermost]
        name = holders[0] if holders else function.__qualname__
        is_decorated = launch.outermost is not launch.function and "<locals>" in name
        given = launch.passed if holders or is_decorated else launch.given
        if launch.outermost is not launch.function and not (holders or is_decorated):
            given = {key: x for key, x in given.items() if key in launch.function.arg_names}
        super().__init__(function, name, given, knobs)

    def document(self) -> Document:
        return super().document() | {"grid": grid_of(self._launch, self.knobs, self._target)}


def _values(tensor: Any) -> Document:
    """Integers may be indices or lengths, so they are kept. Floats are taken for data."""
    if not hasattr(tensor, "is_floating_point") or tensor.is_floating_point() or not tensor.numel():
        return {}
    array = as_array(tensor).ravel()
    if (array.view(np.uint8) == POISON).all():
        return {}
    least, most = array.min().item(), array.max().item()
    if least == most:
        return {"values": least}
    if array.size <= MOST_LISTED:
        return {"values": array.tolist()}
    is_distinct = most - least + 1 >= array.size == len(np.unique(array))
    return {"values": {"min": least, "max": most, "distinct": is_distinct}}
