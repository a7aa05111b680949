"""Nothing is lost: real processes meet each other, signals, and faults of the disk or server."""

import itertools
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import psutil
import pytest
from runs import FORKS, Pause, Run, die_at_statement, stored_winners, wait_until
from servers import PASSWORD, deaf_address

import autotile


@pytest.fixture
def relus(tmp_path):
    """Writes a file of quick workloads, named after their sizes."""

    def write(*sizes):
        path = tmp_path / f"relus-{sizes[0]}-{len(sizes)}.yaml"
        inputs = [{"x": {"shape": [size], "dtype": "float16"}} for size in sizes]
        documents = [
            json.dumps({"name": str(size), "op": "relu", "inputs": tensors})
            for size, tensors in zip(sizes, inputs, strict=True)
        ]
        path.write_text("\n---\n".join(documents))
        return path

    return write


def tune(file, *options, prepare=None):
    return Run("tune", file, "--trials", 4, *options, prepare=prepare)


def undisturbed(file, db, *options):
    assert tune(file, "--db", db, *options).wait()[0] == 0
    return stored_winners(db)


def assert_refused(ended, status, message):
    assert ended[0] == status
    assert ended[1].splitlines()[-1].startswith("autotile: ")
    assert message in ended[1]
    assert "Traceback" not in ended[1]
    assert PASSWORD not in ended[1]


def test_eight_writers_start_together_on_a_new_database(any_db, relus):
    sizes, gate = range(50_000, 50_008), FORKS.Barrier(8)
    writers = [tune(relus(size, 70_000), prepare=gate.wait) for size in sizes]
    assert [writer.wait()[0] for writer in writers] == [0] * 8
    assert set(stored_winners()) == {*map(str, sizes), "70000"}


def test_a_run_killed_after_any_statement_resumes(any_db, relus, tmp_path):
    """Each attempt gets a little further; the first ones die inside the migration."""
    file, kept, steps = relus(50_000, 70_000), {}, random.Random(0)
    for statement in itertools.accumulate(steps.randint(1, 5) for _ in itertools.count()):
        status, _ = tune(file, prepare=partial(die_at_statement, statement)).wait()
        before, kept = kept, stored_winners()
        assert before.items() <= kept.items()
        if status != -signal.SIGKILL:
            break
    assert (status, kept) == (0, undisturbed(file, tmp_path / "undisturbed.db"))
    assert statement > 20


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT], ids=lambda sent: sent.name)
def test_a_signal_leaves_the_winners_and_no_child(relus, tmp_path, sent):
    file = relus(*range(50_000, 50_012))
    run = tune(file, "--jobs", 2, prepare=(pause := Pause()))
    assert pause.reached.acquire(timeout=120)
    children, kept = psutil.Process(run.process.pid).children(recursive=True), stored_winners()
    os.killpg(run.process.pid, sent)  # the whole group, as a terminal does
    if sent == signal.SIGINT:
        assert_refused(run.wait(), 1, "interrupted")
    else:
        assert run.wait()[0] == -sent
    assert len(children) == 2
    assert 0 < len(kept) < 12
    wait_until(lambda: all(map(has_ended, children)))
    assert kept.items() <= stored_winners().items()
    assert tune(file).wait()[0] == 0
    assert stored_winners() == undisturbed(file, tmp_path / "undisturbed.db")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def files_end_at(size):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("room", [1_000, 40_000, 120_000])
def test_a_disk_that_fills_up_keeps_what_was_stored(db, relus, room):
    kept, more = undisturbed(relus(70_000), db), relus(*range(50_000, 50_006))
    assert_refused(tune(more, prepare=files_end_at(room)).wait(), 1, "the disk is full")
    assert kept.items() <= stored_winners().items()
    assert len(undisturbed(more, db)) == 7


