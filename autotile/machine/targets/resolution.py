"""From a name, a path or a mapping to a target."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

from autotile.base import limits
from autotile.base.aliases import ReadOnlyDocument
from autotile.base.documents import read_documents, read_shipped
from autotile.base.dtypes import BLOCK
from autotile.errors import InputError, suggest, unsupported
from autotile.machine.targets.history import in_todays_names, with_defaults
from autotile.machine.targets.names import shipped_name
from autotile.machine.targets.schema import TargetDocument, parse_document
from autotile.machine.targets.target import Constant, Target

_FOLDER = Path(__file__).parent
_STEMS = sorted(path.stem for path in _FOLDER.glob("*.yaml"))
SHIPPED_TARGETS = tuple(sorted(_STEMS, key=lambda name: "_" in name))
"""Of each generation, the chip that the others are based on comes first."""
DEFAULT_TARGET = "ascend910"

_FILE_SUFFIXES = (".yaml", ".yml", ".json")
_MAY_BE_ZERO = ("_cycles", "_share", "_us", "_is_barrier", "_is_separate")
_WHOLE = ("cores", "_per_core", "_bytes", "_bits", "event_ids", "_is_barrier", "_is_separate")
_MEMORY_SIZES = tuple(f"{name}_bytes" for name in ("ub", "l1", "l0a", "l0b", "l0c", "bt", "fb"))

T = TypeVar("T")


def resolve_target(
    spec: str | Path | ReadOnlyDocument | Target, base: Path | None = None
) -> Target:
    """Relative paths start at the folder `base`, or else at the working directory."""
    return _resolve(spec, base or Path(), reading=())


def _resolve(spec: object, folder: Path, reading: tuple[Path, ...]) -> Target:
    if isinstance(spec, Target):
        return spec
    if type(spec) is int and shipped_name(str(spec)).startswith("ascend910_"):
        spec = str(spec)  # YAML reads 9392 as a number
    if not isinstance(spec, str | Path):
        return _from_document(parse_document(spec), folder, reading)
    name, path = shipped_name(str(spec)), folder / Path(spec).expanduser()
    is_file = path.is_file() or path.suffix.lower() in _FILE_SUFFIXES
    if is_file and str(spec).lower() not in SHIPPED_TARGETS:
        return _from_file(path, reading)
    if name in SHIPPED_TARGETS:
        return _shipped(name)
    family = [one for one in SHIPPED_TARGETS if re.fullmatch(rf"{re.escape(name)}\d+", one)]
    if len(family) > 1:
        raise InputError(f"target {str(spec)!r} is ambiguous; choose one of: {', '.join(family)}")
    raise InputError(f"unknown target {str(spec)!r}; {unsupported(name, SHIPPED_TARGETS)}")


@cache
def _shipped(name: str) -> Target:
    parsed = parse_document(read_shipped(_FOLDER / f"{name}.yaml"))
    target = _merge(parsed, _shipped(parsed.base) if parsed.base else None, name, spec=name)
    for fitted in _FOLDER.glob(f"fitted/{name}.yaml"):
        target = _merge(parse_document(read_shipped(fitted)), target, name, spec=name)
    return target


def _from_file(path: Path, reading: tuple[Path, ...]) -> Target:
    if path.resolve() in reading:
        raise InputError(f"{path} is its own base")
    documents = read_documents(path)
    try:
        if len(documents) != 1:
            raise InputError(f"a target file holds one document, not {len(documents)}")
        document = parse_document(documents[0])
        document = document._replace(name=document.name or path.stem)
        return _from_document(document, path.parent, (*reading, path.resolve()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _from_document(document: TargetDocument, folder: Path, reading: tuple[Path, ...]) -> Target:
    spec = document.to_spec()
    document = _in_todays_names(document)
    if document.base is None:
        if not document.constants:
            raise InputError(f"base: missing; expected one of: {', '.join(SHIPPED_TARGETS)}")
        own = _merge(document, None, document.name or "custom", spec)
        lacks = [name for name, dtypes in document.instructions.items() if dtypes is None]
        target = with_defaults(own, _most_alike(document), lacks)
    else:
        base = _resolve(document.base, folder, reading)
        if not spec:
            return base
        changes = ",".join(f"{key}={value:.10g}" for key, value in document.overrides.items())
        name = document.name or f"{base.name}({changes or 'modified'})"
        target = _merge(document, base, name, {"base": base.to_spec(), **spec})
    _check_constants(target.constants)
    _check_instructions(document)
    return target


def _in_todays_names(document: TargetDocument) -> TargetDocument:
    chips = [_shipped(name) for name in SHIPPED_TARGETS]
    constants = {name for chip in chips for name in chip.constants}
    instructions = {name for chip in chips for name in chip.instructions}
    groups = [
        group._replace(values=in_todays_names(group.flat, constants))
        for group in document.constants
    ]
    return document._replace(
        constants=groups,
        instructions=in_todays_names(_one_name_each(document.instructions), instructions),
        extra_operands=in_todays_names(_one_name_each(document.extra_operands), instructions),
    )


def _most_alike(document: TargetDocument) -> Target:
    """The first shipped chip of the same generation."""
    stated = dict(document.named_constants()).get("cube_is_separate")
    is_separate = bool(stated and stated.value)
    return next(c for c in map(_shipped, SHIPPED_TARGETS) if c.cube_is_separate == is_separate)


def _merge(
    document: TargetDocument, base: Target | None, name: str, spec: str | ReadOnlyDocument
) -> Target:
    base = base or Target(name, {}, (), {}, {}, spec)
    instructions = dict(base.instructions)
    for instruction, dtypes in _one_name_each(document.instructions).items():
        if dtypes is None:
            instructions.pop(instruction, None)
        else:
            instructions[instruction] = frozenset(dtypes)
    extras = {key: tuple(names) for key, names in _one_name_each(document.extra_operands).items()}
    return Target(
        name,
        {**base.constants, **dict(document.named_constants())},
        tuple(document.dtypes or base.dtypes),
        instructions,
        {**base.extra_operands, **extras},
        spec,
    )


def _one_name_each(table: Mapping[str, T]) -> dict[str, T]:
    return {name: value for names, value in table.items() for name in names.split()}


def _check_instructions(document: TargetDocument) -> None:
    for name in _one_name_each({**document.instructions, **document.extra_operands}):
        if not any(_shipped(shipped).has(name) for shipped in SHIPPED_TARGETS):
            known = (one for shipped in SHIPPED_TARGETS for one in _shipped(shipped).instructions)
            raise InputError(f"instructions: unknown instruction {name!r}; {suggest(name, known)}")


def _largest(name: str) -> float:
    if name.endswith(("cores", "_per_core")):
        return limits.CORES
    if name in _MEMORY_SIZES:
        return limits.MEMORY_BYTES
    return 1 if name.endswith("_share") else limits.INTEGER


def _check_constants(constants: Mapping[str, Constant]) -> None:
    """Every target has the constants that all chips share, and may have those of any one."""
    known = {name for shipped in SHIPPED_TARGETS for name in _shipped(shipped).constants}
    first, *others = (_shipped(shipped).constants for shipped in SHIPPED_TARGETS)
    required = [name for name in first if all(name in other for other in others)]
    for name, constant in constants.items():
        value = constant.value
        if name not in known:
            raise InputError(
                f"constants: unknown constant {name!r}; {suggest(name, sorted(known))}"
            )
        if type(value) not in (int, float) or not abs(value) < 1e308:
            raise InputError(f"{name}: expected a number, not {value!r}")
        if value < 0 or (value == 0 and not name.endswith(_MAY_BE_ZERO)):
            raise InputError(f"{name}: must be positive, not {value:g}")
        if value > (most := _largest(name)):
            raise InputError(f"{name}: must be at most {most:,}, not {value:g}")
        if name.endswith(_WHOLE) and value % 1:
            raise InputError(f"{name}: must be a whole number, not {value:g}")
        if name in _MEMORY_SIZES and value % BLOCK:
            raise InputError(f"{name}: must be a multiple of {BLOCK}, not {value:.0f}")
    if missing := [name for name in required if name not in constants]:
        raise InputError(f"constants: {missing[0]!r} is missing, and there is no base to supply it")
