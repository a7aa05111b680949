"""How a command ends when it cannot do its work: one message and an exit status."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from autotile.errors import AutotileError, InputError

FAILED, BAD_INPUT = 1, 2

_URL_PASSWORD = re.compile(r"(\w:/+[^\s:/]*:)\S*(?=@)|(\bpassword=)[^\s&:]*")
"""A database's URL can end up in any message, as when it is typed in place of a file."""


def complain(message: str) -> None:
    typer.echo("autotile: " + _URL_PASSWORD.sub(r"\1\2***", message), err=True)


@contextmanager
def no_tracebacks() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            yield
    except (typer.Exit, BrokenPipeError):
        raise  # Typer ends quietly on both
    except InputError as error:
        _stop(str(error), BAD_INPUT)
    except (AutotileError, OSError) as error:
        _stop(str(error), FAILED)
    except KeyboardInterrupt:
        _stop("interrupted; run the same command again to go on", FAILED)
    except Exception as error:
        _stop(f"internal error: {type(error).__name__}: {error}", FAILED)


def _stop(message: str, status: int) -> NoReturn:
    complain(message)
    raise typer.Exit(status)
