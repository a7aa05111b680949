"""Instructions that slide a window over an image: load3d, and col2img."""

from collections.abc import Iterator, Sequence

from autotile.base.integers import Int, ceil_div
from autotile.compiler.emission.frames import Frame
from autotile.compiler.emission.steps import Span, Step, Tile, call, looped, step
from autotile.compiler.lowering.tiles import ops
from autotile.machine.isa.fractals import ROWS
from autotile.machine.isa.program import L0A, L1, Body, Pipe, Statement
from autotile.machine.isa.windows import FMATRIX, NEXT_TAP, NEXT_WINDOWS, XM, XT
from autotile.machine.targets import Target


class _Image:
    """Two slides with their numbers, as the instructions' words describe them."""

    def __init__(self, op: ops.LoadWindows | ops.Patches, frame: Frame) -> None:
        self.rows, self.columns = rows, columns = [
            ops.Slide(*map(frame.value, vars(slide).values())) for slide in (op.rows, op.columns)
        ]
        self.config = FMATRIX.pack(
            width=columns.extent,
            height=rows.extent,
            pad_left=columns.before,
            pad_right=columns.after,
            pad_top=rows.before,
            pad_bottom=rows.after,
        )
        self.kernel = {
            f"{field}_{letter}": getattr(slide, field)
            for letter, slide in (("w", columns), ("h", rows))
            for field in ("stride", "kernel", "dilation")
        }

    def xm(self, window: Int, c1: Int, fetch_h: Int, fetch_w: Int) -> Int:
        rows, columns = self.rows, self.columns
        top = window // columns.positions * rows.stride - rows.before
        left = window % columns.positions * columns.stride - columns.before
        return XM.pack(left=left, top=top, c1=c1, fetch_h=fetch_h, fetch_w=fetch_w)

    def for_load3d(self, target: Target) -> Iterator[Statement]:
        yield call("set_fmatrix", target, config=self.config)
        yield call("set_padding", target, config=0)


def load_windows(
    target: Target, op: ops.LoadWindows, dst: Tile, src: Tile, sizes: tuple[int, ...], frame: Frame
) -> Step:
    (windows, taps), (window, tap), lanes = sizes, frame.values(op.start), dst.dtype.lanes
    image, side = _Image(op, frame), "ca" if dst.pointer.buffer.memory == L0A else "cb"
    body = list(image.for_load3d(target))
    if target.has(name := f"img2colv2_cbuf_to_{side}"):
        patch = {"step_k": taps, "step_m": windows, "pos_k": tap, "pos_m": window}
        fields = {"channels": frame.value(op.channels), **patch, **image.kernel}
        body.append(call(name, target, dst=dst.at(0), src=src.at(0), **fields))
        return step(Pipe.MTE1, body, dst, src)

    # One instruction for each sixteen windows, which repeats from tap to tap.
    first, height, width = tap // lanes, op.rows.kernel, op.columns.kernel
    xt = XT.pack(jump=1, mode=NEXT_TAP, repeat=taps // lanes, **image.kernel)

    def make(at: Sequence[Int]) -> Body:
        xm = image.xm(at[1], first // (height * width), first // width % height, first % width)
        pointers = {"dst": dst.at(at[0]), "src": src.at(0)}
        return (call(f"img2col_cbuf_to_{side}", target, xm=xm, xt=xt, **pointers),)

    body += looped([Span(ceil_div(windows, ROWS), (ROWS * taps, ROWS))], (0, window), make)
    return step(Pipe.MTE1, body, dst, src)


def patches(
    target: Target, op: ops.Patches, dst: Tile, src: Tile, windows: int, frame: Frame
) -> Step:
    image, is_load = _Image(op, frame), src.pointer.buffer.memory == L1
    setup = (
        image.for_load3d(target) if is_load else [call("set_fcol2img", target, config=image.config)]
    )
    body, at_a_time = list(setup), ROWS * XT.limit("repeat")
    for first in range(0, windows, at_a_time):
        repeat = ceil_div(min(windows - first, at_a_time), ROWS)
        words = {
            "xm": image.xm(first, 0, *frame.values(op.tap)),
            "xt": XT.pack(jump=int(is_load), mode=NEXT_WINDOWS, repeat=repeat, **image.kernel),
        }
        if is_load:
            name, to, source = "img2col_cbuf_to_ub", dst.at(first * dst.dtype.lanes), src.at(0)
        else:
            name, to, source = "col2img", dst.at(0), src.at(first * ROWS)
        body.append(call(name, target, dst=to, src=source, **words))
    return step(Pipe.MTE1, body, dst, src) if is_load else step(Pipe.V, body, dst, dst, src)
