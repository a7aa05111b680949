"""The intrinsics that are operations: which instruction each is, and where it has its operands."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from autotile.base.dtypes import BF16, F16, F32, I8, I16, I32, I64, U8, U16, U32, DType
from autotile.errors import InputError
from autotile.machine.isa.description import Choice, PointerInto, Special
from autotile.machine.isa.instructions import operands
from autotile.machine.isa.program import Call, Literal, Operand
from autotile.machine.isa.words import WORD_BITS, Bits, Word
from autotile.machine.targets import Target
from autotile.triton.library.machine import Machine
from autotile.triton.library.scalars import signed

_TYPES: Mapping[str, DType] = {
    **{"f16": F16, "f32": F32, "bf16": BF16, "s8": I8, "s16": I16, "s32": I32, "s64": I64},
    **{"u8": U8, "u16": U16, "u32": U32, "b8": U8, "b16": U16, "b32": U32},
}
_TYPE = f"({'|'.join(_TYPES)})"


def _word(**fields: tuple[int, int]) -> Word:
    """Each field is its lowest bit and its width. A field `x_upper` continues `x`."""
    return Word(**{name: Bits(low + width - 1, low) for name, (low, width) in fields.items()})


def _packed(**widths: int) -> dict[str, tuple[int, int]]:
    """Fields that follow one another from bit 0."""
    sizes = list(widths.values())
    return {name: (sum(sizes[:n]), sizes[n]) for n, name in enumerate(widths)}


_REPEAT = {"repeat": (56, 8)}
_SIX_STRIDES = _packed(
    dst_block=8, src0_block=8, src1_block=8, dst_repeat=8, src0_repeat=8, src1_repeat=8
)
_BINARY = _word(**_SIX_STRIDES, **_REPEAT)
_SELECT = _word(**_SIX_STRIDES, mode=(48, 2), **_REPEAT)
_UNARY = _word(
    **_packed(dst_block=16, src_block=16, dst_repeat=8, src_repeat=12, dst_repeat_upper=4),
    **_REPEAT,
)
_REDUCTION = _word(**_packed(dst_repeat=16, src_block=16, src_repeat=16), **_REPEAT)
_GATHER = _word(base=(0, 32), dst_repeat=(32, 8), dst_repeat_upper=(52, 4), **_REPEAT)
_COMPRESS = _word(
    **_packed(repeat=8, src0_block=8, pattern=8, src0_repeat=16, src1_repeat=8),
    repeat_upper=(56, 8),
)
TRANSPOSE = _word(**_packed(dst_repeat=16, src_repeat=16), **_REPEAT)
_BURSTS = _word(**_packed(sid=4, bursts=12, length=16, src_gap=16, dst_gap=16))
_EXACT_BURSTS = (
    _word(**_packed(sid=4, bursts=12, length=32, left_pad=6, right_pad=6)),
    _word(**_packed(src_gap=32, dst_gap=32)),
)
BIAS = _word(convert=(3, 1), bursts=(4, 12), length=(16, 16), src_gap=(32, 16), dst_gap=(48, 16))
_ROWS_TO_STRIPS = (
    _word(**_packed(sid=4, matrices=12, rows=16, columns=16, src_matrix_stride=16)),
    _word(**_packed(src_pitch=16, dst_strip_stride=16, dst_row_stride=16, dst_matrix_stride=16)),
)
_FRACTALS = _packed(base=16, repeat=8, src_stride=16, sid=4, dst_gap=16)
_PATCH = (
    _word(**_packed(step_k=16, step_m=16, pos_k=16, pos_m=16)),
    _word(
        **_packed(
            **{"stride_w": 6, "stride_h": 6, "kernel_w": 8, "kernel_h": 8},
            **{"dilation_w": 8, "dilation_h": 8, "kernel_w_high": 1, "kernel_h_high": 1},
            **{"transpose": 1, "fmatrix_ctrl": 1, "channels": 16},
        )
    ),
)
_MAD = _word(
    **_packed(m=12, k=12, n=12), unit_flag=(55, 2), k_align=(58, 1), from_bias=(62, 1), init=(63, 1)
)
_FIXPIPE = (
    _word(**_packed(sid=4, n=12, m=16, dst_stride=32)),
    _word(**_packed(src_stride=32, unit_flag=2, quant=5, relu=3, channel_split=1, nz2nd=1)),
)


class _Form(NamedTuple):
    """`instruction` and `pointers` are formats for the groups of the intrinsic's name."""

    instruction: str
    pointers: str
    """The intrinsic's first arguments, each as `operand:type`."""
    rest: tuple[str | Word, ...]
    """Its other arguments: an operand, or a word of them."""


