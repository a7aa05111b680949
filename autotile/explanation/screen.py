"""An explanation as one screen of plain text, with a column for each kernel."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from string import ascii_lowercase

from autotile.base.caches import warm_inputs
from autotile.base.integers import ceil_div
from autotile.confidence.evidence import LIKELY_SHARE
from autotile.explanation.analysis import Analysis, Traffic
from autotile.explanation.explanations import Explanation
from autotile.explanation.memories import MemorySpan
from autotile.explanation.neighbours import Neighbour
from autotile.explanation.pipes import TRACKS
from autotile.explanation.wording import RESOURCES, inputs_of
from autotile.language.pieces import assigned

_MARGIN, _GUTTER = 14, 3
_KEPT_TOGETHER = "\N{NO-BREAK SPACE}"
_ROOM_FOR_NAMES = 60
_MOST_NAMED = 4
"""Spans in one memory's legend."""

_SOURCES = {
    "given": "given",
    "tuned": "the stored winner",
    "nearest": "from the nearest tuned shape",
    "heuristic": "the heuristic's; not tuned",
}

Lines = list[str]


def screen(explanation: Explanation, width: int = 100) -> str:
    kernels = [one for one in (explanation, explanation.beside) if one]
    column = (width - _MARGIN + _GUTTER) // len(kernels) - _GUTTER
    lines = textwrap.wrap(_title(explanation), width, subsequent_indent=" " * _MARGIN)

    def row(label: str, cell: Callable[[Explanation], Sequence[str]]) -> None:
        lines.extend(_row(label, [cell(kernel) for kernel in kernels], column))

    row("range", _range)
    if explanation.range:
        lines += ["", f"  at {assigned(explanation.at)}"]
    row("dims", lambda one: _dims(one, is_alone=len(kernels) == 1))
    row("time", lambda one: _time(one, kernels))
    row("measured", _measured)
    row("on a chip", _likely)
    lines += _row("gain", [_gain(explanation)], width - _MARGIN)
    row("bottleneck", lambda one: [one.analysis.bottleneck.sentence])
    row("limit", lambda one: _limit(one.analysis))
    row("cores", lambda one: list(_cores(one)))
    row("traps", lambda one: [trap.sentence for trap in one.traps])
    row("note", lambda one: one.notes)
    if explanation.lines:
        lines.append("")
        row("lines", lambda one: list(_source_lines(column, one)))
    lines.append("")
    for track in TRACKS:
        row(track.name, partial(_pipe, track.name, column))
    row("contention", lambda one: _contention(one.analysis, column))
    lines.append("")
    for memory in explanation.target.memories:
        row(memory, partial(_memory, memory, column))
    row("masks", lambda one: _masks(one.analysis))
    row("padding", lambda one: _padding(one.analysis))
    row("traffic", lambda one: _traffic(one.analysis))
    if explanation.neighbours:
        whose, wide = ["of the given dims:"] * (len(kernels) - 1), width - _MARGIN
        whose += ["timed, but their results are not verified:"] * bool(explanation.lines)
        lines += _row("neighbours", [[*whose, *_neighbours(explanation, wide)]], wide)
    return "\n".join(lines).replace(_KEPT_TOGETHER, " ")


def _row(label: str, cells: Sequence[Sequence[str]], column: int) -> Lines:
    wrapped = ([line for text in cell for line in _wrapped(text, column)] for cell in cells)
    lines: Lines = []
    for parts in zip_longest(*wrapped, fillvalue=""):
        margin = ("" if lines else f"  {label}").ljust(_MARGIN)
        lines.append((margin + "".join(part.ljust(column + _GUTTER) for part in parts)).rstrip())
    return lines


def _wrapped(text: str, column: int) -> Lines:
    """A phrase is kept together unless it is longer than a line."""
    phrases = (
        one if len(one) <= column else one.replace(_KEPT_TOGETHER, " ") for one in text.split(" ")
    )
    return textwrap.wrap(" ".join(phrases), column, break_on_hyphens=False)


def _together(text: str) -> str:
    return text.replace(" ", _KEPT_TOGETHER)


def _title(explanation: Explanation) -> str:
    title = f"{explanation.name} on {explanation.target.name}"
    if workload := explanation.workload:
        title += f": {workload.op} of {inputs_of(workload.to_dict())}"
        title += ", warm cache" if workload.cache == "warm" else ""
        title += "".join(f", warm {name}" for name in warm_inputs(workload.cache))
    return title


