"""`autotile akg install` and `autotile akg graph`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from autotile.cli.application import Db, Json, Output, Target, app
from autotile.cli.failures import no_tracebacks
from autotile.errors import InputError

akg_app = typer.Typer(no_args_is_help=True, help="Work with Huawei's AKG compiler.")
app.add_typer(akg_app, name="akg")


@akg_app.command("install")
@no_tracebacks()
def install(db: Db = None, as_json: Json = False) -> None:
    """Fetch AKG from MindSpore's wheel, once, into $AUTOTILE_AKG or the user's cache folder."""
    from autotile.akg.installation import AKG_RELEASE, Installation

    akg = Installation.of_user()
    if not akg.exists:
        akg.install(lambda step: typer.echo(f"{step}...", err=True))
    places = {"release": AKG_RELEASE, "folder": str(akg.folder), "repository": str(akg.repository)}
    summary = f"AKG {AKG_RELEASE} is in {akg.folder}\nIts own tilings are in {akg.repository}"
    typer.echo(json.dumps(places) if as_json else summary)


@akg_app.command("graph")
@no_tracebacks()
def write_graph(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file with one workload.")],
    output: Output = None,
    db: Db = None,
    target: Target = None,
) -> None:
    """Write the fused graph that AKG is given for a workload, as an .info file."""
    from autotile.akg.graphs import fused_graph
    from autotile.cli.destination import Destination
    from autotile.loading import load

    destination = Destination(output, db, [file])
    workload, *others = load(file, target)
    if others:
        raise InputError(f"{file}: an .info file holds one workload, not {len(others) + 1}")
    destination.write(json.dumps(fused_graph(workload), indent=2) + "\n")
