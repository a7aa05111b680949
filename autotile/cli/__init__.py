"""The commands. Each imports the library only when it runs, so that `--help` is quick."""

from __future__ import annotations

import gc
import importlib
import os
import signal
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typer import Typer

__all__ = ["app", "main"]

app: Typer
"""Put together on first use, so that `main` is ready for Ctrl-C before any slow import."""


YOUNG_OBJECTS = 200_000
"""New objects between two collections. Python's 700 would take a fifth of the time. Imports
make about 150,000 and next to no garbage, so a short command ends before the first."""


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    # Our matrices are small. Threads spin for them, and on a busy machine thirty times as long.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, _stop_starting)
    application = _with_commands(*sys.argv[1:2])
    signal.signal(signal.SIGINT, handler)
    try:
        application(prog_name="autotile")
    finally:
        gc.freeze()  # or the interpreter walks every object again on its way out


def _stop_starting(number: int, frame: object) -> None:
    """Nothing is open yet, and an import may swallow an exception or wrap it in another."""
    os.write(2, b"autotile: interrupted\n")
    os._exit(1)


def _with_commands(asked: str | None = None) -> Typer:
    """Typer builds every command that it knows, so one with a module of its name comes alone."""
    import pkgutil

    from autotile.cli import application, commands

    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [asked] if asked in names else names:
        importlib.import_module(f"{commands.__name__}.{name}")
    return application.app


def __getattr__(name: str) -> Typer:
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _with_commands()
