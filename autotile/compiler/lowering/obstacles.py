"""Why a pattern did not match, so that work takes a far slower path; and what would avoid that."""

from enum import Enum

VECTOR_PRODUCT, WIDE_PRODUCT = "product on the vector unit", "product in float32"
COPY, SCORES = "copy of the weights", "scores through memory"
QUADRATIC, SCALAR_LOOP = "quadratic prefix", "scalar loop"


class Obstacle(Enum):
    NO_SUM = VECTOR_PRODUCT, "it is no plain sum", "write it as one"
    NO_PRODUCT = (
        VECTOR_PRODUCT,
        "its terms are not products of two operands",
        "expand them into such products, and move any function or narrowing cast out of the sum",
    )
    NO_MATRICES = (
        VECTOR_PRODUCT,
        "one factor has every index of the result",
        "apply that factor to an operand or to the sum, or sum over one index at a time",
    )
    GATHERED_OPERAND = (
        VECTOR_PRODUCT,
        "each row gathers an operand of its own",
        "sort the rows by it, and use `grouped_matmul` or its spelling of a row's group",
    )
    TYPE_NOT_ON_CUBE = (
        VECTOR_PRODUCT,
        "this chip's cube does not take the type of its factors",
        "cast both to float16, or keep both in int8",
    )
    WIDE_FACTOR = (
        WIDE_PRODUCT,
        "a factor is computed in float32, or is not rounded for a float32 result",
        "cast that factor to the other's type",
    )
    COMPUTED_OPERAND = (
        COPY,
        "the cube's larger operand is computed, gathered or padded",
        "store it as it is multiplied, or move that work to the other operand or the sum",
    )
    SCATTERED_OPERAND = (
        COPY,
        "the cube cannot load its larger operand as it lies",
        "store it with the summed index last, in rows that are a multiple of 512 bytes",
    )
    OPERAND_IN_ROWS = COPY, "this chip loads rows slowly", "store them in FRACTAL_NZ"
    NO_MIXED_LAUNCH = (
        SCORES,
        "cube and vector cores share no launch here",
        "that takes a 910B, and the emitter's `mixed` switch",
    )
    NO_SOFTMAX = (
        SCORES,
        "its weights are not `exp(scores - top)`, with one mask under `top` and the sums",
        "mask the scores themselves, as in `s if seen else -inf`",
    )
    NO_SINGLE_PRODUCT = (
        SCORES,
        "its scores do not hold exactly one matrix product",
        "join the operands of several along the summed index",
    )
    WIDE_WEIGHTS = (
        SCORES,
        "a float32 result keeps the weights from being rounded",
        "cast the weights to the values' type, or store the result in 16 bits",
    )
    SCORES_NEEDED = (
        SCORES,
        "something else needs all the scores, or a head's width is not fixed",
        "keep only results of each row, such as the log-sum-exp",
    )
    TERM_USES_EDGE = (
        QUADRATIC,
        "its term uses the index at which the prefix ends, or its test is no plain comparison",
        "take that factor out of the reduction, and compare two indices",
    )
    ELEMENT_GATHER = (
        SCALAR_LOOP,
        "it gathers or scatters single elements",
        "let a plain index run along the tensor's last axis, so that whole rows move",
    )
    NO_BOX = (
        SCALAR_LOOP,
        "its subscripts make no box, so each element is fetched alone",
        "give the tensor an axis for each quotient and remainder, and each index one subscript",
    )
    DIVIDED_INDEX = (
        SCALAR_LOOP,
        "it uses a quotient or remainder of indices as a value",
        "read that value from an input, or divide one index by a factor of its extent",
    )

    def __init__(self, kind: str, cause: str, remedy: str) -> None:
        self.kind, self.cause, self.remedy = kind, cause, remedy
