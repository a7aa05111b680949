"""Shorthand for making workloads, and for looking into their kernels."""

from dataclasses import replace

import numpy as np

import autotile
from autotile.compiler.bounds import lower_bounds
from autotile.compiler.verification import verify
from autotile.machine.isa.program import Call, For, If

GEN1, GEN2 = CHIPS = "ascend910", "ascend910b3"


def tensors(specs):
    """Each is a shape, in float16, or a shape followed by a dtype."""

    def tensor(spec):
        has_dtype = bool(spec) and isinstance(spec[-1], str)
        return {"shape": spec[: len(spec) - has_dtype], "dtype": spec[-1] if has_dtype else "half"}

    return {name: tensor(spec) for name, spec in specs.items()}


def library(op, *inputs, target=GEN1, keys=None, **attrs):
    named = tensors(dict(zip("xyzuv", inputs, strict=False)))
    document = {"op": op, "target": target, "inputs": named, "attrs": attrs}
    return autotile.Workload.from_dict(document | (keys or {}))


def own(compute, target=GEN1, outputs=None, keys=None, **inputs):
    document = {"op": "own", "target": target, "inputs": tensors(inputs), "compute": compute}
    return autotile.Workload.from_dict(document | {"outputs": outputs} | (keys or {}))


def checked(workload, **dims):
    """A kernel that has been executed, and found right."""
    kernel = autotile.compile(workload, dims=dims or None)
    verify(kernel)
    return kernel


def statements(body):
    for statement in body:
        yield statement
        if isinstance(statement, For):
            yield from statements(statement.body)
        elif isinstance(statement, If):
            yield from statements(statement.then + statement.otherwise)


def calls(kernel, prefix=""):
    every = (one for launch in kernel.program.launches for one in statements(launch.body))
    return [one for one in every if isinstance(one, Call) and one.name.startswith(prefix)]


def mutated(kernel, change):
    """`change` gives the calls that take a call's place."""

    def rewritten(body):
        for one in body:
            if isinstance(one, For):
                yield replace(one, body=tuple(rewritten(one.body)))
            elif isinstance(one, If):
                then, otherwise = (tuple(rewritten(side)) for side in (one.then, one.otherwise))
                yield replace(one, then=then, otherwise=otherwise)
            else:
                yield from change(one) if isinstance(one, Call) else [one]

    launches = (replace(one, body=tuple(rewritten(one.body))) for one in kernel.program.launches)
    return replace(kernel, program=replace(kernel.program, launches=tuple(launches)))


def bounds_of(workload, sample):
    return lower_bounds(workload, {knob: np.array([d[knob] for d in sample]) for knob in sample[0]})


def swapped(kernel, old, new):
    assert any(call.name == old for call in calls(kernel))
    return mutated(kernel, lambda call: [replace(call, name=new) if call.name == old else call])