def _range(one: Explanation) -> Lines:
    if not (whole := one.range):
        return []
    lines = [f"{whole.time_us:,.2f} us modelled, as the geometric mean over {whole.name}"]
    for piece in whole.pieces:
        first, last = piece.times_us[piece.least], piece.times_us[piece.up_to]
        sizes, times = f"{piece.least:,} to {piece.up_to:,}", f"{first:,.2f} to {last:,.2f} us"
        if other := piece.second:
            sizes += f" by {other.least:,} to {other.most:,}"
            times += f" at {other} = {other.most:,},"
        lines.append(f"{sizes}: {times} with {assigned(piece.dims)}")
    return lines


def _dims(one: Explanation, *, is_alone: bool) -> Lines:
    if one.dims is None or one.dims_from is None:
        return []
    dims, source = assigned(one.dims), _SOURCES.get(one.dims_from, one.dims_from)
    if one.dims_from == "heuristic" and one.workload and one.workload.is_triton:
        source = "today's values; not tuned"
    source += ", stale" * one.stale
    return [f"{dims} {_together(f'({source})')}"] if is_alone else [f"{source}:", dims]


def _time(one: Explanation, kernels: Sequence[Explanation]) -> Lines:
    analysis, fastest = one.analysis, min(kernel.analysis.time_us for kernel in kernels)
    time, running = f"{analysis.time_us:,.2f} us modelled", analysis.time_us - analysis.launch_us
    parts = f"{running:,.2f} to run, {analysis.launch_us:.2f} to launch"
    if len(kernels) == 1:
        return [f"{time}: {parts}"]
    if analysis.time_us > fastest:
        time += f", {analysis.time_us / fastest:.2f}x as long"
    return [time, parts]


def _measured(one: Explanation) -> Lines:
    over = ", over the whole range" * bool(one.range) + ", with an earlier release" * one.stale
    return [f"{one.measured_time_us:,.2f} us, on a device{over}"] if one.measured_time_us else []


def _likely(one: Explanation) -> Lines:
    if not one.confidence or (one.measured_time_us and not one.stale):
        return []
    kind = f"{one.confidence.kind} kernels"
    words = (
        f"as for {LIKELY_SHARE:.0%} of {kind}"
        if one.confidence.likely_us
        else "for lack of timings"
    )
    return [f"{one.confidence.likely}, {words}"]


def _gain(one: Explanation) -> Lines:
    if not (one.gain and one.confidence):
        return []
    words = f"{one.gain:.2f}x over the untuned kernel"
    if one.beside:
        words = f"{max(one.gain, 1 / one.gain):.2f}x for the {'left' if one.gain >= 1 else 'right'}"
    return [f"{words}, {one.confidence.of_gain}"]


def _limit(analysis: Analysis) -> Lines:
    limit = analysis.limit
    reached = _together(f"the run reaches {limit.reached:.0%} of that")
    return [f"{limit.time_us:,.2f} us {RESOURCES[limit.resource]}; {reached}"]


def _cores(one: Explanation) -> Iterator[str]:
    launches = one.analysis.launches
    for number, use in enumerate(launches, 1):
        running = use.cycles / one.target.clock_mhz
        which = f"launch {number}, {running:,.2f} us: " if len(launches) > 1 else ""
        blocks = f"{use.blocks:,} block{'s' if use.blocks > 1 else ''}"
        idle = _together(f"{use.idle:.0%} of the chip's time is idle")
        cores = "groups of cube and vector cores" if use.unit == "mixed" else f"{use.unit} cores"
        yield f"{which}{blocks} on {use.cores_used} of {use.cores} {cores}; {idle}"


def _source_lines(column: int, one: Explanation) -> Iterator[str]:
    for line in one.lines:
        text = f"{line.share:4.0%} {line.pipe:7}{line.place}  {line.code}"
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        yield text if len(text) <= column else text[: column - 2] + ".."


def _bar_length(column: int) -> int:
    return min(column - len(" 100% of 256 KiB"), 32)


def _bar(share: float, column: int) -> str:
    length = _bar_length(column)
    return ("#" * round(share * length)).ljust(length, ".") + f"{share:5.0%}"


