"""A database as tidy tables, and the questions that the notebooks and the page ask of them."""

import re
from dataclasses import dataclass, field

import pandas as pd

from autotile.compiler.kernels import Kernel, build
from autotile.confidence import Confidence, confidence_in
from autotile.errors import InputError, suggest
from autotile.explanation.explanations import Explanation, explain_kernel
from autotile.explanation.pipes import TRACKS
from autotile.language.workloads import Workload
from autotile.loading.model import PHASES

_DETAILS = ("verdict", "likely_least_us", "likely_most_us", "limit", "of_limit")


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A study is one workload on one target, by one backend and one way of timing."""

    workloads: pd.DataFrame
    """A row for each study."""
    trials: pd.DataFrame
    """A row for each trial, in the order in which they ran."""
    winners: pd.DataFrame
    """A row for each study that has a winner."""
    untuned: list[Workload]
    """Those that were asked for, and have no winner."""
    uses: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["study", "phase"]))
    """A row for each name under which a study's workload runs, with its phase and its count."""
    _explained: dict[int, Explanation | None] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        sizes = f"{len(self.workloads):,} studies, {len(self.trials):,} trials"
        return f"<Results: {sizes}, {len(self.winners):,} winners>"

    @property
    def targets(self) -> list[str]:
        """Those that have winners, the one with most first."""
        return list(self.winners["target"].value_counts().index)

    def study(
        self, name: str | None = None, target: str | None = None, backend: str | None = None
    ) -> int | None:
        """The heaviest that matches, AKG's last. None only if the database holds none at all."""
        studies = self.workloads.join(self.winners[["preferred", "total_us"]])
        for column, wanted in (("name", name), ("target", target), ("backend", backend)):
            if wanted is not None:
                studies = _matching(studies, column, wanted)
        ranked = studies.assign(ours=studies["backend"] == "native").sort_values(
            ["preferred", "ours", "total_us"], ascending=False, kind="stable"
        )
        return int(ranked.index[0]) if len(ranked) else None

    def kernel(self, study: int | None) -> Kernel | None:
        """Its winner, compiled. None if it has none, or none that today's compiler can build."""
        if study is None or study not in self.winners.index:
            return None
        workload, winner = self.workloads["workload"][study], self.winners.loc[study].to_dict()
        if workload is None or winner["backend"] != "native":
            return None
        try:
            return build(workload, winner["dims"], "tuned")
        except InputError:
            return None

    def explanation(self, study: int) -> Explanation | None:
        """Of its `kernel`; with `ranges`, at the largest size."""
        if study not in self._explained:
            kernel = self.kernel(study)
            self._explained[study] = explain_kernel(kernel) if kernel else None
        return self._explained[study]

    def confidence(self, study: int) -> Confidence | None:
        """In its winner's stored time and gain. None for a stale one, as the model has changed."""
        workload = self.workloads["workload"][study]
        if study not in self.winners.index or workload is None:
            return None
        won = self.winners.loc[study].to_dict()
        baseline_us = won["baseline_time_us"] if pd.notna(won["baseline_time_us"]) else None
        return (
            None
            if won["stale"]
            else confidence_in(workload, won["time_us"], baseline_us, won["timing"])
        )

    def details(self, winners: pd.DataFrame) -> pd.DataFrame:
        """For each of these winners: the verdict on its gain, its likely time on a chip, the share
        of the hardware's limit that it reaches, and the busy share of each pipe that it uses."""
        rows = []
        for study in winners.index:
            row = dict[str, object]()
            if confidence := self.confidence(study):
                row["verdict"] = confidence.verdict
                row |= zip(_DETAILS[1:3], confidence.likely_us or (), strict=False)
            if explanation := self.explanation(study):
                limit, pipes = explanation.analysis.limit, explanation.analysis.pipes
                row |= {"limit": limit.resource, "of_limit": limit.reached}
                row |= {pipe: use.busy for pipe, use in pipes.items()}
            rows.append(row)
        used = [track.name for track in TRACKS if any(track.name in row for row in rows)]
        return pd.DataFrame(rows, index=winners.index, columns=[*_DETAILS, *used])

    def phases(
        self, target: str | None = None, backend: str | None = None
    ) -> dict[str, pd.DataFrame]:
        """`model`, for prefill and for decode apart. Other workloads are under "". A study that
        serves both is in both, each time with that phase's names and count."""
        whole, phases = self.model(target, backend), {}
        for phase in (*PHASES, ""):
            uses = self.uses[self.uses["phase"].fillna("") == phase]
            if len(uses := uses[uses["study"].isin(whole.index)]):
                names = uses.groupby("study")["name"].agg(lambda x: ", ".join(dict.fromkeys(x)))
                counts = uses.groupby("study")["count"].sum()
                phases[phase] = _totalled(whole.loc[counts.index].assign(name=names, count=counts))
        return phases or {"": whole}

    def search(self, study: int | None) -> pd.DataFrame:
        """One study's trials, with a column `dims.KNOB` for each knob."""
        trials = self.trials[self.trials["study"] == study].set_index("trial")
        knobs = pd.DataFrame(list(trials["dims"]), index=trials.index).add_prefix("dims.")
        return trials.drop(columns="dims").join(knobs)

    def rejections(self, study: int | None = None) -> pd.DataFrame:
        """How many trials fell for each reason, in one study or in all."""
        trials = self.trials.dropna(subset="rejection")
        if study is not None:
            trials = trials[trials["study"] == study]
        wrong = trials["verified"] == "failed"
        reasons = trials["rejection"].map(_reason).mask(wrong, "wrong result").rename("reason")
        messages = trials["rejection"].groupby(reasons)
        counted = pd.DataFrame({"trials": messages.size(), "example": messages.first()})
        return counted.sort_values("trials", ascending=False)

    def model(self, target: str | None = None, backend: str | None = None) -> pd.DataFrame:
        """One winner for each workload, heaviest first, with its share of the total.

        The defaults are the target with most winners, and our own compiler if it has any there.
        """
        winners = self.winners[self.winners["preferred"]]
        if len(winners):
            winners = _matching(winners, "target", target or self.targets[0])
            backends = list(winners["backend"])
            usual = "native" if "native" in backends else backends[0]
            winners = _matching(winners, "backend", backend or usual)
        return _totalled(winners)

    def compare(self, first: str | None = None, second: str | None = None) -> pd.DataFrame:
        """The workloads that have winners on both targets. The defaults are the two that share
        most; `speedup` is above 1 where the second is faster."""
        winners = self.winners[self.winners["preferred"]].join(self.workloads["workload_digest"])
        left, right = (
            winners if target is None else _matching(winners, "target", target)
            for target in (first, second)
        )
        keys = ["workload_digest", "backend"]
        sides = ["target", "dims", "time_us", "timing", "stale"]
        pairs = left.merge(right[[*keys, *sides]], on=keys, suffixes=("_first", "_second"))
        pairs = pairs[pairs["target_first"] != pairs["target_second"]]
        if len(pairs):
            groups = pairs.groupby(["target_first", "target_second", "backend"], sort=False)
            pairs = max((group for _, group in groups), key=len)
        pairs = pairs.assign(speedup=pairs["time_us_first"] / pairs["time_us_second"])
        both = [f"{column}_{side}" for column in sides for side in ("first", "second")]
        heaviest = pairs.sort_values("total_us", ascending=False, kind="stable", ignore_index=True)
        return heaviest[["name", "op", "inputs", "count", "backend", *both, "speedup"]]


def _totalled(winners: pd.DataFrame) -> pd.DataFrame:
    total_us = winners["count"] * winners["time_us"]
    return winners.assign(
        total_us=total_us,
        baseline_total_us=winners["count"] * winners["baseline_time_us"],
        share=total_us / total_us.sum(),
    ).sort_values("total_us", ascending=False, kind="stable")


def _matching(rows: pd.DataFrame, column: str, wanted: str) -> pd.DataFrame:
    """Equal workloads share a row, which answers to each of their names."""
    found = rows.loc[[wanted in (value, *value.split(", ")) for value in rows[column]]]
    if found.empty:
        raise InputError(
            f"no results with the {column} {wanted!r}; {suggest(wanted, rows[column])}"
        )
    return found


def _reason(rejection: str) -> str:
    """A message's first clause without its numbers, so that like messages are counted together."""
    clause = re.split(r"[:;\n(]", rejection.strip(), maxsplit=1)[0].strip()
    return re.sub(r"\b\d[\d,.]*\b", "N", clause) or "no reason given"
