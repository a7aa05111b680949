"""`autotile simulate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.application import Db, Json, Target, app
from autotile.cli.failures import complain, no_tracebacks
from autotile.errors import InputError


@app.command()
@no_tracebacks()
def simulate(
    file: Annotated[Path, typer.Argument(metavar="KERNEL.cce", help="CCE C source.")],
    blocks: Annotated[
        int | None,
        typer.Option(metavar="N", help="Blocks to launch, unless the source records them."),
    ] = None,
    scalar: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=N", help="The value of an argument that is no pointer."),
    ] = None,
    cache: Annotated[
        str, typer.Option(metavar="STATE", help="cold: inputs start in DRAM. warm: in L2.")
    ] = "cold",
    db: Db = None,
    target: Target = None,
    as_json: Json = False,
) -> None:
    """Time anybody's CCE kernel on the simulator."""
    from autotile.machine.foreign import read_cce_file

    kernel = read_cce_file(file, target, blocks, cache, dict(map(_named_number, scalar or ())))
    launches = [{"name": one.name, "blocks": one.blocks} for one in kernel.program.launches]
    if as_json:
        times = {"cycles": kernel.cycles, "time_us": kernel.time_us, "timing": "modelled"}
        context = {"target": kernel.target.name, "launches": launches, "warnings": kernel.warnings}
        typer.echo(json.dumps(times | context, indent=2))
        return
    for warning in kernel.warnings:
        complain(f"warning: {file}, {warning}")
    typer.echo(
        f"{file} on {kernel.target.name}: "
        f"{kernel.time_us:,.2f} us modelled, {kernel.cycles:,.0f} cycles"
    )
    for launch in launches:
        typer.echo(f"  {launch['name']}  blocks={launch['blocks']}")


def _named_number(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    try:
        return name, int(number) if number.lstrip("-").isdecimal() else float(number)
    except ValueError:
        raise InputError(
            f"--scalar takes a name and a number, as in rows=64, not {text!r}"
        ) from None
