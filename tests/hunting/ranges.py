"""Random workloads in which one or two extents are known only at run time."""

import random
import re
from contextlib import suppress

import autotile
from autotile.compiler.lowering.dims import main_dims
from autotile.errors import InputError
from autotile.language.pieces import read_pieces
from hunting.workloads import random_dims


def with_ranges(document, seed):
    """The first one or two of its extents that can vary become ranges."""
    draw, names = random.Random(f"range {seed}"), ["tokens", "context"]
    extents = sorted({n for spec in document["inputs"].values() for n in spec["shape"] if n > 1})
    names = names[: draw.randint(1, 2)]
    for extent in draw.sample(extents, len(extents)):
        ends = [draw.choice([1, 1, draw.randint(1, extent)]), extent]
        if "compute" not in document:
            ends[1] *= draw.choice([1, 3, 10]) if extent < 40 else 1
        with suppress(InputError):
            varied = _varied(document, extent, names[0])
            varied["ranges"] = document.get("ranges", {}) | {names[0]: ends}
            autotile.Workload.from_dict(varied)
            document, names = varied, names[1:]
        if not names:
            break
    return document


def random_pieces(workload, seed):
    """Dims for any workload, with or without ranges."""
    draw = random.Random(f"pieces {seed}")

    def pieces(ranges, seed):
        if not ranges:
            dims = random_dims(workload, seed)
            # A short piece may have other stages than the whole range.
            return main_dims(dims) if workload.ranges else dims
        size, cuts = ranges[0], range(draw.choice([0, 0, 1, 2]))
        ends = sorted({size.most, *(draw.randint(size.least, size.most) for _ in cuts)})
        return {"pieces": [{"up_to": end, "dims": pieces(ranges[1:], seed + end)} for end in ends]}

    return pieces(workload.ranges, seed)


def random_points(kernel, seed):
    """Some of the pieces' ends, and a size inside for each range."""
    draw, ranges = random.Random(f"points {seed}"), kernel.workload.ranges
    pieces = [piece.sizes for piece in read_pieces(ranges, kernel.dims)]
    ends = [{s.name: draw.choice([s.least, s.most]) for s in own} for own in 2 * pieces]
    inside = [{s.name: draw.randint(s.least, s.most) for s in ranges} for _ in ranges]
    return list({str(point): point for point in [*draw.sample(ends, 2), *inside]}.values())


def _varied(document, extent, size):
    varied = dict(document)
    for key in document.keys() & {"inputs", "outputs"}:
        varied[key] = {
            name: spec | {"shape": [size if n == extent else n for n in spec["shape"]]}
            if "shape" in spec
            else spec
            for name, spec in document[key].items()
        }
    if "compute" in document:
        bound = rf"(?<=range\(){extent}(?=\))|(?<=[a-z] < ){extent}(?=[],])"
        varied["compute"] = re.sub(bound, size, document["compute"])
    return varied
