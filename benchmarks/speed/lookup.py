"""What finding dims adds to `autotile.compile`, with 100,000 winners stored.

All winners are matmuls on one target, which is the worst case for the nearest shape. They are
copies of one winner's rows under other shapes, since tuning so many would take days.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import autotile
from autotile.store import Key, Trial, open_for_reading, open_for_writing, records, schema
from autotile.store.places import place_of
from autotile.store.records import digest

QUERIES, STALE_QUERIES = 200, 20


def document_of(m: int, k: int, n: int) -> dict[str, object]:
    shapes = {"a": [m, k], "b": [k, n]}
    inputs = {name: {"shape": shape, "dtype": "float16"} for name, shape in shapes.items()}
    return {"op": "matmul", "inputs": inputs}


def matmul(m: int, k: int, n: int) -> autotile.Workload:
    return autotile.Workload.from_dict(document_of(m, k, n))


def fill(db: Path, real: list[autotile.Workload], copies: list[list[int]]) -> None:
    tiles = dict.fromkeys(("m1", "n1", "k1", "m0", "n0", "k0"), 64)
    with open_for_writing(db) as store, store.transaction():
        for workload in real:
            trial = Trial(autotile.compile(workload, dims=tiles).dims, 1.0)
            store.offer_winner(store.open_study(Key.of(workload), workload), trial, 1.0)
        changes = {schema.studies: [], schema.trials: [], schema.winners: []}
        for number, (m, k, n) in enumerate(copies, start=len(real) + 1):
            place = {"place": place_of([m, k, k, n])}
            shape = place | {"workload": document_of(m, k, n)}
            changes[schema.studies].append(
                {"id": number, "workload_digest": digest(number)} | shape
            )
            changes[schema.trials].append({"id": number, "study_id": number})
            changes[schema.winners].append({"study_id": number, "trial_id": number} | place)
        for table, rows in changes.items():
            first = store.connection.execute(table.select().limit(1)).one()._asdict()
            store.connection.execute(table.insert(), [first | row for row in rows])


def added_ms(workload: autotile.Workload, db: Path, dims_from: str | None) -> float:
    """The time of `compile` with the database, less that with the same dims given."""
    kernel = autotile.compile(workload, db)
    assert dims_from in (None, kernel.dims_from)
    start = time.process_time()
    autotile.compile(workload, db)
    middle = time.process_time()
    autotile.compile(workload, dims=kernel.dims)
    return (2 * middle - start - time.process_time()) * 1000


def finding_ms(workload: autotile.Workload, db: Path) -> float:
    from autotile.store.stale import families_of, stale_winners  # the first release has none

    start = time.process_time()
    with open_for_reading(db) as store:
        if not stale_winners(store, workload, key := Key.of(workload)):
            next(store.nearest_winners(workload, 1, key, families_of(store, workload, key)))
    return (time.process_time() - start) * 1000


def detours(db: Path, stored: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The distance to the shape found, over that to the nearest of all."""

    def distance(sizes: np.ndarray, here: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.log(sizes / here)[..., [0, 1, 1, 2]], axis=-1)

    ratios = []
    with open_for_reading(db) as store:
        for here in asked:
            document = next(store.nearest_winners(matmul(*here.tolist()), 1)).document
            found = np.array(
                [*document["inputs"]["a"]["shape"], document["inputs"]["b"]["shape"][1]]
            )
            ratios.append(distance(found, here) / distance(stored, here).min())
    return np.array(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--winners", type=int, default=100_000)
    parser.add_argument("--brief", action="store_true", help="two medians, as JSON")
    count = (options := parser.parse_args()).winners
    sizes = np.exp2(np.random.default_rng(0).uniform(6, 14, (2 * count + QUERIES, 3))).astype(int)
    sizes = np.array(list(dict.fromkeys(map(tuple, sizes.tolist()))))
    stored, asked = sizes[:count], sizes[count:][:QUERIES]
    tuned, untuned = ([matmul(*row) for row in rows.tolist()] for rows in (stored[:QUERIES], asked))
    with tempfile.TemporaryDirectory() as folder:
        fill(db := Path(folder, "autotile.db"), tuned, stored[QUERIES:].tolist())
        medians = {
            dims_from: statistics.median(added_ms(one, db, dims_from) for one in workloads)
            for dims_from, workloads in (("tuned", tuned), ("nearest", untuned))
        }
        if options.brief:
            print(json.dumps(medians))
            return
        for dims_from, median in medians.items():
            print(f"{dims_from}: {median:.2f} ms, the median of {QUERIES}")
        ratios = detours(db, stored, asked)
        records.COMPILER_VERSION += 1  # an upgrade
        for what, workloads in ("tuned", tuned), ("nearest", untuned):
            finding = [finding_ms(workload, db) for workload in workloads[:STALE_QUERIES]]
            whole = [added_ms(workload, db, None) for workload in workloads[:STALE_QUERIES]]
            print(
                f"{what}, stale: {statistics.median(finding):.2f} ms to find, "
                f"{statistics.median(whole):.2f} ms with timing it and the heuristic"
            )
    print(
        f"the shape found is the very nearest in {np.mean(ratios < 1.01):.0%} of look-ups, "
        f"and on average {ratios.mean():.2f} times as far"
    )
    print("imported:", {"optuna", "pandas"} & set(sys.modules) or "neither Optuna nor pandas")


if __name__ == "__main__":
    main()
