"""A fused graph as the document of one workload."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from autotile.akg.operators import OPERATORS, GraphOperation, compute
from autotile.base import fields
from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.dtypes import parse_dtype
from autotile.errors import InputError, suggest
from autotile.language.formulas import movement, terms
from autotile.language.formulas.naming import identifier
from autotile.language.formulas.terms import Term
from autotile.language.formulas.writing import describe
from autotile.language.tensors.limits import check_shape

_ASSIGNMENTS = {"InplaceAssign": 3, "Assign": 2}


@dataclass(frozen=True)
class KernelArgument:
    """The workload's tensors behind one pointer of AKG's kernel. A fake output has neither."""

    input: str | None = None
    """What it holds before the launch."""
    result: str | None = None
    """What it holds afterwards, if the kernel writes it."""


def graph_document(graph: object) -> Document:
    """What `Workload.from_dict` takes. The graph's outputs come first, then the updated inputs."""
    reader = _InfoReader(graph)
    document = describe(reader.inputs, reader.results)
    for argument in reader.arguments:
        if argument.input and argument.result:
            document["outputs"][argument.result]["overwrites"] = argument.input
    # Without the hash that ends its name, a graph is of one family with its other sizes.
    op = re.sub(r"(?<=[^_])_+\d{6,}$", "", reader.name)
    return {"name": reader.name, "op": op, **document, "akg_graph": graph}


def kernel_arguments(graph: ReadOnlyDocument) -> list[KernelArgument]:
    """The arguments of the kernel that AKG makes of a workload's `akg_graph`, in order."""
    return _InfoReader(graph).arguments


@dataclass(frozen=True)
class _Mention:
    """A tensor as the graph describes it, each time that it names it."""

    name: str
    term: Term
    format: str


class _InfoReader:
    def __init__(self, graph: object) -> None:
        keys = fields.mapping(graph, required=("op", "op_desc", "output_desc"))
        self.name = fields.entry(keys, "op", fields.text)
        given = fields.entry(keys, "input_desc", _read_mentions)
        self.values = {mention.name: mention.term for mention in given}
        if len(self.values) < len(given):
            raise InputError("input_desc: a tensor is listed twice")
        self.homes = {name: name for name in self.values}
        """The input in whose memory a tensor lies."""
        self.updates: dict[str, Term] = {}
        self.fakes: set[str] = set()
        for n, entry in enumerate(fields.entry(keys, "op_desc", _read_mappings), start=1):
            with fields.at(f"operation {n} ({entry.get('name')})"):
                self._run(entry)

        self.inputs: dict[str, Term] = {}
        self.results: dict[str, Term] = {}
        names = [self._declare(self.inputs, m.name, m.term) for m in given]
        with fields.at("output_desc"):
            outputs = list(map(self._output, _read_mentions(keys["output_desc"])))
        self.arguments = [*map(self._input, given, names), *outputs]
        if not self.results:
            raise InputError("the graph writes nothing")

    def _declare(self, tensors: dict[str, Term], wish: str, term: Term) -> str:
        tensors[name := identifier(wish, {*self.inputs, *self.results})] = term
        return name

    def _input(self, mention: _Mention, name: str) -> KernelArgument:
        update = self.updates.get(mention.name)
        result = self._declare(self.results, f"{name}_updated", update) if update else None
        return KernelArgument(name, result)

    def _output(self, mention: _Mention) -> KernelArgument:
        if mention.name in self.fakes:
            return KernelArgument()
        return KernelArgument(None, self._declare(self.results, mention.name, self._value(mention)))

    def _value(self, mention: _Mention) -> Term:
        if mention.term.value is not None and mention.name not in self.homes:
            return mention.term
        if mention.name not in self.values:
            raise InputError(f"{mention.name!r} is neither an input nor an earlier result")
        with fields.at(mention.name):
            return movement.reshape(self.values[mention.name], mention.term.shape)

    def _run(self, entry: Mapping[str, object]) -> None:
        name = fields.entry(entry, "name", fields.text)
        if name not in OPERATORS and name not in _ASSIGNMENTS:
            raise InputError(f"not supported; {suggest(name, [*OPERATORS, *_ASSIGNMENTS])}")
        mentions = fields.entry(entry, "input_desc", _read_mentions)
        results = fields.entry(entry, "output_desc", _read_mentions)
        if len(results) != 1:
            raise InputError(f"output_desc: expected one tensor, got {len(results)}")
        (result,) = results
        listed = fields.entry(entry, "attr", _read_mappings)
        attrs = {str(attr.get("name")): attr.get("value") for attr in listed}
        operands, formats = tuple(map(self._value, mentions)), tuple(m.format for m in mentions)
        op = GraphOperation(name, operands, formats, attrs, result.term, result.format)
        if name in _ASSIGNMENTS:
            _, update, *_ = op.take(_ASSIGNMENTS[name])
            self._assign(mentions[0].name, update)
            if name == "Assign" or op.flag("fake_output"):
                self.fakes.add(result.name)
        self.values[result.name] = operands[-1] if name in _ASSIGNMENTS else compute(op)
        if name == "Reshape" and mentions[0].name in self.homes:
            self.homes[result.name] = self.homes[mentions[0].name]

    def _assign(self, name: str, update: Term) -> None:
        if not (home := self.homes.get(name)):
            raise InputError(f"only an input can be assigned to, and {name!r} is none")
        if home in self.updates:
            raise InputError(f"{home!r} is assigned to twice")
        old = self.values[home]
        fit = movement.reshape if update.size == old.size else movement.broadcast
        self.updates[home] = terms.cast(fit(update, old.shape), old.dtype)


def _read_mappings(value: object) -> tuple[dict[str, object], ...]:
    return fields.sequence(value or [], fields.mapping)


def _read_mentions(value: object) -> list[_Mention]:
    """Inputs come as a list of lists, and outputs as a flat one."""
    groups = fields.sequence(value or [], lambda g: g if isinstance(g, list | tuple) else [g])
    return [_read_mention(entry) for group in groups for entry in group]


def _read_mention(value: object) -> _Mention:
    keys = fields.mapping(value, required=("tensor_name", "shape", "data_type"))
    name = fields.entry(keys, "tensor_name", fields.text)
    with fields.at(name):
        shape = fields.entry(keys, "shape", lambda shape: fields.sequence(shape, fields.positive))
        check_shape(shape)
        dtype = fields.entry(keys, "data_type", parse_dtype)
        number = fields.optional(keys, "value", _read_constant, None)
    term = Term(name, shape, dtype) if number is None else terms.constant(number, dtype, shape)
    return _Mention(name, term, str(keys.get("format")))


def _read_constant(value: object) -> float:
    match value:
        case float() | bool():
            return value
        case [first, *rest] if all(other == first for other in rest):
            return _read_constant(first)
    return fields.number(value)
