"""The commands. Each imports the library only when it runs, so that `--help` is quick."""

import importlib
import pkgutil

from autotile.cli import commands
from autotile.cli.app import app

__all__ = ["app", "main"]

for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    importlib.import_module(_module.name)


def main() -> None:
    app(prog_name="autotile")
