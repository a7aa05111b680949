import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import autotile

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "autotile": "autotile",
    "db_migrations": "autotile/db_migrations",
    "search_spaces": "autotile/search_spaces",
}
WORKLOAD = """
op: space_to_batch_nd
inputs: {x: {shape: [1, 3, 3, 960], dtype: float16}}
attrs: {block_shape: [2, 2], paddings: [[5, 0], [5, 0]]}
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel's contents. It is built from a copy, since building litters the source."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = (source / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    return site


@pytest.mark.slow
def test_the_wheel_holds_every_file(installed):
    missing = [
        path
        for folder, package in PACKAGES.items()
        for path in (ROOT / folder).rglob("[!.]*.*")
        if path.suffix != ".pyc"
        and not (installed / package / path.relative_to(ROOT / folder)).exists()
    ]
    assert missing == []


@pytest.mark.slow
def test_the_wheel_tunes_and_exports_outside_the_checkout(installed, tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    (tmp_path / "op.yaml").write_text(WORKLOAD)
    assert str(installed) in python("-c", "import autotile.search_spaces as s; print(s.__file__)")
    python("-m", "autotile", "tune", "op.yaml", "--trials", "3")
    assert "space_to_batch_nd_set_dim_map" in python("-m", "autotile", "export", "dims")
    assert autotile.compile(*autotile.load(tmp_path / "op.yaml")).dims_from == "tuned"


def test_every_public_name_resolves():
    assert all(callable(getattr(autotile, name)) for name in autotile.__all__)
    assert set(autotile.__all__) <= set(dir(autotile))
    assert not hasattr(autotile, "no_such_name")
