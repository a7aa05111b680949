"""LLVM IR, written by hand, as Python."""

import numpy as np
import pytest
from programs import GEN2

from autotile.base.dtypes import F16, I32
from autotile.base.integers import evaluate
from autotile.errors import ExecutionError, InputError
from autotile.machine.isa.program import CTRL, GM, Buffer, Pointer
from autotile.machine.isa.routines import Strided, whole_memory
from autotile.triton.library import atomic_calls, control_call, llvm, machine
from autotile.triton.library.bitcode import Bitcode, Functions
from autotile.triton.library.routines import LibraryRoutine
from autotile.triton.library.translation import translate

VIEW = "%view = type { ptr addrspace(6), ptr addrspace(6), i64, [1 x i64], [1 x i64] }"
UB = whole_memory("UB", GEN2)


class Recorder:
    def __init__(self):
        self.calls, self.stores = [], []

    def issue(self, call):
        self.calls.append((call.name, *call.args))

    def load(self, pointer):
        return 100 + pointer.offset

    def store(self, pointer, value):
        self.stores.append(value)


class Text:
    """Stands where the bitcode would."""

    def __init__(self, text):
        self.text = text

    def code(self, name):
        return compile(translate(self.text, llvm.Types(VIEW)), name, "exec")


def recorded(parameters, body, *args):
    lines = (line if line.endswith(":") else f"  {line}" for line in body.split("; "))
    text = "\n".join((f"define void @f({parameters}) #0 {{", "entry:", *lines, "}"))
    routine = LibraryRoutine("f", GEN2, *Functions(Text(text), GEN2).define("f"))
    routine.run(unit := Recorder(), args)
    return unit


def shown(value, kind="i64"):
    return f"store {kind} {value}, ptr addrspace(6) null, align 8, !tbaa !7"


@pytest.mark.parametrize(
    ("instruction", "kind", "x", "expected"),
    [
        ("add nsw i8 %x, 100", "i8", 100, -56),
        ("mul i32 %x, %x", "i32", 65537, 131073),
        ("sdiv i64 %x, 2", "i64", -7, -3),
        ("srem i64 %x, 2", "i64", -7, -1),
        ("udiv i8 %x, 2", "i8", -2, 127),
        ("urem i8 %x, 7", "i8", -1, 3),
        ("lshr i16 %x, 4", "i16", -1, 4095),
        ("ashr i16 %x, 4", "i16", -32, -2),
        ("shl i64 %x, 63", "i64", 1, -(2**63)),
        ("sdiv i64 5, %x", "i64", 0, -1),
        ("icmp ult i32 %x, 5", "i32", -1, False),
        ("zext i8 %x to i64", "i8", -1, 255),
        ("trunc i32 %x to i8", "i32", 384, -128),
        ("fcmp ult float %x, 1.000000e+00", "float", np.nan, True),
        ("fcmp olt float %x, 1.000000e+00", "float", np.nan, False),
        ("fadd float %x, 0x3FF0000000000000", "float", 2**24, 2**24),
        ("fmul half %x, 0xH4000", "half", 3, 6),
        ("bitcast half %x to i16", "half", -2, -16384),
        ("fptosi float %x to i32", "float", 1e20, 2**31 - 1),
    ],
)
def test_arithmetic(instruction, kind, x, expected):
    unit = recorded(f"{kind} noundef %x", f"%y = {instruction}; {shown('%y')}; ret void", x)
    assert unit.stores == [expected]


def test_nested_loops_with_an_exit_from_both_and_values_that_swap():
    body = (
        "br label %outer; outer:; %a = phi i64 [ 1, %entry ], [ %b, %next ]; "
        "%b = phi i64 [ 2, %entry ], [ %a, %next ]; %i = phi i64 [ 0, %entry ], [ %k, %next ]; "
        "br label %inner; inner:; %j = phi i64 [ %i, %outer ], [ %k, %inner.on ]; "
        f"{shown('%a')}; %k = add i64 %j, 1; "
        "switch i64 %k, label %inner.on [\n    i64 2, label %next\n    i64 3, label %next\n"
        "    i64 5, label %end\n  ]; inner.on:; br label %inner; next:; br label %outer; "
        f"end:; {shown('%k')}; ret void"
    )
    assert recorded("", body).stores == [1, 1, 2, 1, 1, 5]