def test_an_export_that_cannot_be_finished_leaves_the_old_one(db, relus, tmp_path):
    undisturbed(relus(*range(50_000, 50_006)), db)
    (out := tmp_path / "dims.json").write_text("the old export")
    with closing(sqlite3.connect(db)) as reader:  # it makes the side files, which need room
        reader.execute("SELECT * FROM winners")
        before = set(tmp_path.iterdir())
        ended = Run("export", "dims", "--json", "-o", out, prepare=files_end_at(1_000)).wait()
        assert set(tmp_path.iterdir()) == before
    assert_refused(ended, 1, f"cannot write {out}")
    assert out.read_text() == "the old export"


def test_a_read_only_file_serves_and_is_left_alone(db, relus, tmp_path):
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_user and not shutil.which("setpriv"):
        pytest.skip("file modes bind root only under util-linux's setpriv")

    def run(*arguments):
        command = [*as_user, sys.executable, "-m", "autotile", *arguments]
        ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return ended.returncode, ended.stdout

    undisturbed(file := relus(70_000), db)
    db.chmod(0o444)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_refused(run("tune", file), 1, f"{db} is read-only")
    assert "with tuned dims" in run("compile", file)[1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_damage_to_any_page_is_found_before_writing(db, relus, workload):
    undisturbed(relus(70_000), db)
    intact = db.read_bytes()
    for page in range(0, len(intact), 4096):
        db.write_bytes(damaged := intact[:page] + b"\xa5" * 4096 + intact[page + 4096 :])
        with pytest.raises(autotile.AutotileError, match="is damaged"):
            autotile.tune(workload, trials=1)
        assert db.read_bytes() == damaged


@pytest.mark.parametrize("dims", ["[1]", "null", '{"i": "wide"}', '{"i": -1}', '{"i": [1]}', "{"])
def test_a_row_that_was_edited_is_never_served(db, relus, dims):
    undisturbed(file := relus(70_000), db, "--trials", 1)
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        connection.execute("UPDATE trials SET dims = ?", [dims])
    for command in ("compile", "export dims", "tune"):
        _, printed = Run(*command.split(), file).wait()
        assert "internal error" not in printed
        assert "tuned dims" not in printed
        assert "_set_dim_map" not in printed


def test_a_server_that_goes_away_keeps_what_was_stored(postgres, relus):
    url, file = postgres.new_database(), relus(*range(50_000, 50_003))
    run = tune(file, "--db", url, prepare=(pause := Pause()))
    assert pause.reached.acquire(timeout=120)
    kept = stored_winners(url)
    postgres.crash()
    pause.over.release()
    try:
        assert_refused(run.wait(), 1, "the server went away")
        assert_refused(Run("compile", file, "--db", url).wait(), 1, "Connection refused")
    finally:
        postgres.start()
    assert kept.items() <= stored_winners(url).items()
    assert len(undisturbed(file, url)) == 3


def test_a_wrong_password_is_not_printed(postgres, relus):
    url = postgres.url("postgres").replace(PASSWORD, f"{PASSWORD}-not")
    assert_refused(tune(relus(70_000), "--db", url).wait(), 1, "authentication failed")


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:a@{password}@{address}/tiles",
        "postgresql://{address}/tiles?password=a@{password}",
        "postgresql://me:{password}/tiles",
        "postgresql:/me:{password}@{address}/tiles",
        "mysql://me:{password}@{address}/tiles?password={password}",
        "me:{password}@{address}/tiles",
        "host={address} password={password}",
    ],
)
def test_a_mistyped_url_is_refused_without_its_password(relus, form):
    with deaf_address() as address:
        url = form.format(address=address, password=PASSWORD)
        assert_refused(Run("compile", relus(70_000), "--db", url).wait(), 2, "URL")


def test_a_url_in_place_of_a_file_is_shown_without_its_password():
    with deaf_address() as address:
        ended = Run("compile", f"postgresql://me:{PASSWORD}@{address}/tiles").wait()
    assert_refused(ended, 2, f"me:***@{address}")