_ONE, _TWO = "dst:{1} src:{1}", "dst:{1} src0:{1} src1:{1}"
_FORMS: Mapping[str, _Form] = {
    rf"(vadd|vsub|vmul|vdiv|vmax|vmin)\.{_TYPE}": _Form("{0}", _TWO, (_BINARY,)),
    r"(vand|vor)\.[su]16": _Form("{0}", "dst:u16 src0:u16 src1:u16", (_BINARY,)),
    r"vnot\.[su]16": _Form("vnot", "dst:u16 src:u16", (_UNARY,)),
    rf"(vabs|vrelu|vexp|vln|vsqrt|vrec|vrsqrt|vcopy|vbrcb)\.{_TYPE}": _Form("{0}", _ONE, (_UNARY,)),
    rf"(vadds|vmuls|vmaxs|vmins)\.{_TYPE}": _Form("{0}", _ONE, ("scalar", _UNARY)),
    rf"(vshl)\.{_TYPE}": _Form("{0}", _ONE, ("distance", _UNARY)),
    rf"(vshr)\.{_TYPE}": _Form("{0}", _ONE, ("distance", _UNARY, "round")),
    rf"movev\.{_TYPE}": _Form("vector_dup", "dst:{0}", ("scalar", _UNARY)),
    rf"vconv\.{_TYPE}2{_TYPE}([rafczo]?)(?:\.1)?\.v220": _Form(
        "vconv_{0}2{1}{2}", "dst:{1} src:{0}", (_UNARY,)
    ),
    rf"vcmpv\.(\w+)\.{_TYPE}": _Form("vcmpv_{0}", "dst:u8 src0:{1} src1:{1}", (_BINARY,)),
    rf"vcmpvs\.(\w+)\.{_TYPE}": _Form("vcmpvs_{0}", "dst:u8 src:{1}", ("scalar", _UNARY)),
    rf"(vsel)\.{_TYPE}\.1": _Form("{0}", _TWO, (_SELECT,)),
    r"set\.cmpmask": _Form("set_cmpmask", "src:u8", ()),
    rf"(vcgadd|vcgmax|vcgmin|vcpadd)\.{_TYPE}": _Form("{0}", _ONE, (_REDUCTION,)),
    rf"(vcadd)\.{_TYPE}\.order": _Form("{0}", _ONE, (_REDUCTION, "mode")),
    rf"(vcmax|vcmin)\.{_TYPE}\.order\.v220": _Form("{0}", _ONE, (_REDUCTION, "order")),
    rf"(vreducev2)\.{_TYPE}": _Form("{0}", _TWO, (_COMPRESS,)),
    rf"vgather\.{_TYPE}": _Form("vgather", "dst:{0} src:u32", (_GATHER,)),
    rf"vbs32\.{_TYPE}": _Form("vbitsort", "dst:{0} src0:{0} src1:u32", (_word(**_REPEAT),)),
    rf"vmrgsort\.{_TYPE}\.v220": _Form("vmrgsort4", "dst:{0}", ("lists", "lengths", "config")),
    r"mov\.ub\.to\.ub\.v220": _Form("copy_ubuf_to_ubuf", "dst:u8 src:u8", (_BURSTS,)),
    rf"mov\.out\.to\.ub\.(align)\.{_TYPE}\.v220": _Form(
        "copy_gm_to_ubuf_align_{1}", _ONE, _EXACT_BURSTS
    ),
    rf"mov\.ub\.to\.out\.(align)\.{_TYPE}\.v220": _Form(
        "copy_ubuf_to_gm_align_{1}", _ONE, _EXACT_BURSTS
    ),
    r"mov\.out\.to\.l1\.v220": _Form("copy_gm_to_cbuf", "dst:u8 src:u8", (_BURSTS, "pad_mode")),
    r"mov\.l1\.to\.out\.v220\.cube": _Form("copy_cbuf_to_gm", "dst:u8 src:u8", (_BURSTS,)),
    rf"mov\.l1\.to\.bt\.{_TYPE}": _Form("copy_cbuf_to_bt", "dst:f32 src:{0}", (BIAS,)),
    **{
        rf"mov\.out\.to\.l1\.multi\.(nd2nz)\.({types}){tail}": _Form(
            f"copy_gm_to_cbuf_multi_nd2nz_{bits}{tail}", _ONE, _ROWS_TO_STRIPS
        )
        for bits, types, tail in (("b8", ".8", ""), ("b16", ".f?16", ""), ("b32", ".32", "s"))
    },
    # The scalar's own width is repeated, whatever the pointer's type.
    **{
        rf"create\.cbuf\.matrix\.{form}": _Form("create_cbuf_matrix", dst, ("config", "scalar"))
        for form, dst in (
            ("v2.u16", "dst:u32"),
            ("f(?:16|32).h", "dst:f16"),
            ("bf16.ori", "dst:bf16"),
        )
    },
    rf"load\.l1\.to\.l0([ab])\.2d\.v220\.{_TYPE}\.addr": _Form(
        "load_cbuf_to_c{0}", _ONE, (_word(**_FRACTALS), "transpose", "addr_mode")
    ),
    rf"load\.l1\.to\.l0([ab])\.2d\.transpose\.{_TYPE}": _Form(
        "load_cbuf_to_c{0}_transpose",
        _ONE,
        (_word(**_FRACTALS, addr_mode=(63, 1)), "dst_fractal_gap"),
    ),
    rf"load\.l1\.to\.l0([ab])\.3dv2\.{_TYPE}": _Form("img2colv2_cbuf_to_c{0}", _ONE, _PATCH),
    rf"mad\.{_TYPE}2f32": _Form("mad", "c:f32 a:{0} b:{0}", (_MAD,)),
    r"mad\.s8": _Form("mad", "c:s32 a:s8 b:s8", (_MAD,)),
    r"fix\.l0c\.to\.out\.f2h": _Form("copy_matrix_cc_to_gm", "dst:f16 src:f32", _FIXPIPE),
    rf"fix\.l0c\.to\.out\.{_TYPE}": _Form("copy_matrix_cc_to_gm", "dst:{0} src:{0}", _FIXPIPE),
    rf"fix\.l0c\.to\.out\.{_TYPE}2{_TYPE}": _Form(
        "copy_matrix_cc_to_gm", "dst:{1} src:{0}", _FIXPIPE
    ),
}


