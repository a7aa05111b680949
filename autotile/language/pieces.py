"""The dims of a workload with `ranges`: tilings, and the sizes at which each takes over."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from autotile.base import fields
from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.ranges import Range
from autotile.errors import DimsError, InputError

MOST_PIECES = 4
"""That tuning and the heuristic choose. Given dims may have more."""


class RangePiece(NamedTuple):
    sizes: Range
    dims: Mapping[str, int] | None
    """None leaves all to the heuristic, a split reduction included."""


def read_pieces(size: Range, dims: object) -> list[RangePiece]:
    """Flat dims are one piece. Whatever lies outside the range is left out."""
    if dims is None:
        return _evenly(size)
    if not (isinstance(dims, Mapping) and "pieces" in dims):
        return [RangePiece(size, dims)]  # type: ignore[arg-type]
    try:
        with fields.at("dims"):
            listed = fields.mapping(dims, ["pieces"])
            entries = fields.entry(listed, "pieces", lambda v: fields.sequence(v, _read_entry))
    except InputError as error:
        raise DimsError(str(error)) from None
    pieces, last = [], 0
    for up_to, own in entries:
        if up_to <= last:
            raise DimsError(f"pieces must ascend, but up_to {up_to} follows {last}")
        least, most = max(last + 1, size.least), min(up_to, size.most)
        if least <= most:
            pieces.append(RangePiece(replace(size, least=least, most=most), own))
        last = up_to
    if last < size.most:
        raise DimsError(f"the pieces end at {size} = {last}, but its range goes up to {size.most}")
    return pieces


def dims_of(pieces: Iterable[RangePiece]) -> Document:
    return {"pieces": [{"up_to": one.sizes.most, "dims": dict(one.dims or {})} for one in pieces]}


def timing_label(timing: str, dims: ReadOnlyDocument) -> str:
    """What follows the time of these dims: "modelled" or "measured", and whether it is a mean."""
    is_mean = isinstance(dims.get("pieces"), list)
    return f"{timing} (geometric mean over the range)" if is_mean else timing


def dims_at(dims: ReadOnlyDocument, size: int) -> dict[str, int]:
    return next(dict(piece["dims"]) for piece in dims["pieces"] if size <= piece["up_to"])


def _read_entry(spec: object) -> tuple[int, Any]:
    entry = fields.mapping(spec, ("up_to", "dims"), required=["up_to"])
    return fields.entry(entry, "up_to", fields.positive), fields.entry(
        entry, "dims", fields.mapping
    )


def _evenly(size: Range) -> list[RangePiece]:
    """Evenly on a logarithmic scale."""
    sizes = size.sizes
    ends = sorted({sizes[(len(sizes) * n - 1) // MOST_PIECES] for n in range(1, MOST_PIECES + 1)})
    return [
        RangePiece(replace(size, least=last + 1, most=most), None)
        for last, most in zip([size.least - 1, *ends], ends, strict=False)
    ]
