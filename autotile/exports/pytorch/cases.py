"""What a project's test runs on the card, and how it is judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from autotile.base.aliases import Array, Document, ReadOnlyDocument
from autotile.base.ranges import Point, Range
from autotile.compiler.kernels import Kernel, build
from autotile.compiler.verification.runs import WholeRun
from autotile.compiler.verification.subjects import Subject
from autotile.compiler.verification.verify import Extent, check
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.machine.cce.launcher import HostSizes

CardCall: TypeAlias = Callable[[list[Array]], tuple[Sequence[Array], Sequence[Array]]]
"""Calls an operator on its inputs. It gives what was returned, and the inputs as they are then."""

_ALIKE = 0.02
"""Two kernels whose modelled times are this close may stand for each other in a record."""


@dataclass(frozen=True)
class CardCase:
    """An operator at one value of each run-time size."""

    sizes: Point
    whole: Kernel = field(repr=False)

    @property
    def kernel(self) -> Kernel:
        return self.whole.at(**self.sizes) if self.sizes else self.whole

    def check(self, call: CardCall) -> Extent:
        """As `tune` verifies a winner, but on every element. Raises a VerificationError."""
        kernel = self.kernel
        subject = _OnCard(kernel.workload, kernel.program, {}, (), call=call)
        return check(subject, [WholeRun(subject)], f"{kernel.workload.name} is wrong on the card")

    def record(self, time_us: float) -> Document | None:
        """For `calibrate`, which takes fixed sizes only. So a piece has a record only where its
        dims give nearly the same kernel at that fixed size."""
        kernel = self.kernel
        try:
            fixed = build(kernel.workload, {**kernel.dims, "blocks": kernel.blocks})
        except InputError:
            return None
        if abs(fixed.time_us / kernel.time_us - 1) > _ALIKE:
            return None
        workload = kernel.workload.to_dict()
        return {"workload": workload, "dims": fixed.dims, "time_us": time_us, "timing": "measured"}


@dataclass(frozen=True)
class _OnCard(Subject):
    call: CardCall = field(kw_only=True)

    def run_whole(self, arrays: Mapping[str, Array]) -> list[Array]:
        computation = self.workload.computation
        returned, after = self.call([arrays[tensor.name] for tensor in computation.inputs])
        fresh, inputs = iter(returned), dict(zip(computation.inputs, after, strict=True))
        return [
            (inputs[result.overwrites] if result.overwrites else next(fresh))
            .ravel()
            .view(result.tensor.dtype.numpy)
            for result in computation.results
        ]


def card_cases(workload: ReadOnlyDocument, dims: ReadOnlyDocument) -> list[CardCase]:
    """With `ranges`, each piece at its least sizes, at odd ones inside it, and at its largest."""
    kernel = build(Workload.from_dict(workload), dims)
    points = dict.fromkeys(
        tuple((size.name, _telling(size)[n]) for size in piece)
        for piece in HostSizes(kernel.program).pieces
        for n in range(3)
    )
    return [CardCase(dict(point), kernel) for point in points]


def _telling(size: Range) -> tuple[int, int, int]:
    return size.least, min((size.least + size.most) // 2 | 1, size.most), size.most
