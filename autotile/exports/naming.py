"""Users' names, made fit for generated C++ and Python."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from autotile.errors import InputError, suggest
from autotile.language.workloads import Workload
from autotile.machine.cce.names import CScope

if TYPE_CHECKING:
    from autotile.compiler.kernels import Kernel
    from autotile.search.consumers.consumer import Fields

DISTINCTIONS: tuple[Callable[[Workload], str], ...] = (
    lambda workload: "x".join(str(n) for x in workload.inputs[:1] for n in x.shape),
    lambda workload: "".join(x.dtype for x in workload.inputs[:1]),
    lambda workload: workload.target.name,
)
_LONGEST_STEM = 200


def identifiers(workloads: Sequence[Workload]) -> list[str]:
    """From the workloads' names. Namesakes get whatever tells them apart, at worst a number."""
    names = [_words(workload.name) or _words(workload.op) for workload in workloads]
    names = [name if name[:1].isalpha() else _words(f"op {name}") for name in names]
    for distinction in DISTINCTIONS:
        longer = [_words(f"{n} {distinction(w)}") for n, w in zip(names, workloads, strict=True)]
        pairs = list(zip(names, longer, strict=True))
        variants = Counter(name for name, _ in set(pairs))
        names = [long if variants[name] > 1 else name for name, long in pairs]
    return _numbered(names)


def file_stems(workloads: Sequence[Workload]) -> list[str]:
    """They differ on a file system that ignores letter case too."""
    return _numbered([name[:_LONGEST_STEM].lower() for name in identifiers(workloads)])


def with_distinct_functions(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Kernels that link together. Functions are named after their operators, or where those do
    not tell them apart, after their workloads."""
    launches = [launch for kernel in kernels for launch in kernel.program.launches]
    if len({CScope().declare(launch.name, launch.name) for launch in launches}) == len(launches):
        return list(kernels)
    names = identifiers([kernel.workload for kernel in kernels])
    return list(map(with_functions_named, kernels, names))


def with_functions_named(kernel: Kernel, name: str) -> Kernel:
    numbered = enumerate(kernel.program.launches)
    launches = tuple(replace(launch, name=f"{name}_kernel{n}") for n, launch in numbered)
    return replace(kernel, program=replace(kernel.program, launches=launches))


def table_names(ops: Collection[str]) -> dict[str, str]:
    """A Python name for each operator. Where two would share one in ASCII, they keep their own
    letters, and at worst get a number. One that is a name already always stays as it is."""
    plain = {op: re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", op) for op in ops}
    uses, ordered = Counter(plain.values()), sorted(ops, key=lambda op: (op != plain[op], op))
    wishes = [plain[op] if uses[plain[op]] == 1 else _python_name(op) for op in ordered]
    return dict(zip(ordered, _numbered(wishes), strict=True))


def _python_name(text: str) -> str:
    letters = unicodedata.normalize("NFKC", text)  # as Python's parser does
    name = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in letters)
    return name if name.isidentifier() else f"_{name}"


def _numbered(names: Sequence[str]) -> list[str]:
    """The first of each name keeps it."""
    unique: dict[str, None] = {}
    for name in names:
        numbered = (f"{name}_{n}" for n in range(2, len(names) + 2))
        unique[next(n for n in numbered if n not in unique) if name in unique else name] = None
    return list(unique)


def label(workload: Workload) -> str:
    """Quoted, so that no name can end the comment that it stands in."""
    tensors = ", ".join(f"{x.dtype}[{', '.join(map(str, x.shape))}]" for x in workload.inputs)
    return f"{workload.name!r} on {workload.target.name!r}: {workload.op!r} of {tensors}"


def parse_renames(pairs: Iterable[str]) -> dict[str, str]:
    """From `OLD=NEW`, or several with commas between. An empty NEW leaves the field out."""
    renames: dict[str, str] = {}
    for pair in (pair for several in pairs for pair in several.split(",")):
        old, equals, new = (part.strip() for part in pair.partition("="))
        if not (old and equals) or (new and not new.isidentifier()):
            raise InputError(f"--rename: expected OLD=NEW, such as XBLOCK=BLOCK_SIZE, not {pair!r}")
        if renames.setdefault(old, new) != new:
            raise InputError(f"--rename: {old!r} is given two new names")
    return renames


def renamed(fields: Fields, renames: Mapping[str, str]) -> Fields:
    pairs = [(new, value) for old, value in fields.items() if (new := renames.get(old, old))]
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"--rename: {count} fields would be named {name!r}")
    return dict(pairs)


def check_renames(renames: Iterable[str], known: Collection[str]) -> None:
    for old in renames:
        if old not in known:
            raise InputError(f"--rename: no config has {old!r}; {suggest(old, known)}")


def _words(text: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", text))
