"""The store's records, as plain values."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self, cast

from autotile.base.aliases import Document, ReadOnlyDocument
from autotile.base.backends import load_toolchain
from autotile.base.versions import COMPILER_VERSION, COST_MODEL_VERSION
from autotile.language.workloads import Workload

Verified = Literal["full", "sampled", "off", "failed"]

Renewal = Literal["timed_again", "stored_time", "displaced"]
"""What became of a stale winner. It keeps its stored time where its backend cannot time it here.
Once displaced, it has the dims and the time of the heuristic, which is faster."""

RENEWALS: Mapping[Renewal, str] = {
    "timed_again": "timed again",
    "stored_time": "not timed again",
    "displaced": "displaced by the faster heuristic",
}


class Keying:
    """What the store asks of a backend's toolchain. The answers here are our own compiler's."""

    source_key: str | None = None
    """Under which a document keeps the whole file of this toolchain's that it was read from."""

    def version(self) -> str:
        return str(COMPILER_VERSION)

    def identity(self, workload: Workload) -> Document:
        return workload.identity()

    def reloaded(self, document: ReadOnlyDocument) -> ReadOnlyDocument:
        """A document with a `source_key`, as today's loader makes it from that file."""
        return document


def keying_of(backend: str) -> Keying:
    return cast(Keying, load_toolchain(backend))


def backend_for(workload: Workload, asked: str) -> str:
    """Asking for "native" gives the compiler that the workload is written for."""
    return workload.definition.backend if asked == "native" else asked


class Key(NamedTuple):
    """Everything that changes a tiling's time. Trials under one key make up a study."""

    workload_digest: str
    target_digest: str
    backend: str
    timing: str
    compiler_version: str
    model_version: str

    @classmethod
    def of(cls, workload: Workload, backend: str = "native", timing: str = "modelled") -> Self:
        """The key of today's compiler and model. A measured time owes nothing to the model."""
        backend = backend_for(workload, backend)
        keying = keying_of(backend)
        return cls(
            workload_digest=digest(keying.identity(workload)),
            target_digest=workload.target.fingerprint,
            backend=backend,
            timing=timing,
            compiler_version=keying.version(),
            model_version=str(COST_MODEL_VERSION) if timing == "modelled" else "",
        )

    @property
    def measured(self) -> Self:
        """The key of the same kernels, timed on a device."""
        return self._replace(timing="measured", model_version="")


@dataclass(frozen=True)
class Trial:
    """A candidate with its time, the reason for rejecting it, or both if its result was wrong."""

    dims: Mapping[str, int]
    time_us: float | None = None
    rejection: str | None = None
    verified: Verified = "off"


@dataclass(frozen=True)
class Winner:
    """The fastest trial of a study, or a steadier one that ties with it."""

    key: Key
    document: Document
    """The workload, as `Workload.from_dict` reads it."""
    dims: Mapping[str, int]
    time_us: float
    baseline_time_us: float | None
    verified: Verified
    target: str
    """Its name."""
    renewal: Renewal | None = None
    """None as it comes from the store. The key stays that of the study which chose it."""

    @property
    def unmeasured(self) -> Self:
        """As a source of dims for a kernel that no device has timed."""
        return replace(self, key=self.key._replace(timing="modelled"))

    @property
    def timing(self) -> str:
        """How its time was found, for people to read."""
        return self.key.timing + (f" (stale, {RENEWALS[self.renewal]})" if self.renewal else "")


def canonical_json(content: object) -> str:
    return json.dumps(content, sort_keys=True)


def digest(content: object) -> str:
    return hashlib.sha256(canonical_json(content).encode()).hexdigest()[:32]
