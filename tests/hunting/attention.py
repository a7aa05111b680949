"""Random attention: from the library, or in one of the spellings that people use."""

LENGTHS = (1, 2, 7, 16, 33, 64, 100, 129, 200, 300)
HEAD_SIZES = (8, 16, 24, 32, 32, 64, 64, 80, 128, 256)

MASKS = {
    "none": None,
    "causal": "j <= i + {keys} - {queries}",
    "from the corner": "j <= i",
    "strict": "j < i",
    "window": "i - 40 < j <= i + 3",
    "later": "j >= 2 * i",
    "by head": "j <= i + 20 * h",
    "prefix": "(j <= i or j < 9)",
    "stripes": "(i + j) % 3 > 0",
    "lengths": "j < lengths[b]",
    "tensor": "allowed[i, j]",
    "padded causal": "j <= i and real[b, j] != 0",
}
HIDINGS = {
    "select": "{score} if {seen} else -inf",
    "added": "{score} + (0 if {seen} else -inf)",
    "finite": "{score} if {seen} else -1e9",
    "inverted": "-inf if not ({seen}) else {score}",
}
SCORES = {
    "scaled": "{dot} * 0.125",
    "divided": "{dot} / 11",
    "capped": "5 * tanh({dot} / 40)",
    "biased": "{dot} * 0.125 + bias[h, i, j]",
    "alibi": "{dot} * 0.125 - slopes[h] * float32(i - j)",
}

TOP = "top[b, h, i] = max(s[b, h, i, j] {keys})"
TOTAL = "z[b, h, i] = sum(e[b, h, i, j] {keys})"
USUAL = TOP, "e[b, h, i, j] = exp(s[b, h, i, j] - top[b, h, i])", TOTAL
BEFORE = "{o} = sum(p[b, h, i, j] * {v} {keys})"
AFTER = "{o} = sum({narrow}(e[b, h, i, j]) * {v} {keys}) / z[b, h, i]"
SHARE = "e[b, h, i, j] / z[b, h, i]"
SOFTMAXES = {
    "after": (*USUAL, AFTER),
    "before": (*USUAL, "p[b, h, i, j] = {narrow}(" + SHARE + ")", BEFORE),
    "unrounded": (*USUAL, "{o} = sum(" + SHARE + " * {v} {keys})"),
    "zeroed": (*USUAL, "p[b, h, i, j] = " + SHARE + " if {seen} else 0", BEFORE),
    "log-sum-exp": (
        *USUAL,
        "lse[b, h, i] = top[b, h, i] + log(z[b, h, i])",
        "p[b, h, i, j] = exp(s[b, h, i, j] - lse[b, h, i])",
        BEFORE,
    ),
    "scaled late": (TOP, "e[b, h, i, j] = exp((s[b, h, i, j] - top[b, h, i]) * 0.7)", TOTAL, AFTER),
    "floored": (TOP, "e[b, h, i, j] = exp(s[b, h, i, j] - max(top[b, h, i], -1e30))", TOTAL, AFTER),
    "no top": ("e[b, h, i, j] = exp(s[b, h, i, j])", TOTAL, "p[b, h, i, j] = " + SHARE, BEFORE),
    "filtered": (
        "top[b, h, i] = max(r[b, h, i, t] for t in range({n}) if {seen_t})",
        "z[b, h, i] = sum(exp(r[b, h, i, t] - top[b, h, i]) for t in range({n}) if {seen_t})",
        "{o} = sum(exp(r[b, h, i, j] - top[b, h, i]) * {v} {keys} if {seen}) / z[b, h, i]",
    ),
}