def _pipe(pipe: str, column: int, one: Explanation) -> Lines:
    if not (use := one.analysis.pipes.get(pipe)):
        return []
    line, separator = _bar(use.busy, column), "  "
    for name, share in use.instructions.items():
        part = separator + (f"{name} {share:.0%}" if len(use.instructions) > 1 else name)
        if (
            len(line + part) > column
            or column < _ROOM_FOR_NAMES
            or (share < 0.005 and separator == ", ")
        ):
            break
        line, separator = line + part, ", "
    return [line]


def _contention(analysis: Analysis, column: int) -> Lines:
    bar, meaning = _bar(analysis.contention, column), "  waiting for other cores' traffic"
    if analysis.contention < 0.005:
        return []
    return [bar + meaning if len(bar + meaning) <= column else bar]


def _memory(name: str, column: int, kernel: Explanation) -> Lines:
    """A letter for each of the largest spans, + for the others, and a dot for free room."""
    if not (memory := kernel.analysis.memories.get(name)):
        return []
    length = _bar_length(column)
    largest = sorted(memory.spans, key=lambda span: -span.size)[:_MOST_NAMED]
    letters = dict(zip(sorted(span.address for span in largest), ascii_lowercase, strict=False))

    def letter(cell: int) -> str:
        address = (cell + 0.5) * memory.capacity / length
        inside = (one for one in memory.spans if 0 <= address - one.address < one.size)
        return next((letters.get(one.address, "+") for one in inside), ".")

    bar = "".join(map(letter, range(length))) + f"{memory.used / memory.capacity:5.0%}"
    bar += f" of {_size(memory.capacity)}"
    legend = [
        f"{letters[one.address]}:{_named(one)} {_size(one.size)}"
        for one in memory.spans
        if one.address in letters
    ]
    if others := [one.size for one in memory.spans if one.address not in letters]:
        legend.append(f"+:{len(others)} more {_size(sum(others))}")
    parts = [_together(part) for part in (bar, *legend)]
    whole = "  ".join(parts)
    return [whole] if len(whole) <= column else [parts[0], "  ".join(parts[1:])]


def _named(span: MemorySpan) -> str:
    name = span.buffers[0]
    return name if len(name) <= 20 else f"{name[:9]}..{name[-9:]}"


def _size(size: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{round(size / scale, 1):,g} {unit}"
    return f"{size} B"


def _masks(analysis: Analysis) -> Lines:
    lost = analysis.masked_lanes
    return [] if lost is None else [f"{lost:.0%} of vector lanes are off"]


def _padding(analysis: Analysis) -> Lines:
    parts = []
    if (padding := analysis.padding_bytes) is not None:
        parts.append(
            f"{_size(padding)}, or {padding / analysis.memories['UB'].used:.0%} of the UB in use"
        )
    if analysis.padded_products is not None:
        parts.append(f"{analysis.padded_products:.0%} of the cube's products")
    return ["; ".join(map(_together, parts))]


def _traffic(analysis: Analysis) -> Lines:
    def way(verb: str, traffic: Traffic) -> str:
        ratio = traffic.moved / traffic.once if traffic.once else 1
        return _together(f"{verb} {_size(traffic.moved)} ({ratio:.2f}x the tensors)")

    return [f"{way('loads', analysis.loads)}, {way('stores', analysis.stores)}"]


def _neighbours(explanation: Explanation, width: int) -> Lines:
    """Each knob's two neighbours stay together, in as many columns as fit."""
    by_knob: dict[str, list[str]] = defaultdict(list)
    for neighbour in explanation.neighbours:
        for knob, value in neighbour.changes.items():
            by_knob[knob].append(f"{value}: {_outcome(neighbour)}")
    indent = max(map(len, by_knob)) + 2
    each = max(len(text) for texts in by_knob.values() for text in texts) + 2
    cells = [
        knob.ljust(indent) + "".join(text.ljust(each) for text in texts)
        for knob, texts in by_knob.items()
    ]
    cell = indent + 2 * each + 2
    rows = ceil_div(len(cells), max((width + 4) // cell, 1))
    return [
        "".join(text.ljust(cell) for text in cells[first::rows]).rstrip() for first in range(rows)
    ]


def _outcome(neighbour: Neighbour) -> str:
    if neighbour.slowdown is not None:
        return f"{neighbour.slowdown:.2f}x"
    return f"{neighbour.overflows} full" if neighbour.overflows else "illegal"
