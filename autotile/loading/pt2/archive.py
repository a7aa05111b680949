"""A `.pt2` file, and the sizes that it leaves open."""

import ast
import json
import math
import operator
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

from autotile.base import limits
from autotile.base.aliases import Document
from autotile.base.documents import note_read
from autotile.errors import InputError

_GRAPH = re.compile(r"(.*/)?(models/[^/]+|serialized_exported_program)\.json")
_SYMBOL = re.compile(r"Symbol\('(\w+)'")
_FUNCTIONS: Mapping[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("FloorDiv", "CleanDiv"), operator.floordiv),
    **dict.fromkeys(("Mod", "PythonMod"), operator.mod),
    **dict.fromkeys(("Pow", "PowByNatural"), lambda base, power: base ** min(max(power, 0), 8)),
    "CeilDiv": lambda a, b: -(-a // b),
    "Add": operator.add,
    "Mul": operator.mul,
    "Max": max,
    "Min": min,
}
UNBOUNDED = 8192, 64
"""The end of a range that the file leaves open: for an input's last open axis, and for others."""


class OpenSize(NamedTuple):
    symbol: str
    name: str
    """The file does not keep a `Dim`'s name, so it is called after an input and its axis."""
    least: int
    most: int
    example: int


def read_program(path: Path) -> Document:
    note_read(path)
    try:
        with zipfile.ZipFile(path) as archive:
            graphs = [entry for entry in archive.infolist() if _GRAPH.fullmatch(entry.filename)]
            if not graphs:
                raise InputError("holds no exported program; write it with torch.export.save")
            limits.check("bytes of graph", graphs[0].file_size, limits.RECORDS_BYTES)
            return dict(json.loads(archive.read(graphs[0])))
    except OSError as error:
        raise InputError(error.strerror or str(error)) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError("not a file from torch.export.save, or cut short") from None


def user_inputs(program: Document) -> list[str]:
    specs = program["graph_module"]["signature"]["input_specs"]
    given = (spec["user_input"]["arg"] for spec in specs if "user_input" in spec)
    return [argument["as_tensor"]["name"] for argument in given if "as_tensor" in argument]


def open_sizes(program: Document) -> list[OpenSize]:
    tensors, found = program["graph_module"]["graph"]["tensor_values"], dict[str, OpenSize]()
    for name in user_inputs(program):
        sizes = enumerate(tensors[name]["sizes"])
        varying = {axis: size["as_expr"] for axis, size in sizes if "as_expr" in size}
        for axis, size in varying.items():
            for symbol in _SYMBOL.findall(text := size["expr_str"]):
                bounds = program["range_constraints"].get(symbol, {})
                # PyTorch traces with sizes of at least 2, and then runs with 1 as well.
                least = least if (least := bounds.get("min_val") or 1) > 2 else 1
                example = _solved(text, symbol, (size.get("hint") or {}).get("as_int")) or least
                most = bounds.get("max_val") or max(UNBOUNDED[axis != max(varying)], example)
                label = f"{name}_{axis}" if _SYMBOL.match(text) else symbol
                found.setdefault(symbol, OpenSize(symbol, label, least, most, example))
    return list(found.values())


def _solved(text: str, symbol: str, value: int | None) -> int | None:
    """An input's extent is linear in one symbol."""
    at_0, at_1 = (evaluate(text, {symbol: n}) for n in (0, 1))
    if value is None or at_0 is None or at_1 is None or at_0 == at_1:
        return None
    return (value - at_0) // (at_1 - at_0)


def evaluate(text: str, sizes: Mapping[str, int]) -> int | None:
    """An integer as SymPy prints it; None if it depends on data."""

    def value(node: Any) -> int:
        name, arguments = node.func.id, node.args
        if name == "Symbol":
            return sizes[arguments[0].value]
        if name == "Integer":
            return int(ast.literal_eval(arguments[0]))
        if math.fabs(result := reduce(_FUNCTIONS[name], map(value, arguments))) > limits.INTEGER:
            raise InputError("a size is beyond the limit of 64 bits")
        return result

    try:
        return value(_parsed(text))
    except (KeyError, ZeroDivisionError):
        return None


@lru_cache(maxsize=256)
def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body
