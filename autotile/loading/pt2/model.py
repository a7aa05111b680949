"""An exported program as a model. Sizes that the user does not fix become ranges."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from json import dumps, loads
from pathlib import Path

from autotile.base import fields
from autotile.base.aliases import Document
from autotile.base.dtypes import BF16, F16, DType
from autotile.compiler.lowering.design import design_for
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.loading.graphs.layers import Layer, Layers
from autotile.loading.graphs.model import graph_model
from autotile.loading.graphs.ranging import probed, ranged_document
from autotile.loading.graphs.rewrites import rewrite
from autotile.loading.model import Model, ModelOptions
from autotile.loading.pt2.archive import OpenSize, open_sizes, read_program
from autotile.loading.pt2.reader import TYPES, read_graph
from autotile.machine.targets import Target


def exported_model(path: Path, target: Target, options: ModelOptions) -> Model:
    precision = options.precision(target)
    with fields.at(str(path)), _well_formed():
        program = read_program(path)
        sizes = open_sizes(program)
        precision = precision if options.dtype else _own_precision(program, target)
        names = _names_for(sizes, options.sizes)
        fixed = {names[name].name: n for name, n in options.sizes.items() if name in names}

        def layers_at(point: Mapping[str, int]) -> Layers:
            values = {size.symbol: {**point, **fixed}[size.name] for size in sizes}
            return Layers(rewrite(read_graph(program, values)), target, precision, str(path))

        examples = {size.name: size.example for size in sizes}
        layers, caveats = layers_at(examples), []
        if ranges := {
            size.name: (size.least, size.most) for size in sizes if size.name not in fixed
        }:
            probes: list[Layers] = []
            with suppress(InputError):
                probes = [
                    layers_at({one.name: one.probes[n] for one in probed(ranges)}) for n in (0, 1)
                ]
            kept = _give_ranges(layers, probes, ranges)
            listed = ", ".join(
                f"{name} is {ends[0]:,} to {ends[1]:,}" for name, ends in ranges.items()
            )
            caveats.append(f"{listed}; --dim fixes a size. Coverage counts at the example's")
            if kept:
                at = ", ".join(f"{name}={examples[name]}" for name in ranges)
                caveats.append(
                    f"{kept:,} layers take no range, and are tuned at the example's {at}"
                )
    model = graph_model(path.name, layers)
    return replace(model, caveats=(*caveats, *model.caveats), symbols=tuple(names))


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        SyntaxError,
        RecursionError,
    ) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(
            f"its graph is damaged, or in a form that we do not know ({cause})"
        ) from None


def _own_precision(program: Document, target: Target) -> DType:
    tensors = program["graph_module"]["graph"]["tensor_values"].values()
    types = Counter(TYPES.get(tensor["dtype"]) for tensor in tensors)
    return BF16 if types["bfloat16"] > types["float16"] and BF16 in target.dtypes else F16


def _names_for(sizes: Sequence[OpenSize], given: Mapping[str, int]) -> dict[str, OpenSize]:
    """A program's only open size answers to any name, such as the one that its `Dim` had."""
    if len(sizes) == len(given) == 1:
        return dict.fromkeys(given, sizes[0])
    return {size.name: size for size in sizes}


def _give_ranges(
    layers: Layers, probes: Sequence[Layers], ranges: Mapping[str, tuple[int, int]]
) -> int:
    """Returns how many layers stay as they are, since the compiler cannot vary their sizes."""

    @cache
    def compiled(text: str) -> Workload:
        design_for(workload := Workload.from_dict(loads(text), target=layers.target))
        return workload

    def ranged(layer: Layer) -> Layer:
        own = layer.workload
        if not probes or not all(own.name in probe for probe in documents):
            raise InputError("the layer is not there at all sizes")
        document = ranged_document(documents[0][own.name], documents[1][own.name], sizes)
        workload = compiled(dumps(document | {"name": None}))
        return replace(layer, workload=replace(workload, name=own.name, origin=own.origin))

    documents = [
        {one.workload.name: one.workload.to_dict() for one in probe.kernels} for probe in probes
    ]
    sizes, kept = probed(ranges) if probes else [], 0
    for listed in (layers.found, layers.changes):
        for n, layer in enumerate(listed):
            try:
                listed[n] = ranged(layer)
            except InputError:
                kept += 1
    return kept
