"""Users' names, made fit for generated C++ and Python."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from autotile.consumers.consumer import Fields
from autotile.errors import InputError, suggest
from autotile.workloads import Workload

DISTINCTIONS: tuple[Callable[[Workload], str], ...] = (
    lambda workload: "x".join(map(str, workload.inputs[0].shape)),
    lambda workload: workload.inputs[0].dtype,
    lambda workload: workload.target.name,
)


def identifiers(workloads: Sequence[Workload]) -> list[str]:
    """From the workloads' names. Namesakes get whatever tells them apart, at worst a number."""
    names = [_words(workload.name) or _words(workload.op) for workload in workloads]
    names = [name if name[:1].isalpha() else _words(f"op {name}") for name in names]
    for distinction in DISTINCTIONS:
        longer = [_words(f"{n} {distinction(w)}") for n, w in zip(names, workloads, strict=True)]
        pairs = list(zip(names, longer, strict=True))
        variants = Counter(name for name, _ in set(pairs))
        names = [long if variants[name] > 1 else name for name, long in pairs]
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
