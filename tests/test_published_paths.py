"""Every import that the first release's docs show still works."""

import importlib
import subprocess
import sys

import pytest

PUBLISHED = {
    "autotile": "load Workload space tune compile read_cce AutotileError CapacityError reports",
    "autotile.cce": "print_program",
    "autotile.consumers": "sources",
    "autotile.consumers.consumer": "NO_SPLIT Consumer Form",
    "autotile.dtypes": "F32",
    "autotile.errors": "InputError DimsError ExecutionError VerificationError StoreError",
    "autotile.explanation": "explain screen",
    "autotile.loading": "load_files kernel_arguments",
    "autotile.operators.operator": "Example Operator axes_of output require_floats",
    "autotile.reports": "plots",
    "autotile.simulator.executor": "run",
    "autotile.simulator.timer": "time_program",
    "autotile.targets": "resolve_target",
    "autotile.tensors": "build",
}


def test_each_import_works_in_a_new_process():
    lines = (f"from {path} import {', '.join(names.split())}" for path, names in PUBLISHED.items())
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)


def test_a_published_path_is_the_module_itself():
    published = importlib.import_module("autotile.simulator.executor")
    assert published is importlib.import_module("autotile.machine.simulator.executor")


def test_a_module_that_never_existed_is_not_found():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("autotile.simulator.nothing")
