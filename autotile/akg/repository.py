"""AKG's `repository.json`, and the key under which AKG looks a graph up in it."""

import copy
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from autotile.akg.dims import from_entry, to_entry
from autotile.base.aliases import Dims, Document, ReadOnlyDocument
from autotile.errors import InputError

Graph = ReadOnlyDocument
Repository = ReadOnlyDocument


class GraphKey(NamedTuple):
    """Reduced axes and constants are not in it, so different graphs can share one."""

    compute: str
    shapes: str
    dtypes: str


def repository(tilings: Iterable[tuple[Graph, Dims]], base: Repository | None = None) -> Document:
    """`base` with an entry for each graph, in place of any that it had."""
    table = copy.deepcopy(dict(base or {}))
    for graph, dims in tilings:
        key = graph_key(graph)
        table.setdefault(key.compute, {}).setdefault(key.shapes, {})[key.dtypes] = to_entry(dims)
    return table


def look_up(graph: Graph, table: Repository) -> dict[str, int]:
    """The dims that AKG would take from `table`; empty if it has none for the graph."""
    key = graph_key(graph)
    shapes = table.get(key.compute, {})
    entry = shapes.get(key.shapes, {}).get(key.dtypes, {})
    return from_entry(entry, shapes.get("metadata", {}).get("attrs", {}))


def as_repository(document: object) -> Repository:
    graphs = document.values() if isinstance(document, dict) else [None]
    if not all(
        isinstance(g, dict) and all(isinstance(s, dict) for s in g.values()) for g in graphs
    ):
        raise InputError("expected AKG's repository.json, a mapping of graphs, shapes and dtypes")
    assert isinstance(document, dict)
    return document


def graph_key(graph: Graph) -> GraphKey:
    inputs = [group[0] for group in graph.get("input_desc") or ()]
    numbers = {tensor["tensor_name"]: n for n, tensor in enumerate(inputs)}
    count = len(inputs)
    tokens = [] if graph.get("input_desc") is None else [str(count)]
    for op in graph["op_desc"]:
        operands = (group[0] for group in op["input_desc"] or ())
        ages = (count - numbers[t["tensor_name"]] for t in operands if t.get("value") is None)
        tokens.append(op["name"] + _digits(ages))
        if op["name"] == "MatMul":
            attrs = {attr["name"]: attr["value"] for attr in op["attr"]}
            tokens[-1] += "".join(f"_{int(attrs.get(f'transpose_{side}', 0))}" for side in "ab")
        for result in op["output_desc"]:
            numbers[result["tensor_name"]], count = count, count + 1
    tokens.append(_digits(numbers[tensor["tensor_name"]] for tensor in graph["output_desc"]))
    tensors = [*inputs, *graph["output_desc"]]
    return GraphKey(
        ".".join(tokens),
        _runs("_".join(map(str, tensor["shape"])) for tensor in tensors),
        _runs(tensor["data_type"] for tensor in tensors),
    )


def _digits(numbers: Iterable[int]) -> str:
    return "".join(map(str, sorted(numbers)))


def _runs(items: Iterable[str]) -> str:
    """Each repetition of an item is written as a dash."""
    return ".".join(item + "-" * (len(list(run)) - 1) for item, run in itertools.groupby(items))
