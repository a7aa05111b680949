"""The kinds of file that hold a whole model. Each one's reader is imported when it is needed."""

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from autotile.errors import AutotileError, InputError
from autotile.loading.model import Model, ModelOptions
from autotile.machine.targets import Target
from autotile.machine.targets.tools import SECOND_GENERATION_DEFAULT


class ModelFormat(NamedTuple):
    read: Callable[[Path, Target, ModelOptions], Model]
    options: tuple[str, ...] = ()
    """The fields of `ModelOptions` that it takes."""
    default_target: str | None = None

    def model(self, path: Path, target: Target, options: ModelOptions) -> Model:
        model = self.read(path, target, options)
        if not model.workloads:
            causes = "".join(f"; {row.op}: {row.reason}" for row in model.skipped[:3])
            raise InputError(f"{path}: holds no workload that can be tuned{causes}")
        return model


def _read_onnx(path: Path, target: Target, options: ModelOptions) -> Model:
    if not importlib.util.find_spec("onnx"):
        raise AutotileError(f"{path}: reading ONNX needs `pip install 'autotile[onnx]'`")
    from autotile.loading.onnx.model import onnx_model

    return onnx_model(path, target, options)


def _read_program(path: Path, target: Target, options: ModelOptions) -> Model:
    from autotile.loading.pt2.model import exported_model

    return exported_model(path, target, options)


def _read_profile(path: Path, target: Target, options: ModelOptions) -> Model:
    from autotile.loading.profiler.profile import profiled_model

    return profiled_model(path, target, options.sizes)


BY_SUFFIX = {
    ".onnx": ModelFormat(_read_onnx, ("sizes", "dtype")),
    ".pt2": ModelFormat(_read_program, ("sizes", "dtype")),
    ".csv": ModelFormat(_read_profile, ("sizes",)),
}
UNREAD = {
    ".py": "only `autotile tune` runs a script; its --save writes a workload file",
    ".ipynb": "a notebook is not read; save it as a script, a .py file",
    **dict.fromkeys((".xls", ".xlsx", ".ods"), 'a spreadsheet is not read; save it as "CSV UTF-8"'),
    **dict.fromkeys(
        (".safetensors", ".gguf", ".bin", ".ckpt", ".pt", ".pth"),
        "a checkpoint is not read; give the model's config.json, or an export as .pt2 or .onnx",
    ),
}
"""Files that are easily taken for a model's, each with what to give instead."""
_TAKERS = {
    "sizes": "only a model takes --dim",
    "dtype": "only a model takes --dtype",
    **{
        name: f"only a decoder's config takes --{name}" for name in ("tp", "quantization", "merged")
    },
}


def config_format(config: Mapping[str, object]) -> ModelFormat:
    from autotile.loading.decoders.model import decoder_model

    return ModelFormat(partial(decoder_model, config), (*_TAKERS,), SECOND_GENERATION_DEFAULT)


def check_options(options: ModelOptions, formats: Sequence[ModelFormat]) -> None:
    """An option that none of the files takes is a mistake."""
    for name, refusal in _TAKERS.items():
        if getattr(options, name) and not any(name in one.options for one in formats):
            raise InputError(refusal)
