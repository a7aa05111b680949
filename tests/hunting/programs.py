"""Random lines of `compute`: a whole program, or further work before or after one."""

import math
import re

EXTENTS = (1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 31, 32, 33, 64, 67, 100, 129, 257, 1000)
INTEGERS = ("int32", "int8", "uint8")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class Program:
    """A few lines of `compute` over one set of indices. Inputs are made to fit their reads."""

    def __init__(self, draw):
        self.draw = draw
        shape = draw.shape(draw.choice([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 6]))
        self.extents = dict(zip("ijklmn", shape, strict=False))
        self.inputs, self.outputs, self.lines = {}, {}, []
        self.plainness = 0
        """The chance that a read takes all the indices at hand, as they are."""
        self.known = []
        """Tensors whose subscripts are plain indices, as (name, indices, is_float)."""

    def keys(self):
        draw, count = self.draw, self.draw.choice([1, 1, 1, 2, 2, 3])
        if draw.chance(0.15):
            self.layer()
            count = draw.choice([0, 0, 1])
        for n in range(count):
            self.line(f"y{n}", is_result=n == count - 1 or draw.chance(0.5))
        if draw.chance(0.15):
            self.reshaped(*self.known[-1])
        if draw.chance(0.12) and self.known[-1][1]:
            self.scattered(*self.known[-1])
        return self.document()

    def around(self, keys):
        """Another program, with one of its inputs computed, or its result worked on, or both."""
        draw = self.draw
        self.inputs, self.outputs = dict(keys["inputs"]), dict(keys["outputs"])
        is_before, is_after = draw.choice([(True, False), (False, True), (True, True)])
        if is_before:
            taken = [output.get("overwrites") for output in self.outputs.values()]
            self.in_place_of(draw.choice([name for name in self.inputs if name not in taken]))
        self.lines.append(keys["compute"])
        if is_after:
            name, spec = next(iter(self.outputs.items()))
            if draw.chance(0.8):
                del self.outputs[name]
            self.after(name, spec)
        return self.document()

    def in_place_of(self, name):
        draw, spec = self.draw, self.inputs[name]
        axes, is_float = self.over(spec["shape"]), spec["dtype"] in draw.floats
        source = self.new_input(spec["shape"], spec["dtype"])
        self.inputs[source] = self.inputs.pop(name)
        self.known = [] if spec["dtype"] == "bool" else [(source, axes, is_float)]
        value = self.value(axes, is_float, draw.choice([1, 1, 2]))
        if "values" in spec:  # lengths and ends stay near those that were meant
            value = f"{element(source, axes)} + ({value} & 3)"
        bounded = [f"{axis} < {self.extents[axis]}" for axis in axes]
        self.lines.append(f"{element(name, bounded)} = {spec['dtype']}({value})")

    def after(self, name, spec):
        draw = self.draw
        axes, is_float = self.over(spec["shape"]), spec["dtype"] in draw.floats
        self.known = [(name, axes, is_float)]
        ending = draw.choice([self.reshaped, self.scattered, *[self.worked_on] * 4])
        ending(name, axes, is_float)

    def worked_on(self, source, axes, is_float):
        """A result from every element: elementwise work, a reduction, a scan or a product."""
        draw, value, along = self.draw, element(source, axes), self.draw.choice([*axes, axes[-1]])
        rest, extent = [axis for axis in axes if axis != along], self.extents[along]
        over = f"for {along} in range({extent})"
        earlier = element(source, ["t" if axis == along else axis for axis in axes])
        dtype = self.dtype(is_float)
        match draw.randrange(7):
            case 0:
                axes, value = rest, f"{draw.choice(['sum', 'max'])}({value} {over})"
            case 1:
                axes, value, dtype = rest, f"argmax({value} {over})", "int32"
            case 2:
                value = f"sum({earlier} for t in range({extent}) if t <= {along})"
            case 3 if is_float:
                axes = [*rest, "n"]
                value = f"sum(float16({value}) * {self.read_input([along, 'n'], 'float16')} {over})"
            case 4 if is_float:
                value = f"{value} * rsqrt(sum({element(source, axes)} ** 2 {over}) + 1)"
            case _:
                value = f"{value} {draw.choice('+*')} {self.value(axes, is_float, 1)}"
        self.outputs["u"] = {"shape": [self.extents[axis] for axis in axes], "dtype": dtype}
        self.lines.append(f"{element('u', axes)} = {value}")

    def over(self, shape):
        """The axes of a tensor. One more is left for reductions."""
        self.extents = dict(zip("ijlmc", shape, strict=False))
        axes, self.plainness = list(self.extents), 0.5
        self.extents["n"] = self.draw.choice([3, 16, 33])
        return axes

    def document(self):
        if not self.inputs:
            self.new_input([], "float16")
        compute = ""
        for line in reversed("\n".join(self.lines).splitlines()):
            name = line.partition("[")[0]
            if name in self.outputs or re.search(rf"\b{name}\[", compute):
                compute = f"{line}\n{compute}"
        return {"op": "random", "inputs": self.inputs, "outputs": self.outputs, "compute": compute}

    def line(self, name, is_result):
        draw = self.draw
        axes, is_float = self.some_of(list(self.extents), 0.7), draw.chance(0.75)
        shape = [self.extents[axis] for axis in axes]
        body = self.value(axes, is_float, draw.choice([0, 1, 1, 2, 2, 3]))
        if axes and draw.chance(0.15):
            axis = draw.choice(axes)
            cut = self.extents[axis] // draw.choice([2, 2, 3, 4])
            test = draw.choice([f"{axis} < {cut}", f"{axis} >= {cut}", f"{axis} % 2 == 0"])
            body = f"{body} if {test} else {self.value(axes, is_float, draw.randrange(2))}"
        if is_result:
            dtype = draw.choice(draw.floats if is_float else INTEGERS)
            self.outputs[name] = {"shape": shape, "dtype": dtype}
            taken = [output.get("overwrites") for output in self.outputs.values()]
            alike = [x for x, spec in self.inputs.items() if spec == self.outputs[name]]
            if alike and alike[0] not in taken and draw.chance(0.7):
                self.outputs[name]["overwrites"] = alike[0]
        bounded = [f"{axis} < {self.extents[axis]}" for axis in axes]
        self.lines.append(f"{element(name, axes if is_result else bounded)} = {body}")
        self.known.append((name, axes, is_float))

    def layer(self):
        """A product of matrices, and elementwise work on it."""
        draw = self.draw
        is_float, scale = draw.chance(0.85), 33 if draw.huge else 1
        self.extents = {axis: draw.choice(EXTENTS[8:-2]) * scale for axis in "ijk"}
        self.extents |= {"l": draw.choice([2, 3])} if draw.chance(0.3) else {}
        axes = [axis for axis in "lij" if axis in self.extents]
        self.plainness = 0.85
        product = self.product(axes, ["k"], is_float, 0)
        value = f"sum({product} for k in range({self.extents['k']}))"
        for _ in range(draw.randint(1, 3)):
            other = self.value(draw.choice([axes, axes, ["j"]]), is_float, draw.randrange(2))
            value = draw.choice(
                [f"({value} {draw.choice('+-*')} {other})", f"max({value}, {other})"]
            )
        dtype, shape = self.dtype(is_float), [self.extents[axis] for axis in axes]
        self.outputs["w"] = {"shape": shape, "dtype": dtype}
        self.lines.append(f"{element('w', axes)} = {value}")
        self.known.append(("w", axes, is_float))

    def reshaped(self, source, axes, is_float):
        """A further result: the same elements in another shape, or a condition on them."""
        draw, extents = self.draw, [self.extents[axis] for axis in axes]
        factors = draw.sample(extents, len(extents))
        cut = draw.randint(0, len(factors))
        shape = [math.prod(factors[:cut]), math.prod(factors[cut:])]
        flat = f"(row * {shape[1]} + column)"
        subscripts = [
            f"{flat} // {math.prod(extents[n + 1 :])} % {extent}"
            for n, extent in enumerate(extents)
        ]
        value, dtype = element(source, subscripts), self.dtype(is_float)
        if draw.chance(0.2):
            value, dtype = f"{value} > 0", "bool"
        self.outputs["flat"] = {"shape": shape, "dtype": dtype}
        self.lines.append(f"flat[row, column] = {value}")

    def scattered(self, source, axes, is_float):
        """A further result: the same elements, at places that a new input gives along one axis."""
        draw, shape = self.draw, [self.extents[axis] for axis in axes]
        moved, place = draw.randrange(len(axes)), list(axes)
        table = [axis for axis in axes if axis == axes[moved] or draw.chance(0.2)]
        slots = self.new_input([self.extents[a] for a in table], draw.choice(["int32", "int64"]))
        place[moved] = element(slots, table) + draw.choice(["", "", " - 1", " // 2"])
        shape[moved] = draw.choice([1, shape[moved], shape[moved] + 9])
        self.outputs["put"] = {"overwrites": self.new_input(shape, self.dtype(is_float))}
        self.lines.append(f"{element('put', place)} = {element(source, axes)}")

    def some_of(self, axes, share):
        chosen = [axis for axis in axes if self.draw.chance(share)]
        return self.draw.sample(chosen, len(chosen)) if self.draw.chance(0.25) else chosen

    def dtype(self, is_float):
        integers = [*INTEGERS, *INTEGERS, *["int64"] * (not self.plainness)]
        return self.draw.choice(self.draw.floats if is_float else integers)

    def new_input(self, shape, dtype):
        name = f"x{max((int(x[1:]) + 1 for x in self.inputs if x[0] == 'x'), default=0)}"
        self.inputs[name] = {"shape": shape, "dtype": dtype}
        return name

    def value(self, axes, is_float, depth):
        draw = self.draw
        if not depth:
            return self.read(axes, is_float)

        def operand():
            return self.value(axes, is_float, draw.randrange(depth))

        def constant():
            return draw.choice(["0", "1", "2", "-3", "0.3" if is_float else "300"])

        taken = {axis[0] for axis in axes}  # a scan's own index stands in for the one it follows
        free = [axis for axis in self.extents if axis[0] not in taken and len(axis) == 1]
        if axes and draw.chance(0.08):
            return self.scan(axes, is_float, depth - 1)
        if free and draw.chance(0.08):
            axis = draw.choice(free)
            body = self.value([*axes, axis], draw.chance(0.7), depth - 1)
            op = draw.choice(["argmax", "argmin"])
            return f"{'float32' * is_float}({op}({body} for {axis} in range({self.extents[axis]})))"
        if free and draw.chance(0.55):
            over = draw.sample(free, draw.randint(1, min(len(free), 3)))
            clauses = " ".join(f"for {axis} in range({self.extents[axis]})" for axis in over)
            if len(axes) > 1 and draw.chance(0.3):
                return f"sum({self.product(axes, over, is_float, depth - 1)} {clauses})"
            body = self.value([*axes, *over], is_float, depth - 1)
            if draw.chance(0.15):
                return f"sum({body} {clauses} if {self.condition([*axes, *over], 0)})"
            return f"{draw.choice(['sum', 'sum', 'max', 'min'])}({body} {clauses})"
        second = draw.choice([operand, operand, constant])
        forms = [
            lambda: f"({operand()} {draw.choice('+-*')} {second()})",
            lambda: f"({second()} {draw.choice('+-*')} {operand()})",
            lambda: f"{draw.choice(['max', 'min'])}({operand()}, {second()})",
            lambda: f"{draw.choice(['abs', '-'])}({operand()})",
            lambda: f"({operand()} if {self.condition(axes, depth - 1)} else {second()})",
            lambda: f"{self.dtype(is_float)}({self.value(axes, draw.chance(0.5), depth - 1)})",
            lambda: f"{self.dtype(is_float)}({self.condition(axes, depth - 1)})",
        ]
        if axes:
            forms.append(lambda: f"({operand()} + {self.position(axes, is_float)})")
        if is_float:
            forms += [
                lambda: f"{draw.choice(['tanh', 'sigmoid', 'erf'])}({operand()})",
                lambda: f"{draw.choice(['sqrt', 'rsqrt', 'log'])}(abs({operand()}) + 2)",
                lambda: f"({operand()} / (exp(min({operand()}, 3)) + 1))",
                lambda: f"({operand()}) ** {draw.choice([2, 3])}",
                lambda: f"{draw.choice(['floor', 'ceil', 'round'])}({operand()})",
                lambda: f"{draw.choice(['sin', 'cos'])}(min(max({operand()}, -1000), 1000))",
                lambda: f"({second()}) ** min(max({operand()}, -2), 2)",
            ]
        else:
            forms += [
                lambda: f"({operand()} {draw.choice('&|^')} {second()})",
                lambda: f"({second()} {draw.choice(['<<', '>>'])} ({operand()} & 7))",
                lambda: f"(~{operand()} {draw.choice(['<<', '>>'])} {draw.choice([1, 4, 20])})",
            ]
        return draw.choice(forms)()

    def scan(self, axes, is_float, depth):
        """A reduction over a prefix or a suffix that moves with one of `axes`."""
        draw, along = self.draw, self.draw.choice(axes)
        axis, last = f"{along}p", self.extents[along] - 1
        extent, outer = max(last + draw.choice([1, 1, 1, 0, 5]), 1), self.extents
        self.extents, known = outer | {axis: extent}, list(self.known)
        term = self.value([axis if one == along else one for one in axes], is_float, depth)
        self.extents, self.known = outer, known
        edge = draw.choice([along] * 4 + [f"{along} + 2", f"{along} - 3", f"{last} - {along}"])
        test, op = (
            f"{axis} {draw.choice(COMPARISONS[:4])} {edge}",
            draw.choice(["sum", "sum", "max"]),
        )
        if op == "sum" and draw.chance(0.3):
            return f"sum({term} if {test} else 0 for {axis} in range({extent}))"
        return f"{op}({term} for {axis} in range({extent}) if {test})"

    def product(self, axes, over, is_float, depth):
        """Each factor has an axis that the other lacks, as the cube needs."""
        draw = self.draw
        dtype = draw.choice([*draw.floats, "float16"]) if is_float else "int8"
        factors = []
        for lacking in draw.sample(axes, 2):
            own = [axis for axis in (*axes, *over) if axis != lacking]
            if depth and draw.chance(0.3):
                factors.append(f"{dtype}({self.value(own, is_float, depth - 1)})")
            else:
                factors.append(self.read_input(own, dtype))
        return " * ".join(factor if is_float else f"int32({factor})" for factor in factors)

    def position(self, axes, is_float):
        index = self.index(axes)[0]
        return f"float32({index})" if is_float else f"({index})"

    def condition(self, axes, depth):
        draw = self.draw
        comparison = draw.choice(COMPARISONS)
        if draw.chance(0.2):
            left, right = self.condition(axes, 0), self.condition(axes, depth)
            return f"({left} {draw.choice(['and', 'or', 'and not'])} {right})"
        if axes and draw.chance(0.55):
            index, last = self.index(axes)
            other = draw.choice(axes) if draw.chance(0.3) else draw.randint(0, last)
            return f"({index} {comparison} {other})"
        if draw.chance(0.2):
            return self.read_input(axes, draw.choice(["bool", draw.dtype()]))
        is_float = draw.chance(0.6)
        other = self.read(axes, is_float) if draw.chance(0.5) else draw.choice([0, 1, 100])
        return f"({self.value(axes, is_float, depth)} {comparison} {other})"

    def index(self, axes, axis=None):
        """An index that is never negative, and its largest value."""
        draw = self.draw
        axis, other = axis or draw.choice(axes), draw.choice(axes)
        last, n, shift = self.extents[axis] - 1, draw.choice([2, 2, 3, 4, 16]), draw.randint(1, 9)
        both = self.extents[other] - 1
        return draw.choice(
            [
                (axis, last),
                (f"{axis} + {shift}", last + shift),
                (f"{last} - {axis}", last),
                (f"{n} * {axis} + {shift % n}", n * last + shift % n),
                (f"{axis} // {n}", last // n),
                (f"{axis} % {n}", n - 1),
                (f"({axis} + {shift}) // {n}", (last + shift) // n),
                (f"({axis} + {shift}) % {last + 1}", last),
                (f"{axis} + {other}", last + both),
                (f"{n} * {axis} + {both} - {other}", n * last + both),
            ]
        )

    def read(self, axes, is_float):
        draw = self.draw
        usable = [k for k in self.known if k[2] == is_float and set(k[1]) <= set(axes)]
        if not usable or draw.chance(0.4):
            return self.read_input(axes, self.dtype(is_float))
        name, own, _ = draw.choice(usable)

        def moved(axis):
            extent = self.extents[axis]
            return draw.choice([f"{extent - 1} - {axis}", f"{axis} // 2", f"{extent // 2}"])

        return element(name, [moved(axis) if draw.chance(0.15) else axis for axis in own])

    def read_input(self, axes, dtype):
        draw, own = self.draw, self.some_of(axes, 0.85)
        subscripts, shape, guards = [], [], []
        unusual = draw.choice([0, 0.3, 0.6])
        if draw.chance(self.plainness):
            own, unusual = axes, 0
        for axis in own:
            subscript, extent = axis, self.extents[axis]
            if draw.chance(unusual):
                subscript, last = self.index(axes, axis)
                extent = last + draw.choice([1, 1, 1, 2, 20])
                if draw.chance(0.3):
                    subscript = f"{subscript} - {draw.randint(0, 4)}"
                    extent = max(extent - draw.randint(0, 8), 1)
                    guards.append(f"0 <= {subscript} < {extent}")
                elif draw.chance(0.15):
                    table = self.some_of(axes, 0.5)
                    name = self.new_input(
                        [self.extents[a] for a in table], draw.choice(["int32", "int32", "int64"])
                    )
                    subscript = element(name, table) + draw.choice(["", "", " + 1", " % 3"])
            subscripts.append(subscript)
            shape.append(extent)
        if math.prod(shape) > (2**44 if draw.huge else 2_000_000):
            return self.read_input(axes, dtype)
        name = self.new_input(shape, dtype)
        if subscripts == own and dtype != "bool":
            self.known.append((name, own, dtype in draw.floats))
        value = element(name, subscripts)
        if guards:
            return f"({value} if {' and '.join(guards)} else {draw.choice([0, 0, 1, 7])})"
        return value


def element(name, subscripts):
    return f"{name}[{', '.join(subscripts) or '()'}]"