@lru_cache(maxsize=4096)
def fields(layout: Word, word: int) -> Mapping[str, int]:
    values = layout.unpack(word % (1 << WORD_BITS))
    for upper in [name for name in values if name.endswith("_upper")]:
        name = upper.removesuffix("_upper")
        values[name] += values.pop(upper) << layout.fields[name].width
    return values


def require(instruction: str, target: Target) -> None:
    if not target.has(instruction):
        raise InputError(f"the library issues {instruction}, which is not modelled on {target}")


def operation(intrinsic: str, target: Target) -> Callable[..., None] | None:
    """What issues this intrinsic, given its arguments. None if it is no operation that we know."""
    for pattern, form in _FORMS.items():
        if match := re.fullmatch(pattern, intrinsic):
            pointers = (one.split(":") for one in form.pointers.format(*match.groups()).split())
            dtypes = {operand: _TYPES[name] for operand, name in pointers}
            return _issuer(form.instruction.format(*match.groups()), dtypes, form.rest, target)
    return None


def _issuer(
    name: str, dtypes: Mapping[str, DType], rest: tuple[str | Word, ...], target: Target
) -> Callable[..., None]:
    require(name, target)
    kinds, count = operands(name, target), len(dtypes)
    memories = [kind.memory for kind in kinds.values() if isinstance(kind, PointerInto)]
    pointers = list(zip(memories, dtypes.values(), strict=True))
    others = list(kinds)[count:]
    scalar_type = [*dtypes.values()][-1]

    def operand(key: str, value: Any) -> Operand:
        if kinds.get(key) is not Special.SCALAR:
            return int(value) % (1 << WORD_BITS)
        if scalar_type.is_float:
            return Literal(float(value), scalar_type)
        return signed(value, 8 * scalar_type.size)

    def decode(*arguments: Any) -> tuple[Operand, ...]:
        values: dict[str, Operand] = {}
        for part, value in zip(rest, arguments, strict=True):
            values |= {part: operand(part, value)} if isinstance(part, str) else fields(part, value)
        if unknown := [key for key, value in values.items() if value and key not in kinds]:
            raise InputError(f"the {unknown[0]} of {name} is not modelled on {target}")
        for key, value in values.items():
            if isinstance(kind := kinds.get(key), Choice) and value not in kind.names:
                raise InputError(f"{name} with {key} {value} is not modelled")
        return tuple(values.get(key, 0) for key in others)

    # Floats make no keys: the two zeros are equal.
    decoded = decode if "scalar" in rest else lru_cache(256)(decode)

    def issue(machine: Machine, _: int, *arguments: Any) -> None:
        addressed = [
            machine.pointer(memory, dtype, address)
            for (memory, dtype), address in zip(pointers, arguments, strict=False)
        ]
        machine.unit.issue(Call(name, (*addressed, *decoded(*arguments[count:]))))

    return issue
