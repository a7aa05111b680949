"""Random workloads in which one or two extents are known only at run time."""

import random
import re
from contextlib import suppress

import numpy as np
import pytest
from random_workloads import random_dims, random_workload

import autotile
from autotile.compiler.verification import verify_at
from autotile.compiler.verification.inputs import candidates
from autotile.errors import InputError
from autotile.language.pieces import read_pieces

MOST_CORE_CYCLES = 100_000


def random_ranged(seed, huge=False):
    """A random workload with the first one or two of its extents that can vary made ranges."""
    draw, document = random.Random(f"range {seed}"), random_workload(seed, huge)
    extents = sorted({n for spec in document["inputs"].values() for n in spec["shape"] if n > 1})
    names, case = ["tokens", "context"][: 1 + seed % 2], None
    for extent in draw.sample(extents, len(extents)):
        ends = [draw.choice([1, 1, draw.randint(1, extent)]), extent]
        if "compute" not in document:
            ends[1] *= draw.choice([1, 3, 10]) if extent < 40 else 1
        with suppress(InputError):
            varied = _varied(document, extent, names[0])
            varied["ranges"] = document.get("ranges", {}) | {names[0]: ends}
            workload = autotile.Workload.from_dict(varied)
            case, document, names = (workload, random_pieces(workload, seed)), varied, names[1:]
        if not names:
            break
    return case


def random_pieces(workload, seed):
    draw = random.Random(f"pieces {seed}")

    def pieces(ranges, seed):
        if not ranges:
            return random_dims(workload, seed)
        size, cuts = ranges[0], range(draw.choice([0, 0, 1, 2]))
        ends = sorted({size.most, *(draw.randint(size.least, size.most) for _ in cuts)})
        return {"pieces": [{"up_to": end, "dims": pieces(ranges[1:], seed + end)} for end in ends]}

    dims = pieces(workload.ranges, seed)
    return dims if draw.random() < 0.85 else None


def outcome_of(seed, huge=False, sizes=3):
    """Says what became of a case that did not fail."""
    if not (case := random_ranged(seed, huge)):
        return "cannot vary"
    workload, dims = case
    try:
        kernel = autotile.compile(workload, ":memory:", dims)
    except autotile.CapacityError:
        return "overflows"
    draw, outcome = random.Random(seed), "too slow to execute"
    pieces = [piece.sizes for piece in read_pieces(workload.ranges, kernel.dims)]
    points = [{s.name: end(s.least, s.most) for s in own} for own in pieces for end in (min, max)]
    for _ in range(sizes * len(workload.ranges)):
        points.append(
            {s.name: round(s.least * (s.most / s.least) ** draw.random()) for s in workload.ranges}
        )
    for point in {str(point): point for point in points}.values():
        one = kernel.at(**point)
        if huge or one.cycles * min(one.blocks, 32) <= MOST_CORE_CYCLES:
            verify_at(kernel, point)
            outcome = "right"
            if draw.random() < 0.15 and not huge:
                check_read_back(kernel, **point)
    return outcome


def check_read_back(kernel, **point):
    """The source, read with its arguments, takes as long and gives the same bits."""
    one = kernel.at(**point)
    foreign = autotile.read_cce(
        kernel.source, one.workload.target, cache=one.workload.cache, scalars=point
    )
    assert foreign.time_us == pytest.approx(one.time_us)
    inputs = next(candidates(one.workload.computation, {}))
    arrays = {tensor.name: inputs.whole(tensor) for tensor in one.workload.inputs}
    expected = kernel.run(**arrays)
    places = {
        r.tensor.name: (r.overwrites or r.tensor).name for r in one.workload.computation.results
    }
    arrays |= {name: np.zeros_like(expected[name]) for name in places if places[name] == name}
    foreign.run(*arrays.values())
    for result, place in places.items():
        assert arrays[place].tobytes() == expected[result].tobytes()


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
        bound = rf"(?<=range\(){extent}(?=\))|(?<=[i-n] < ){extent}(?=[],])"
        varied["compute"] = re.sub(bound, size, document["compute"])
    return varied
