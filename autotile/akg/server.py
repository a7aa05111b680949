"""The worker's program. It runs in AKG's own environment, so it imports nothing of ours.

It loads AKG once. Then, for each folder named on standard input, it forks a child that compiles the
job there, and answers with the child's exit status. An abort costs only that child.
"""

import collections
import collections.abc
import importlib
import json
import os
import resource
import select
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    vars(collections)["Iterable"] = collections.abc.Iterable  # where AKG still looks for it
    composite = importlib.import_module("akg.composite")
    print("ready", file=answers)
    for line in sys.stdin:
        ended, held_by_child = os.pipe()
        if not (child := os.fork()):
            work(composite, json.loads(line))
        os.close(held_by_child)
        if ended not in select.select([ended, 0], [], [])[0]:
            os.killpg(0, signal.SIGKILL)  # standard input has closed: whoever asked is gone
        os.close(ended)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


def work(composite: Any, folder: str) -> NoReturn:
    status = 1
    try:
        os.chdir(folder)
        log = os.open("log", os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        compile_job(composite, **json.loads(Path("job.json").read_bytes()))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def compile_job(composite: Any, graph: Any, repository: Any, survey: bool) -> None:
    # Dims reach AKG as they will after an export, so the kernel timed is the kernel deployed.
    Path("repository.json").write_text(json.dumps(repository))
    os.environ["MS_GRAPH_KERNEL_TILING"] = "repository.json"
    attrs: dict[str, object] = {}
    if survey and "buffer_stitch" in graph:
        peel = importlib.import_module("akg.composite.peel")
        analysis = peel.composite_peel_analyze(json.dumps(graph), {"fold_dim": False})
        Path("peelings").write_text("\n".join(analysis.get_peeling_space()))
    elif survey:
        os.environ["MS_DEV_DUMP_IR"] = "on"
        attrs = {"dump_pass_ir": True, "dump_poly_dir": "poly"}
    module = composite.build(json.dumps(graph), attrs)
    Path("kernel.cce").write_text(module.imported_modules[0].get_source())


if __name__ == "__main__":
    serve()
