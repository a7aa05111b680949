"""AKG's own choice of tiles against ours, through AKG and through the native compiler.

    autotile akg install
    python benchmarks/akg_graphs.py GRAPHS/*.info

Every time is modelled: the simulator times the kernels of both compilers. The output is Markdown.
akg_witness.py checks the results of AKG's own kernels.
"""

import argparse
import statistics
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import autotile
from autotile.akg.backend import Akg
from autotile.akg.compiler import AkgCompiler
from autotile.akg.dims import has_tiles
from autotile.akg.installation import Installation
from autotile.search.tuning import Settings
from autotile.search.tuning.studies import run_study
from autotile.search.tuning.tuner import quietly
from autotile.store import open_for_writing


@dataclass
class Row:
    name: str
    own_us: float | None
    tiles_us: float | None
    """The best of the trials that set tiles alone, and none of AKG's switches."""
    tuned_us: float | None
    native_us: float | None
    remark: str

    def __str__(self) -> str:
        times = (self.own_us, self.tuned_us, self.native_us)
        gains = (f"{self.own_us / us:.2f}x" if us and self.own_us else "" for us in times[1:])
        cells = (self.name, *(f"{us:,.1f}" if us else "" for us in times), *gains, self.remark)
        return f"| {' | '.join(cells)} |"


def compare(path: Path, compiler: AkgCompiler, options: argparse.Namespace) -> Row:
    (workload,) = autotile.load(path)
    akg = Akg(workload, compiler, options.trials)
    own = akg.score(akg.space.heuristic)
    row = Row(path.stem.removeprefix("Fused_")[:36], own.time_us, None, None, None, "")
    remarks = [own.rejection] if own.rejection else []
    with open_for_writing(":memory:") as store:
        try:
            settings = Settings(options.trials, verify=options.verify_winners)
            row.tuned_us = run_study(akg, store, settings, quietly).time_us
        except autotile.AutotileError:
            remarks.append("no dims compile")
        trials = store.trials(akg.key)
    remarks += [f"wrong with {trial.dims}" for trial in trials if trial.verified == "failed"]
    plain = (one for one in trials if all(has_tiles({knob: 1}) for knob in one.dims))
    row.tiles_us = min((one.time_us for one in plain if not one.rejection), default=None)
    if options.native:
        row.native_us = autotile.tune(workload, ":memory:", verify=options.verify_winners).time_us
    row.remark = "; ".join(remarks)
    return row


def summary(label: str, gains: list[float]) -> str:
    return (
        f"- {label}: geometric mean {statistics.geometric_mean(gains):.2f}x, "
        f"median {statistics.median(gains):.2f}x, least {min(gains):.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    switch = {"action": argparse.BooleanOptionalAction, "default": True}
    parser.add_argument("graphs", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=24, help="through AKG, for each graph")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--cache", type=Path, help="a folder that keeps AKG's kernels between runs")
    parser.add_argument("--native", help="tune on the native backend too", **switch)
    parser.add_argument("--verify-winners", **switch)
    options = parser.parse_args()

    print("| graph | AKG's own, us | tuned, us | native, us | tuned | native | |")
    print("|---|--:|--:|--:|--:|--:|---|")
    rows = []
    with closing(AkgCompiler(Installation.of_user(), options.jobs, 120, options.cache)) as compiler:
        for path in options.graphs:
            rows.append(compare(path, compiler, options))
            print(rows[-1], flush=True)

    rows = [row for row in rows if row.own_us]
    print(f"\nOver the {len(rows)} graphs that AKG's own choice compiles:\n")
    for label, column in (
        ("through AKG", "tuned_us"),
        ("through AKG, counting only the trials that set no switch", "tiles_us"),
        ("native", "native_us"),
    ):
        if gains := [row.own_us / us for row in rows if (us := getattr(row, column))]:
            print(summary(f"{label} ({len(gains)})", gains))


if __name__ == "__main__":
    main()
