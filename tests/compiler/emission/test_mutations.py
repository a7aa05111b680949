"""Break a kernel as a faulty emitter would, and see that verification notices."""

from dataclasses import replace

import pytest
from kernels import CHIPS, calls, checked, library, mutated

import autotile
from autotile.compiler.emission.elementwise import ALL_LANES, set_mask
from autotile.compiler.lowering.tiles import stores
from autotile.compiler.verification import verify
from autotile.errors import VerificationError


@pytest.fixture(params=CHIPS)
def softmax(request):
    return checked(library("softmax", [48, 100], target=request.param), i=8, blocks=2, buffers=2)


def test_every_pair_of_pipes_needs_its_flags(softmax):
    pairs = {call.args[:2] for call in calls(softmax, "set_flag")}
    assert len(pairs) == 4
    for pair in pairs:
        broken = mutated(softmax, lambda call: [call] * (call.args[:2] != pair))  # noqa: B023
        with pytest.raises(VerificationError, match="hazard"):
            verify(broken)


@pytest.mark.parametrize(("name", "cause"), [("set_flag", "hang"), ("pipe_barrier", "hazard")])
def test_a_dropped_flag_or_barrier(softmax, name, cause):
    with pytest.raises(VerificationError, match=cause):
        verify(mutated(softmax, lambda call: [call] * (call.name != name)))


def test_a_dropped_mask(softmax):
    def unmasked(call):
        return [set_mask(ALL_LANES) if call.name == "set_vector_mask" else call]

    with pytest.raises(VerificationError):
        verify(mutated(softmax, unmasked))


def test_a_missing_cover_fix(monkeypatch):
    def rounded_up(store, count):
        store.copy(store.source, 0, count)

    monkeypatch.setattr(stores._Store, "_overlap_head", rounded_up)
    kernel = autotile.compile(library("neg", [4321]), dims={"i": 1000, "blocks": 5})
    with pytest.raises(VerificationError, match="also writes"):
        verify(kernel)


def test_a_buffer_planned_too_small(softmax):
    loaded = calls(softmax, "copy_gm_to_ubuf")[0].args[0].buffer
    smaller = replace(loaded, size=loaded.size - 32)

    def moved(operand):
        is_in_it = getattr(operand, "buffer", None) is loaded
        return replace(operand, buffer=smaller) if is_in_it else operand

    with pytest.raises(VerificationError, match=f"outside {loaded.name}"):
        verify(mutated(softmax, lambda call: [replace(call, args=tuple(map(moved, call.args)))]))
