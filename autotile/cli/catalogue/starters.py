"""A workload file to start from, for each operator."""

import itertools
from collections.abc import Iterator

import yaml

from autotile.base import fields
from autotile.language.operators import OPERATORS, Operator
from autotile.language.workloads import Workload
from autotile.machine.targets import DEFAULT_TARGET, resolve_target

OWN = "compute"
STARTERS = [*OPERATORS, OWN]

OWN_OPERATOR = """\
op: scaled_softmax  # any label
inputs:
  x: {shape: [512, 1024], dtype: float16}
# One tensor a line. The last is the result, and the indices name the knobs.
compute: |
  top[i] = max(x[i, j] for j in range(1024))
  e[i, j] = exp(float32(x[i, j] - top[i]) * 0.125)
  total[i] = sum(e[i, j] for j in range(1024))
  y[i, j] = e[i, j] / total[i]"""

OPTIONS = """\
# name: my_layer  # for summaries and exports
# cache: warm  # if launches run back to back, so that L2 keeps what fits
# space: {blocks: {max: 16}}  # narrows the search; `autotile space` shows the knobs"""


def starter(op: str, target: str | None = None) -> str:
    op = fields.choice(op, STARTERS, "operator")
    needed = OPERATORS[op].example.target if op in OPERATORS else None
    chip = resolve_target(target or needed or DEFAULT_TARGET).to_spec()
    body = OWN_OPERATOR if op == OWN else "\n".join(_library_operator(OPERATORS[op]))
    about = "# Put your own shapes in, then run `autotile tune` on this file."
    return f"{about}\ntarget: {_flow(chip)}\n{body}\n{OPTIONS}\n"


def example(operator: Operator) -> Workload:
    shapes = itertools.cycle(operator.example.shapes)
    inputs = {
        name: {"shape": shape, "dtype": operator.example.dtypes.get(name, "float16")}
        for name, shape in zip(operator.inputs, shapes, strict=False)
    }
    return Workload.from_dict(
        {"op": operator.name, "inputs": inputs, "attrs": operator.example.attrs}
    )


def _library_operator(operator: Operator) -> Iterator[str]:
    document = example(operator).to_dict()
    yield f"op: {operator.name}"
    further = "".join(f"; {name} may follow" for name in operator.optional)
    yield "inputs:" + f"  # in this order{further}" * (len(operator.inputs) > 1)
    yield from (f"  {name}: {_flow(tensor)}" for name, tensor in document["inputs"].items())
    if operator.attrs:
        yield "attrs:"
    # A default may follow from the inputs, so it must not stay behind when they are edited.
    for attr in operator.attrs:
        given = operator.example.attrs
        value = given.get(attr.name, attr.default)
        value = document["attrs"][attr.name] if value is None else value
        yield f"  {'' if attr.name in given else '# '}{attr.name}: {_flow(value)}"


def _flow(value: object) -> str:
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=2**30)
    return text.strip()[1:-1]
