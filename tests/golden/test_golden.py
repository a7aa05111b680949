"""What the compiler emits and the model says, held to files and to the version numbers."""

from functools import cache
from pathlib import Path

import pytest
import yaml
from golden.pinning import check_pin, released

import autotile
from autotile.base.versions import COMPILER_VERSION, COST_MODEL_VERSION
from autotile.compiler.kernels import build
from autotile.machine.targets import SHIPPED_TARGETS
from autotile.store.records import digest

FOLDER = Path(__file__).parent
CASES = yaml.safe_load((FOLDER / "cases.yaml").read_text())
VERSIONS = {"compiler_version": COMPILER_VERSION, "model_version": COST_MODEL_VERSION}


@cache
def compiled(name):
    """The kernel, and its texts by the suffixes of their files."""
    document, passes = dict(CASES[name]), []
    dims = document.pop("dims")
    kernel = build(
        autotile.Workload.from_dict(document), dims, dump=lambda *one: passes.append(one)
    )
    program = "\n\n".join(text for after, text in passes if after in ("schedule", "plan"))
    return kernel, {"tiles": program + "\n", "cce": kernel.source}


def by_case(value_of):
    """A case that is edited is another case, so editing needs no new version."""
    return {f"{name} {digest(case)[:6]}": value_of(*compiled(name)) for name, case in CASES.items()}


def rounded(time_us):
    """Coarser than the differences between one machine's floating point and another's."""
    return float(f"{time_us:.7g}")


@pytest.fixture
def update(pytestconfig):
    return pytestconfig.getoption("--update-golden") or pytestconfig.getoption("--repin")


@pytest.fixture
def pinned(pytestconfig, update):
    def check(file, values, *names):
        version = [VERSIONS[name] for name in names]
        check_pin(
            FOLDER / "pins" / file,
            version,
            values,
            update=update,
            repin=pytestconfig.getoption("--repin"),
            is_released=tuple(map(str, version)) in released(*names),
        )

    return check


@pytest.mark.parametrize("name", CASES)
def test_the_tile_program_and_the_source_are_the_golden_ones(name, update):
    for suffix, text in compiled(name)[1].items():
        path = FOLDER / "printed" / f"{name}.{suffix}"
        if update:
            path.write_text(text)
        assert text == path.read_text(), f"{path.name} differs; --update-golden rewrites it"


def test_every_golden_file_has_its_case():
    assert {path.stem for path in (FOLDER / "printed").iterdir()} <= CASES.keys()


def test_other_goldens_need_another_compiler_version(pinned):
    pinned("compiler.json", by_case(lambda _, texts: digest(texts)[:16]), "compiler_version")


def test_other_times_need_another_version(pinned):
    pinned("times.json", by_case(lambda kernel, _: rounded(kernel.time_us)), *VERSIONS)


def test_other_times_for_the_same_source_need_another_cost_model_version(pinned):
    """The first release printed these sources, so a new compiler cannot hide a new model."""
    times = {
        f"{path.stem} {target} {state}": rounded(
            autotile.read_cce(path.read_text(), target, cache=state).time_us
        )
        for path in sorted((FOLDER / "timed").glob("*.cce"))
        for target in SHIPPED_TARGETS
        if target.rstrip("1234") == f"ascend{path.stem.rpartition('_')[2]}"
        for state in ("cold", "warm")
    }
    pinned("cost_model.json", times, "model_version")
