"""The rows of a profiler's CSV file, gathered by what they compute."""

import csv
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TextIO

from autotile.base import fields, limits
from autotile.base.documents import open_text
from autotile.errors import InputError

_UNITS_US = {
    **dict.fromkeys(("us", "usec", "microseconds"), 1.0),
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1e-3),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e3),
    **dict.fromkeys(("s", "sec", "seconds"), 1e6),
}
_DURATIONS = {
    f"{title}({unit})": microseconds
    for unit, microseconds in _UNITS_US.items()
    for title in ("Task Duration", "Duration")
}
"""The titles of the column of times, each with its unit in microseconds."""
_TITLES = {
    "name": ("Op Name", "Name"),
    "op": ("OP Type", "Type"),
    "core": ("Task Type", "Accelerator Core"),
    "time": tuple(_DURATIONS),
    "input_shapes": ("Input Shapes",),
    "input_dtypes": ("Input Data Types",),
    "input_formats": ("Input Formats",),
    "output_shapes": ("Output Shapes",),
    "output_dtypes": ("Output Data Types",),
    "output_formats": ("Output Formats",),
    "hf32": ("HF32 Eligible",),
}
"""Each column's title in `op_summary`, and in `kernel_details` if that differs."""
_REQUIRED = ("op", "input_shapes", "input_dtypes")
_LINES_ABOVE_HEADER = 20

NO_DURATIONS = "holds no 'Task Duration(us)' or 'Duration(us)', nor such a column in ns, ms or s"


@dataclass(frozen=True)
class Task:
    """A kind of launch, in the words of the file. A cell that the profiler left open is empty."""

    op: str
    core: str
    input_shapes: str
    input_dtypes: str
    input_formats: str
    output_shapes: str
    output_dtypes: str
    output_formats: str
    hf32: str


@dataclass
class Launches:
    """The rows of one task. The name and the line are those of the first."""

    name: str
    line: int
    count: int = 0
    times_us: list[float] = field(default_factory=list)


def read_tasks(path: Path) -> dict[Task, Launches]:
    with open_text(path, limits.PROFILE_BYTES) as lines, fields.at(str(path)):
        delimiter, header_line, titles = _find_header(lines)
        columns, tasks = _columns(titles), dict[Task, Launches]()
        for line, row in _rows(lines, delimiter, header_line):
            if row == titles:  # files of several devices, joined
                continue
            if any(row[len(titles) :]) or len(row) <= max(columns.values()):
                raise InputError(f"line {line}: {len(row)} cells, but the header has {len(titles)}")
            cells = {key: _cell(row[columns[key]]) if key in columns else "" for key in _TITLES}
            name, time = cells.pop("name"), cells.pop("time")
            if not cells["op"]:  # a total or a remark that somebody added
                continue
            launches = tasks.setdefault(Task(**cells), Launches(name or cells["op"], line))
            launches.count += 1
            if time:
                with fields.at(f"line {line}: {(title := titles[columns['time']])}"):
                    launches.times_us.append(_duration(time, delimiter) * _unit_us(title))
        if not tasks:
            raise InputError("holds no row below its header")
        limits.check("different tasks", len(tasks), limits.PROFILE_TASKS)
    return tasks


def _find_header(lines: TextIO) -> tuple[str, int, list[str]]:
    """A spreadsheet may have saved the file with another delimiter, or with a title above."""
    wanted = set(map(_squeezed, _TITLES["op"]))
    for number, line in enumerate(itertools.islice(lines, _LINES_ABOVE_HEADER), start=1):
        for delimiter in ",;\t":
            titles = [title.strip().strip('"') for title in line.split(delimiter)]
            if wanted.intersection(map(_squeezed, titles)):
                return delimiter, number, titles
    raise InputError(
        "no column is headed 'OP Type' or 'Type'; "
        "expected the profiler's op_summary or kernel_details file"
    )


def _columns(titles: list[str]) -> Mapping[str, int]:
    squeezed, columns = list(map(_squeezed, titles)), {}
    for key, spellings in _TITLES.items():
        if title := next((one for one in spellings if _squeezed(one) in squeezed), None):
            if squeezed.count(_squeezed(title)) > 1:
                raise InputError(f"the column {title!r} is repeated")
            columns[key] = squeezed.index(_squeezed(title))
        elif key in _REQUIRED:
            raise InputError(
                f"the column {spellings[0]!r} is missing; the profiler writes it from level 1 up"
            )
    return columns


def _rows(lines: TextIO, delimiter: str, header: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield header + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {header + reader.line_num}: {error}") from None


def _squeezed(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))


@cache
def _unit_us(title: str) -> float:
    return next(unit for one, unit in _DURATIONS.items() if _squeezed(one) == _squeezed(title))


def _cell(text: str) -> str:
    """The profiler puts shapes in quotes of their own, lest a spreadsheet take them for numbers."""
    return "" if text.upper() == "N/A" else text.strip('"')


def _duration(text: str, delimiter: str) -> float:
    """A spreadsheet parts cells by semicolons where the comma is its decimal mark."""
    if delimiter == ";" and re.fullmatch(r"\d+([.\s]\d{3})*,\d+", text):
        text = re.sub(r"[.\s]", "", text).replace(",", ".")
    elif re.fullmatch(r"\d+(,\d{3})+\.\d+", text):
        text = text.replace(",", "")
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", text):
        raise fields.expected("a plain number, such as 1580.25", text)
    return float(text)
