"""The application, and the options that its commands share."""

import json
from typing import Annotated

import typer
from typer.core import TyperGroup

from autotile.errors import InputError
from autotile.search.consumers import CONSUMERS


class _Alphabetical(TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        return sorted(self.commands)


app = typer.Typer(cls=_Alphabetical, no_args_is_help=True, rich_markup_mode=None)


def _target_names() -> list[str]:
    from autotile.machine.targets import SHIPPED_TARGETS

    return list(SHIPPED_TARGETS)


Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DB",
        help="A path, an SQLAlchemy URL or :memory:.  [default: $AUTOTILE_DB, else autotile.db]",
    ),
]
Target = Annotated[
    str | None,
    typer.Option(
        "--target",
        metavar="T",
        help="A chip or a target file, in place of the file's.",
        autocompletion=_target_names,
    ),
]
For = Annotated[
    str | None,
    typer.Option(
        "--for",
        metavar="CONSUMER",
        help=f"Only dims that obey this tool's rules: {', '.join(CONSUMERS)}.",
        autocompletion=lambda: list(CONSUMERS),
    ),
]
BytesPerElement = Annotated[
    float | None,
    typer.Option(
        "--bytes-per-element",
        metavar="N",
        help="What your kernel in that tool keeps in UB, for each element of a tile.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Put JSON alone on standard output.")]
Output = Annotated[
    str | None, typer.Option("--output", "-o", metavar="OUT", help="Write to this file.")
]
"""Text, since a Path would drop the final slash of a folder's name."""


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"autotile {version('autotile')}")
        raise typer.Exit


@app.callback()
def autotile(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find tile sizes for Huawei Ascend kernels, without a card. All times are modelled."""


def parse_dims(text: str | None) -> dict[str, int] | None:
    if text is None:
        return None
    try:
        dims = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"--dims is not valid JSON: {error}") from None
    if not isinstance(dims, dict):
        raise InputError('--dims: expected a mapping from knob to value, such as {"blocks": 32}')
    return dims
