"""The parts that generated C++ and Python have in common."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from autotile.base.integers import Int, Op
from autotile.base.ranges import Ranges
from autotile.search.consumers.consumer import ExportedConfig, Fields, Section
from autotile.search.consumers.geometry import SIZES

CAVEAT = """\
Times are those of autotile's own kernel with the same tiles. Another compiler's temporaries can
still overflow a memory; to leave them room in UB, tune and export with --bytes-per-element."""


_CPP, _PYTHON = {"//": "/", "min": "std::min<int64_t>"}, dict[str, str]()


def header(
    about: str,
    sections: Sequence[Section],
    extras: Callable[[Section], Iterable[str]] = lambda section: (),
    start: str = "",
) -> str:
    """A C++ header with a namespace for each section: its fields, and then its `extras`."""
    lines = [*_commented("//", f"{about}\n\n{CAVEAT}".splitlines()), "", "#pragma once", ""]
    lines += ["#include <algorithm>"] * any(section.dispatch for section in sections)
    lines += ["#include <cstdint>", "", *([start] if start else []), "namespace autotile {"]
    for section in sections:
        fields = _cpp_dispatch(section) if section.dispatch else _constants(section.choices[0])
        lines += ["", *_commented("//", section.remarks)]
        lines += [f"namespace {section.identifier}_tiling {{", *fields, *extras(section), "}"]
    return "\n".join([*lines, "", "}  // namespace autotile", ""])


def module(
    about: str, sections: Iterable[Section], config: str, start: str = "", caveat: str = CAVEAT
) -> str:
    """A Python module with a list for each section. `config` has `{}` where a dict goes."""
    lines = [f'"""{about}\n\n{caveat}\n"""', *(["", start] if start else [])]
    for section in sections:
        lines += ["", *_commented("#", section.remarks)]
        lines += _python_dispatch(section, config) if section.dispatch else _list(section, config)
    return "\n".join([*lines, ""])


def cpp_test(sizes: Ranges) -> str:
    pairs = zip(SIZES, sizes, strict=False)
    return " && ".join(f"{var} >= {size.least} && {var} <= {size.most}" for var, size in pairs)


def _constants(choice: ExportedConfig) -> Iterator[str]:
    for name, value in choice.fields.items():
        assert isinstance(value, int)
        kind = f"{'uint' if value >= 0 else 'int'}{32 if value < 2**32 else 64}_t"
        yield f"constexpr {kind} {name} = {value};"


def _cpp_dispatch(section: Section) -> Iterator[str]:
    names = [n for n in section.choices[0].fields if all(n in c.fields for c in section.choices)]
    yield from ("struct Tiling {", *(f"  int64_t {name};" for name in names), "};")
    yield "// All 0 for a size outside the range."
    yield from (f"constexpr Tiling at({section.arguments('int64_t')}) {{", "  Tiling t{};")
    for sizes, choice in section.dispatch:
        yield f"  if ({cpp_test(sizes)}) {{  // {choice.remark}"
        known: dict[Int, str] = {}
        for name in names:
            yield f"    t.{name} = {_expression(choice.fields[name], _CPP, known)};"
            known.setdefault(choice.fields[name], f"t.{name}")
        yield "  }"
    yield from ("  return t;", "}")


def _list(section: Section, config: str) -> Iterator[str]:
    yield f"{section.identifier}_configs = ["
    for choice in section.choices:
        yield f"    {config.format(_dict(choice.fields))},  # {choice.remark}"
    yield "]"


def _python_dispatch(section: Section, config: str) -> Iterator[str]:
    yield f"def {section.identifier}_configs({section.arguments()}):"
    for sizes, piece in groupby(section.dispatch, key=lambda pair: pair[0]):
        choice, *smaller = (choice for _, choice in piece)
        tests = (f"{s.least} <= {var} <= {s.most}" for var, s in zip(SIZES, sizes, strict=False))
        yield f"    if {' and '.join(tests)}:  # {choice.remark}"
        if choice.divisibility:
            length, multiple = choice.divisibility
            rows = _expression(length, _PYTHON, {})
            yield f"        if {_expression(length % multiple, _PYTHON, {})}:"
            advice = f"pad the {{{rows}}} rows to a multiple of {multiple}"
            yield f'            raise ValueError(f"{advice}")'
        yield from ("        return [", f"            {config.format(_dict(choice.fields))},")
        yield from (f"            {config.format(_dict(x.fields))},  # {x.remark}" for x in smaller)
        yield "        ]"
    ends = zip(section.dispatch[0][0], section.dispatch[-1][0], strict=True)
    tuned = " by ".join(f"{first.least} to {last.most}" for first, last in ends)
    yield f'    raise ValueError(f"tuned for sizes from {tuned}, not {{{section.arguments()}}}")'
    yield ""


def _dict(fields: Fields) -> str:
    items = (f'"{name}": {_expression(value, _PYTHON, {})}' for name, value in fields.items())
    return "{" + ", ".join(items) + "}"


def _expression(
    value: Int, spelling: Mapping[str, str], known: Mapping[Int, str], nested: bool = False
) -> str:
    """`known` has names for expressions that were worked out before."""
    if not isinstance(value, Op):
        return str(value)
    if value in known:
        return known[value]
    op, is_call = spelling.get(value.op, value.op), value.op.isalpha()
    left, right = (_expression(x, spelling, known, not is_call) for x in (value.left, value.right))
    if is_call:
        return f"{op}({left}, {right})"
    return f"({left} {op} {right})" if nested else f"{left} {op} {right}"


def _commented(mark: str, lines: Sequence[str]) -> list[str]:
    return [f"{mark} {line}".rstrip() for line in lines]
