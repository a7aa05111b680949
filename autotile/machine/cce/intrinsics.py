"""Turns the values that an intrinsic is called with into the operands of its instruction."""

from collections.abc import Sequence

from autotile.base.dtypes import DType
from autotile.base.integers import Int, Op, Symbolic
from autotile.errors import InputError
from autotile.machine.cce.types import UINT64, PointerTo
from autotile.machine.cce.values import Address, CArithmetic, Real, Value, integer
from autotile.machine.isa.description import OperandKind, Operation, PointerInto, Special, is_extra
from autotile.machine.isa.instructions import INSTRUCTIONS, operands
from autotile.machine.isa.operands import check_range, check_type, named_operands, scalar_type
from autotile.machine.isa.program import BT, Addresses, Call, Literal, Operand, Pointer
from autotile.machine.isa.windows import XM, XT
from autotile.machine.isa.words import AddressWord, Packed, Word
from autotile.machine.targets import Target

_XM_FIELDS = ("fetch_w", "fetch_h", "left", "top", "c1")
"""In the order of the load3d call that spells its words out. Those of Xt follow, low to high."""


def read_call(name: str, values: Sequence[Value], line: int, arithmetic: CArithmetic) -> Call:
    """Refuses all that is wrong with a call whatever its variables hold."""
    target = arithmetic.target
    kinds = operands(name, target)
    if "xm" in kinds and len(values) == len(kinds) - 2 + len(XM.fields) + len(XT.fields):
        values = _with_packed_words(values)
    left_out = list(kinds.values())[len(values) :]
    if all(map(is_extra, left_out)):
        values = [*values, *[0] * len(left_out)]  # the older overload, without the modes
    dtype = scalar_type(values)
    args = [
        _operand(value, kind, dtype, arithmetic)
        for value, kind in zip(values, [*kinds.values(), *[None] * len(values)], strict=False)
    ]
    call = Call(name, tuple(args), line)
    _check_constants(call, target)
    return call


def scalar(value: Value, dtype: DType) -> Int | Literal:
    """What goes into an element of this type."""
    if not isinstance(value, Real):
        return integer(value)
    if not isinstance(value.value, Symbolic):
        return Literal(value.value, value.dtype or dtype)
    if value.awaits_rounding and value.dtype is not dtype:
        raise InputError(f"converting a scalar to {value.dtype} and on to {dtype} is not modelled")
    return value.value


def _with_packed_words(values: Sequence[Value]) -> list[Value]:
    fields = map(integer, values[2:])
    xm = XM.pack(**{field: next(fields) for field in _XM_FIELDS})
    xt = XT.pack(**{field: next(fields) for field in XT.fields})
    return [*values[:2], xm, xt, *fields]


def _operand(
    value: Value, kind: OperandKind | None, dtype: DType, arithmetic: CArithmetic
) -> Operand:
    match kind, value:
        case Special.SCALAR, Real():
            return scalar(value, dtype)
        case Special.ADDRESSES, tuple():
            return _addresses(value)
        case PointerInto(memory), Address(pointer) if memory == BT:
            return pointer
        case PointerInto(memory), int() if memory == BT:
            return _operand(arithmetic.cast(value, PointerTo(BT, "float")), kind, dtype, arithmetic)
        case AddressWord() as layout, tuple():
            return layout.of_pointers(one for one in value if isinstance(one, Pointer))
        case Word(), int() | Symbolic() if not isinstance(value, Packed):
            return integer(arithmetic.cast(value, UINT64))
        case _, int() | Symbolic() | Pointer() | str():
            return value
    raise InputError("an operand is of the wrong type")


def _addresses(items: tuple[Value, ...]) -> Addresses:
    pointers = [item.pointer for item in items if isinstance(item, Address)]
    if not pointers or len(pointers) < len(items):
        raise InputError("each address must be a pointer, cast to uint64_t")
    base = min(pointers, key=lambda pointer: pointer.buffer.address)
    shared, _ = _split(base.offset)
    offsets = []
    for pointer in pointers:
        varying, constant = _split(pointer.offset)
        moved, rest = divmod(pointer.buffer.address - base.buffer.address, base.dtype.size)
        if rest or (varying, pointer.dtype) != (shared, base.dtype):
            raise InputError("the addresses must be of one type, and differ by constants")
        offsets.append(moved + constant)
    return Addresses(Pointer(base.buffer, base.dtype, shared), tuple(offsets))


def _split(offset: Int) -> tuple[Int, int]:
    """The part that varies, and the constant."""
    if isinstance(offset, Op) and offset.op == "+" and isinstance(offset.right, int):
        return offset.left, offset.right
    return (0, offset) if isinstance(offset, int) else (offset, 0)


def _check_constants(call: Call, target: Target) -> None:
    given, kinds = named_operands(call, target), operands(call.name, target)
    for name, value in given.items():
        if isinstance(value, int):
            check_range(name, value, kinds[name], target)
    dtypes = {name: one.dtype for name, one in given.items() if isinstance(one, Pointer)}
    if dtypes and isinstance(operation := INSTRUCTIONS[call.name], Operation):
        check_type(operation, dtypes, target)
