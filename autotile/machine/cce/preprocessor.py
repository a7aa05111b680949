"""As much of the C preprocessor as kernels use. Every line keeps its number."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from autotile.machine.cce.findings import SourceError, Warnings

_COMMENT_OR_STRING = re.compile(r'//(?:\\\n|.)*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"')
_DIRECTIVE = re.compile(r"^[^\S\n]*#[^\S\n]*(\w*)((?:\\\n|.)*)", re.MULTILINE)
_DEFINITION = re.compile(r"([A-Za-z_]\w*)(?:\(([\w\s,]*)\)|(?!\())([^#]*)")
_TEST = re.compile(r"(!?)\s*(?:defined\s*\(?\s*(\w+)\s*\)?|(\w+))")
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_OPENING = re.compile(r"\s*\(")
_PUNCTUATION = re.compile(r"[(),]")
_LONGEST_EXPANSION = 1 << 20


class Preprocessed(NamedTuple):
    code: str
    comments: dict[int, str]
    """The `//` comment of each line that has one."""


class _Macro(NamedTuple):
    parameters: tuple[str, ...] | None
    body: str


def preprocess(source: str, warnings: Warnings, defined: Iterable[str] = ()) -> Preprocessed:
    """`defined` are the compiler's own macros."""
    if "\0" in source:
        raise SourceError(1, "this is not UTF-8 text, as it has zero bytes; save it in UTF-8")
    code, comments = _without_comments("\n".join(re.split(r"\r\n?|\n", source)))
    macros = dict.fromkeys(defined, _Macro(None, "1"))
    # For each open #if: whether this branch is taken, and whether any has been.
    branches: list[tuple[bool, bool]] = []
    parts, line = [], 1
    texts = iter(_DIRECTIVE.split(code))
    for text in texts:
        is_live = all(is_taken for is_taken, _ in branches)
        parts.append(_expand(text, macros, line) if is_live else _line_ends(text))
        line += text.count("\n")
        name, spread = next(texts, ""), next(texts, "")
        rest = spread.replace("\\\n", " ").strip()
        if name in ("if", "ifdef", "ifndef"):
            holds = is_live and _holds(name, rest, macros, line)
            branches.append((holds, holds or not is_live))
        elif name in ("elif", "else", "endif"):
            if not branches:
                raise SourceError(line, f"#{name} has no #if")
            _, is_settled = branches.pop()
            if name != "endif":
                holds = not is_settled and (name == "else" or _holds(name, rest, macros, line))
                branches.append((holds, holds or is_settled))
        elif is_live and name:
            _obey(name, rest, macros, line, warnings)
        parts.append(_line_ends(spread))
        line += spread.count("\n")
    if branches:
        raise SourceError(line, "an #if has no #endif")
    return Preprocessed("".join(parts), comments)


def _without_comments(source: str) -> tuple[str, dict[int, str]]:
    comments: dict[int, str] = {}
    line, counted = 1, 0

    def blank(match: re.Match[str]) -> str:
        nonlocal line, counted
        text = match[0]
        line, counted = line + source.count("\n", counted, match.start()), match.start()
        if text.startswith("//"):
            comments[line] = text[2:].strip()
        elif text.startswith("/*") and not text[2:].endswith("*/"):
            raise SourceError(line, "the comment is never closed")
        return text if text.startswith('"') else " " + _line_ends(text)

    return _COMMENT_OR_STRING.sub(blank, source), comments


def _line_ends(text: str) -> str:
    return "\n" * text.count("\n")


def _holds(directive: str, test: str, macros: dict[str, _Macro], line: int) -> bool:
    if directive in ("ifdef", "ifndef"):
        return (test in macros) == (directive == "ifdef")
    if match := _TEST.fullmatch(test):
        negation, name, word = match.groups()
        value = str(int(name in macros)) if name else _expand(word, macros, line).strip()
        if value.isdecimal() or value.isidentifier():
            return (value.isdecimal() and int(value) != 0) != bool(negation)
    raise SourceError(line, f"#{directive} takes one number, name or defined(name), not {test!r}")


def _obey(name: str, rest: str, macros: dict[str, _Macro], line: int, warnings: Warnings) -> None:
    if name == "define" and (match := _DEFINITION.fullmatch(rest)):
        parameters = None if match[2] is None else tuple(_NAME.findall(match[2]))
        macros[match[1]] = _Macro(parameters, match[3])
    elif name == "undef":
        macros.pop(rest, None)
    elif name in ("include", "pragma"):
        warnings.add(line, f"#{name} {rest} is ignored")
    else:
        raise SourceError(line, f"cannot read `#{name} {rest}`")


def _expand(text: str, macros: dict[str, _Macro], line: int) -> str:
    if not any(name in text for name in macros):
        return text
    parts, done = list[str](), 0
    for use in _NAME.finditer(text):
        name, end = use[0], use.end()
        if use.start() < done or name not in macros:
            continue
        (parameters, body), at = macros[name], line + text.count("\n", 0, end)
        if parameters is not None:
            if not (opening := _OPENING.match(text, end)):
                continue
            given, end = _arguments(text, opening.end(), at)
            if len(given) != len(parameters):
                raise SourceError(at, f"{name} takes {len(parameters)} arguments, not {len(given)}")
            body = _substituted(body, parameters, [_expand(one, macros, at) for one in given])
        body = _expand(body, {other: macros[other] for other in macros if other != name}, at)
        if len(body) > _LONGEST_EXPANSION:
            raise SourceError(at, f"{name} expands to over {_LONGEST_EXPANSION:,} characters")
        parts += text[done : use.start()], f" {body} ", _line_ends(text[use.start() : end])
        done = end
    return "".join((*parts, text[done:]))


def _substituted(body: str, parameters: tuple[str, ...], arguments: list[str]) -> str:
    bound = dict(zip(parameters, arguments, strict=True))
    return _NAME.sub(lambda word: bound.get(word[0], word[0]), body)


def _arguments(text: str, start: int, line: int) -> tuple[list[str], int]:
    """Those of a macro, and where they end."""
    found, depth = [], 0
    for mark in _PUNCTUATION.finditer(text, start):
        if not depth and mark[0] != "(":
            found.append(" ".join(text[start : mark.start()].split()))
            start = mark.end()
            if mark[0] == ")":
                return [] if found == [""] else found, start
        depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
    raise SourceError(line, "the arguments of a macro are never closed")
