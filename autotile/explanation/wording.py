"""Phrases that the screen and the reports share."""

from collections import Counter
from collections.abc import Iterable

from autotile.base.aliases import ReadOnlyDocument
from autotile.explanation.limits import Limit
from autotile.language.workloads.definition import tensors_in

RESOURCES = {
    "memory": "to move each tensor once",
    "vec": "of vector arithmetic on all cores",
    "mac": "of cube arithmetic on all cores",
}


def inputs_of(document: ReadOnlyDocument) -> str:
    """A workload's inputs by type and shape, with equal ones counted."""
    kinds = Counter(
        f"{one['dtype']}[{_listed(one['shape'])}]" for one in tensors_in(document).values()
    )
    tensors = (f"{count} x {kind}" if count > 1 else kind for kind, count in kinds.items())
    ranges = (f"{name} from {a} to {b}" for name, (a, b) in document.get("ranges", {}).items())
    return ", ".join([*tensors, *ranges]) or "no input"


def share_of_limit(limit: Limit) -> str:
    least = f"{limit.time_us:,.2f} us {RESOURCES[limit.resource]}"
    return f"the run reaches {limit.reached:.0%} of the hardware's limit, {least}"


def _listed(shape: Iterable[object]) -> str:
    return ",".join(map(str, shape))
