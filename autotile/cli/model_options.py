"""The options of every command that may be given an ONNX model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autotile.errors import InputError

if TYPE_CHECKING:
    from autotile.loading import Loaded

Dim = Annotated[
    list[str] | None,
    typer.Option("--dim", metavar="NAME=SIZE", help="Fix a symbolic dimension of an ONNX model."),
]
Dtype = Annotated[
    str | None,
    typer.Option("--dtype", metavar="DTYPE", help="An ONNX model's precision.  [default: float16]"),
]


def read_files(
    files: Sequence[Path],
    target: str | None,
    dim: Sequence[str] | None,
    dtype: str | None,
    consumer: str | None = None,
) -> Loaded:
    from autotile.base import fields
    from autotile.loading import load_files

    sizes: dict[str, int] = {}
    for option in dim or ():
        name, _, text = map(str.strip, option.rpartition("="))
        if not name:
            raise InputError(f"--dim: expected NAME=SIZE, such as batch_size=8, got {option!r}")
        with fields.at(f"--dim {name}"):
            if sizes.setdefault(name, size := fields.integer(text, least=0)) != size:
                raise InputError(f"given as both {sizes[name]} and {size}")
    return load_files(files, target, sizes=sizes, dtype=dtype, consumer=consumer)
