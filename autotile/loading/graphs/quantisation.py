"""What ONNX's quantised operators compute."""

from autotile.base.dtypes import F32, I8, I32, U8, DType
from autotile.language.formulas import movement, terms
from autotile.language.formulas.syntax import Syntax, binary, select, unary
from autotile.language.formulas.terms import Term
from autotile.loading.graphs.drafter import Drafter
from autotile.loading.graphs.graph import Node
from autotile.loading.graphs.ports import Draft, element_type

_MIDDLE = 128


def _rounded(x: Syntax, scale: Syntax) -> Syntax:
    return unary("round", unary(F32, x) / scale)


def quantize(node: Node, x: Term, scale: Term, zero: Term | None = None) -> Term:
    dtype, zero = element_type(node.y), zero or terms.constant(0, I32)
    steps = terms.apply("steps", _rounded, x, scale, dtype=F32)
    return terms.apply("quantised", lambda n, z: unary(dtype, n + z), steps, zero, dtype=dtype)


def dequantize(node: Node, x: Term, scale: Term, zero: Term | None = None) -> Term:
    steps = terms.cast(x, F32)
    if zero and zero.value != 0:
        steps = terms.apply("steps", lambda n, z: n - z, steps, zero)
    return terms.apply("real", lambda n, s: n * s, steps, scale)


def quantize_dynamically(node: Node, x: Term) -> list[Term]:
    """The range that it spreads over `uint8` holds 0 and all of `x`."""

    def step(low: Syntax, high: Syntax) -> Syntax:
        span = binary("max", high, 0) - binary("min", low, 0)
        return select(binary(">", span, 0), span, 1) / 255

    wide, axes = terms.cast(x, F32), range(len(x.shape))
    low, high = (terms.reduce(kind, wide, axes, keep=False) for kind in ("min", "max"))
    scale = terms.apply("scale", step, low, high)
    zero = terms.apply(
        "zero", lambda low, s: unary(U8, _rounded(unary("-", low), s)), low, scale, dtype=U8
    )
    return [quantize(node, wide, scale, zero), scale, zero]


def integer_product(node: Node, precision: DType) -> Draft:
    """The cube multiplies signed bytes, so zero points come off afterwards, by the sums of rows and
    of columns."""
    drafter = Drafter(precision)

    def signed(n: int) -> tuple[Term, Term]:
        value, given = node.operands[n], node.optional(n + 2)
        x = drafter.input(value, value.shape)
        zero = drafter.operand(given, 0) if given else terms.constant(0, I32)
        if n == 0 and len(zero.shape) == 1:
            zero = movement.reshape(zero, (zero.size, 1))
        if x.dtype is I8:
            return x, zero
        moved = terms.apply("zero", lambda z: unary(I32, z) - _MIDDLE, zero, dtype=I32)
        return terms.apply(
            "signed", lambda x: unary(I8, unary(I32, x) - _MIDDLE), x, dtype=I8
        ), moved

    def less(sums: Term, zero: Term, others: Term) -> Term:
        return terms.apply("sums", lambda s, z, t: s - unary(I32, z) * t, sums, zero, others)

    (a, a_zero), (b, b_zero) = signed(0), signed(1)
    sums = terms.matmul(a, b)
    if b_zero.value != 0:
        sums = less(sums, b_zero, terms.reduce("sum", terms.cast(a, I32), [-1]))
    if a_zero.value != 0:
        columns = terms.reduce("sum", terms.cast(b, I32), [-2])
        sums = less(sums, a_zero, less(columns, b_zero, terms.constant(a.shape[-1], I32)))
    return drafter.draft("integer_matmul", {node.y: sums})
