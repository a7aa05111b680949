"""The library of operators. Each is a few lines of tensor expressions, in a module's OPERATORS."""

import importlib
import pkgutil
from collections.abc import Mapping

from autotile.language.operators.operator import Attribute, Operator

__all__ = ["OPERATORS", "Attribute", "Operator"]

OPERATORS: Mapping[str, Operator] = {
    operator.name: operator
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for operator in getattr(importlib.import_module(module.name), "OPERATORS", ())
}