def spelt(
    softmax="after", mask="none", hiding="select", score="scaled", *, batch=1, heads=2, group=1,
    queries=40, keys=72, depth=32, width=32, dtype="float16", layout="BNSD",
):  # fmt: skip
    """The keys of a workload document. `group` heads share their keys."""

    def laid_out(b, position, head, lane):
        return [b, position, head, lane] if layout == "BSND" else [b, head, position, lane]

    def element(name, *subscripts):
        return f"{name}[{', '.join(laid_out('b', *subscripts))}]"

    shared, heads = heads, heads * group
    own = f"h // {group}" if group > 1 else "h"
    seen = (MASKS[mask] or "True").format(keys=keys, queries=queries)
    q, k = element("q", "i", "h", "d"), element("k", "j", own, "d")
    dot = f"sum({q} * {k} for d in range({depth}))"
    raw = "r[b, h, i, j]"
    lines = [
        f"{raw} = {SCORES[score].format(dot=dot)}",
        f"s[b, h, i, j] = {HIDINGS[hiding].format(score=raw, seen=seen) if MASKS[mask] else raw}",
        "\n".join(SOFTMAXES[softmax]).format(
            o=element("o", "i", "h", "c"), v=element("v", "j", own, "c"), n=keys, narrow=dtype,
            keys=f"for j in range({keys})", seen=seen, seen_t=seen.replace("j", "t"),
        ),
    ]  # fmt: skip
    if softmax == "filtered":
        del lines[1]
    compute = "\n".join(lines)
    tensors = {
        "q": (laid_out(batch, queries, heads, depth), dtype),
        "k": (laid_out(batch, keys, shared, depth), dtype),
        "v": (laid_out(batch, keys, shared, width), dtype),
        "bias": ([heads, queries, keys], dtype),
        "slopes": ([heads], "float32"),
        "lengths": ([batch], "int32"),
        "allowed": ([queries, keys], "bool"),
        "real": ([batch, keys], "int32"),
    }
    used = {name: spec for name, spec in tensors.items() if f"{name}[" in compute}
    inputs = {name: {"shape": shape, "dtype": own} for name, (shape, own) in used.items()}
    return {"op": "spelt", "inputs": inputs, "compute": compute}


class RandomAttention:
    def __init__(self, draw):
        self.draw = draw

    def keys(self):
        draw, scale = self.draw, 41 if self.draw.huge else 1
        sizes = {
            "batch": draw.choice([1, 1, 2]),
            "heads": draw.choice([1, 2]),
            "group": draw.choice([1, 1, 2, 3]),
            "queries": draw.choice(LENGTHS) * draw.choice([1, scale]),
            "keys": draw.choice(LENGTHS) * scale,
            "depth": (depth := draw.choice(HEAD_SIZES)),
            "width": draw.choice([depth, depth, *HEAD_SIZES]),
            "dtype": draw.choice([*draw.floats, "float16"]),
            "layout": draw.choice(["BSND", "BNSD"]),
        }
        if draw.chance(0.2):
            return self.paged(**sizes)
        if draw.chance(0.3):
            attrs = {"causal": draw.chance(0.6), "layout": sizes["layout"]}
            if attrs["causal"] and draw.chance(0.4):
                attrs["window"] = draw.choice(LENGTHS)
            return {"op": "attention", "inputs": spelt(**sizes)["inputs"], "attrs": attrs}
        return self.own(sizes)

    def own(self, sizes):
        draw = self.draw
        ways = [draw.choice([*one]) for one in (SOFTMAXES, MASKS, HIDINGS, SCORES)]
        keys = spelt(*ways, **sizes)
        if lengths := keys["inputs"].get("lengths"):
            lengths["dtype"] = draw.choice(["int32", "int32", "int64"])
            lengths["values"] = [draw.randint(1, sizes["keys"]) for _ in range(sizes["batch"])]
        shape = [*keys["inputs"]["q"]["shape"][:3], sizes["width"]]
        outputs = {"o": {"shape": shape, "dtype": draw.choice([sizes["dtype"], *draw.floats])}}
        if outputs["o"] == keys["inputs"]["q"] and draw.chance(0.3):
            outputs["o"]["overwrites"] = "q"
        if draw.chance(0.15):
            rows = [sizes["batch"], sizes["heads"] * sizes["group"], sizes["queries"]]
            name = "lse" if "lse[" in keys["compute"] else "z"
            outputs[name] = {
                "shape": rows,
                "dtype": "float32",
            }
        return keys | {"outputs": outputs}

    def paged(self, batch, heads, group, keys, depth, width, dtype, **_):
        draw, page = self.draw, self.draw.choice([1, 12, 16, 16, 32, 64, 128, 256])
        each, count = min(-(-keys // page), 300), draw.randint(1, 9)
        shapes = {
            "q": [batch + 1, heads * group, depth],
            "k": [count, page, heads, depth],
            "v": [count, page, heads, width],
        }
        inputs = {name: {"shape": shape, "dtype": dtype} for name, shape in shapes.items()}
        lengths = [draw.randint(-1, each * page + 2) for _ in range(batch + 1)]
        inputs["pages"] = {"shape": [batch + 1, each], "dtype": "int32"}
        inputs["lengths"] = {"shape": [batch + 1], "dtype": "int32", "values": lengths}
        return {"op": "paged_attention", "inputs": inputs}
