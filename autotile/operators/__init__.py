"""The library of operators. Each is a few lines of tensor expressions."""

from collections.abc import Mapping

from autotile.operators import (
    boxes,
    elementwise,
    movement,
    normalization,
    patches,
    pooling,
    products,
    reductions,
)
from autotile.operators.operator import Attribute, Operator

__all__ = ["OPERATORS", "Attribute", "Operator"]

OPERATORS: Mapping[str, Operator] = {
    operator.name: operator
    for family in (
        elementwise,
        reductions,
        normalization,
        movement,
        pooling,
        patches,
        boxes,
        products,
    )
    for operator in family.OPERATORS
}
