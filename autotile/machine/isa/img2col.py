"""load3d, which unfolds the windows of an image, and col2img, which sums them back onto it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK, DType
from autotile.base.integers import ceil_div
from autotile.errors import ExecutionError
from autotile.machine.isa import fractals
from autotile.machine.isa.arithmetic import calculate
from autotile.machine.isa.description import (
    Access,
    Action,
    Arguments,
    Choice,
    Field,
    Instruction,
    OperandKind,
    PointerInto,
    RegisterWrite,
    register,
)
from autotile.machine.isa.fractals import FRACTAL_BYTES, ROWS
from autotile.machine.isa.patterns import POISON, Blocks, grid
from autotile.machine.isa.program import L0A, L0B, L1, UB, Pipe
from autotile.machine.isa.staging import OutOfL1
from autotile.machine.isa.vector import IN_UB, VectorOperation
from autotile.machine.isa.windows import (
    FMATRIX,
    IN_PADDING,
    NEXT_TAP,
    NEXT_WINDOWS,
    NO_WINDOW,
    PADDING,
    XM,
    XT,
    ImageWindows,
)
from autotile.machine.isa.words import Bits, Word

_C_SIZE = Choice("csize_t", {0: "CSIZE0"})
_L1_3D_SIZE = Word(ring_bytes=Bits(63, 0, most=0))
"""load3d's addresses wrap around at this size. Only 0, which stands for all of L1, is modelled."""


@dataclass(frozen=True, eq=False)
class Load3d(OutOfL1):
    """Each repeat makes a fractal of 16 windows at one tap. In L0B the fractal is transposed."""

    cost_operands = ("xt",)
    registers = ("fmatrix", "padding")

    def bytes_written(self, arguments: Arguments) -> Any:
        return XT.raw("repeat", arguments["xt"]) * FRACTAL_BYTES

    def decode(self, arguments: Arguments) -> Action | None:
        xt = XT.unpack(arguments["xt"])
        if not xt["repeat"]:
            return None
        pixels = _pixels_of_repeats(register(arguments, "fmatrix"), arguments)
        jump = 1 if xt["mode"] == NEXT_TAP else xt["jump"]
        if not jump:
            raise ExecutionError(f"jump must be at least 1 in mode {NEXT_WINDOWS}")
        src, gather = _gathering(pixels, arguments)
        dst = fractals.fractals(arguments["dst"], (xt["repeat"], jump))

        def load(values: Array) -> tuple[Array]:
            return (gather(values).swapaxes(1, 2) if self.destination == L0B else gather(values),)

        return Action((src,), self.written(dst), load)


