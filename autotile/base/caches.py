"""What L2 holds when a kernel starts: the workload key `cache`."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from autotile.base import fields

CACHE_STATES = ("cold", "warm")

Cache: TypeAlias = str | Mapping[str, str]
"""One state for all tensors, or that of each input by its name."""


def read_cache(spec: object, inputs: Sequence[str]) -> Cache:
    """An input that a mapping leaves out is cold. Inputs that all agree give the one word."""
    if not isinstance(spec, Mapping):
        return _read_state(spec)
    given = fields.mapping(spec, inputs)
    states = {name: fields.optional(given, name, _read_state, "cold") for name in inputs}
    return states if len({*states.values()}) > 1 else next(iter(states.values()), "cold")


def warm_inputs(cache: Cache) -> list[str]:
    """Those that are warm beside cold ones."""
    return [] if isinstance(cache, str) else [name for name in cache if cache[name] == "warm"]


def cache_text(cache: Cache) -> str:
    return cache if isinstance(cache, str) else f"warm for {', '.join(warm_inputs(cache))}"


def _read_state(value: object) -> str:
    return fields.choice(value, CACHE_STATES, "state")
