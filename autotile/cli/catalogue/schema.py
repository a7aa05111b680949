"""A JSON Schema of workload files, for editors. It knows names; `load` checks the rest."""

from autotile.base.aliases import Document
from autotile.base.dtypes import DTYPE_NAMES
from autotile.cli.catalogue.starters import example
from autotile.language.operators import OPERATORS, Operator
from autotile.language.operators.operator import REQUIRED
from autotile.language.workloads import Switches
from autotile.language.workloads.triton import DTYPES
from autotile.machine.targets import DEFAULT_TARGET, SHIPPED_TARGETS
from autotile.machine.targets.schema import OVERRIDES, TargetDocument
from autotile.search.consumers import CONSUMERS

Schema = Document

TEXT: Schema = {"type": "string"}
SWITCH: Schema = {"type": "boolean"}
POSITIVE: Schema = {"type": "integer", "minimum": 1}
NATURAL: Schema = {"type": "integer", "minimum": 0}
STATE: Schema = {"enum": ["cold", "warm"]}


def workload_schema() -> Schema:
    workload = {"$ref": "#/definitions/workload"}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "autotile workload",
        "if": {"type": "array"},
        "then": {"items": workload},
        "else": workload,
        "definitions": {"workload": _workload()},
    }


def _workload() -> Schema:
    keys = {key: {"description": about, **schema} for key, (about, schema) in _keys().items()}
    library = {
        "properties": {"op": {"enum": list(OPERATORS)}},
        "allOf": [*map(_use_of, OPERATORS.values())],
    }
    ours = {"required": ["op", "inputs"], "if": {"required": ["compute"]}, "else": library}
    return _record(keys) | {"if": {"required": ["triton"]}, "else": ours}


def _keys() -> dict[str, tuple[str, Schema]]:
    extent = {
        "anyOf": [POSITIVE, {**TEXT, "pattern": r"^[^\d\s-]", "description": "From `ranges`."}]
    }
    tensor = {"shape": _list_of(extent), "dtype": {"enum": list(DTYPE_NAMES)}}
    argument = tensor | {
        "dtype": {"enum": list(DTYPES)},
        "values": _values(),
        "strides": _list_of(NATURAL),
    }
    limits = dict.fromkeys(("min", "max", "multiple_of"), POSITIVE) | {"divides": SWITCH}
    chip = {"anyOf": [{"enum": SHIPPED_TARGETS}, TEXT]}
    overrides = {
        key: {"type": "number"} if key in OVERRIDES else {} for key in TargetDocument._fields
    }
    return {
        "name": ("A label for summaries and exports.", {"type": ["string", "number"]}),
        "op": (
            "A library operator, or any label next to `compute`.",
            {**TEXT, "examples": list(OPERATORS)},
        ),
        "target": (
            "A chip, the path of a target file, or a base with overrides.",
            {
                "anyOf": [
                    chip,
                    _record(overrides | {"base": {"anyOf": [chip, {"type": "object"}]}}),
                ],
                "default": DEFAULT_TARGET,
            },
        ),
        "inputs": (
            "Tensors by name. A library operator takes them in order.",
            _named(_record(tensor | {"values": _values()}, "shape", "dtype")),
        ),
        "triton": ("Your own jit kernel or host function, as `FILE:NAME` or `MODULE:NAME`.", TEXT),
        "args": (
            "Its arguments by name, with today's block sizes.",
            _named({"if": {"type": "object"}, "then": _record(argument, "dtype")}),
        ),
        "grid": (
            "A jit kernel's programs: up to three integer expressions, such as `cdiv(n, BLOCK)`.",
            {"type": ["string", "integer", "array"]},
        ),
        "argv": ("The command line of a Triton file that reads one.", {"type": "array"}),
        "attrs": ("The library operator's attributes.", {"type": ["object", "null"]}),
        "compute": ("Your own operator, one tensor a line.", {"anyOf": [TEXT, _list_of(TEXT)]}),
        "outputs": (
            "The results of `compute`.",
            _named(_record(tensor | {"overwrites": TEXT}) | {"type": ["object", "null"]}),
        ),
        "cache": (
            "cold: inputs start in DRAM. warm: L2 keeps what fits. Or a state for each input.",
            {"anyOf": [STATE, _named(STATE)]},
        ),
        "count": ("How often a model runs this workload.", POSITIVE),
        "space": (
            "Narrows the search, knob by knob.",
            _named({"anyOf": [NATURAL, _list_of(NATURAL), _record(limits)]}),
        ),
        "for": ("Narrows the search to this tool's rules.", {"enum": CONSUMERS}),
        "bytes_per_element": (
            "What your kernel in that tool keeps in UB, for each element of a tile.",
            {"type": "number", "minimum": 1},
        ),
        "emitter": ("Optional techniques.", _record(dict.fromkeys(Switches().to_spec(), SWITCH))),
        "ranges": (
            "The least and the most of a size that is known only at run time.",
            _named(_list_of(POSITIVE) | {"minItems": 2, "maxItems": 2}),
        ),
        "akg_graph": ("The fused graph that the workload was read from.", {"type": "object"}),
    }


def _values() -> Schema:
    number = {"type": ["number", "boolean"]}
    element = {"anyOf": [number, {"enum": ["inf", "-inf"]}]}
    interval = _record({"min": number, "max": number, "distinct": SWITCH}, "min", "max")
    return {
        "description": "What it holds: one number, a flat list of all elements, or an interval.",
        "anyOf": [element, _list_of(element), interval],
    }


def _use_of(operator: Operator) -> Schema:
    shown = example(operator).to_dict().get("attrs", {})
    attrs = {
        attr.name: {"examples": [shown[attr.name]]}
        if attr.default is REQUIRED
        else {"default": attr.default}
        for attr in operator.attrs
    }
    required = [attr.name for attr in operator.attrs if attr.default is REQUIRED]
    least = len(operator.inputs)
    inputs = {"minProperties": least, "maxProperties": least + len(operator.optional)}
    types = ["object"] if required else ["object", "null"]
    return {
        "if": {"properties": {"op": {"const": operator.name}}, "required": ["op"]},
        "then": {
            "properties": {"inputs": inputs, "attrs": _record(attrs, *required) | {"type": types}},
            "required": ["attrs"] if required else [],
        },
    }


def _record(properties: Schema, *required: str) -> Schema:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | {"required": required} if required else closed


def _named(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def _list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}
