"""Stand-ins for a card and for CANN, as Triton and the projects that use it look for them."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from itertools import product
from types import ModuleType, SimpleNamespace
from typing import Any

from autotile.base.integers import ceil_div, round_up
from autotile.machine.targets import Target
from autotile.triton import installation
from autotile.triton.host.importing import after_import, provide, stand_in

AFTER_PYTORCH: list[Callable[[], None]] = []
"""Called once the user's code has imported it."""

_REPORTING = {"show_plots", "print_data", "save_path", "return_df", "diff_col", "save_precision"}


def install(target: Target) -> None:
    """Before any code of the user's runs. PyTorch is not imported until that code does so."""
    compiler = installation.compiler_path()
    assert compiler
    os.environ.pop("TRITON_INTERPRET", None)
    os.environ |= {
        "TRITON_DISABLE_LINE_INFO": "0",
        "PATH": os.pathsep.join([os.environ.get("PATH", ""), str(compiler.parent)]),
        "TORCH_DEVICE_BACKEND_AUTOLOAD": "0",  # or PyTorch would load a real torch_npu
        "ASCEND_UB_CAPACITY_BITS": str(8 * target.memories["UB"]),  # Liger-Kernel
        "GEMS_VENDOR": "ascend",  # FlagGems
        "MPLBACKEND": "Agg",  # no window waits to be closed
    }

    def adapt_pytorch() -> None:
        from autotile.triton.host import pytorch

        pytorch.install(target)
        for prepare in AFTER_PYTORCH:
            prepare()

    after_import("torch", adapt_pytorch)
    provide("torch_npu", lambda: importlib.import_module("torch"))
    import triton

    triton.runtime.driver.set_active(_Driver(target))
    _add_cann_extension(triton.language)
    _replace_benchmarks(importlib.import_module("triton.testing"))
    # vLLM's own would find no GPU, and hand out placeholders.
    libdevice = sys.modules["triton.language.extra.cann"].libdevice
    language = {"tl": triton.language, "tldevice": libdevice}
    stand_in("vllm.triton_utils", triton=triton, HAS_TRITON=True, **language)
    if not importlib.util.find_spec("vllm"):
        _add_vllm_helpers(target)
    if not importlib.util.find_spec("transformers"):  # Liger-Kernel asks it whether there is a card
        stand_in("transformers.utils", is_torch_npu_available=lambda *_, **__: True)


def start_projects() -> None:
    """Do what a project's server does between importing its kernels and calling them."""
    if utilities := sys.modules.get("vllm_ascend.ops.triton.triton_utils"):
        getattr(utilities, "init_device_properties_triton", lambda: None)()


def launch_options() -> list[str]:
    """The keywords that a launch takes beside its kernel's parameters."""
    from triton.compiler import make_backend
    from triton.runtime import driver

    return list(vars(make_backend(driver.active.get_current_target()).parse_options({})))


class _Driver:
    def __init__(self, target: Target) -> None:
        from triton.backends.compiler import GPUTarget

        self._chip = GPUTarget("npu", installation.architecture(target), 0)
        cores = {"num_aicore": target.cores, "num_vectorcore": target.vector_cores}
        self.utils = SimpleNamespace(
            get_device_properties=lambda device=0: {"max_shared_mem": 1, **cores},
            get_arch=lambda: self._chip.arch,
            get_aicore_num=lambda: target.cores,
            get_aivector_core_num=lambda: target.vector_cores,
        )

    def get_current_target(self) -> Any:
        return self._chip

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        """There is one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return importlib.import_module("torch").device("npu", 0)

    def get_device_interface(self) -> Any:
        return importlib.import_module("torch").npu

    def get_benchmarker(self) -> Callable[..., Any]:
        return importlib.import_module("triton.testing").do_bench  # type: ignore[no-any-return]


def _replace_benchmarks(testing: Any) -> None:
    """What they would time runs once. Their figures are made up, so none is shown or saved."""

    def do_bench(fn: Any, *_: object, quantiles: Any = None, **__: object) -> Any:
        for one in fn if isinstance(fn, list) else [fn]:
            one()
        return [1.0] * len(quantiles) if quantiles and len(quantiles) > 1 else 1.0

    def run(mark: Any, *_: object, **named: Any) -> None:
        benches = (
            mark.benchmarks if isinstance(mark.benchmarks, list | tuple) else [mark.benchmarks]
        )
        for bench in benches:
            for x, line in product(bench.x_vals, bench.line_vals):
                values = x if isinstance(x, list | tuple) else [x] * len(bench.x_names)
                given = dict(zip(bench.x_names, values, strict=True)) | {bench.line_arg: line}
                mark.fn(**given, **bench.args, **{k: named[k] for k in named.keys() - _REPORTING})

    testing.do_bench = testing.do_bench_npu = testing.do_bench_cudagraph = do_bench
    testing.Mark.run = run


def _add_vllm_helpers(target: Target) -> None:
    """What the host functions of vllm-ascend take from vLLM to size their blocks and grids."""
    stand_in(
        "vllm.utils.math_utils",
        cdiv=ceil_div,
        round_up=round_up,
        round_down=lambda n, multiple: n - n % multiple,
        next_power_of_2=lambda n: 1 << max(n - 1, 0).bit_length(),
        largest_power_of_2_divisor=lambda n: n & -n,
    )
    stand_in("vllm.utils.platform_utils", num_compute_units=lambda *_: target.cores)
    stand_in("vllm.v1.attention.backends.utils", PAD_SLOT_ID=-1)


def _add_cann_extension(language: ModuleType) -> None:
    """Later releases of triton-ascend keep in `extra.cann` what 3.2.0 has in `triton.language`."""
    name = f"{language.__name__}.extra.cann"
    if importlib.util.find_spec(name):
        importlib.import_module(name)
        return
    public = {key: value for key, value in vars(language).items() if not key.startswith("_")}
    own = importlib.import_module("triton.language.extra.ascend.libdevice")
    mathematics = vars(language.math) | vars(own)
    functions = {key: value for key, value in mathematics.items() if not key.startswith("_")}
    language.extra.cann = stand_in(
        name,
        extension=stand_in(f"{name}.extension", **public),
        libdevice=stand_in(f"{name}.libdevice", **functions),
    )
