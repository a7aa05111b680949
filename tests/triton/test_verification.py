"""Block sizes are held against today's, mostly on tensors that are too large to execute whole."""

from pathlib import Path

import pytest

import autotile
from autotile.store import Key, open_for_reading
from autotile.triton import installation
from autotile.triton.failures import KernelBugError

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("none" in installation.versions(), reason="needs the triton extra"),
]

N = 3 * 2**24


def floats(*shape):
    return {"shape": list(shape), "dtype": "float32"}


def tuned(name, grid, space, **args):
    """The result, and why each value of the knob was rejected."""
    document = {"triton": f"control_kernels.py:{name}", "args": args, "grid": grid}
    document["space"] = space | {"multibuffer": 1}
    workload = autotile.Workload.from_dict(document, base=Path(__file__).parent)
    result, (knob,) = autotile.tune(workload), space
    with open_for_reading(None) as store:
        trials = store.trials(Key.of(workload))
    return result, {trial.dims[knob]: trial.rejection for trial in trials}


def test_an_unwritten_tail_is_found():
    args = {"x": floats(N), "out": floats(N), "BLOCK": 1024}
    result, reasons = tuned("doubled", f"{N} // BLOCK", {"BLOCK": [2048, 10_240]}, **args)
    assert (result.dims["BLOCK"], result.verified) == (2048, "sampled")
    assert f"from out[{N - N % 10_240}] on, unwritten" in reasons[10_240]


def test_leaving_a_tensor_is_found():
    args = {"x": floats(N), "out": floats(N), "BLOCK": 1024}
    _, reasons = tuned("doubled", f"cdiv({N}, BLOCK)", {"BLOCK": [10_240]}, **args)
    assert "outside x" in reasons[10_240]


def test_a_race_is_found():
    args = {"x": floats(4097, 4096), "out": floats(4097, 4096), "N": 4096, "BLOCK": 256}
    _, reasons = tuned("padded_rows", 4096, {"BLOCK": [2560]}, **args)
    assert "block 0 also writes" in reasons[2560]


@pytest.mark.parametrize("shift", [8, -8])
def test_a_load_of_what_another_program_stores_is_a_race(shift):
    args = {"x": floats(16_400), "n": 16_384, "shift": shift, "BLOCK": 16_384}
    result, reasons = tuned("shifted_in_place", "cdiv(n, BLOCK)", {"BLOCK": [2048]}, **args)
    assert result.dims["BLOCK"] == 16_384
    assert "its programs race" in reasons[2048]


@pytest.mark.parametrize(("n", "shift"), [(8192, 8), (8192, -8), (N, 8), (N, -8)])
def test_such_a_race_under_todays_values_is_the_kernels_bug(n, shift):
    args = {"x": floats(n + 16), "n": n, "shift": shift, "BLOCK": 2048}
    with pytest.raises(KernelBugError, match="its programs race"):
        tuned("shifted_in_place", "cdiv(n, BLOCK)", {"BLOCK": [2048]}, **args)


def test_working_in_place_is_no_race():
    args = {"x": floats(16_400), "n": 16_384, "shift": 0, "BLOCK": 16_384}
    result, _ = tuned("shifted_in_place", "cdiv(n, BLOCK)", {"BLOCK": [2048]}, **args)
    assert (result.dims["BLOCK"], result.verified, result.notes) == (2048, "full", ())


def test_rows_that_todays_values_leave_short_are_noted():
    args = {"x": floats(8, 1000), "out": floats(8, 1000), "N": 1000, "BLOCK": 512}
    result, _ = tuned("row_starts", 8, {"BLOCK": [512]}, **args)
    assert "leave 3,904 elements, from out[0, 512] on, unwritten" in result.notes[0]


def test_a_result_that_depends_on_the_block_size_is_found():
    args = {"x": floats(N), "out": floats(N), "n": N, "BLOCK": 1024}
    result, reasons = tuned("centred", "cdiv(n, BLOCK)", {"BLOCK": [4096]}, **args)
    assert result.dims["BLOCK"] == 1024
    assert "differ from the result under today's values" in reasons[4096]


def test_stores_whose_addresses_are_data_are_followed():
    slots = {"shape": [2000], "dtype": "int32", "values": {"min": 0, "max": 9999, "distinct": True}}
    args = {"x": floats(2000, 4096), "slots": slots, "cache": floats(10_000, 4096), "N": 4096}
    result, reasons = tuned("scattered_rows", 2000, {"BLOCK": [1024, 3072]}, BLOCK=256, **args)
    assert (result.dims["BLOCK"], result.verified) == (1024, "sampled")
    assert "unwritten" in reasons[3072]


def test_a_loop_that_carries_a_sum_is_not_shortened():
    args = {"x": floats(100, 2**16), "out": floats(100, 2**16), "rows": 100, "N": 2**16}
    result, _ = tuned("running_sum", "N // COLUMNS", {"COLUMNS": [1024]}, COLUMNS=64, **args)
    assert (result.dims["COLUMNS"], result.verified) == (1024, "sampled")


def test_where_nothing_can_be_compared_faults_are_still_found():
    args = {"x": floats(N), "out": floats(1) | {"values": 0}, "BLOCK": 1024}
    result, reasons = tuned("summed", f"cdiv({N}, BLOCK)", {"BLOCK": [2048, 10_240]}, **args)
    assert (result.dims["BLOCK"], result.verified) == (2048, "off")
    assert "outside x" in reasons[10_240]


def test_faults_under_todays_values_are_the_kernels():
    args = {"x": floats(N), "out": floats(N), "BLOCK": 10_240}
    with pytest.raises(KernelBugError, match="outside x"):
        tuned("doubled", f"cdiv({N}, BLOCK)", {"BLOCK": [10_240]}, **args)
    result, _ = tuned("doubled", f"{N} // BLOCK", {"BLOCK": [10_240]}, **args)
    assert f"leave the last {N % 10_240:,} elements of out unwritten" in " ".join(result.notes)


def test_a_race_with_the_same_bits_passes_only_if_todays_values_have_it():
    args = {"x": floats(N), "out": floats(N), "n": N, "share": N // 4096, "STEP": 0}
    result, _ = tuned("overlapping_shares", 4096, {"BLOCK": [8192]}, BLOCK=1000, **args)
    assert (result.dims["BLOCK"], result.verified) == (8192, "sampled")
    assert "races, though with the same bits" in " ".join(result.notes)
    _, reasons = tuned("overlapping_shares", 4096, {"BLOCK": [8192]}, BLOCK=256, **args)
    assert "also writes" in reasons[8192]


def test_an_address_that_is_a_sum_with_64_bit_data_is_followed():
    labels = {"shape": [4096], "dtype": "int64", "values": {"min": 0, "max": 4095}}
    args = {"x": floats(4096, 4096), "labels": labels, "N": 4096, "BLOCK": 256}
    result, _ = tuned("cleared_labels", 4096, {"BLOCK": [4096]}, **args)
    assert (result.dims["BLOCK"], result.verified) == (4096, "sampled")
