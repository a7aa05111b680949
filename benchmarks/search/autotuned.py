"""Our search of a Triton kernel's space, beside `triton.autotune`, which compiles all of it."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from landscapes import CLOSE

from autotile import Workload
from autotile.store import Trial
from autotile.store.records import digest
from autotile.triton.search import Search
from autotile.triton.toolchain import TOOLCHAIN


def compared(workload: Workload, folder: Path) -> dict[str, Any]:
    """In candidates compiled. Each is compiled once, and kept in `folder`; none is verified."""
    with TOOLCHAIN.open(workload, 0, jobs=1, limit_s=None, verify=False) as backend:
        space = backend.space
        file = folder / f"{digest([backend.key, space.points.tolist()])}.json"
        if not file.exists():
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps([asdict(backend.score(dims)) for dims in space]))
    recorded = [Trial(**one) for one in json.loads(file.read_text())]
    every = np.array([one.time_us or math.inf for one in recorded])
    tried, times = dict[int, Trial](), np.full(len(space), math.nan)
    for rows in Search(space, tried).rounds(times):
        tried.update({row: recorded[row] for row in rows})
        times[rows] = every[rows]
    regrets = np.minimum.accumulate(every[[*tried]]) / every.min()
    return {
        "workload": workload.name,
        "triton.autotune": len(space),
        "auto is within 1% after": int((regrets > CLOSE).sum()) + 1
        if regrets[-1] <= CLOSE
        else None,
        "stops after": len(tried),
        "excess, %": round(100 * (regrets[-1] - 1), 2),
        "in random order": round((len(space) + 1) / ((every <= CLOSE * every.min()).sum() + 1), 1),
    }
