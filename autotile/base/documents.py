"""YAML and JSON files, read as people save them."""

import io
import json
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

import yaml

from autotile.base import fields, limits
from autotile.errors import InputError

_TAG = "tag:yaml.org,2002:"

# YAML 1.2's scalars. Under 1.1, `no` is a bool, `010` is 8 and `1e-5` is text.
_SCALARS = {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"[-+]?(\d+(_\d+)*|0x[\da-f]{1,99})",
    "float": r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\.inf)|\.nan",
    "merge": r"<<",
}
_TUPLE = re.compile(r"\(([-\w\s,]|[(\[][-\w\s,]*[)\]])*\)(?=\s*[,\]}#])")
_DOCUMENT_START = re.compile(rb"\n---")
_LOOKALIKES = re.compile("[\t\xa0\u3000\uff0c\uff1a]")
_SPACE = re.compile(r"\s*")
_READS: ContextVar[set[Path]] = ContextVar("reads")


def record_reads() -> set[Path]:
    """A set that gains every file that is read from here on, until the next call."""
    _READS.set(reads := set[Path]())
    return reads


def note_read(path: str | Path) -> None:
    _READS.get(set()).add(Path(path))


def as_json(document: str) -> str:
    """From YAML."""
    return json.dumps(yaml.load(document.encode(), _Loader), indent=2) + "\n"


def read_documents(path: str | Path) -> list[object]:
    """The documents of a file, apart from empty ones."""
    if Path(path).suffix.lower() in (".json", ".jsonl", ".info"):
        documents = [value for _, value in read_json_values(path, limits.DOCUMENT_BYTES)]
    else:
        data = read_bytes(path, limits.DOCUMENT_BYTES)
        with _reading(path), fields.at(str(path)):
            limits.check("documents", len(_DOCUMENT_START.findall(data)), limits.WORKLOADS)
            documents = list(yaml.load_all(data, _Loader))
    return [document for document in documents if document is not None]


def read_shipped(path: Path) -> Any:
    """A YAML file of our own. It needs no guards, so the faster libyaml reads it."""
    return yaml.load(read_bytes(path, limits.DOCUMENT_BYTES), _ShippedLoader)


def read_json_values(
    path: str | Path, limit: int = limits.RECORDS_BYTES
) -> list[tuple[int, object]]:
    """JSON values that follow one another, as in JSON lines, each with the line where it starts."""
    with open_text(path, limit) as file:
        text = file.read()
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    values: list[tuple[int, object]] = []
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line, start = line + text.count("\n", start, space.end()), space.end()
        with _reading(path, line if values else None):
            value, end = decoder.raw_decode(text, start)
        values.append((line, value))
    return values


@contextmanager
def open_text(path: str | Path, limit: int) -> Iterator[TextIO]:
    data = read_bytes(path, limit)
    with _reading(path):
        yield io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), newline="")


def read_bytes(path: str | Path, limit: int) -> bytes:
    """A pipe tells no size beforehand, so it is read until it passes the limit."""
    note_read(path)
    data = io.BytesIO()
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            while size <= limit and (chunk := file.read(2**16)):
                data.write(chunk)
                size = max(size, data.tell())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if size > limit:
        raise InputError(f"{path}: larger than the limit of {limit // limits.MIB:,} MiB")
    return data.getvalue()


@contextmanager
def _reading(path: str | Path, line: int | None = None) -> Iterator[None]:
    """Turn what the parsers raise into refusals. `line` is for those that name none."""
    place = f"{path}, line {line}" if line else path
    try:
        yield
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} {_json_place(error)}"
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {cause}") from None
    except yaml.MarkedYAMLError as error:
        place = f"{path}, line {error.problem_mark.line + 1}" if error.problem_mark else place
        cause = ", ".join(filter(None, (error.context, error.problem, _lookalike(error))))
        raise InputError(f"{place}: not valid YAML: {cause}") from None
    except (yaml.reader.ReaderError, UnicodeDecodeError) as error:
        how = 'as "CSV UTF-8"' if Path(path).suffix.lower() == ".csv" else "as plain text in UTF-8"
        raise InputError(f"{place}: not UTF-8 text ({error.reason}); save it {how}") from None
    except RecursionError:
        raise InputError(f"{place}: nested too deeply") from None
    except ValueError as error:
        cause = str(error).partition("; use sys.")[0]  # Python's advice on overlong numbers
        raise InputError(f"{place}: {cause}") from None


def _json_place(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and after.startswith(("]", "}")):
        return "after a trailing comma"
    return f"at {after[:20].splitlines()[0]!r}" if after else "at the end of the file"


def _lookalike(error: yaml.MarkedYAMLError) -> str | None:
    """A character that looks right in an editor, on the line of the error or the one above."""
    if not (mark := error.problem_mark) or not mark.buffer:
        return None
    lines = mark.buffer.splitlines()[max(0, mark.line - 1) : mark.line + 1]
    if not (found := _LOOKALIKES.search("".join(lines))):
        return None
    return f"and there is a {unicodedata.name(found[0], 'tab').lower()} here or just above"


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping: dict[str, object] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is repeated")
        mapping[key] = value
    return mapping


class _Loader(yaml.SafeLoader):
    """ruamel.yaml needs all of these patches but the scalars, and is slower. It also misses a
    repeated key beside `<<`, and takes `.5e3` for text."""

    yaml_implicit_resolvers: dict[Any, Any] = {  # noqa: RUF012
        None: [(_TAG + tag, re.compile(f"({form})$", re.I)) for tag, form in _SCALARS.items()]
    }

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._values = self._characters = 0
        """In the file so far, were each alias replaced by what it names."""
        self._anchored: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        values, characters = self._values, self._characters
        node = super().compose_node(parent, index)
        assert node
        if not isinstance(event, yaml.AliasEvent):
            self._count(1, len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
            if event.anchor:
                self._anchored[node] = self._values - values, self._characters - characters
        elif node in self._anchored:
            self._count(*self._anchored[node])
        else:
            problem = f"*{event.anchor} stands inside what it names"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return node

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > limits.YAML_VALUES or self._characters > limits.DOCUMENT_BYTES:
            raise ValueError(
                f"larger than the limit of {limits.YAML_VALUES:,} values or "
                f"{limits.DOCUMENT_BYTES // limits.MIB} MiB, counting what aliases stand for"
            )

    def scan_plain(self) -> Any:
        """Keep the tuple of `{shape: (1, 33)}` in one piece, where YAML would cut at the comma."""
        if not (self.flow_level and (match := _TUPLE.match(self.buffer, self.pointer))):
            return super().scan_plain()
        start = self.get_mark()
        self.forward(len(match[0]))
        return yaml.ScalarToken(match[0], True, start, start)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} is repeated"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


class _ShippedLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    yaml_implicit_resolvers = _Loader.yaml_implicit_resolvers


def _construct_int(_: _Loader, node: yaml.ScalarNode) -> int:
    return int(node.value, 16 if "x" in node.value.lower() else 10)


_Loader.add_constructor(_TAG + "int", _construct_int)
