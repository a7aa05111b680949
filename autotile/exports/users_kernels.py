"""The configs of a user's own Triton kernel, from its stored trials. None of its code runs."""

from collections.abc import Iterator, Mapping, Sequence

from autotile.exports.entries import Entry
from autotile.exports.naming import label, renamed
from autotile.language.pieces import read_pieces, tilings_in, timing_label
from autotile.search.consumers import sources
from autotile.search.consumers.consumer import ExportedConfig, Section
from autotile.search.consumers.geometry import sizes_legend
from autotile.search.serving import backend_of
from autotile.store import Store
from autotile.triton.knobs import MULTIBUFFER

ABOUT = "Configs for triton.autotune on triton-ascend, found by autotile. The fastest is first."
CAVEAT = (
    "Times are those of your own kernel. Another version of the compilers may overflow a memory."
)


def section_of(entry: Entry, identifier: str, store: Store, renames: Mapping[str, str]) -> Section:
    workload, winner = entry.workload, entry.winner
    remarks = [label(workload), f"Your own kernel, compiled by {winner.key.compiler_version!r}."]
    if winner.verified == "off":
        remarks.append("Not verified: some of these may give wrong results.")
    if ranges := workload.ranges:
        timing = timing_label(winner.timing, entry.dims)
        remarks.append(f"{sizes_legend(ranges)}. {winner.time_us:.2f} us {timing}.")
        configs = [
            ExportedConfig(renamed(_fields(entry, dims or {}), renames), "one piece", sizes)
            for sizes, dims in read_pieces(ranges, entry.dims)
        ]
    else:
        configs = [
            ExportedConfig(renamed(_fields(entry, dims), renames), f"{us:.2f} us {winner.timing}")
            for dims, us in _fastest(entry, store)
        ][: 1 + backend_of(winner.key).runners_up]
    return Section(identifier, remarks + entry.confidence.remarks, "vector operator", configs)


def knobs_of(entry: Entry) -> list[str]:
    return list(next(tilings_in(entry.dims))[1])


def as_module(sections: Sequence[Section]) -> str:
    return sources.module(ABOUT, sections, "triton.Config({})", "import triton", CAVEAT)


def _fastest(entry: Entry, store: Store) -> Iterator[tuple[Mapping[str, int], float]]:
    """An autotuner takes the fastest config, and a wrong one is often that. So beside a verified
    winner stand only verified trials."""
    winner = entry.winner
    yield entry.dims, winner.time_us
    right = (one for one in store.trials(winner.key) if one.time_us and not one.rejection)
    for trial in sorted(right, key=lambda one: one.time_us or 0):
        is_rival = trial.dims != entry.dims and trial.dims.keys() == entry.dims.keys()
        if is_rival and (trial.verified != "off" or winner.verified == "off"):
            yield backend_of(winner.key).completed(entry.workload, trial.dims), trial.time_us or 0


def _fields(entry: Entry, dims: Mapping[str, int]) -> dict[str, int]:
    attrs = {MULTIBUFFER: True, **entry.workload.attrs}
    return {k: bool(x) if isinstance(attrs.get(k), bool) else int(x) for k, x in dims.items()}
