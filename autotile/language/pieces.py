"""The dims of a workload with `ranges`: tilings, and the sizes at which each takes over.

With two sizes, the dims of each piece of the first are pieces of the second.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, product
from typing import Any, NamedTuple

from autotile.base import fields
from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.ranges import Point, Range, Ranges, holds
from autotile.errors import DimsError, InputError

MOST_PIECES = 4
"""That tuning and the heuristic choose along each size. Given dims may have more."""


class RangePiece(NamedTuple):
    sizes: Ranges
    dims: Mapping[str, int] | None
    """None leaves all to the heuristic, a split reduction included."""


def read_pieces(ranges: Ranges, dims: object) -> list[RangePiece]:
    """Flat dims are one piece. Whatever lies outside the ranges is left out."""
    if dims is None:
        parts = (_evenly(size, MOST_PIECES // len(ranges)) for size in ranges)
        return [RangePiece(sizes, None) for sizes in product(*parts)]
    if not (ranges and isinstance(dims, Mapping) and "pieces" in dims):
        return [RangePiece(ranges, dims)]  # type: ignore[arg-type]
    try:
        with fields.at("dims"):
            listed = fields.mapping(dims, ["pieces"])
            entries = fields.entry(listed, "pieces", lambda v: fields.sequence(v, _read_entry))
    except InputError as error:
        raise DimsError(str(error)) from None
    size, pieces, last = ranges[0], list[RangePiece](), 0
    for up_to, own in entries:
        if up_to <= last:
            raise DimsError(f"pieces must ascend, but up_to {up_to} follows {last}")
        part = replace(size, least=max(last + 1, size.least), most=min(up_to, size.most))
        if part.least <= part.most:
            pieces += [RangePiece((part, *s), inner) for s, inner in read_pieces(ranges[1:], own)]
        last = up_to
    if last < size.most:
        raise DimsError(f"the pieces end at {size} = {last}, but its range goes up to {size.most}")
    return pieces


def dims_of(pieces: Iterable[RangePiece]) -> Document:
    pieces = list(pieces)
    if not pieces[0].sizes:
        return dict(pieces[0].dims or {})
    return {
        "pieces": [
            {"up_to": size.most, "dims": dims_of(RangePiece(s[1:], dims) for s, dims in inner)}
            for size, inner in groupby(pieces, key=lambda piece: piece.sizes[0])
        ]
    }


def tilings_in(dims: ReadOnlyDocument) -> Iterator[tuple[tuple[int, ...], ReadOnlyDocument]]:
    """Each tiling, after the sizes up to which it serves. Flat dims are one, with no sizes."""
    if not isinstance(dims.get("pieces"), list):
        yield (), dims
        return
    for piece in dims["pieces"]:
        yield from (((piece["up_to"], *ends), own) for ends, own in tilings_in(piece["dims"]))


def labelled_tilings(dims: ReadOnlyDocument) -> Iterator[tuple[str, ReadOnlyDocument]]:
    """Each tiling, after a label such as "up to 8 by 512: ", which flat dims leave empty."""
    for ends, own in tilings_in(dims):
        yield f"up to {' by '.join(map(str, ends))}: " if ends else "", own


def assigned(values: Mapping[str, int]) -> str:
    """As in "i=48 blocks=40"."""
    return " ".join(f"{name}={value}" for name, value in values.items())


def timing_label(timing: str, dims: ReadOnlyDocument) -> str:
    """What follows the time of these dims: "modelled" or "measured", and whether it is a mean."""
    is_mean = isinstance(dims.get("pieces"), list)
    return f"{timing} (geometric mean over the range)" if is_mean else timing


def piece_at(ranges: Ranges, dims: object, point: Point) -> RangePiece:
    return next(piece for piece in read_pieces(ranges, dims) if holds(piece.sizes, point))


def _read_entry(spec: object) -> tuple[int, Any]:
    entry = fields.mapping(spec, ("up_to", "dims"), required=["up_to"])
    return fields.entry(entry, "up_to", fields.positive), fields.entry(
        entry, "dims", fields.mapping
    )


def _evenly(size: Range, count: int) -> list[Range]:
    """Evenly on a logarithmic scale."""
    sizes = size.sizes
    ends = sorted({sizes[(len(sizes) * n - 1) // count] for n in range(1, count + 1)})
    pairs = zip([size.least - 1, *ends], ends, strict=False)
    return [replace(size, least=last + 1, most=most) for last, most in pairs]
