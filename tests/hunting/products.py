"""Random matrix products with vector work before and after them, some over groups of rows."""

EXTENTS = (1, 2, 3, 15, 16, 17, 31, 33, 48, 64, 67, 100, 130, 200)


class RandomProducts:
    def __init__(self, draw):
        self.draw, self.inputs, self.lines = draw, {}, []
        self.extents = {axis: draw.choice(EXTENTS) * (33 if draw.huge else 1) for axis in "ijk"}
        self.dtype = draw.choice([*draw.floats, "float16", "float16", "int8"])

    def keys(self):
        draw, (m, n, _) = self.draw, self.extents.values()
        if draw.chance(0.2):
            return draw.choice([self.grouped_matmul, self.quant_matmul])()
        group = [self.group()] if draw.chance(0.35) else []
        left = self.operand(draw.sample("ik", 2))
        value = self.product(left, group)
        for _ in range(draw.choice([0, 1, 1, 2, 3])):
            value = self.step(value, left, group)
        self.lines.append(f"s[i < {m}, j < {n}] = {value}")
        over, dtype = f"for j in range({n})", draw.choice([*draw.floats, "float16"])
        line, shape = draw.choice(
            [
                *[("y[i, j] = s[i, j]", [m, n])] * 5,
                ("y[j, i] = s[i, j]", [n, m]),
                (f"y[i] = max(s[i, j] {over})", [m]),
                (f"y[i, j] = s[i, j] - max(s[i, j] {over})", [m, n]),
                (f"y[i, j] = exp(s[i, j]) / sum(exp(s[i, j]) {over})", [m, n]),
                (f"y[j] = sum(s[i, j] for i in range({m}))", [n]),
            ]
        )
        outputs = {"y": {"shape": shape, "dtype": dtype}}
        if (alike := [x for x in self.inputs if self.inputs[x] == outputs["y"]]) and draw.chance(
            0.7
        ):
            outputs["y"]["overwrites"] = draw.choice(alike)
        if len(shape) == 2 and draw.chance(0.1):
            line += f"\ntop[i] = argmax(s[i, j] {over})"
            outputs["top"] = {"shape": [m], "dtype": "int32"}
        compute = "\n".join([*self.lines, line])
        return {"op": "own", "inputs": self.inputs, "compute": compute, "outputs": outputs}

    def grouped_matmul(self):
        draw, is_transposed = self.draw, self.draw.chance(0.5)
        self.read("ik", self.dtype)
        group = self.group()
        self.read([group, *("jk" if is_transposed else "kj")], self.dtype)
        self.inputs["ends"] = self.inputs.pop("ends")
        if draw.chance(0.5):
            self.read([group, "j"], "int32" if self.dtype == "int8" else None)
        attrs = {"transpose_b": is_transposed}
        return {"op": "grouped_matmul", "inputs": self.inputs, "attrs": attrs}

    def quant_matmul(self):
        draw = self.draw
        attrs = {"transpose_b": draw.chance(0.5), "out_dtype": draw.choice(draw.floats)}
        for subscripts in "ik", "jk" if attrs["transpose_b"] else "kj":
            self.read(subscripts, "int8")
        for subscripts in draw.choice(["ij", "ijj"]):
            self.read(subscripts, "float32")
        return {"op": "quant_matmul", "inputs": self.inputs, "attrs": attrs}

    def group(self):
        """Ends in order, or anywhere."""
        draw, rows = self.draw, self.extents["i"]
        count = self.extents["g[i]"] = draw.choice([1, 2, 3, 7])
        ends = [draw.choice([0, rows, draw.randint(-2, rows + 2)]) for _ in range(count)]
        ends = sorted(ends) if draw.chance(0.8) else ends
        self.inputs["ends"] = {"shape": [count], "dtype": "int32", "values": ends}
        first = f"min((e if i < ends[e] else {count}) for e in range({count}))"
        self.lines.append(f"g[i < {rows}] = {first}")
        return "g[i]"

    def read(self, subscripts, dtype=None):
        name, dtype = f"x{len(self.inputs)}", dtype or self.draw.choice(self.draw.floats)
        self.inputs[name] = {"shape": [self.extents[one] for one in subscripts], "dtype": dtype}
        return f"{name}[{', '.join(subscripts)}]"

    def operand(self, subscripts):
        if self.dtype == "int8":
            return f"int32({self.read(subscripts, 'int8')})"
        if self.draw.chance(0.8):
            return self.read(subscripts, self.dtype)
        scale = self.read([self.draw.choice(subscripts)], self.dtype)
        return f"{self.dtype}({self.dtype}({self.read(subscripts, 'int8')}) * {scale})"

    def product(self, left, group):
        right = self.operand([*group, *self.draw.sample("jk", 2)])
        return f"float32(sum({left} * {right} for k in range({self.extents['k']})))"

    def step(self, value, left, group):
        forms = [
            lambda: f"max({value}, 0)",
            lambda: f"({value} * 0.03)",
            lambda: f"tanh({value} * 0.01)",
            lambda: f"({value} + {self.read([*group, 'j'])})",
            lambda: f"({value} * {self.read([self.draw.choice('ij')])})",
            lambda: f"({value} + {self.read(['i', 'j'])})",
            lambda: f"({value} - {self.product(left, group)})",
            lambda: f"({value} if j <= i else 1)",
        ]
        return self.draw.choice(forms)()
