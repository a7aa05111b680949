"""Translates one function of LLVM IR to Python.

Integers and addresses are Python's integers, always in their signed range; an `i1` is a truth
value. Floats are NumPy's scalars. Each function takes the `Machine` as `m` and the top of its stack
as `sp`, and finds the others in `functions`.
"""

import re
import struct
from collections.abc import Iterable, Iterator

from autotile.errors import InputError
from autotile.triton.library.flow import ControlFlow
from autotile.triton.library.llvm import LlvmFunction, Typed, Types, split

_FLAGS = re.compile(r"\b(?:nsw|nuw|nusw|exact|inbounds|volatile|disjoint|nneg|samesign|tail) ")
_CALL = re.compile(r"[^@]*@([\w.$]+)\((.*)\)")
_WORDS = {"true": "True", "false": "False", "null": "0", "undef": "0", "poison": "0"}
_FLOATS = ("half", "bfloat", "float")
_DEEPEST = 20
"""Of nested branches: Python allows 100 levels of indentation."""
_FRAME_ALIGNMENT = 32

# {0} and {1} are the operands, {u0} and {u1} the same as unsigned numbers, and {bits} their width.
_CLOSED = {
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "ashr": "{0} >> {1} % {bits}",
    "srem": "remainder({0}, {1})",
    "fadd": "{0} + {1}",
    "fsub": "{0} - {1}",
    "fmul": "{0} * {1}",
    "fdiv": "{0} / {1}",
    "fneg": "-{0}",
    "icmp eq": "{0} == {1}",
    "icmp ne": "{0} != {1}",
    "fcmp oeq": "bool({0} == {1})",
    "fcmp une": "bool({0} != {1})",
}
_OPPOSITES = {"lt": ("<", ">="), "le": ("<=", ">"), "gt": (">", "<="), "ge": (">=", "<")}
for _name, (_holds, _fails) in _OPPOSITES.items():
    _CLOSED[f"icmp s{_name}"] = f"{{0}} {_holds} {{1}}"
    _CLOSED[f"icmp u{_name}"] = f"{{u0}} {_holds} {{u1}}"
    _CLOSED[f"fcmp o{_name}"] = f"bool({{0}} {_holds} {{1}})"
    _CLOSED[f"fcmp u{_name}"] = f"not {{0}} {_fails} {{1}}"
_WRAPPING = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "shl": "{0} << {1} % {bits}",
    "lshr": "{u0} >> {1} % {bits}",
    "sdiv": "{0} // {1} if {0} >= 0 < {1} else quotient({0}, {1})",
    "udiv": "quotient({u0}, {u1})",
    "urem": "remainder({u0}, {u1})",
}


def translate(text: str, types: Types) -> str:
    """A module that defines `function`, and its `parameters`."""
    return _Translation(LlvmFunction.parse(text), types).source()


