"""A command's time goes mostly to imports, so what each one leaves unloaded is pinned here."""

import re
import subprocess
import sys

import pytest

import autotile

RELU = "op: relu\ninputs: {x: {shape: [64, 64], dtype: float16}}\n"

NEVER = {"ml_dtypes", "alembic", "pandas", "scipy", "loky", "pycparser", "autotile.triton.hivm"}
SEARCH = {"optuna", "rich", "autotile.compiler.bounds", "autotile.compiler.verification"}
COMPILER = {"autotile.compiler.lowering", "autotile.machine.isa"}
OTHER_WORK = {
    "autotile.akg.info",
    "autotile.cli.commands.explain",
    "autotile.compiler.lowering.cube.schedule",
    "autotile.exports.handover",
    "autotile.language.workloads.triton",
    "autotile.loading.decoders.config",
    "numpy.random",
}
"""For formats, commands and kernels other than those used here."""
UNUSED_BY = {
    "tune": set(),
    "compile": {"autotile.search.spaces", "autotile.confidence"},
    "export dims": {"autotile.search.spaces", "autotile.compiler.emission"},
}
EXECUTOR = "autotile.machine.simulator.executor"


def loaded_by(*arguments, status=0):
    """`-X importtime` would miss what `importlib` imports."""
    command = [sys.executable, "-v", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, re.sub(r"(?m)^(#|import ).*\n", "", done.stderr)
    return set(re.findall(r"^import '(.+?)'", done.stderr, re.MULTILINE))


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "op.yaml").write_text(RELU)
    return path


def test_a_bad_file_is_refused_without_the_compiler_or_the_store(file):
    file.write_text(RELU.replace("16", "17"))
    loaded = loaded_by("-m", "autotile", "tune", file, status=2)
    assert "autotile.language.workloads" in loaded
    assert not loaded & {*NEVER, *SEARCH, *COMPILER, *OTHER_WORK, "sqlalchemy"}


@pytest.mark.slow
def test_a_new_store_needs_no_migration(file):
    assert not loaded_by("-m", "autotile", "tune", file) & NEVER


@pytest.mark.parametrize(
    "command",
    ["tune", *(pytest.param(x, marks=pytest.mark.slow) for x in ("compile", "export dims"))],
)
def test_a_stored_winner_is_served_without_the_search(file, command):
    autotile.tune(*autotile.load(file))
    loaded = loaded_by("-m", "autotile", *command.split(), file)
    assert "sqlalchemy" in loaded
    assert not loaded & {*NEVER, *SEARCH, *OTHER_WORK, *UNUSED_BY[command], EXECUTOR}


@pytest.mark.slow
def test_a_tunable_function_is_served_without_the_compiler():
    assert not loaded_by("-c", "import autotile.triton.winners") & {*NEVER, *SEARCH, *COMPILER}
