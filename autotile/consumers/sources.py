"""The parts that generated C++ and Python have in common."""

from collections.abc import Callable, Iterable, Sequence

from autotile.consumers.consumer import Choice, Section

CAVEAT = """\
Times are those of autotile's own kernel with the same tiles. Another compiler's temporaries can
still overflow a memory; to leave them room, tune for a target with a smaller one."""


def header(
    about: str,
    sections: Iterable[Section],
    body: Callable[[Section], Iterable[str]],
    start: str = "",
) -> str:
    """A C++ header with a namespace for each section."""
    lines = [*commented("//", f"{about}\n\n{CAVEAT}".splitlines()), ""]
    lines += [
        "#pragma once",
        "",
        "#include <cstdint>",
        "",
        *[start] * bool(start),
        "namespace autotile {",
    ]
    for section in sections:
        lines += ["", *commented("//", section.remarks)]
        lines += [f"namespace {section.identifier}_tiling {{", *body(section), "}"]
    return "\n".join([*lines, "", "}  // namespace autotile", ""])


def constants(choice: Choice) -> list[str]:
    return [
        f"constexpr uint{32 if value < 2**32 else 64}_t {name} = {value};"
        for name, value in choice.fields.items()
    ]


def module(about: str, sections: Iterable[Section], config: str, start: str = "") -> str:
    """A Python module with a list for each section. `config` has `{}` where a dict goes."""
    lines = [f'"""{about}\n\n{CAVEAT}\n"""', *["", start] * bool(start)]
    for section in sections:
        lines += ["", *commented("#", section.remarks), f"{section.identifier}_configs = ["]
        lines += [f"    {config.format(_dict(one))},  # {one.time}" for one in section.choices]
        lines += ["]"]
    return "\n".join([*lines, ""])


def commented(mark: str, lines: Sequence[str]) -> list[str]:
    return [f"{mark} {line}".rstrip() for line in lines]


def _dict(choice: Choice) -> str:
    return "{" + ", ".join(f'"{name}": {value}' for name, value in choice.fields.items()) + "}"
