"""Give a layer ranges, by comparing its documents at two settings of a model's open sizes."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from autotile.base.aliases import Document
from autotile.errors import InputError

_WHOLE_NUMBER = re.compile(r"(?<![\w.])(\d+)(?![\w.])")


class ProbedSize(NamedTuple):
    name: str
    least: int
    most: int
    probes: tuple[int, int]
    """Primes that no other size has, so that an extent tells which sizes it is a multiple of."""


def probed(ranges: Mapping[str, tuple[int, int]]) -> list[ProbedSize]:
    """The probes are as large as each range allows, since small sizes are laid out differently."""
    sizes, taken = [], set[int]()
    for name, (least, most) in sorted(ranges.items(), key=lambda item: item[1][1]):
        candidates = range(min(most, 2**20), max(least, 2) - 1, -1)
        primes = (n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))
        probes = tuple(itertools.islice((n for n in primes if n not in taken), 2))
        if len(probes) < 2:
            raise InputError(f"the range of {name} is too short")
        taken.update(probes)
        sizes.append(ProbedSize(name, least, most, (probes[0], probes[1])))
    return sizes


def ranged_document(first: Document, second: Document, sizes: Sequence[ProbedSize]) -> Document:
    """A product of sizes, such as the rows of a batch of sequences, is a range of its own."""
    ranges: dict[str, list[int]] = {}

    def named(a: int, b: int) -> str:
        factors = [size for size in sizes if a % size.probes[0] == b % size.probes[1] == 0]
        times, again = (
            n // math.prod(size.probes[i] for size in factors) for i, n in enumerate((a, b))
        )
        if times != again or not times:
            raise InputError("an extent is no product of the open sizes")
        name = "_by_".join([*(size.name for size in factors), *[str(times)] * (times > 1)])
        ranges[name] = [
            times * math.prod(ends) for ends in zip(*(one[1:3] for one in factors), strict=True)
        ]
        return name

    def joined(a: Any, b: Any, key: object = None) -> Any:
        if a == b:
            return a
        if key == "shape" and len(a) == len(b):
            return [m if m == n else named(m, n) for m, n in zip(a, b, strict=True)]
        if key == "compute":
            pieces = itertools.zip_longest(*map(_WHOLE_NUMBER.split, (a, b)), fillvalue="")
            return "".join(
                joined(x, y, "number" if n % 2 else None) for n, (x, y) in enumerate(pieces)
            )
        if key == "number" and a and b:
            return named(int(a), int(b))
        if isinstance(a, dict) and a.keys() == b.keys():
            return {name: joined(a[name], b[name], name) for name in a}
        raise InputError("its formula changes with the sizes")

    return {**joined(first, second), "ranges": ranges}
