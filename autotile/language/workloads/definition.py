"""What a workload computes, whichever compiler takes it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from autotile.base.ranges import Point
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads.values import Values
from autotile.machine.targets import Target


class Definition(ABC):
    """All that the search, the store and the commands need to know of a computation."""

    backend: ClassVar[str]
    """The one that tunes it, unless another is asked for."""
    least_knob: ClassVar[int]
    """The least value that a knob may have."""

    op: str
    attrs: Mapping[str, Any]
    """Whatever it is given beside tensors."""
    values: Mapping[str, Values]
    """What inputs hold, by name, where the document says."""

    @property
    @abstractmethod
    def inputs(self) -> tuple[Tensor, ...]: ...

    @property
    def timed_values(self) -> Mapping[Tensor, Values]:
        """What the inputs hold on which the loops of our own kernel depend."""
        return {}

    @abstractmethod
    def default_target(self, consumer: str | None) -> str: ...

    @abstractmethod
    def check_target(self, target: Target) -> None:
        """Refuse a chip that cannot run it."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Its own keys of the workload's document."""

    @abstractmethod
    def to_dict_at(self, point: Point) -> dict[str, Any]:
        """The same, at one size of the workload's range."""

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Its part of `Workload.identity`."""

    @abstractmethod
    def family(self) -> dict[str, Any]:
        """Its part of `Workload.family`."""


def tensors_in(document: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The inputs of a stored document, which is not loaded for this."""
    given = document["args"] if "triton" in document else document["inputs"]
    return {name: spec for name, spec in given.items() if isinstance(spec, dict)}


def plain(value: Any) -> Any:
    """As JSON gives it back."""
    if isinstance(value, Mapping):
        return {key: plain(entry) for key, entry in value.items()}
    return [plain(entry) for entry in value] if isinstance(value, list | tuple) else value
