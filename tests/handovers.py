"""Shorthand for exporting chosen dims, and for running what is exported."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import autotile
from autotile.exports.exporting import export_dims
from autotile.store import Key, Trial, open_for_writing

REPLAY = Path(__file__).parent / "search/consumers" / "replay.h"


def store(workload, *dims, timing="modelled", db=None):
    """As if a search had found these, taking 10 us, 11 us and so on."""
    with open_for_writing(db) as opened:
        study = opened.open_study(Key.of(workload, timing=timing), workload)
        for n, one in enumerate(dims):
            complete = autotile.compile(workload, dims=one).dims
            opened.offer_winner(study, Trial(complete, 10.0 + n), None)


def sampled(workload, consumer, count):
    return autotile.space(replace(workload, consumer=consumer)).sample(count)


def run_cpp(folder, header, checks):
    """The checks that fail. The header comes first, so it must be self-contained."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    (folder / "tiling.h").write_text(header)
    body = "".join(f"  CHECK({check});\n" for check in checks)
    includes = f'#include "tiling.h"\n#include "tiling.h"\n#include "{REPLAY}"\n'
    (folder / "main.cpp").write_text(
        f"{includes}using namespace autotile;\nint main() {{\n{body}}}"
    )
    command = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "main.cpp", "-o", "main"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    ran = subprocess.run([folder / "main"], capture_output=True, text=True, check=True)
    return ran.stdout.splitlines()


def run_python(source):
    """The module's names. A `triton.Config` is its dict."""
    names = {}
    with mock.patch.dict(sys.modules, triton=SimpleNamespace(Config=dict)):
        exec(source, names)
    return {name: value for name, value in names.items() if name.endswith("_configs")}


def text(consumer, **options):
    export = export_dims(consumer, **options)
    assert export.is_complete, export.notes
    return export.text
