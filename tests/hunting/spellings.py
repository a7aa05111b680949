"""Random convolutions in any layout, and products that are not written as the cube takes them."""


def random_spelling(draw):
    return draw.choice([_convolution, _convolution, _library, _product, _product, _one_hot])(draw)


def _spec(shape, dtype):
    return {"shape": shape, "dtype": dtype}


def _slide(draw, longest):
    """An extent, a kernel, a stride, a dilation, and the padding on each side."""
    kernel, dilation = draw.choice([1, 2, 3, 3, 5]), draw.choice([1, 1, 2])
    span = (kernel - 1) * dilation + 1
    before, after = (draw.randint(0, span) for _ in "ab")
    extent = draw.randint(max(span - before - after, 1), longest + span)
    return extent, kernel, draw.choice([1, 1, 2, 3]), dilation, before, after


def _library(draw):
    dtype, groups = draw.choice([*draw.floats, "int8"]), draw.choice([1, 1, 2, 5])
    extents, kernel, stride, dilation, before, after = zip(
        *(_slide(draw, 12) for _ in "hw"), strict=True
    )
    channels, filters = draw.choice([1, 3, 16, 20]), groups * draw.choice([1, 4, 16, 19])
    inputs = {
        "x": _spec([draw.choice([1, 2]), groups * channels, *extents], dtype),
        "w": _spec([filters, channels, *kernel], dtype),
    }
    if draw.chance(0.5):
        inputs["bias"] = _spec([filters], "int32" if dtype == "int8" else dtype)
    padding = [before[0], after[0], before[1], after[1]]
    attrs = {"stride": list(stride), "dilation": list(dilation), "padding": padding}
    return {"op": "conv2d", "inputs": inputs, "attrs": attrs | {"layout": "NCHW", "groups": groups}}


def _convolution(draw):
    dtype, rank = draw.choice([*draw.floats, "float16"]), draw.choice([1, 2, 2, 3])
    c, o = draw.choice([1, 3, 16, 20, 33]), draw.choice([2, 16, 19, 40])
    pixels, taps, windows, tests = {}, {"c": c}, {}, []
    for i, r in list(zip("ijd", "rst", strict=True))[:rank]:
        extent, taps[r], stride, dilation, before, after = _slide(draw, (90, 12, 4)[rank - 1])
        windows[i] = (before + extent + after - (taps[r] - 1) * dilation - 1) // stride + 1
        pixel = f"{stride} * {i} + {dilation} * {r} - {before}"
        pixel = f"{extent - 1} - ({pixel})" if draw.chance(0.1) else pixel
        pixels[pixel] = extent
        tests.append(f"0 <= {pixel} < {extent}")
    last = draw.chance(0.5)
    image = {"n": 2, **pixels, "c": c} if last else {"n": 2, "c": c, **pixels}
    filters = dict(draw.sample([*taps.items(), ("o", o)], len(taps) + 1))
    result = {"n": 2, **windows, "o": o} if draw.chance(0.5) else {"n": 2, "o": o, **windows}
    x, w, inside = f"x[{', '.join(image)}]", f"w[{', '.join(filters)}]", " and ".join(tests)
    x = draw.choice([x, x, f"max({x}, 0.1)"])
    loops = " ".join(f"for {axis} in range({extent})" for axis, extent in taps.items())
    terms = draw.choice(
        [
            f"{x} * {w} if {inside} else 0 {loops}",
            f"{w} * {x} * 0.5 {loops} if {inside}",
            f"({x} if {inside} else {draw.choice([0, 0, 1])}) * {w} {loops}",
        ]
    )
    head = ", ".join(f"{axis} < {extent}" for axis, extent in result.items())
    inputs = {"x": _spec([*image.values()], dtype), "w": _spec([*filters.values()], dtype)}
    return {"op": "own", "inputs": inputs, "compute": f"y[{head}] = sum({terms})"}


def _product(draw):
    dtype = draw.choice([*draw.floats, "float16", "int8"])
    extents = {"i": draw.choice([2, 17, 48]), "j": draw.choice([48, 64]), "k": draw.choice([7, 70])}
    inputs = {}

    def read(axes, own=None):
        name, own = f"x{len(inputs)}", own or draw.choice([dtype, dtype, "float32"])
        inputs[name] = _spec([extents[axis] for axis in axes], own)
        return f"{name}[{', '.join(axes)}]"

    def term():
        right, cut = read(draw.sample("jk", 2), dtype), draw.choice([16, 20, 32])
        if draw.chance(0.25):
            right = f"({right} if j < {cut} else {read('jk', dtype)})"
        factors = [read(draw.sample("ik", 2), dtype), right]
        extras = [
            lambda: read(draw.choice(["i", "j", "k", "ij"])),
            lambda: draw.choice(["0.25", "-2", "(k <= i)", "(1 - float32(k > j))", "(i < j)"]),
            lambda: f"max({read('ik', 'float16')} for k in range({extents['k']}))",
        ]
        factors += [draw.choice(extras)() for _ in range(draw.randint(0, 2))]
        text = " * ".join(draw.sample(factors, len(factors)))
        forms = [text] * 3 + [f"({text} if k != 3 else 0)", f"-({text}) / 3.5"]
        return draw.choice(forms if dtype != "int8" else forms[:-1])

    body = term() + draw.choice([str, str, lambda: f" - {term()}", lambda: f" + {read('j')}"])()
    compute = f"y[i, j] = sum({body} for k in range({extents['k']}))"
    outputs = {"y": {"dtype": draw.choice(["float32", *draw.floats])}}
    return {"op": "own", "inputs": inputs, "compute": compute, "outputs": outputs}


def _one_hot(draw):
    classes, own = draw.choice([32, 100]), draw.choice(["t", "d"])
    labels = _spec([20], draw.choice(["int32", "int64"])) | {"values": {"min": -5, "max": 110}}
    table = _spec([classes + draw.choice([0, 4]), 20], draw.choice(draw.floats))
    value = draw.choice(["x[v, {}]", "exp(x[v, {}])", "x[v, {}] * float32(v)"]).format(own)
    term = draw.choice([f"(ids[t] == v) * {value}", f"{value} if v == ids[t] else 0"])
    compute = f"y[t{', d' * (own == 'd')}] = sum({term} for v in range({classes}))"
    return {"op": "own", "inputs": {"x": table, "ids": labels}, "compute": compute}
