"""Operators that only move elements, so they take every dtype."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from autotile.base import fields
from autotile.errors import InputError
from autotile.language.operators.operator import (
    Attribute,
    Example,
    Operator,
    axes_of,
    output,
    read_axis,
)
from autotile.language.tensors import build
from autotile.language.tensors.index import Axis, Index
from autotile.language.tensors.nodes import Result, Tensor

Margins: TypeAlias = tuple[tuple[int, ...], ...]


def _transpose(x: Tensor, perm: tuple[int, ...]) -> Result:
    axes = axes_of([x.shape[n] for n in perm])
    return output(axes, build.read(x, *(axes[perm.index(n)] for n in range(len(perm)))), x.dtype)


def _space_to_batch(x: Tensor, block_shape: tuple[int, ...], paddings: Margins) -> Result:
    phases, spatial, subscripts, inside = [], [], [], []
    for name, extent, block, (before, after) in _spatial(x, block_shape, paddings, "paddings"):
        padded = before + extent + after
        if padded % block:
            raise InputError(
                f"paddings make axis {name} {padded} long, which its block of {block} does not "
                f"divide; pad it by {-padded % block} more"
            )
        phases.append(Axis(f"phase_{name}", block))
        spatial.append(Axis(name, padded // block))
        source = Index.of(spatial[-1]) * block + Index.of(phases[-1]) - before
        subscripts.append(source)
        inside += [build.compare("ge", source, 0), build.compare("lt", source, extent)]
    batch, channels = Axis("n", x.shape[0]), _channels(x, block_shape)
    element = build.read(x, batch, *subscripts, *channels)
    body = build.select(build.connect("and", inside), element, 0)
    shape = [math.prod(block_shape) * batch.extent, *(a.extent for a in spatial + channels)]
    return output([*phases, batch, *spatial, *channels], body, x.dtype, shape)


def _batch_to_space(x: Tensor, block_shape: tuple[int, ...], crops: Margins) -> Result:
    images = x.shape[0] // math.prod(block_shape)
    if x.shape[0] % math.prod(block_shape):
        raise InputError(
            f"the batch of {x.shape[0]} is not a multiple of {math.prod(block_shape)}, "
            "the product of block_shape"
        )
    phase, spatial, subscripts = Index.of(0), [], []
    for name, extent, block, (before, after) in _spatial(x, block_shape, crops, "crops"):
        if before + after >= extent * block:
            raise InputError(f"crops leave nothing of axis {name}, which is {extent * block} long")
        spatial.append(Axis(name, extent * block - before - after))
        uncropped = Index.of(spatial[-1]) + before
        phase = phase * block + uncropped % block
        subscripts.append(uncropped // block)
    batch, channels = Axis("n", images), _channels(x, block_shape)
    element = build.read(x, phase * images + Index.of(batch), *subscripts, *channels)
    return output([batch, *spatial, *channels], element, x.dtype)


def _spatial(
    x: Tensor, block_shape: Sequence[int], margins: Margins, key: str
) -> list[tuple[str, int, int, tuple[int, ...]]]:
    """The name, extent, block and margins of each spatial axis."""
    count = len(block_shape)
    if len(margins) != count:
        raise InputError(f"{key} needs a pair for each of the {count} entries of block_shape")
    names = list("dhw"[-count:]) if count <= 3 else [f"s{n}" for n in range(count)]
    return list(zip(names, x.shape[1 : 1 + count], block_shape, margins, strict=True))


def _channels(x: Tensor, block_shape: Sequence[int]) -> list[Axis]:
    extents = x.shape[1 + len(block_shape) :]
    return [Axis(f"c{n + 1}" if n else "c", extent) for n, extent in enumerate(extents)]


def _read_perm(value: object, x: Tensor) -> tuple[int, ...]:
    perm = fields.sequence(value, lambda axis: read_axis(axis, x))
    if sorted(perm) != list(range(len(x.shape))):
        raise fields.expected(f"each of the {len(x.shape)} axes once", value)
    return perm


def _read_block_shape(value: object, x: Tensor) -> tuple[int, ...]:
    block_shape = fields.one_or_more(value, fields.positive)
    if len(block_shape) >= len(x.shape):
        raise InputError(
            f"the shape {list(x.shape)} has no room for a batch and {len(block_shape)} spatial axes"
        )
    return block_shape


def _read_margins(value: object, _: Tensor) -> Margins:
    def pair(entry: object) -> tuple[int, ...]:
        match fields.literal(entry):
            case [before, after]:
                return fields.integer(before, least=0), fields.integer(after, least=0)
        raise fields.expected("a [before, after] pair for each spatial axis", entry)

    return fields.sequence(value, pair)


_BLOCK_SHAPE = Attribute("block_shape", _read_block_shape)
_PADDINGS = Attribute("paddings", _read_margins, is_size=True)
_CROPS = Attribute("crops", _read_margins, is_size=True)

OPERATORS = (
    Operator(
        "transpose",
        ("x",),
        _transpose,
        "transpose",
        (Attribute("perm", _read_perm),),
        example=Example([(512, 12, 64)], {"perm": [1, 0, 2]}),
    ),
    Operator(
        "space_to_batch_nd",
        ("x",),
        _space_to_batch,
        "space_to_batch",
        (_BLOCK_SHAPE, _PADDINGS),
        example=Example([(1, 33, 33, 256)], {"block_shape": [2, 2], "paddings": [[1, 0], [1, 0]]}),
    ),
    Operator(
        "batch_to_space_nd",
        ("x",),
        _batch_to_space,
        "space_to_batch",
        (_BLOCK_SHAPE, _CROPS),
        example=Example([(4, 17, 17, 256)], {"block_shape": [2, 2], "crops": [[1, 0], [1, 0]]}),
    ),
)
