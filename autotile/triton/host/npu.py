"""Stand-ins for the modules of torch_npu."""

import sys
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn
from unittest.mock import MagicMock

import torch

from autotile.machine.targets import Target
from autotile.triton import installation
from autotile.triton.host.importing import stand_in

MEMORY_BYTES = 64 * 2**30


def install(target: Target) -> None:
    amp = sys.modules["torch_npu.npu.amp"] = _partial_module("torch.npu.amp", autocast=_autocast)
    settings = {name: SimpleNamespace() for name in ("config", "conv", "matmul")}
    npu = _partial_module("torch.npu", amp=amp, **settings, **device_functions(target))
    torch.npu = sys.modules["torch_npu.npu"] = npu
    profiler = sys.modules["torch_npu.profiler"] = MagicMock(__spec__=None)
    _partial_module("torch_npu", npu=npu, profiler=profiler, __version__=torch.__version__)
    stand_in("torch_npu.contrib")


def device_functions(target: Target) -> dict[str, Any]:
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
        **dict.fromkeys(["set_device", "synchronize", "empty_cache", "init", "set_option"], None),
        **dict.fromkeys(["seed", "manual_seed", "manual_seed_all", "set_compile_mode"], None),
        **dict.fromkeys(["_is_in_bad_fork", "is_current_stream_capturing"], False),
        **dict.fromkeys(["reset_peak_memory_stats", "reset_max_memory_allocated"], None),
        **dict.fromkeys(["memory_allocated", "max_memory_allocated"], 0),
        **dict.fromkeys(["memory_reserved", "max_memory_reserved"], 0),
        "current_device": 0,
        "device_count": 1,
        "get_device_name": name,
        "get_device_properties": properties,
        "get_device_limit": vars(properties),
        "mem_get_info": (MEMORY_BYTES, MEMORY_BYTES),
    }
    functions = {key: lambda *_, _answer=answer, **__: _answer for key, answer in answers.items()}
    streams = ["Stream", "Event", "current_stream", "default_stream", "stream", "device"]
    return functions | dict.fromkeys(streams, _Stream)


def _partial_module(name: str, /, **attributes: object) -> ModuleType:
    """Python's own message for what it lacks would suggest a mistake of the user's."""

    def refuse(attribute: str) -> NoReturn:
        raise AttributeError(
            f"{name}.{attribute} needs a card, and autotile has no stand-in for it"
        )

    return stand_in(name, __getattr__=refuse, **attributes)


def _autocast(enabled: bool = True, dtype: Any = torch.float16, cache_enabled: bool = True) -> Any:
    return torch.autocast("cpu", dtype, enabled, cache_enabled)


class _Stream(nullcontext[None]):
    """Also an event. Everything runs in order, so there is nothing to wait for."""

    npu_stream = 0

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__()

    def synchronize(self, *_: object, **__: object) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, end: object) -> float:
        return 1.0

    record = wait = wait_stream = wait_event = synchronize
