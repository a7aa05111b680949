"""The `autotile` command."""

from autotile.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="autotile")
