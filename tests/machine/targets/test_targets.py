import json
import pickle
from pathlib import Path

import pytest

from autotile.base.dtypes import BF16, F16, F32, I32
from autotile.errors import InputError
from autotile.machine import targets
from autotile.machine.isa.instructions import INSTRUCTIONS
from autotile.machine.targets import SHIPPED_TARGETS, resolve_target


def constants(**values):
    return [{"basis": "fitted", "source": "a test", "values": values}]


@pytest.mark.parametrize(
    ("name", "cores", "vector_cores", "clock_mhz", "ub_kib", "event_ids"),
    [
        ("ascend910", 32, 32, 1000, 256, 4),
        ("ascend910b1", 24, 48, 1850, 192, 8),
        ("Ascend910B2", 24, 48, 1800, 192, 8),
        ("ASCEND910B3", 20, 40, 1800, 192, 8),
        ("ascend910b4", 20, 40, 1650, 192, 8),
        ("Ascend910ProB", 30, 30, 1150, 256, 4),
        ("Ascend910B4-1", 20, 40, 1500, 192, 8),
        ("Ascend910_9362", 20, 40, 1500, 192, 8),
        ("ascend910_9372", 20, 40, 1800, 192, 8),
        ("ascend910_9381", 24, 48, 1800, 192, 8),
        ("ascend910_9382", 24, 48, 1800, 192, 8),
        ("ascend910_9391", 24, 48, 1850, 192, 8),
        ("ascend910_9392", 24, 48, 1850, 192, 8),
    ],
)
def test_shipped_chips(name, cores, vector_cores, clock_mhz, ub_kib, event_ids):
    target = resolve_target(name)
    assert (target.cores, target.vector_cores, target.clock_mhz) == (cores, vector_cores, clock_mhz)
    assert (target.memories["UB"], target.event_ids) == (ub_kib * 1024, event_ids)
    assert target.to_spec() == name.lower()
    assert resolve_target(name) is target is resolve_target(target)


@pytest.mark.parametrize(
    ("printed", "name"),
    [
        ("910B3", "ascend910b3"),
        ("Ascend 910B4 ", "ascend910b4"),
        ("910B4-1", "ascend910b4-1"),
        ("Ascend910B2C", "ascend910b2"),
        ("910PremiumA", "ascend910premiuma"),
        ("910A", "ascend910"),
        ("910_9382", "ascend910_9382"),
        ("Ascend910_9363", "ascend910_9362"),
        ("9392", "ascend910_9392"),
        (9392, "ascend910_9392"),
    ],
)
def test_names_as_the_vendors_tools_print_them(printed, name):
    assert resolve_target(printed) is resolve_target(name)


def test_a_file_comes_before_a_printed_name(tmp_path):
    (tmp_path / "910B3").write_text("{base: ascend910, cores: 3}")
    assert resolve_target("910B3", base=tmp_path).cores == 3


@pytest.mark.parametrize("name", SHIPPED_TARGETS)
def test_a_shipped_file_is_a_valid_user_file(name):
    target = resolve_target(Path(targets.__file__).with_name(f"{name}.yaml"))
    shipped = resolve_target(name)
    for constant in shipped.constants.keys() | target.constants.keys():
        if not shipped.constants[constant].source.startswith("the fit of"):
            assert target[constant] == shipped[constant]
    assert set(target.instructions) <= set(INSTRUCTIONS)


def test_generations_differ_in_what_they_have():
    first, second = resolve_target("ascend910"), resolve_target("ascend910b3")
    assert [first.has("vcmax", F16), first.has("vcmax", F32)] == [True, False]
    assert [first.has("vadds", I32), second.has("vadds", I32)] == [False, True]
    assert [first.has("vconv_bf162f32"), second.has("vconv_bf162f32")] == [False, True]
    assert [BF16 in first.dtypes, BF16 in second.dtypes] == [False, True]


def test_overrides_keep_the_ratio_of_vector_cores():
    target = resolve_target({"base": "ascend910b3", "cores": 10, "ub_bytes": 131072})
    assert (target.cores, target.vector_cores, target.memories["UB"]) == (10, 20, 131072)
    assert target.name == "ascend910b3(cores=10,ub_bytes=131072)"
    assert resolve_target({"base": "ascend910b3"}) is resolve_target("ascend910b3")


def test_the_fingerprint_follows_contents_not_names_or_sources():
    shipped = resolve_target("ascend910").fingerprint

    def fingerprint(**changes):
        return resolve_target({"base": "ascend910", **changes}).fingerprint

    assert (
        fingerprint(name="mine", cores=32, constants=constants(vadd={"latency_cycles": 32}))
        == shipped
    )
    assert fingerprint(constants=constants(vadd={"latency_cycles": 33})) != shipped
    assert fingerprint(instructions={"vdiv": None}) != shipped


def test_a_spec_resolves_without_the_files_it_came_from(tmp_path):
    (tmp_path / "chips").mkdir()
    files = {
        tmp_path / "chips/slow.yaml": {"base": "ascend910", "clock_mhz": 900},
        tmp_path / "chips/mine.yaml": {
            "base": "slow.yaml",
            "instructions": {"vdiv vsqrt": None},
            "constants": constants(load={"dram_rate": 20.5}),
        },
    }
    for path, document in files.items():
        path.write_text(json.dumps(document))
    target = resolve_target("chips/mine.yaml", base=tmp_path)
    for path in files:
        path.unlink()
    assert (target.name, target.clock_mhz, target["load.dram_rate"]) == ("mine", 900, 20.5)
    assert not target.has("vsqrt")
    again = resolve_target(json.loads(json.dumps(target.to_spec())))
    assert {target, again, pickle.loads(pickle.dumps(target))} == {target}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("Ascend910B", "ambiguous.*ascend910b1, ascend910b2, ascend910b3, ascend910b4"),
        ("910B", "ambiguous.*ascend910b1, ascend910b2, ascend910b3, ascend910b4$"),
        ("Ascend910_93", "ambiguous.*ascend910_9362, .*ascend910_9392$"),
        ("910C", "ambiguous.*ascend910_9362"),
        ("Ascend910_9599", "unknown target"),
        ("acend910", "unknown target 'acend910'; did you mean 'ascend910'"),
        ("nowhere.yaml", "nowhere.yaml"),
        (910, "a name, a path or a mapping"),
        ({"cores": 30}, "base: missing"),
        ({"base": "ascend910", "core": 30}, "unknown key 'core'; did you mean 'cores'"),
        ({"base": "ascend910", "cores": 0}, "cores: must be positive"),
        ({"base": "ascend910", "cores": 2.5}, "cores: must be a whole number"),
        ({"base": "ascend910", "cores": True}, "cores: expected a number"),
        ({"base": "ascend910", "clock_mhz": float("nan")}, "clock_mhz: expected a number"),
        ({"base": "ascend910", "ub_bytes": 1000}, "ub_bytes: must be a multiple of 32"),
        ({"base": "ascend910", "constants": constants(l2_byte=1)}, "did you mean 'l2_bytes'"),
        ({"base": "ascend910", "instructions": {"vdivv": None}}, "did you mean 'vdiv'"),
        ({"constants": constants(cores=1)}, "is missing, and there is no base"),
    ],
)
def test_refusals(spec, message):
    with pytest.raises(InputError, match=message):
        resolve_target(spec)


def test_a_file_cannot_be_its_own_base(tmp_path):
    (tmp_path / "loop.yaml").write_text("base: loop.yaml")
    with pytest.raises(InputError, match=r"loop\.yaml is its own base"):
        resolve_target(tmp_path / "loop.yaml")
