"""Turns any text into C identifiers that clash with nothing."""

import re
from collections.abc import Hashable

from autotile.machine.isa.description import Choice
from autotile.machine.isa.instructions import INSTRUCTIONS

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof union unsigned using virtual void volatile while xor xor_eq
"""
_PREDEFINED = """
    aicore block_idx block_num get_imm get_subblockid half linux main unix INFINITY MAX MIN NAN NULL
"""
UNIT_MACROS = ("__DAV_CUBE__", "__DAV_VEC__")
"""The compiler defines one for each kind of core that it compiles a mixed function for."""
ENUMERATIONS = {
    kind.c_type: kind.names
    for instruction in INSTRUCTIONS.values()
    for kind in instruction.operands.values()
    if isinstance(kind, Choice)
}
CONSTANTS = {name: number for names in ENUMERATIONS.values() for number, name in names.items()}
_RESERVED = frozenset((*_KEYWORDS.split(), *_PREDEFINED.split(), *INSTRUCTIONS, *CONSTANTS))
_LIKE_A_TYPE_OR_MACRO = re.compile(r"\w+_t|VA\d|[A-Z][A-Z\d]+_[A-Z][A-Z\d_]*")


class CScope:
    """The identifiers that are visible at one point of the source."""

    def __init__(self, outer: "CScope | None" = None) -> None:
        self._names: dict[Hashable, str] = dict(outer._names) if outer else {}
        self._taken: set[str] = set(outer._taken) if outer else set()

    def declare(self, thing: Hashable, wanted: str) -> str:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", wanted)) or "unnamed"
        if stem[0].isdigit():
            stem = f"n{stem}"
        if stem in _RESERVED or _LIKE_A_TYPE_OR_MACRO.fullmatch(stem):
            stem = f"{stem}_"
        name, copies = stem, 1
        while name in self._taken:
            name, copies = f"{stem.rstrip('_')}_{copies}", copies + 1
        self._names[thing] = name
        self._taken.add(name)
        return name

    def alias(self, thing: Hashable, declared: Hashable) -> None:
        self._names[thing] = self._names[declared]

    def name(self, thing: Hashable, wanted: str) -> str:
        """Programs between passes may use what they have not declared yet."""
        return self._names.get(thing) or self.declare(thing, wanted)
