"""Graphs and dims in, CCE or a reason out, from several workers at once."""

import json
import queue
import re
import signal
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from autotile.akg.dims import has_tiles
from autotile.akg.installation import AKG_RELEASE, Installation
from autotile.akg.repository import Graph, repository
from autotile.akg.worker import Worker
from autotile.base.aliases import Dims, Document
from autotile.base.files import replacing
from autotile.store.records import digest


@dataclass(frozen=True)
class Compiled:
    source: str = ""
    blocks: int = 0
    failure: str | None = None
    survey: str = ""
    """What AKG said of the graph's loops, even if it then failed. Only where it chose the tiles."""
    timed_out: bool = False


class AkgCompiler:
    """AKG, run on a graph and its dims. `cache` names a folder that keeps AKG's answers, for runs
    that time the same kernels anew."""

    def __init__(
        self,
        installation: Installation,
        jobs: int,
        limit_s: float,
        cache: Path | None = None,
    ) -> None:
        installation.require()
        self.installation, self._limit_s, self._cache = installation, limit_s, cache
        self._threads = ThreadPoolExecutor(jobs)
        self._workers = [Worker(installation) for _ in range(jobs)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def start(self, graph: Graph, dims: Dims) -> Future[Compiled]:
        return self._threads.submit(self._compile, graph, dims)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.interrupt()
        self._threads.shutdown()
        for worker in self._workers:
            worker.stop()

    def _compile(self, graph: Graph, dims: Dims) -> Compiled:
        job = {
            # AKG makes file names, and a shell command, of the kernel's name.
            "graph": {**graph, "op": re.sub(r"\W", "_", graph["op"], flags=re.ASCII)[:180]},
            "repository": repository([(graph, dims)]),
            "survey": not has_tiles(dims),
        }
        kept = self._cache / f"{digest([AKG_RELEASE, job])}.json" if self._cache else None
        if kept and kept.exists():
            return Compiled(**json.loads(kept.read_bytes()))
        compiled = self._run(job)
        if kept and not compiled.timed_out:
            kept.parent.mkdir(parents=True, exist_ok=True)
            with replacing(kept) as draft:
                draft.write(json.dumps(asdict(compiled)).encode())
        return compiled

    def _run(self, job: Document) -> Compiled:
        with tempfile.TemporaryDirectory(prefix="autotile-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "job.json").write_text(json.dumps(job))
            worker = self._idle.get()
            try:
                status = worker.run(folder, self._limit_s)
            finally:
                self._idle.put(worker)
            survey = _text(folder, "peelings", "*/poly/tiling.log", "*/poly/scop.log")
            if status is None:
                failure = f"AKG took more than {self._limit_s:g} s"
                return Compiled(failure=failure, survey=survey, timed_out=True)
            if status:
                return Compiled(failure=_reason(status, _text(folder, "log")), survey=survey)
            meta = json.loads(_text(folder, f"*kernel_meta/{job['graph']['op']}.json"))
            return Compiled(_text(folder, "kernel.cce"), meta["blockDim"], survey=survey)


def _text(folder: Path, *patterns: str) -> str:
    paths = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return "\n".join(path.read_text(errors="replace") for path in paths)


def _reason(status: int, log: str) -> str:
    """The last line that says something, out of pages of stack traces."""
    lines = [line for line in log.splitlines() if re.search(r"Error: |what\(\):|\[ERROR\]", line)]
    last = (lines or log.strip().splitlines() or [""])[-1]
    if overflow := re.search(r"exceed bound of memory tag local\.(\w+)", last):
        return f"{overflow[1]} overflow in AKG"
    message = re.sub(r"^.*(TVMError: |what\(\): +|\.cc:\d+\] )", "", last).strip()[:300]
    ending = f"AKG crashed ({signal.strsignal(-status)})" if status < 0 else "AKG failed"
    return f"{ending}: {message}" if message else ending
