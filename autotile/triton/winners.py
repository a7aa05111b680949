"""The stored winners that serve a tunable function, on the machine with the card."""

import inspect
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from autotile.base.aliases import Document
from autotile.base.documents import read_json_values
from autotile.base.ranges import Point, at_sizes, holds
from autotile.errors import AutotileError, InputError
from autotile.language.pieces import RangePiece, read_pieces
from autotile.language.workloads import Workload, grids
from autotile.language.workloads.sources import Function
from autotile.language.workloads.triton import TensorArgument, TritonCall, read_argument
from autotile.store import Database, Key, Location, open_for_reading
from autotile.store.records import digest
from autotile.triton import installation
from autotile.triton.arguments import spec_of
from autotile.triton.knobs import MULTIBUFFER
from autotile.triton.tunables import Tunable


class _Stored(NamedTuple):
    document: Document
    dims: Document
    key: Key


class _Served(NamedTuple):
    call: TritonCall
    pieces: list[RangePiece]
    key: Key
    chip: str
    is_of_this_source: bool


class ServedWinners:
    """Read once, and the best first: measured, then by these compilers, then the newest."""

    def __init__(self, tunable: Tunable) -> None:
        self._tunable, self._location = tunable, Location.of(tunable.db)
        code = inspect.unwrap(tunable.function).__code__
        here = Function(
            str(Path(code.co_filename).resolve()),
            tunable.function.__qualname__.replace(".<locals>", ""),
        )
        named = (
            one
            for one in reversed([*_stored(tunable.db)])
            if one.document["triton"].rpartition(":")[2] == here.name
        )
        winners = [_served(one, here) for one in named]
        self._compilers = _compilers(installation.versions()) if winners else ""
        self._winners = sorted(winners, key=self._rank)

    def dims_for(self, given: Mapping[str, Any]) -> dict[str, int]:
        """Raises an AutotileError that says why there are none."""
        parameters = self._tunable.signature.parameters
        defaults = {k: x.default for k, x in parameters.items() if x.default is not x.empty}
        actual = {name: _argument(name, value) for name, value in {**defaults, **given}.items()}
        usual = {name: _argument(name, value) for name, value in defaults.items()}
        found = [
            (winner, dims)
            for winner in self._winners
            if (dims := _dims_if_suited(winner, actual, usual)) is not None
        ]
        if not found:
            tensors = (x.tensor for x in actual.values() if isinstance(x, TensorArgument))
            shapes = ", ".join(f"{one.dtype}{list(one.shape)}" for one in tensors)
            raise AutotileError(f"{self._location} has no winner for the call with {shapes}")
        if card := _card():
            found = [pair for pair in found if card.lower().startswith(pair[0].chip.lower())]
        if not found:
            raise AutotileError(f"its winners are for other chips than this {card}")
        winner, dims = found[0]
        if not winner.is_of_this_source:
            raise AutotileError("its source has changed since it was tuned")
        if strangers := dims.keys() - {MULTIBUFFER, *parameters}:
            raise AutotileError(f"its winner sets {min(strangers)}, which it does not take")
        if (theirs := _compilers(winner.key.compiler_version)) != self._compilers:
            message = f"it uses dims that were tuned with {theirs}; here are {self._compilers}"
            self._tunable.warn("version", message)
        if any(defaults.get(knob) != given[knob] for knob in dims.keys() & given):
            return {}
        return {
            knob: bool(value) if isinstance(defaults.get(knob), bool) else int(value)
            for knob, value in dims.items()
            if knob in parameters and knob not in given
        }

    def _rank(self, winner: _Served) -> tuple[bool, ...]:
        return (
            not winner.is_of_this_source,
            winner.key.timing != "measured",
            _compilers(winner.key.compiler_version) != self._compilers,
            bool(winner.call.sizes),
        )


def _stored(db: Database) -> Iterator[_Stored]:
    """The winners of Triton workloads, the oldest first."""
    path = Location.of(db).path
    if path and path.is_file() and not _is_database(path):
        stranger = InputError(f"{path} is not what `export dims --format json` writes")
        if path.suffix.lower() in (".py", ".csv"):
            raise stranger
        for _, entries in read_json_values(path):
            for entry in entries if isinstance(entries, list) else [entries]:
                if not (isinstance(entry, dict) and {"workload", "dims"} <= entry.keys()):
                    raise stranger
                if "triton" in entry["workload"] and "key" in entry:
                    yield _Stored(entry["workload"], entry["dims"], Key(**entry["key"]))
        return
    with open_for_reading(db, must_exist=True) as store:
        for winner in store.winners() if store else ():
            if "triton" in winner.document:
                yield _Stored(winner.document, dict(winner.dims), winner.key)


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return b"SQLite".startswith(file.read(6))


def _served(stored: _Stored, here: Function) -> _Served:
    """The file may have lain elsewhere when it was tuned."""
    workload = Workload.from_dict(stored.document | {"triton": str(here)})
    assert isinstance(workload.definition, TritonCall)
    is_same = digest(workload.identity()) == stored.key.workload_digest
    chip = installation.architecture(workload.target)
    pieces = read_pieces(workload.ranges, stored.dims)
    return _Served(workload.definition, pieces, stored.key, chip, is_same)


def _argument(name: str, value: object) -> object:
    with suppress(InputError):
        return read_argument(name, spec_of(name, value), (), "torch")
    return type(value)


def _dims_if_suited(
    winner: _Served, actual: Mapping[str, object], usual: Mapping[str, object]
) -> Mapping[str, int] | None:
    call, point = winner.call, dict[str, int]()
    for size in call.sizes:
        tensor = next(one for one in call.inputs if size.is_in(one.shape))
        given = actual.get(tensor.name)
        if not isinstance(given, TensorArgument) or len(given.tensor.shape) != len(tensor.shape):
            return None
        point[size.name] = given.tensor.shape[tensor.shape.index(size)]
    if not holds(call.sizes, point):
        return None
    dims = next(piece.dims or {} for piece in winner.pieces if holds(piece.sizes, point))
    stored = {**usual, **call.args}
    names = {*stored, *actual}.difference(dims)
    return dims if all(_agrees(stored.get(k), actual.get(k), point) for k in names) else None


def _agrees(stored: object, actual: object, point: Point) -> bool:
    if isinstance(stored, TensorArgument) and isinstance(actual, TensorArgument):
        shape = [at_sizes(extent, point) for extent in stored.tensor.shape]
        if (stored.tensor.dtype, shape) != (actual.tensor.dtype, [*actual.tensor.shape]):
            return False
        steps = (one.strides or actual.tensor.strides for one in (stored, actual))
        return all(a == b or extent == 1 for extent, a, b in zip(shape, *steps, strict=True))
    if point and grids.follows(stored, *point):
        return grids.evaluate(str(stored), point) == actual
    if isinstance(stored, float) and isinstance(actual, float):
        return math.isclose(stored, actual, rel_tol=1e-6)  # a file has 128 ** -0.5 to a few digits
    return stored == actual


def _card() -> str | None:
    npu = getattr(sys.modules.get("torch"), "npu", None)
    return str(npu.get_device_name()) if npu and npu.is_available() else None


def _compilers(version: str) -> str:
    """Our own reader of their output has no bearing on a card."""
    return version.partition(", reader")[0]
