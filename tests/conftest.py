import os

import pytest

import autotile

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, before NumPy loads
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile the package again


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--no-skips", action="store_true", help="fail the tests that would be skipped")
    parser.addoption("--update-golden", action="store_true", help="rewrite the golden files")
    parser.addoption(
        "--repin", action="store_true", help="as --update-golden, under an unreleased version"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[one for one in items if _is_slow(one)])
        items[:] = [one for one in items if not _is_slow(one)]


def _is_slow(item):
    return item.get_closest_marker("slow") or {"postgres", "dask"} & set(item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report


@pytest.fixture(autouse=True, scope="session")
def _options_stay_ours():
    """Some tests start a pytest of their own, which knows none of the options above."""
    os.environ.pop("PYTEST_ADDOPTS", None)


@pytest.fixture(autouse=True)
def db(tmp_path, monkeypatch):
    """The default database of every test, so that none reads or writes the developer's."""
    path = tmp_path / "autotile.db"
    monkeypatch.setenv("AUTOTILE_DB", str(path))
    return path


@pytest.fixture(scope="session")
def postgres():
    from servers import Postgres

    if not Postgres.programs():
        pytest.skip("needs PostgreSQL's server programs (Debian: apt-get install postgresql)")
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    from servers import Dask

    server = Dask(tmp_path_factory.mktemp("cluster"))
    yield server
    server.remove()


@pytest.fixture(scope="session")
def make_workload():
    """Makes a small workload that is quick to tune and verify; keywords replace its keys."""

    def make(shape=(96, 1000), dtype="float16", **keys):
        inputs = {"x": {"shape": list(shape), "dtype": dtype}}
        return autotile.Workload.from_dict({"op": "softmax", "inputs": inputs} | keys)

    return make


@pytest.fixture
def workload(make_workload):
    return make_workload()
