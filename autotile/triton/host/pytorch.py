"""PyTorch's CPU tensors, passing for those of a card. Imported once the user's code has PyTorch."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from traceback import walk_stack
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch
from torch.overrides import TorchFunctionMode

from autotile.machine.isa.patterns import POISON
from autotile.machine.targets import Target
from autotile.triton import installation
from autotile.triton.host.importing import stand_in

MEMORY_BYTES = 64 * 2**30

_EMPTY = (torch.empty, torch.empty_like, torch.empty_strided, torch.Tensor.new_empty)
_CPU = torch.device("cpu")
_GET_DEVICE = torch.Tensor.device.__get__


def install(target: Target) -> None:
    torch.set_num_threads(1)  # there is a process for each core
    npu = _device_module(target)
    torch.npu = sys.modules["torch_npu.npu"] = npu
    profiler = sys.modules["torch_npu.profiler"] = MagicMock(__spec__=None)
    stand_in("torch_npu", npu=npu, profiler=profiler, __version__=torch.__version__)
    stand_in("torch_npu.contrib", transfer_to_npu=stand_in("torch_npu.contrib.transfer_to_npu"))
    for movable in torch.Tensor, torch.nn.Module:
        movable.npu = lambda self, *_, **__: self
    torch.Tensor.is_npu = True
    torch.set_default_device = lambda device: None  # every tensor is on both already
    _OnCpu().__enter__()


class _Device(str):
    """PyTorch has no device of this type, but takes text wherever it takes a device."""

    type = "npu"
    index = 0  # type: ignore[assignment]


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
        named = {key: _CPU if _is_npu(x) else x for key, x in (kwargs or {}).items()}
        named.pop("pin_memory", None)
        return func(*(_CPU if _is_npu(x) else x for x in args), **named)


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
    return isinstance(value, str) and value.partition(":")[0] == "npu"


class _Stream(nullcontext[None]):
    """Also an event. Everything runs in order, so there is nothing to wait for."""

    npu_stream = 0

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__()

    def synchronize(self, *_: object, **__: object) -> None:
        pass

    def elapsed_time(self, end: object) -> float:
        return 1.0

    record = wait = wait_stream = wait_event = synchronize


def _device_module(target: Target) -> Any:
    name = installation.architecture(target)
    properties = SimpleNamespace(
        name=name,
        total_memory=MEMORY_BYTES,
        cube_core_num=target.cores,
        vector_core_num=target.vector_cores,
        multi_processor_count=target.vector_cores,
    )
    answers: dict[str, object] = {
        **dict.fromkeys(["is_available", "is_initialized", "is_bf16_supported"], True),
        **dict.fromkeys(["set_device", "synchronize", "empty_cache", "init"], None),
        **dict.fromkeys(["manual_seed", "manual_seed_all", "set_compile_mode"], None),
        **dict.fromkeys(["_is_in_bad_fork", "is_current_stream_capturing"], False),
        **dict.fromkeys(["reset_peak_memory_stats", "reset_max_memory_allocated"], None),
        **dict.fromkeys(["memory_allocated", "max_memory_allocated", "memory_reserved"], 0),
        "current_device": 0,
        "device_count": 1,
        "get_device_name": name,
        "get_device_properties": properties,
        "get_device_limit": vars(properties),
        "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
    }
    functions = {key: lambda *_, _answer=answer, **__: _answer for key, answer in answers.items()}
    streams = ["Stream", "Event", "current_stream", "default_stream", "stream", "device"]
    return stand_in("torch.npu", **functions, **dict.fromkeys(streams, _Stream))
