"""Runs a host function's PyTorch code for its launches alone, as cheaply for any size."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from autotile.triton.host.unknowns import Unknowns

LARGE = 2**16
"""Elements. Smaller operations cost less to run than to skip."""

_READS = (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)


@contextmanager
def skipping(unknowns: Unknowns) -> Iterator[None]:
    """Large floating-point results are left unknown, and so is whatever follows from an unknown."""
    with _Reads(unknowns), _Operations(unknowns):
        yield


def _address(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().data_ptr())


def _tensors(*trees: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


class _Reads(TorchFunctionMode):
    """Those that do not go through PyTorch's dispatcher."""

    def __init__(self, unknowns: Unknowns) -> None:
        super().__init__()
        self._unknowns = unknowns

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in _READS and not self._unknowns.is_paused:
            self._unknowns.read(_address(args[0]))
        return func(*args, **kwargs or {})


class _Operations(TorchDispatchMode):
    def __init__(self, unknowns: Unknowns) -> None:
        super().__init__()
        self._unknowns = unknowns

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or PyTorch would import its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(
        self,
        func: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        unknowns, named = self._unknowns, dict(kwargs or {})
        if unknowns.is_paused or func.is_view or _ignores_contents(func):
            return func(*args, **named)
        inputs = _tensors(args, named)
        sources = [] if "_like" in func.__name__ else list(map(_address, inputs))
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*func.tags} and (
            func is not torch.ops.aten.index.Tensor or any(x.dtype == torch.bool for x in inputs)
        ):
            for address in sources:
                unknowns.read(address)
        result = None if unknowns.is_exact else _skipped(func, args, named, inputs)
        was_skipped = result is not None
        result = result if was_skipped else func(*args, **named)
        for tensor in _tensors(result):
            unknowns.derive(_address(tensor), tensor, sources, was_skipped)
        return result


def _ignores_contents(func: Any) -> bool:
    return torch.Tag.inplace_view in func.tags or "empty" in func.__name__


def _skipped(func: Any, args: Sequence[Any], named: dict[str, Any], inputs: list[Any]) -> Any:
    """Zeros in the place of its result, if that is large and all floats; or else None."""
    is_small = all(tensor.numel() < LARGE for tensor in inputs)
    if is_small and "device" not in named:
        return None
    if func._schema.is_mutable:
        is_in_place = func.__name__.partition(".")[0].endswith("_") and torch.is_tensor(args[0])
        return args[0] if is_in_place and args[0].is_floating_point() else None
    meta_args, meta_named = tree_map_only(torch.Tensor, _on_meta, (args, named))
    try:
        result = func(*meta_args, **meta_named | ({"device": "meta"} if "device" in named else {}))
    except (NotImplementedError, RuntimeError):
        return None
    outputs = _tensors(result)
    if not outputs or not all(tensor.is_floating_point() for tensor in outputs):
        return None
    if is_small and all(tensor.numel() < LARGE for tensor in outputs):
        return None
    return tree_map_only(torch.Tensor, _untouched, result)


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _untouched(like: torch.Tensor) -> torch.Tensor:
    pages = np.zeros(max(like.untyped_storage().nbytes(), like.element_size()), np.uint8)
    return torch.from_numpy(pages).view(like.dtype).as_strided(like.shape, like.stride())
