"""The tensors of a task, from the cells that list their shapes, types and formats."""

import itertools
import re
from dataclasses import dataclass

from autotile.base.dtypes import DType, parse_dtype
from autotile.errors import InputError
from autotile.language.formulas.terms import Shape, Term
from autotile.language.tensors.limits import check_shape

_ABSENT = ("", "undefined", "null")
_DTYPES = {"float": "float32", "f32": "float32", "f16": "float16"}


@dataclass(frozen=True)
class ProfiledTensor:
    shape: Shape
    type_name: str
    """Kept as text: a list of axes in int64 is no reason to refuse its task."""
    format: str

    @property
    def dtype(self) -> DType:
        try:
            return parse_dtype(_DTYPES.get(self.type_name, self.type_name))
        except InputError:
            raise InputError(f"{self.type_name} is not supported") from None

    def term(self, name: str) -> Term:
        return Term(name, self.shape, self.dtype)


def read_operands(shapes: str, dtypes: str, formats: str) -> list[ProfiledTensor]:
    """Semicolons part the tensors. An optional one that was not passed has no type."""
    columns = (re.sub(r"\s", "", cell).split(";") for cell in (shapes, dtypes, formats))
    operands = []
    for shape, dtype, layout in itertools.zip_longest(*columns, fillvalue=""):
        if (name := dtype.lower().removeprefix("dt_")) not in _ABSENT:
            operands.append(ProfiledTensor(_shape(shape), name, layout.upper().partition(":")[0]))
        elif shape and not name:
            raise InputError(f"the shapes {shapes!r} outnumber the types {dtypes!r}")
    return operands


def _shape(text: str) -> Shape:
    extents = text.strip("[]()")
    if not re.fullmatch(r"(-?\d{1,20}(,-?\d{1,20})*)?", extents):
        raise InputError(f"{text!r} is not a shape")
    shape = tuple(map(int, extents.split(","))) if extents else ()
    if min(shape, default=1) < 1:
        raise InputError(f"the shape {list(shape)} is empty or not fixed")
    check_shape(shape)
    return shape
