"""Random workloads in which one extent is known only at run time."""

import random
import re

import numpy as np
import pytest
from random_workloads import random_dims, random_workload

import autotile
from autotile.compiler.verification import verify_at
from autotile.compiler.verification.inputs import candidates
from autotile.errors import InputError

MOST_CORE_CYCLES = 100_000


def random_ranged(seed, huge=False):
    """A random workload with the first of its extents that can vary made a range, or None."""
    draw, document = random.Random(f"range {seed}"), random_workload(seed, huge)
    extents = sorted({n for spec in document["inputs"].values() for n in spec["shape"] if n > 1})
    for extent in draw.sample(extents, len(extents)):
        ends = [draw.choice([1, 1, draw.randint(1, extent)]), extent]
        if "compute" not in document:
            ends[1] *= draw.choice([1, 3, 10]) if extent < 40 else 1
        try:
            workload = autotile.Workload.from_dict(
                _varied(document, extent) | {"ranges": {"tokens": ends}}
            )
            return workload, random_pieces(workload, seed)
        except InputError:
            continue
    return None


def random_pieces(workload, seed):
    draw, size = random.Random(f"pieces {seed}"), workload.range
    ends = {
        size.most,
        *(draw.randint(size.least, size.most) for _ in range(draw.choice([0, 0, 1, 2]))),
    }
    pieces = [{"up_to": end, "dims": random_dims(workload, seed + end)} for end in sorted(ends)]
    return {"pieces": pieces} if draw.random() < 0.85 else None


def outcome_of(seed, huge=False, sizes=3):
    """Says what became of a case that did not fail."""
    if not (case := random_ranged(seed, huge)):
        return "cannot vary"
    workload, dims = case
    try:
        kernel = autotile.compile(workload, ":memory:", dims)
    except autotile.CapacityError:
        return "overflows"
    draw, size, outcome = random.Random(seed), workload.range, "too slow to execute"
    edges = [piece["up_to"] + step for piece in kernel.dims["pieces"] for step in (0, 1)]
    drawn = [round(size.least * (size.most / size.least) ** draw.random()) for _ in range(sizes)]
    for n in sorted({size.least, *edges[:-1], *drawn}):
        one = kernel.at(tokens=n)
        if huge or one.cycles * min(one.blocks, 32) <= MOST_CORE_CYCLES:
            verify_at(kernel, n)
            outcome = "right"
            if draw.random() < 0.15 and not huge:
                check_read_back(kernel, n)
    return outcome


def check_read_back(kernel, size):
    """The source, read with its argument, takes as long and gives the same bits."""
    name = kernel.size.name
    one = kernel.at(**{name: size})
    foreign = autotile.read_cce(
        kernel.source, one.workload.target, cache=one.workload.cache, scalars={name: size}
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


def _varied(document, extent):
    varied = dict(document)
    for key in document.keys() & {"inputs", "outputs"}:
        varied[key] = {
            name: spec | {"shape": ["tokens" if n == extent else n for n in spec["shape"]]}
            for name, spec in document[key].items()
        }
    if "compute" in document:
        bound = rf"(?<=range\(){extent}(?=\))|(?<=[i-n] < ){extent}(?=[],])"
        varied["compute"] = re.sub(bound, "tokens", document["compute"])
    return varied
