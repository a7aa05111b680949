"""A task as a call of an operator, and the means to write it down as a workload."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from autotile.akg.operators import NZ
from autotile.base.aliases import Document
from autotile.errors import InputError
from autotile.language.formulas.terms import Term
from autotile.language.formulas.writing import describe
from autotile.loading.profiler.tensors import ProfiledTensor

T = TypeVar("T")

SYMBOLS = ("context", "batch", "head_size", "rows", "experts")
"""The sizes that a row may leave open."""


@dataclass(frozen=True)
class ProfiledWorkload:
    document: Document
    assumed: str | None = None
    is_same_work: bool = True
    """False where a length is a guess, or a part of the task is left out. The task's time then
    says little about the workload's."""


@dataclass(frozen=True)
class ProfiledCall:
    op: str
    inputs: Sequence[ProfiledTensor]
    outputs: Sequence[ProfiledTensor]
    sizes: Mapping[str, int] = field(default_factory=dict)
    """Those of `SYMBOLS` that the user gave."""

    def take(self, count: int) -> Sequence[ProfiledTensor]:
        """The tensors that come first. Any others hold axes and the like."""
        if len(self.inputs) < count:
            raise InputError(f"takes {count} inputs, but the row lists {len(self.inputs)}")
        return self.inputs[:count]

    def optional(self, start: int) -> list[ProfiledTensor]:
        """Those from `start` on that were passed. Some that were not still have a type."""
        return [x for x in self.inputs[start:] if x.shape]

    @property
    def result(self) -> ProfiledTensor:
        if not self.outputs:
            raise InputError("the row gives no output shape and type")
        return self.outputs[0]


Reader: TypeAlias = Callable[[ProfiledCall], ProfiledWorkload]


def each(names: str, read: Reader) -> dict[str, Reader]:
    return dict.fromkeys(names.lower().split(), read)


def library(op: str, inputs: Mapping[str, ProfiledTensor], **attrs: object) -> Document:
    return {"op": op, "inputs": _specs(inputs), "attrs": attrs}


def computed(
    call: ProfiledCall,
    inputs: Mapping[str, ProfiledTensor],
    lines: Iterable[str],
    outputs: Mapping[str, ProfiledTensor | str],
) -> Document:
    """An output may be the name of the input that it overwrites."""
    results = {
        name: {"overwrites": y} if isinstance(y, str) else y.spec() for name, y in outputs.items()
    }
    compute = "".join(f"{line}\n" for line in lines)
    return {"op": call.op, "inputs": _specs(inputs), "compute": compute, "outputs": results}


def formula(
    call: ProfiledCall,
    operands: Sequence[ProfiledTensor],
    define: Callable[..., Term | Sequence[Term]],
) -> Document:
    inputs = {f"x{n}": operand for n, operand in enumerate(operands)}
    terms = {name: operand.term(name) for name, operand in inputs.items()}
    y = define(*terms.values())
    results = {"y": y} if isinstance(y, Term) else {f"y{n}": one for n, one in enumerate(y)}
    return {"op": call.op, **describe(terms, results), "inputs": _specs(inputs)}


def likeliest(fitting: Iterable[T], what: str) -> tuple[T, str | None]:
    """The first value, and the assumption if it is not the only one."""
    match list(itertools.islice(fitting, 2)):
        case [only]:
            return only, None
        case [first, _]:
            return first, f"{what} {first}"
    raise InputError(f"no {what} gives the output's shape")


def together(*assumptions: str | None) -> str | None:
    return ", ".join(filter(None, assumptions)) or None


def wide(shape: Iterable[int]) -> list[int]:
    return [extent for extent in shape if extent > 1]


def require_plain(*tensors: ProfiledTensor) -> None:
    for x in tensors:
        if x.format in (NZ, "NC1HWC0"):
            raise InputError(f"not supported in {x.format}")


def _specs(tensors: Mapping[str, ProfiledTensor]) -> Document:
    return {name: tensor.spec() for name, tensor in tensors.items()}
