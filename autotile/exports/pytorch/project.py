"""The files of a project."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from autotile.errors import InputError
from autotile.exports.pytorch.host import host_function, registration, shape_function
from autotile.exports.pytorch.signatures import TorchOperator
from autotile.language.tensors.nodes import Tensor
from autotile.language.workloads import Workload
from autotile.machine.cce.launcher import compiler_options, print_launcher

_TEMPLATES = Path(__file__).parent / "templates"


def check_workloads(workloads: Sequence[Workload]) -> None:
    """Whether they make one project. None of the user's code runs for this."""
    if not workloads:
        raise InputError("--format torch: the file has no workload to make an operator of")
    for workload in workloads:
        if workload.is_triton:
            raise InputError(
                f"{workload.origin}: --format torch builds autotile's own kernels, and PyTorch "
                "calls a Triton kernel as it is; `export dims --format triton` gives its dims"
            )
        if workload.akg_graph:
            raise InputError(
                f"{workload.origin}: --format torch builds autotile's own kernels, and this is a "
                "graph for AKG; `export dims --format akg` gives its dims"
            )
        if compiler_options(workload.target) != compiler_options(first := workloads[0].target):
            raise InputError(
                f"{workload.origin}: one project cannot hold kernels for both {first} and "
                f"{workload.target}; choose a chip with --target"
            )


def project_files(operators: Sequence[TorchOperator]) -> dict[str, str]:
    """By their paths within the project."""
    namespace, target = operators[0].namespace, operators[0].kernel.workload.target
    blanks = {
        "NAMESPACE": namespace,
        "COMPILER_OPTIONS": " ".join(compiler_options(target)),
        "STEMS": "\n".join(f"  {operator.stem}" for operator in operators),
        "EXACT_STORES": json.dumps(target.has("copy_ubuf_to_gm_align_b8")),
        "HOST_FUNCTIONS": "\n\n".join(map(host_function, operators)),
        "REGISTRATIONS": "\n".join(map(registration, operators)),
        "SHAPE_FUNCTIONS": "\n\n\n".join(map(shape_function, operators)),
        "TABLE": "\n".join(map(_table_row, operators)),
    }
    files = {
        path.stem.replace("NAMESPACE", namespace): re.sub(
            "@([A-Z_]+)@", lambda found: blanks[found[1]], path.read_text(encoding="utf-8")
        )
        for path in sorted(_TEMPLATES.glob("*.in"))
    }
    for operator in operators:
        launcher = print_launcher(operator.kernel.program, operator.launcher)
        files[f"kernels/{operator.stem}.cce"] = operator.kernel.source
        files[f"kernels/{operator.stem}.asc"] = (
            f'#include <stdint.h>\n\n#include "{operator.stem}.cce"\n\n{launcher}'
        )
    described = {
        one.name: {"workload": one.kernel.workload.to_dict(), "dims": one.kernel.dims}
        for one in operators
    }
    return files | {"operators.json": json.dumps(described, indent=2) + "\n"}


def _table_row(operator: TorchOperator) -> str:
    def type_of(tensor: Tensor) -> str:
        return f"`{tensor.dtype}[{', '.join(map(str, tensor.shape))}]`"

    arguments = [
        f"`{name}`: {type_of(tensor)}{' in place' * (tensor in operator.overwritten)}"
        for tensor, name in operator.arguments.items()
    ]
    cells = (
        f"`{operator.name}`",
        ", ".join(arguments) or "`device`",
        ", ".join(map(type_of, operator.returned)),
        ", ".join(f"`{one}` {one.least} to {one.most}" for one in operator.sizes.ranges),
        operator.kernel.dims_from,
    )
    return f"| {' | '.join(cells)} |"
