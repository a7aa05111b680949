"""The tools that take our tilings: what each one allows, and how it wants its numbers written."""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

from autotile.errors import InputError, unsupported
from autotile.search.consumers import tools

if TYPE_CHECKING:
    from autotile.search.consumers.consumer import Consumer

CONSUMERS = tuple(module.name for module in pkgutil.iter_modules(tools.__path__))
"""Known without importing them, so that `--help` can list them."""


def consumer_named(name: str) -> Consumer:
    if name.lower() not in CONSUMERS:
        raise InputError(f"unknown consumer {name!r}; {unsupported(name, CONSUMERS)}")
    consumer: Consumer = importlib.import_module(f"{tools.__name__}.{name.lower()}").CONSUMER
    return consumer
