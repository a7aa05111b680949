"""The tensors of a task, from the cells that list their shapes, types and formats."""

import itertools
import math
import re
from dataclasses import dataclass, replace

from autotile.base.aliases import Document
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
    values: object = None
    """What it is taken to hold, as a workload says that."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.type_name.startswith(("f", "bf", "half"))

    @property
    def is_index(self) -> bool:
        return self.type_name in ("int32", "int64")

    @property
    def rows(self) -> "ProfiledTensor":
        """As a matrix, with the last axis kept."""
        return self.shaped(math.prod(self.shape[:-1]), math.prod(self.shape[-1:]))

    def shaped(self, *shape: int) -> "ProfiledTensor":
        return replace(self, shape=shape)

    def below(self, limit: int, distinct: bool = False) -> "ProfiledTensor":
        """As indices. They are distinct only if there are enough."""
        if not self.is_index:
            raise InputError(f"indices in {self.type_name} are not supported")
        distinct = distinct and self.size <= limit
        return replace(self, values={"min": 0, "max": limit - 1, "distinct": distinct})

    def spec(self) -> Document:
        held = {} if self.values is None else {"values": self.values}
        return {"shape": list(self.shape), "dtype": self.dtype.value, **held}

    @property
    def dtype(self) -> DType:
        try:
            return parse_dtype(_DTYPES.get(self.type_name, self.type_name))
        except InputError:
            raise InputError(f"{self.type_name} is not supported") from None

    def term(self, name: str) -> Term:
        return Term(name, self.shape, self.dtype)


def read_operands(shapes: str, dtypes: str, formats: str) -> list[ProfiledTensor]:
    """Semicolons part the tensors. An optional one that was not passed has no type, or no
    elements."""
    columns = (re.sub(r"\s", "", cell).split(";") for cell in (shapes, dtypes, formats))
    operands = list[ProfiledTensor]()
    for shape, dtype, layout in itertools.zip_longest(*columns, fillvalue=""):
        if operands and "0" in shape.split(","):
            continue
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