class _Translation:
    def __init__(self, function: LlvmFunction, types: Types) -> None:
        self._function, self._types, self._flow = function, types, ControlFlow(function.blocks)
        self._names: dict[str, str] = {}
        self._aliases: dict[str, tuple[str, int]] = {}
        """Values that need no statement: each is another, plus a constant."""
        self._views: dict[str, None] = {}
        self._frame = 0
        self._inlined: set[str] = set()
        self._statements = {
            label: [line for one in function.blocks[label][:-1] for line in self._instruction(one)]
            for label in self._flow.order
        }

    def source(self) -> str:
        parameters = self._function.parameters
        names = "".join(f", {self._value(parameter)}" for parameter in parameters)
        body = [
            *(f"{view}s = m.stack[{view!r}]" for view in self._views),
            f"top = sp + {self._frame + -self._frame % _FRAME_ALIGNMENT}",
            *self._block(self._flow.order[0], 0),
            *self._region(None),
        ]
        listed = f"parameters = {tuple(map(tuple, parameters))!r}"
        return "\n".join((listed, f"def function(m, sp{names}):", *_indented(body)))

    def _region(self, loop: str | None) -> Iterator[str]:
        flow = self._flow
        for label in flow.order[1:]:
            if flow.loop_of[label] != loop or label in self._inlined:
                continue
            if label in flow.headers:
                yield f"while at == {flow.numbers[label]}:"
                yield from _indented(("m.take_trip()", *self._block(label, 0)))
                yield from _indented(self._region(label))
            else:
                yield f"if at == {flow.numbers[label]}:"
                yield from _indented(self._block(label, 0))

    def _block(self, label: str, depth: int) -> Iterator[str]:
        yield from self._statements[label]
        last = self._function.blocks[label][-1]
        opcode, _, rest = last.partition(" ")
        targets = re.findall(r"label (%[\w.$-]+)", rest)
        if opcode == "ret":
            yield "return" if rest == "void" else f"return {self._value(Typed.parse(rest))}"
        elif opcode == "unreachable":
            yield "m.trap()"
        elif opcode not in ("br", "switch"):
            raise InputError(f"the library's `{last}` is not modelled")
        elif rest.startswith("label"):
            yield from self._jump(label, targets[0], depth)
        else:
            tested = self._value(Typed.parse(rest.partition(",")[0]))
            if opcode == "br":
                tests = [f"if {tested}:"]
            else:
                cases = enumerate(re.findall(r"i\d+ (\S+), label", rest)[1:])
                tests = [f"{'elif' if later else 'if'} {tested} == {n}:" for later, n in cases]
                targets.append(targets.pop(0))
            for test, target in zip((*tests, "else:"), targets, strict=True):
                yield test
                yield from _indented(self._jump(label, target, depth + 1))

    def _jump(self, source: str, target: str, depth: int) -> Iterator[str]:
        incoming = {}
        for line in self._function.blocks[target]:
            if phi := re.match(rf"(\S+) = phi (\S+) .*\[ (\S+), {re.escape(source)} \]", line):
                incoming[self._name(phi[1])] = self._value(Typed(phi[2], phi[3]))
        if incoming:
            yield f"{', '.join(incoming)} = {', '.join(incoming.values())}"
        if depth < _DEEPEST and self._flow.may_inline(target):
            self._inlined.add(target)
            yield from self._block(target, depth)
        else:
            yield f"at = {self._flow.numbers[target]}"

    def _instruction(self, line: str) -> list[str]:
        result, _, text = _FLAGS.sub("", line).rpartition(" = ")
        opcode, _, rest = text.partition(" ")
        if opcode in ("icmp", "fcmp"):
            relation, _, rest = rest.partition(" ")
            opcode = f"{opcode} {relation}"
        name, parts = self._name(result), split(rest)
        match opcode:
            case "phi":
                return []
            case "alloca":
                self._frame += -self._frame % int(parts[1].removeprefix("align "))
                self._aliases[result] = "sp", self._frame
                self._frame += self._types[parts[0]].size
                return []
            case "getelementptr":
                return self._address(result, parts[0], *map(Typed.parse, parts[1:]))
            case "load":
                return [f"{name} = {self._access(parts[0], Typed.parse(parts[1]))}"]
            case "store":
                value = Typed.parse(parts[0])
                return [self._access(value.type, Typed.parse(parts[1]), self._value(value))]
            case "select":
                test, first, second = (self._value(Typed.parse(part)) for part in parts)
                return [f"{name} = {first} if {test} else {second}"]
            case "call" if call := _CALL.match(rest):
                if call[1].startswith("llvm.lifetime."):
                    return []
                given = "".join(f", {self._value(Typed.parse(part))}" for part in split(call[2]))
                return [f"{name} = functions[{call[1]!r}](m, top{given})"]
        if opcode in _CLOSED or opcode in _WRAPPING:
            return self._arithmetic(name, opcode, parts)
        operand, is_cast, to = rest.partition(" to ")
        if is_cast and (cast := self._cast(result, opcode, Typed.parse(operand), to)) is not None:
            return cast
        raise InputError(f"the library's `{line}` is not modelled")

    def _arithmetic(self, name: str, opcode: str, parts: list[str]) -> list[str]:
        kind = parts[0].split()[0]
        values = [self._value(Typed(kind, part.split()[-1])) for part in parts]
        bits = 8 * self._types[kind].size
        unsigned = {f"u{n}": f"({value} & {(1 << bits) - 1})" for n, value in enumerate(values)}
        formula = (_CLOSED.get(opcode) or _WRAPPING[opcode]).format(*values, bits=bits, **unsigned)
        return _wrapped(name, formula, bits) if opcode in _WRAPPING else [f"{name} = {formula}"]

    def _cast(self, result: str, opcode: str, operand: Typed, to: str) -> list[str] | None:
        name, value, is_truth = self._name(result), self._value(operand), operand.type == "i1"
        match opcode:
            case "zext" if is_truth:
                return [f"{name} = 1 if {value} else 0"]
            case "sext" if is_truth:
                return [f"{name} = -1 if {value} else 0"]
            case "sext" | "ptrtoint" | "inttoptr" | "addrspacecast":
                self._aliases[result] = self._sum(operand)
                return []
            case "zext":
                return [f"{name} = {value} & {(1 << int(operand.type[1:])) - 1}"]
            case "trunc":
                return (
                    [f"{name} = {value} & 1"] if to == "i1" else _wrapped(name, value, int(to[1:]))
                )
            case "fpext" | "fptrunc" | "sitofp":
                return [f"{name} = convert({value}, {to!r})"]
            case "fptosi":
                return [f"{name} = truncate({value}, {to!r})"]
            case "bitcast":
                return [f"{name} = reinterpret({value}, {operand.type!r}, {to!r})"]
        return None

    def _address(self, result: str, pointee: str, base: Typed, *indices: Typed) -> list[str]:
        start, constant = self._sum(base)
        terms, container = [start], f"[0 x {pointee}]"
        for index in indices:
            members, is_array = self._types[container].members, container.startswith("[")
            offset, container = members[0 if is_array else int(index.value)]
            constant += offset
            if is_array and index.value.startswith("%"):
                terms.append(f"{self._value(index)} * {self._types[container].size}")
            elif is_array:
                constant += int(self._value(index)) * self._types[container].size
        if len(terms) == 1:
            self._aliases[result] = start, constant
            return []
        self._aliases[result] = self._name(result), constant
        return [f"{self._name(result)} = {' + '.join(terms)}"]

    def _access(self, kind: str, pointer: Typed, stored: str | None = None) -> str:
        kind, address = "i64" if kind.startswith("ptr") else kind, self._value(pointer)
        if pointer.type != "ptr":
            where = f"{pointer.type.removeprefix('ptr')}, {kind!r}, {address}"
            return f"m.store({where}, {stored})" if stored else f"m.load({where})"
        self._views[kind] = None
        cell = f"{kind}s[{address} >> {self._types[kind].size.bit_length() - 1}]"
        return f"{cell} = {stored}" if stored else cell

    def _name(self, register: str) -> str:
        return self._names.setdefault(register, f"v{len(self._names)}")

    def _value(self, operand: Typed) -> str:
        start, constant = self._sum(operand)
        return f"({start} + {constant})" if constant else start

    def _sum(self, operand: Typed) -> tuple[str, int]:
        kind, text = operand
        if text.startswith("%"):
            return self._aliases.get(text, (self._name(text), 0))
        if kind in _FLOATS:
            return _float(kind, _WORDS.get(text, text)), 0
        # The only globals are the strings that debugging prints.
        return "0" if text.startswith("@") else _WORDS.get(text, text), 0


def _float(kind: str, text: str) -> str:
    if text.startswith(("0xH", "0xR")):
        return f"reinterpret({int(text[3:], 16)}, 'i16', {kind!r})"
    if text.startswith("0x"):  # the bits of a double
        text = repr(struct.unpack(">d", int(text, 16).to_bytes(8))[0])
    return f"convert(float({text!r}), {kind!r})"


def _wrapped(name: str, formula: str, bits: int) -> list[str]:
    half = 1 << (bits - 1)
    outside = f"if not {-half} <= {name} < {half}"
    return [f"{name} = {formula}", f"{outside}: {name} = ({name} + {half}) % {2 * half} - {half}"]


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (" " + line for line in lines)
