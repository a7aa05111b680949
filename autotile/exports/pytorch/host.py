"""An operator's host code in C++, and its shape function in Python."""

from collections.abc import Iterator

from autotile.exports.naming import label
from autotile.exports.pytorch.signatures import TorchOperator
from autotile.language.tensors.nodes import Tensor
from autotile.machine.cce.launcher import LAUNCHER_PARAMETERS, piece_of
from autotile.machine.isa.program import Buffer
from autotile.machine.isa.ranged import buffers_used

_SCALAR_TYPES = {
    "float16": "Half",
    "float32": "Float",
    "bfloat16": "BFloat16",
    "int64": "Long",
    "int32": "Int",
    "int8": "Char",
    "uint8": "Byte",
    "bool": "Bool",
}


def host_function(operator: TorchOperator) -> str:
    inputs = [f"const at::Tensor& in{n}" for n in range(len(operator.arguments))]
    count = len(operator.returned)
    several = f"std::tuple<{', '.join(['at::Tensor'] * count)}>"
    returns = {0: "void", 1: "at::Tensor"}.get(count, several)
    lines = (
        f"// {label(operator.kernel.workload)}",
        f'extern "C" int {operator.launcher}({LAUNCHER_PARAMETERS});',
        "",
        f"static {returns} run_{operator.name}({', '.join(inputs) or 'at::Device device'}) {{",
        *(f"  {line}" for line in _statements(operator)),
        "}",
    )
    return "\n".join(lines)


def registration(operator: TorchOperator) -> str:
    """Without a tensor to dispatch on, one function serves all devices and refuses the others."""
    key = "PrivateUse1" if operator.arguments else "CompositeExplicitAutograd"
    return (
        f'  m.def("{operator.schema}", {{at::Tag::pt2_compliant_tag}});\n'
        f'  m.impl("{operator.name}", c10::DispatchKey::{key}, TORCH_FN(run_{operator.name}));'
    )


def shape_function(operator: TorchOperator) -> str:
    def empty(tensor: Tensor) -> str:
        shape = ", ".join(str(operator.sizes.renamed(n)) for n in tensor.shape)
        device = "in0.device" if operator.arguments else "device"
        return f"torch.empty([{shape}], dtype=torch.{tensor.dtype}, device={device})"

    inputs = ", ".join(f"in{n}" for n in range(len(operator.arguments)))
    lines = [
        f'@torch.library.register_fake("{operator.namespace}::{operator.name}")',
        f"def _({inputs or 'device'}):",
    ]
    for size, variable in operator.sizes.variables.items():
        position, axis = operator.axis_of(size)
        lines.append(f"    {variable} = in{position}.shape[{axis}]  # {size}")
    return "\n".join((*lines, f"    return {', '.join(map(empty, operator.returned)) or None}"))


def _statements(operator: TorchOperator) -> Iterator[str]:
    """Tensors join the call in the order of the program's arguments."""
    sizes, inputs = operator.sizes, list(operator.arguments.items())

    def type_of(tensor: Tensor) -> str:
        shape = ", ".join(sizes.code(extent) for extent in tensor.shape)
        return f"at::k{_SCALAR_TYPES[tensor.dtype]}, {{{shape}}}"

    device = "in0.device()" if inputs else "device"
    yield f'Call call("{operator.namespace}::{operator.name}", {device});'
    for size in sizes.ranges:
        position, axis = operator.axis_of(size.name)
        tensor, name = inputs[position]
        source = f'"{name}", in{position}, {len(tensor.shape)}, {axis}'
        value = f'call.size("{size.name}", {size.least}, {size.most}, {source})'
        yield f"const int64_t {sizes.variables[size.name]} = {value};"
    for position, (tensor, name) in enumerate(inputs):
        role = "in_place" if tensor in operator.overwritten else "input"
        yield f'call.{role}("{name}", in{position}, {type_of(tensor)});'
    returned = [f"out{n}" for n in range(len(operator.returned))]
    for name, tensor in zip(returned, operator.returned, strict=True):
        yield f"at::Tensor {name} = call.result({type_of(tensor)});"
    for workspace in operator.kernel.program.workspaces:
        yield f"call.workspace({_bytes_needed(operator, workspace)});"
    yield f"call.launch({operator.launcher});"
    if returned:
        yield f"return {{{', '.join(returned)}}};" if returned[1:] else "return out0;"


def _bytes_needed(operator: TorchOperator, workspace: Buffer) -> str:
    """None, outside the pieces that use it."""
    sizes, launches = operator.sizes, operator.kernel.program.launches
    size = sizes.code(workspace.size)
    if not sizes.ranges:
        return size
    pieces = dict.fromkeys(piece_of(one) for one in launches if workspace in buffers_used(one))
    return f"{' || '.join(f'({sizes.test(one)})' for one in pieces) or 'false'} ? {size} : 0"
