"""Time a Triton kernel or host function on card 0.

    autotile tune kernel.yaml --measure "python triton_on_card.py"

It has only ever run against stand-ins, never on a card. Adjust it to your project: it imports the
kernel's file by itself, and the knobs of a host function must be its arguments.
"""

import inspect
import json
import runpy
import sys

import numpy as np
import torch
import torch_npu  # noqa: F401
import triton

import autotile


def tensor_on_card(argument):
    shape, dtype = argument.tensor.shape, argument.tensor.dtype
    strides, kind = argument.strides or argument.tensor.strides, getattr(torch, dtype)
    tensor = torch.empty_strided(shape, strides, dtype=kind, device="npu").zero_()
    if argument.values:
        drawn = argument.values.draw(shape, dtype, np.random.default_rng(0))
        tensor.copy_(torch.from_numpy(drawn.astype(np.float32) if dtype.is_float else drawn))
    return tensor


def scalar(value):
    library, _, name = str(value).partition(".")
    if library in ("tl", "torch"):
        return getattr(torch if library == "torch" else triton.language, name)
    return float(value) if value in ("inf", "-inf") else value


def main():
    request = json.load(sys.stdin)
    call, dims = autotile.Workload.from_dict(request["workload"]).definition, request["dims"]
    sys.path.insert(0, str(call.function.file.parent))
    function = runpy.run_path(call.function.file)[call.function.name]
    args = {name: scalar(value) for name, value in call.attrs.items()}
    args |= {name: tensor_on_card(argument) for name, argument in call.tensors.items()}
    args |= dims | {"multibuffer": bool(dims["multibuffer"])}
    if call.grid:
        if isinstance(function, triton.runtime.Autotuner):
            args, function = function.configs[0].kwargs | args, function.fn
        function = function[tuple(request["launches"][0]["grid"])]
    elif "multibuffer" not in inspect.signature(function).parameters:
        del args["multibuffer"]
    print(1000 * triton.testing.do_bench(lambda: function(**args)))


if __name__ == "__main__":
    main()
