"""`autotile` commands in real processes, forked from one that has done the slow imports."""

import itertools
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa
import typer

from autotile.store import Store, open_for_reading

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["alembic.command", "autotile.cli.display", "autotile.search.tuning", "psycopg", "pytest"]
)


class Run:
    """A command that has been started. `prepare` is called in its process first."""

    def __init__(self, *arguments, prepare=None):
        self._output = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        details = (list(map(str, arguments)), dict(os.environ), self._output.name, prepare)
        self.process = FORKS.Process(target=_command, args=details)
        self.process.start()

    def wait(self):
        """The exit status, and all that was printed."""
        self.process.join(120)
        with self._output as output:
            return self.process.exitcode, output.read()


def _command(arguments, environment, output, prepare):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    os.environ.update(environment)
    with Path(output).open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv[1:] = arguments
    from autotile.cli import main

    if prepare:
        prepare()
    main()


class Pause:
    """Holds a `tune` when it is about to print its first result."""

    def __init__(self):
        self.reached, self.over = FORKS.Semaphore(0), FORKS.Semaphore(0)

    def __call__(self):
        echo = typer.echo

        def wait_first(*arguments, **options):
            typer.echo = echo
            self.reached.release()
            self.over.acquire()
            echo(*arguments, **options)

        typer.echo = wait_first


def die_at_statement(number):
    statements = itertools.count(1)

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def count(*_):
        if next(statements) == number:
            os.kill(os.getpid(), signal.SIGKILL)


def die_after_trials(knob, number):
    """Of those with this knob. Each trial is written as soon as it is run."""
    from autotile.search.tuning import studies

    add_trials, written = Store.add_trials, []

    def add_or_die(store, study, trials):
        add_trials(store, study, trials)
        written.extend(trial for trial in trials if knob in trial.dims)
        if len(written) >= number:
            os.kill(os.getpid(), signal.SIGKILL)

    studies.WRITE_INTERVAL_S, Store.add_trials = 0, add_or_die


def stored_winners(db=None):
    with open_for_reading(db) as store:
        return {winner.document["name"]: winner.dims for winner in store.winners()} if store else {}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
