import os
import sys
from pathlib import Path

import pytest

from autotile.errors import InputError
from autotile.search.backends.command import MeasurementError, measure, parse_command


def python(code):
    return [sys.executable, "-S", "-c", code]


@pytest.mark.parametrize(
    "output",
    ["12.5", "compiling\n12.5\n\n", " 1.25e1\r\n", "12.5 us", '{"time_us": 12.5, "runs": 9}'],
)
def test_the_last_line_is_the_time(output):
    assert measure(["printf", "%s", output], {}, 60) == 12.5


@pytest.mark.parametrize(
    "output",
    ["", "fast", "0", "-3", "nan", "inf", "12,5", "12.5 ms", "3 4", "{}", '{"time_us": true}'],
)
def test_anything_else_is_no_time(output):
    with pytest.raises(MeasurementError, match="positive time in microseconds"):
        measure(["printf", "%s", output], {}, 60)


def test_a_failure_outweighs_a_time_and_gives_its_reason():
    with pytest.raises(MeasurementError, match="status 1: no card"):
        measure(python("print(3); raise SystemExit('no card')"), {}, 60)


def test_a_command_need_not_read_a_large_request():
    assert measure(["echo", "2"], {"source": "x" * 2**20}, 60) == 2


def test_a_time_out_ends_the_commands_children_too(tmp_path):
    os.mkfifo(pipe := tmp_path / "held")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(MeasurementError, match=r"more than 0\.3 s"):
        measure(["sh", "-c", 'sleep 3600 > "$0" & wait', str(pipe)], {}, 0.3)
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # would wait for as long as the child lives
    os.close(reader)


def test_no_shell_reads_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = parse_command("echo 'a b' $HOME > made; echo 1")
    assert words == ("echo", "a b", "$HOME", ">", "made;", "echo", "1")
    with pytest.raises(MeasurementError, match="HOME > made"):
        measure(words, {}, 60)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (" ", "empty"),
        ("echo 'x", "no closing quotation"),
        ("no-such-program", "not found"),
        ("./plain.py", "not executable"),
        ("timer", r"write \./timer"),
        ("CARD=1 echo 1", "start with `env`"),
    ],
)
def test_a_command_that_cannot_start_is_bad_input(tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    Path("plain.py").touch()
    Path("timer").touch(0o755)
    with pytest.raises(InputError, match=cause):
        parse_command(command)
