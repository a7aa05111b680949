"""A time's likely range, and whether a gain is to be relied on."""

from dataclasses import dataclass
from typing import Literal

from autotile.confidence.evidence import LIKELY_SHARE, evidence, family_of, is_shipped_as, length_of
from autotile.confidence.kinds import kind_of
from autotile.language.workloads import Workload

Verdict = Literal["reliable", "likely", "tie", "measured"]

RELIABLE, LIKELY = 0.9, 0.75
"""How often a gain of its size must have held."""

SAME_TIME = 1.005
"""A gain below this is shown as 1.00x."""

_MEASURED = "measured on a device, so the model's error does not apply"


@dataclass(frozen=True)
class Confidence:
    kind: str
    """Of kernel."""
    likely_us: tuple[float, float] | None
    """Where the time on a chip lies for four such kernels in five. None if that is not known, or
    if the time was measured."""
    basis: str
    """What the range rests on, or why there is none."""
    verdict: Verdict | None
    """On the gain over the baseline, if there is a baseline."""
    gain_holds: float | None = None
    """How often a modelled gain of this size was a gain on a chip."""
    gain_basis: str | None = None

    @property
    def of_time(self) -> str:
        return f"{self.likely} ({self.basis})" if self.likely_us else f"{self.likely}: {self.basis}"

    @property
    def likely(self) -> str:
        if not self.likely_us:
            return "no likely range"
        low, high = self.likely_us
        digits = 0 if low >= 100 else 1
        return f"likely {low:,.{digits}f} to {high:,.{digits}f} us"

    @property
    def of_gain(self) -> str | None:
        if self.verdict is None or self.gain_holds is None:
            return {"tie": "a tie", "measured": "measured on a device"}.get(self.verdict or "")
        words = {"reliable": "to be relied on", "likely": "likely", "tie": "a tie"}[self.verdict]
        return f"{words}: {self.gain_holds:.0%} of such gains held in {self.gain_basis}"

    @property
    def remarks(self) -> list[str]:
        """As sentences, for an export's comments. A measured time needs none."""
        if self.basis == _MEASURED:
            return []
        gain = [f"The gain over the baseline is {self.of_gain}."] if self.of_gain else []
        return [f"On a chip: {self.of_time}.", *gain]


def confidence_in(
    workload: Workload, time_us: float, baseline_us: float | None = None, timing: str = "modelled"
) -> Confidence:
    kind, target = kind_of(workload), workload.target
    gain = baseline_us / time_us if baseline_us else None
    if timing == "measured":
        verdict: Verdict | None = "tie" if gain and gain < SAME_TIME else "measured"
        return Confidence(kind.value, None, _MEASURED, verdict if gain else None)
    family = family_of(target)
    spreads, likely_us = evidence().times.get(family, {}), None
    alike = kind if kind in spreads else f"{length_of(time_us)} {kind}"
    spread = spreads.get(alike)
    if not is_shipped_as(target):
        basis = "our measurements do not check a target of your own"
    elif not spread:
        basis = f"too few {kind} kernels were measured on a {family}"
    else:
        likely_us = round(time_us * spread.low, 3), round(time_us * spread.high, 3)
        chips = f"{'other ' * (not is_shipped_as(target, evidence().chips))}{family} chips"
        basis = f"{LIKELY_SHARE:.0%} of {spread.rows} {alike} timings on {chips}"
    if gain is None or gain < SAME_TIME:
        return Confidence(kind.value, likely_us, basis, "tie" if gain else None)
    odds = [one for one in evidence().gains[kind.unit] if one.least_gain <= gain][-1]
    # Only the 910B's tilings were swept, and on its cube only those of plain products.
    sweeps = f"{odds.sweeps} {'matmul' if kind.unit == 'cube' else 'vector'} sweeps on 910B chips"
    return Confidence(kind.value, likely_us, basis, verdict_on(odds.holds), odds.holds, sweeps)


def verdict_on(holds: float) -> Verdict:
    return "reliable" if holds >= RELIABLE else "likely" if holds >= LIKELY else "tie"
