"""PyTorch's CPU tensors, passing for those of a card. Imported once the user's code has PyTorch."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from traceback import walk_stack
from typing import Any, Self

import torch
from torch.overrides import TorchFunctionMode

from autotile.machine.isa.patterns import POISON
from autotile.machine.targets import Target
from autotile.triton.host import npu
from autotile.triton.host.importing import provide

_EMPTY = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_CPU = torch.device("cpu")
_CARD_TYPES = {"npu"}
_GET_DEVICE = torch.Tensor.device.__get__


def install(target: Target) -> None:
    torch.set_num_threads(1)  # there is a process for each core
    npu.install(target)
    provide("torch_npu.contrib.transfer_to_npu", partial(_transfer_to_npu, target))
    torch.Tensor.npu = torch.nn.Module.npu = torch.Tensor.pin_memory = lambda self, *_, **__: self
    torch.Tensor.is_npu = True
    torch.set_default_device = lambda device: None  # every tensor is on both already
    _adapt_what_modes_miss()
    _OnCpu().__enter__()


def _adapt_what_modes_miss() -> None:
    start = torch.autocast.__init__

    def start_on_cpu(self: object, device_type: str, *args: object, **kwargs: object) -> None:
        start(self, str(_on_cpu(device_type)), *args, **kwargs)

    torch.autocast.__init__, torch.Generator = start_on_cpu, _Generator
    torch.serialization.register_package(
        0, lambda storage: None, lambda storage, place: storage if _is_npu(place) else None
    )
    if accelerator := getattr(torch, "accelerator", None):
        accelerator.synchronize = torch.npu.synchronize


def _transfer_to_npu(target: Target) -> None:
    """Importing that module makes a script for CUDA run on the card."""
    _CARD_TYPES.add("cuda")
    torch.Tensor.cuda = torch.nn.Module.cuda = torch.Tensor.npu
    torch.Tensor.is_cuda = True
    vars(torch.cuda).update(npu.device_functions(target))


class _Generator(torch.Generator):
    def __new__(cls, device: object = "cpu") -> Any:
        return super().__new__(cls)


class _Device(str):
    """PyTorch has no device of this type, but takes text wherever it takes a device."""

    type = "npu"
    index = 0  # type: ignore[assignment]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


_NPU = _Device("npu:0")


class _OnCpu(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func == _GET_DEVICE:
            modules = (
                frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe())
            )
            caller = next(name for name in modules if not name.startswith(__package__))
            return func(*args) if caller.partition(".")[0] == "torch" else _NPU
        if func is torch.device and any(map(_is_npu, [*args, *(kwargs or {}).values()])):
            return _NPU
        named = {key: _on_cpu(x, key == "device") for key, x in (kwargs or {}).items()}
        named.pop("pin_memory", None)
        moves = func is torch.Tensor.to
        return func(*(_on_cpu(x, moves and n == 1) for n, x in enumerate(args)), **named)


class Poisoning(TorchFunctionMode):
    """Fills empty tensors, which could otherwise still hold an earlier run's right results."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func in _EMPTY:
            result.untyped_storage().fill_(POISON)
        return result


def _is_npu(value: object) -> bool:
    return isinstance(value, str) and value.partition(":")[0] in _CARD_TYPES


def _on_cpu(value: object, is_device: bool = False) -> object:
    """Where a device is expected, a number is that of a card."""
    return _CPU if _is_npu(value) or (is_device and type(value) is int) else value
