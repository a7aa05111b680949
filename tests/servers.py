"""Servers for the tests to use, each on a free loopback port with its files in a new folder."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from distributed import Client

PASSWORD = "hunter2-of-the-tests"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def deaf_address():
    """A host and port that are held, and refuse every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*held.getsockname())


class Postgres:
    """A throw-away server that asks for a password."""

    @staticmethod
    def programs():
        """The folder of initdb and pg_ctl, which Debian keeps off the PATH."""
        folders = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
        initdb = shutil.which("initdb", path=os.pathsep.join(folders))
        return initdb and Path(initdb).resolve().parent

    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="autotile-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--no-sync", "-U", "team", "-A", "scram-sha-256", "--pwfile=password")
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.crash()
        shutil.rmtree(self.folder)

    def url(self, name):
        return f"postgresql://team:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"db_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [self.programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.PIPE)


class Dask:
    """A scheduler and its workers, started as their manual says, in a folder of their own."""

    def __init__(self, folder):
        self.address, self.folder = f"tcp://127.0.0.1:{free_port()}", folder
        self.scheduler, self.workers = self._start("scheduler", "--host", self.address), []

    def scale_to(self, count):
        options = ["--host", "127.0.0.1", "--no-nanny", "--nthreads", "2", "--memory-limit", "0"]
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            self.workers.append(self._start("worker", self.address, *options))
        with Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def remove(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start(self, *arguments):
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *quiet]
        return subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