@dataclass(frozen=True, eq=False)
class Load3dPatch(OutOfL1):
    """A patch of the unfolded image, [step_m windows, step_k elements]. In L0B, and in L0A with
    `transpose`, the windows lie along the product's k."""

    cost_operands = ("src", "step_k", "step_m")
    registers = ("fmatrix", "fmatrix_b", "padding")

    def bytes_written(self, arguments: Arguments) -> Any:
        taps = ceil_div(arguments["step_k"], arguments["src"].lanes)
        return ceil_div(arguments["step_m"], ROWS) * taps * FRACTAL_BYTES

    def decode(self, arguments: Arguments) -> Action | None:
        dtype, windows, elements = arguments["src"], arguments["step_m"], arguments["step_k"]
        if not (windows and elements):
            return None
        is_transposed = self.destination == L0B or arguments["transpose"]
        layout = fractals.right_operand if self.destination == L0B else fractals.left_operand
        dst = layout(dtype, *((elements, windows) if is_transposed else (windows, elements)))
        src, gather = _gathering(self._pixels(arguments), arguments)

        def load(values: Array) -> tuple[Array]:
            patch = gather(values).reshape(windows, elements)
            return (fractals.filled_out(patch.T if is_transposed else patch, dst),)

        return Action((src,), self.written(dst), load)

    def _pixels(self, arguments: Arguments) -> Array:
        sizes = {
            name: arguments[name] + (arguments[f"{name}_high"] << 8)
            for name in ("kernel_w", "kernel_h")
        }
        fmatrix = register(arguments, "fmatrix_b" if arguments["fmatrix_ctrl"] else "fmatrix")
        image = ImageWindows.of(fmatrix, {**arguments, **sizes})
        lanes, first, windows = arguments["src"].lanes, arguments["pos_m"], arguments["step_m"]
        for name in ("channels", "pos_k", "step_k"):
            if arguments[name] % lanes:
                raise ExecutionError(f"{name} is not a multiple of {lanes}")
        if (first % ROWS or windows % ROWS) and first + windows < image.windows:
            raise ExecutionError(f"pos_m and step_m are multiples of {ROWS}, but at the far edge")
        start = arguments["pos_k"] // lanes
        stop = start + arguments["step_k"] // lanes
        if stop > image.tap(arguments["channels"] // lanes, 0, 0):
            raise ExecutionError("pos_k + step_k is past the last tap of the last channel")
        return image.pixels(image.first_corner, first + np.arange(windows), np.arange(start, stop))


@dataclass(frozen=True, eq=False)
class Col2Img(VectorOperation):
    """Each repeat adds 16 rows of 16 elements onto the pixels that load3d would have read."""

    obeys_mask = False
    cost_operands = ("src", "xt")
    registers = ("fcol2img",)

    def repeats(self, arguments: Arguments) -> float:
        return float(XT.raw("repeat", arguments["xt"]) * ROWS / arguments["src"].lanes)

    def decode(self, arguments: Arguments) -> Action | None:
        dtype, xt = arguments["src"], XT.unpack(arguments["xt"])
        if not xt["repeat"]:
            return None
        if xt["mode"] != NEXT_WINDOWS or xt["jump"] or XM.raw("c1", arguments["xm"]):
            raise ExecutionError(f"it takes mode {NEXT_WINDOWS}, with jump and c1 at 0")
        pixels = _pixels_of_repeats(register(arguments, "fcol2img"), arguments).ravel()
        if (pixels == NO_WINDOW).any():
            raise ExecutionError("its repeats run past the last window")
        kept, per_pixel = pixels >= 0, ROWS // dtype.lanes
        rows = Access("src", grid(dtype, (len(pixels), per_pixel), (per_pixel, 1)))
        image = Access("dst", Blocks(dtype, pixels[kept, None] * per_pixel + np.arange(per_pixel)))

        def add(added: Array, present: Array) -> tuple[Array]:
            return (calculate(np.add, dtype, present, added[kept]) if len(present) else present,)

        return Action((rows, image), (image,), add)


def _pixels_of_repeats(fmatrix: int, arguments: Arguments) -> Array:
    """[repeat, 16], as Xm and Xt select them."""
    xm, xt = XM.unpack(arguments["xm"]), XT.unpack(arguments["xt"])
    image, corner = ImageWindows.of(fmatrix, xt), (xm["top"], xm["left"])
    tap = image.tap(xm["c1"], xm["fetch_h"], xm["fetch_w"])
    if xt["mode"] == NEXT_TAP:
        return image.pixels(corner, np.arange(ROWS), tap + np.arange(xt["repeat"])).T
    return image.pixels(corner, np.arange(xt["repeat"] * ROWS), np.array([tap])).reshape(-1, ROWS)


def _gathering(pixels: Array, arguments: Arguments) -> tuple[Access, Callable[[Array], Array]]:
    """The pixels that are in the image, and what makes a block for each of `pixels` from them."""
    dtype: DType = arguments["src"]
    inside = pixels >= 0
    background = np.full((*pixels.shape, BLOCK), POISON, np.uint8)
    if (padded := pixels == IN_PADDING).any():
        value = PADDING.unpack(register(arguments, "padding"))["value"]
        element = value.to_bytes(4, "little")[: max(dtype.size, 2)]
        background[padded] = np.frombuffer(element * (BLOCK // len(element)), np.uint8)

    def gather(values: Array) -> Array:
        blocks = background.view(dtype.numpy).copy()
        blocks[inside] = values
        return blocks

    return Access("src", Blocks(dtype, pixels[inside, None])), gather


def img2col() -> Iterator[Instruction]:
    for name in ("fmatrix", "fmatrix_b", "fcol2img"):
        yield RegisterWrite(f"set_{name}", Pipe.S, {"config": FMATRIX})
    yield RegisterWrite("set_padding", Pipe.S, {"config": PADDING})
    yield RegisterWrite("set_l1_3d_size", Pipe.S, {"config": _L1_3D_SIZE})
    words = {"xm": XM, "xt": XT}
    patch = {
        **dict.fromkeys(("step_k", "step_m", "pos_k"), Field(16)),
        "pos_m": Field(15),
        **dict.fromkeys(("stride_w", "stride_h"), Field(6)),
        **dict.fromkeys(("kernel_w", "kernel_h", "dilation_w", "dilation_h"), Field(8)),
        **dict.fromkeys(("kernel_w_high", "kernel_h_high", "transpose", "fmatrix_ctrl"), Field(1)),
        "channels": Field(16),
    }
    for suffix, memory in (("ca", L0A), ("cb", L0B), ("ub", UB)):
        pointers: dict[str, OperandKind] = {"dst": PointerInto(memory), "src": PointerInto(L1)}
        yield Load3d(
            f"img2col_cbuf_to_{suffix}", Pipe.MTE1, {**pointers, **words, "c_size": _C_SIZE}
        )
        if memory != UB:
            yield Load3dPatch(f"img2colv2_cbuf_to_{suffix}", Pipe.MTE1, {**pointers, **patch})
    yield Col2Img("col2img", Pipe.V, {"dst": IN_UB, "src": IN_UB, **words}, "col2img")
