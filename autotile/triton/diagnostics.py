"""What the vendor's compilers say, as typed errors."""

import linecache
import math
import re
import signal
from collections.abc import Iterator
from pathlib import Path

from autotile.base.integers import ceil_div
from autotile.errors import CapacityError, DimsError
from autotile.triton.failures import CompileError, CompilerCrashError

LARGEST_BUFFERS = 6

_MEMORIES = {"ub": "UB", "cbuf": "L1", "ca": "L0A", "cb": "L0B", "cc": "L0C"}
_OVERFLOW = re.compile(r"(\w+) overflow, requires (\d+) bits while (\d+) bits")
_LOCATION = re.compile(r'"?((?:[^"\s:(][^"\n:]*)?\.py)"?:(\d+):(\d+)')
_ALLOCATION = re.compile(
    r'"memref\.alloc".*-> memref<((?:\d+x)*)[a-z]+(\d+)\b.*address_space<(\w+)>(.*)'
)


def failure(program: str, status: int, said: str) -> DimsError:
    if overflows := _OVERFLOW.findall(said):
        space, needed, available = overflows[-1]  # each retry gives up an optimisation
        buffers = sorted(_buffers(said, space), key=lambda buffer: -buffer[1])[:LARGEST_BUFFERS]
        memory = _MEMORIES.get(space, space.upper())
        return CapacityError(memory, int(needed) // 8, int(available) // 8, buffers)
    lines = [line for line in said.splitlines() if line.strip() and "hivmc" not in line]
    errors = [line for line in lines if "error: " in line and "Failed to run" not in line]
    if status < 0 or not errors:
        ending = signal.strsignal(-status) if status < 0 else f"status {status}"
        causes = [line for line in lines if re.search("Assertion|LLVM ERROR|UNREACHABLE", line)]
        cause = [*causes, *errors, *lines[-1:], ""][0]
        return CompilerCrashError(f"{program} crashed ({ending}): {cause[:300]}".rstrip(": "))
    where, _, cause = errors[0].partition("error: ")
    place = f" at {place_of(found[1], int(found[2]))}" if (found := _LOCATION.search(where)) else ""
    return CompileError(f"{program} refuses the kernel{place}: {cause[:300]}")


def dropped_double_buffering(said: str) -> bool:
    return "set enable-auto-multi-buffer to false" in said


def place_of(file: str, line: int) -> str:
    code = linecache.getline(file, line).strip()
    return f"{Path(file).name}, line {line}" + (f" (`{code[:100]}`)" if code else "")


def _buffers(said: str, space: str) -> Iterator[tuple[str, int]]:
    """From the last listing before memory planning, if any was asked for. They are named by the
    line and column that make them, and are not all live at once."""
    listings = [part for part in said.split("IR Dump Before") if f"address_space<{space}>" in part]
    for extents, bits, memory, location in _ALLOCATION.findall("".join(listings[-1:])):
        if memory == space:
            found = _LOCATION.search(location)
            name = f"{Path(found[1]).name}:{found[2]}:{found[3]}" if found else "scratch"
            yield name, ceil_div(math.prod(map(int, extents.split("x")[:-1])) * int(bits), 8)