READS_A_VIEW = (
    "%base = getelementptr inbounds %view, ptr %src, i32 0, i32 1; "
    "%p = load ptr addrspace(6), ptr %base, align 8; "
    "%at = getelementptr inbounds %view, ptr %src, i32 0, i32 2; %offset = load i64, ptr %at; "
    "%q = getelementptr inbounds i32, ptr addrspace(6) %p, i64 %offset; "
    f"%x = load i32, ptr addrspace(6) %q; {shown('%offset')}; {shown('%x')}; ret void"
)


def test_a_view_is_a_block_and_an_offset():
    view = Strided(Pointer(UB, I32, 19), (4,), (1,))
    assert recorded("ptr %src", READS_A_VIEW, view, "one too many").stores == [3, 119]


def test_an_absent_view_reads_as_zeros():
    assert recorded("ptr %src", READS_A_VIEW).stores == [0, 100]


def test_intrinsics_become_calls_and_keep_their_tensor():
    body = (
        "%p = load ptr addrspace(1), ptr %src; "
        "%q = getelementptr half, ptr addrspace(1) %p, i64 -2; "
        "call void @llvm.hivm.MOV.OUT.TO.UB.ALIGN.b16.V220(ptr addrspace(6) inttoptr (i64 64 to "
        f"ptr addrspace(6)), ptr addrspace(1) %q, i64 {3 << 54 | 10 << 16 | 2 << 4}, i64 6); "
        "%c = call i64 @llvm.hivm.GET.CTRL(); %d = call i64 @llvm.hivm.SBITSET0(i64 %c, i64 56); "
        "call void @llvm.hivm.SET.CTRL(i64 %d); call void @llvm.hivm.MOVEMASK(i64 1, i64 0); "
        "call void @llvm.hivm.MOVEMASK(i64 0, i64 -1); ret void"
    )
    tensor = Buffer("x", GM, F16, 64)
    copy, *modes = recorded("ptr %src", body, Strided(Pointer(tensor, F16, 7), (), ())).calls
    assert [(one.buffer, one.offset) for one in copy[1:3]] == [(UB, 32), (tensor, 5)]
    assert (copy[0], *copy[3:]) == ("copy_gm_to_ubuf_align_b16", 0, 2, 10, 0, 3, 6, 0)
    assert modes == [("set_mask_norm",), ("set_vector_mask", 0, 2**64 - 1)]


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("call void @llvm.hivm.TRAP(); ret void", ExecutionError, "traps"),
        ("br label %again; again:; br label %again", ExecutionError, "do not end"),
        ("call void @llvm.hivm.MAD.s4(); ret void", InputError, "MAD.s4, which is not modelled"),
        ("call void @llvm.hivm.SET.CTRL(i64 562949953421312); ret void", InputError, "HF32"),
        ("fence seq_cst; ret void", InputError, "`fence seq_cst` is not modelled"),
    ],
)
def test_refusals(body, error, message, monkeypatch):
    monkeypatch.setattr(machine, "MOST_TRIPS", 100)
    with pytest.raises(error, match=message):
        recorded("", body)


def test_the_modes_that_hivm_sets_itself():
    assert [call.name for call in atomic_calls("MAX", F16)] == ["set_atomic_max", "set_atomic_f16"]
    assert control_call(56, True).name == "set_mask_count"
    words = [control_call(59, is_set).args[0] for is_set in (True, False)]
    assert [evaluate(word, {CTRL: 3 << 58}) for word in words] == [3 << 58, 1 << 58]
    assert [evaluate(word, {CTRL: 0}) for word in words] == [1 << 59, 0]
    with pytest.raises(InputError, match="atomic xor of int32"):
        atomic_calls("XOR", I32)


def test_the_cache_is_rebuilt_when_it_is_damaged(tmp_path, monkeypatch):
    binding = pytest.importorskip("llvmlite.binding")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source = "define i64 @f(i64) {\n%p = alloca i64\nstore i64 %0, ptr %p\n"
    source += "%x = load i64, ptr %p\n%y = add i64 %x, 1\nret i64 %y\n}"
    (path := tmp_path / "small.bc").write_bytes(binding.parse_assembly(source).as_bitcode())
    for _ in range(2):
        assert Functions(Bitcode(path), GEN2)["f"](None, 0, 41) == 42
        kept = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
        assert len(kept) == 2
        for file in kept:
            file.write_bytes(file.read_bytes()[:20])
