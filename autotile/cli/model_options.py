"""The options of every command that may be given a whole model."""

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from autotile.errors import InputError

if TYPE_CHECKING:
    from autotile.loading import Loaded


def _option(name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help)


class ModelFlags(NamedTuple):
    dim: Annotated[
        list[str] | None, _option("--dim", "NAME=SIZE", "Fix a size that the model leaves open.")
    ] = None
    dtype: Annotated[
        str | None, _option("--dtype", "DTYPE", "Its precision.  [default: its own, or float16]")
    ] = None
    tp: Annotated[
        int | None, _option("--tp", "N", "Cards that share a decoder by tensor parallelism.")
    ] = None
    quantization: Annotated[
        str | None, _option("--quantization", "Q", "w8a8 or none.  [default: the config's]")
    ] = None
    merged: Annotated[
        bool, _option("--merged", None, "One product for q, k and v, and one for gate and up.")
    ] = False

    def given(self) -> dict[str, object]:
        return {f"--{name}": value for name, value in self._asdict().items() if value}

    def read(
        self, files: Sequence[Path], target: str | None, consumer: str | None = None
    ) -> "Loaded":
        from autotile.loading import load_files

        options = self._asdict()
        return load_files(
            files, target, sizes=_sizes(options.pop("dim")), consumer=consumer, **options
        )


NO_FLAGS = ModelFlags()


def with_model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each of the flags in place of the command's parameter `model_flags`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        flags = ModelFlags(*map(arguments.pop, ModelFlags._fields))
        command(**arguments, model_flags=flags)

    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["model_flags"]
    shown = [*own.values(), *inspect.signature(ModelFlags).parameters.values()]
    run.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    return run


def _sizes(options: Sequence[str] | None) -> dict[str, int]:
    from autotile.base import fields

    sizes: dict[str, int] = {}
    for option in options or ():
        name, _, text = map(str.strip, option.rpartition("="))
        if not name:
            raise InputError(f"--dim: expected NAME=SIZE, such as batch_size=8, got {option!r}")
        with fields.at(f"--dim {name}"):
            if sizes.setdefault(name, size := fields.integer(text, least=0)) != size:
                raise InputError(f"given as both {sizes[name]} and {size}")
    return sizes
