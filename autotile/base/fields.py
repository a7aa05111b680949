"""The values of a document, checked and put in one form however they were typed.

pydantic's types take `true` for 1 and refuse `(1, 33)`, so its models would need every reader here.
Around them they come to more code, and building them delays each command by 20 ms or more.
"""

import ast
import numbers
import re
import reprlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import numpy as np

from autotile.base import limits
from autotile.errors import InputError, suggest, unsupported

T = TypeVar("T")
Default = TypeVar("Default")

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@contextmanager
def at(place: str) -> Iterator[None]:
    """Start the message of any refusal with where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def expected(what: str, value: object) -> InputError:
    return InputError(f"expected {what}, got {'nothing' if value is None else reprlib.repr(value)}")


def mapping(
    value: object, known: Collection[str] | None = None, required: Collection[str] = ()
) -> dict[str, object]:
    """A mapping with text keys, all of them `known`. A key with nothing under it holds `{}`."""
    if value is None:
        value = {}
    if not isinstance(value, Mapping):
        raise expected(f"a mapping with {', '.join(required)}" if required else "a mapping", value)
    entries = {str(key): item for key, item in value.items()}
    for key in entries:
        if known is not None and key not in known:
            raise InputError(f"unknown key {key!r}; {suggest(key, known)}")
    for key in required:
        if entries.get(key) is None:
            raise InputError(f"{key!r} is missing")
    return entries


def entry(entries: Mapping[str, object], key: str, read: Callable[[object], T]) -> T:
    with at(key):
        return read(entries.get(key))


def optional(
    entries: Mapping[str, object], key: str, read: Callable[[object], T], default: Default
) -> T | Default:
    return default if entries.get(key) is None else entry(entries, key, read)


def each(value: object, read: Callable[[str, object], T]) -> dict[str, T]:
    """A mapping whose keys are the user's own names."""
    entries = mapping(value)
    return {key: entry(entries, key, partial(read, key)) for key in entries}


def literal(value: object) -> object:
    """What a Python literal typed as text, such as `(1, 33)`, or a NumPy value stands for."""
    if isinstance(value, str) and len(value) <= 10 * limits.LIST_ITEMS:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def sequence(value: object, item: Callable[[object], T]) -> tuple[T, ...]:
    items = literal(value)
    if not isinstance(items, list | tuple):
        raise expected("a list", value)
    limits.check("items", len(items), limits.LIST_ITEMS)
    return tuple(map(item, items))


def one_or_more(value: object, item: Callable[[object], T]) -> tuple[T, ...]:
    items = sequence(value, item) if isinstance(literal(value), list | tuple) else (item(value),)
    if not items:
        raise expected("at least one value", value)
    return items


def number(value: object) -> float:
    real = literal(value)
    if isinstance(real, bool) or not isinstance(real, int | float) or not abs(real) < 1e308:
        raise expected("a number", value)
    return float(real)


def integer(value: object, least: int | None = None) -> int:
    whole = literal(value)
    if isinstance(whole, float) and whole.is_integer():
        whole = int(whole)
    if isinstance(whole, bool) or not isinstance(whole, int):
        raise expected("a whole number", value)
    if abs(whole) > limits.INTEGER:
        raise InputError("a whole number is beyond the limit of 64 bits")
    if least is not None and whole < least:
        raise expected(f"at least {least}", value)
    return whole


def positive(value: object) -> int:
    return integer(value, least=1)


def boolean(value: object) -> bool:
    if isinstance(value, str) and value.lower() in _TRUTH:
        return _TRUTH[value.lower()]
    if isinstance(value, int | np.integer | np.bool_) and value in (0, 1):
        return bool(value)
    raise expected("true or false", value)


def text(value: object) -> str:
    if not isinstance(value, str | numbers.Real | np.dtype):
        raise expected("text", value)
    if _UNSTORABLE.search(str(value)):
        raise expected("text without NUL or half a surrogate pair", value)
    return str(value)


def choice(value: object, known: Collection[str], what: str) -> str:
    """One of the words in `known`, typed in any letter case."""
    word, spellings = text(value).strip().lower(), {name.lower(): name for name in known}
    if word not in spellings:
        raise InputError(f"unknown {what} {value!r}; {unsupported(word, known)}")
    return spellings[word]
