"""Finding the winners that another compiler, cost model or loader left under other keys.

A digest is of what one release made of a workload, so it cannot be trusted to recur. The stored
document and the place of its shape can: the index narrows the winners down to a few by place, and
their documents are read again.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.backends import BACKENDS
from autotile.errors import InputError
from autotile.language.workloads import Workload
from autotile.language.workloads.definition import tensors_in
from autotile.machine.targets import resolve_target
from autotile.store.queries import Store
from autotile.store.records import Key, Keying, Winner, digest, keying_of

_ONNX_NODE = re.compile(r"\.onnx, node ", re.IGNORECASE)


def read_again(winner: Winner) -> Workload:
    """The winner's workload, as this release loads it. InputError if it no longer does."""
    if _loader_of(winner.document) and not _is_current(winner):
        return _loaded(winner.document)
    return Workload.from_dict(winner.document)


def _is_current(winner: Winner) -> bool:
    """Whether this release would store it under the same key."""
    try:
        workload = Workload.from_dict(winner.document)
    except InputError:
        return False
    return winner.key == Key.of(workload, winner.key.backend, winner.key.timing)


def stale_winners(store: Store, workload: Workload, key: Key) -> list[Winner]:
    """Those of this workload, target and backend, modelled or measured. The newest comes first."""
    return stale_among(store.winners_at(workload, key), workload, key)


def stale_among(winners: Sequence[Winner], workload: Workload, key: Key) -> list[Winner]:
    others = [winner for winner in winners if winner.key not in (key, key.measured)]
    own = [winner for winner in others if _is_of(winner, workload, key)]
    return own or [winner.unmeasured for winner in others if _is_namesake(winner, workload, key)]


def outward_form(document: ReadOnlyDocument) -> str:
    """All of a document that stays when its `compute` is spelt otherwise. The first release
    read a model's int64 tensors as int32."""
    sides = (document.get(side, {}).values() for side in ("inputs", "outputs"))
    tensors = [
        [(spec["shape"], spec["dtype"].replace("64", "32")) for spec in side] for side in sides
    ]
    parts = ("name", "op", "target", "attrs", "ranges", "cache", "emitter", "triton", "args")
    return digest([tensors, *map(document.get, parts)])


def families_of(store: Store, workload: Workload, key: Key) -> list[str]:
    """The digests under which any release has stored this computation's shapes, on this target."""
    family = workload.family()
    return [
        stored
        for stored, theirs, document in store.families(workload, key)
        if stored == digest([family, key.target_digest, *theirs[2:]])
        or (_may_be_in(family, document) and _family_today(document) == (family, key.target_digest))
    ]


def _is_of(winner: Winner, workload: Workload, key: Key) -> bool:
    if winner.document["op"] != workload.op and not _loader_of(winner.document):
        return False
    with suppress(InputError):
        if winner.key.target_digest != key.target_digest:
            chip = resolve_target(winner.document.get("target", winner.target))
            if chip.fingerprint != key.target_digest:
                return False
        return key.workload_digest in _digests(winner)
    return False


def _is_namesake(winner: Winner, workload: Workload, key: Key) -> bool:
    """Whether an earlier release tuned this node of a model, and its loader spelt it otherwise.
    The store does not hold the model, so the node is known by its name and its tensors."""
    return (
        bool(_ONNX_NODE.search(workload.origin))
        and winner.key.compiler_version != key.compiler_version
        and outward_form(winner.document) == outward_form(workload.to_dict())
    )


def _digests(winner: Winner) -> Iterator[str]:
    yield winner.key.workload_digest
    yield Key.of(read_again(winner), winner.key.backend).workload_digest


def _may_be_in(family: ReadOnlyDocument, text: str) -> bool:
    """A test that costs far less than loading: the inputs' types, and the attributes it states."""
    document = json.loads(text)
    inputs = [[len(spec["shape"]), spec["dtype"]] for spec in tensors_in(document).values()]
    stated, wanted = document.get("attrs", {}), family.get("attrs", {})
    agrees = all(stated.get(name, value) == value for name, value in wanted.items())
    return agrees and inputs == family["tensors"][: len(inputs)]


@lru_cache(maxsize=4096)
def _family_today(document: str) -> tuple[Document, str] | None:
    try:
        workload = _loaded(json.loads(document))
    except InputError:
        return None
    return workload.family(), workload.target.fingerprint


def _loader_of(document: ReadOnlyDocument) -> Keying | None:
    """The toolchain whose file the document holds whole, such as a fused graph."""
    return next((one for one in map(keying_of, BACKENDS) if one.source_key in document), None)


def _loaded(document: ReadOnlyDocument) -> Workload:
    loader = _loader_of(document)
    return Workload.from_dict(loader.reloaded(document) if loader else document)
