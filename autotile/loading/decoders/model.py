"""A decoder's config as a model: the kernels of a prefill step and of a decode step."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from autotile.base import fields
from autotile.language.workloads import Workload
from autotile.loading.decoders.config import read_decoder
from autotile.loading.decoders.layers import PAGE, Forward
from autotile.loading.decoders.precision import is_w8a8, served_dtype
from autotile.loading.decoders.steps import LONGEST_TIMED, SYMBOLS, steps
from autotile.loading.model import Coverage, Model, ModelOptions
from autotile.machine.targets import Target


def decoder_model(
    config: Mapping[str, object], path: Path, target: Target, options: ModelOptions
) -> Model:
    dtype, recast = (
        (options.precision(target), None) if options.dtype else served_dtype(config, target)
    )
    cards = options.tp or 1
    with fields.at(str(path)):
        whole = read_decoder(config)
        quantised = options.quantization == "w8a8" if options.quantization else is_w8a8(config)
        with fields.at("--tp"):
            shard = whole.shard(cards)
    phases = steps(options.sizes, whole.positions)
    workloads = tuple(
        workload
        for step in phases
        for workload in _workloads(
            Forward(shard, step, dtype, quantised, options.merged, whole.vocabulary), target, path
        )
    )
    caveats = (
        *map(str, phases),
        f"--dim sets tokens, context and decode's batch; the cache has pages of {PAGE} keys",
        "context" not in options.sizes
        and f"decode is timed on lengths drawn evenly, up to {LONGEST_TIMED:,} at most",
        recast,
        quantised and "W8A8: activations are quantised row by row, and lm_head is not quantised",
        whole.is_tied and "lm_head multiplies by the embedding's own table",
        whole.experts and "tokens are taken to be spread evenly over the experts",
        cards > 1 and f"this is one card of {cards}; the totals leave out their communication",
        "the totals leave out gaps between launches",
    )
    kernels = sum(workload.count for workload in workloads)
    coverage = Coverage("kernels of both steps", kernels, kernels)
    notes = tuple(caveat for caveat in caveats if isinstance(caveat, str))
    return Model(
        path.resolve().parent.name or path.name, workloads, (), (coverage,), notes, SYMBOLS
    )


def _workloads(forward: Forward, target: Target, path: Path) -> Iterator[Workload]:
    """Equal kernels are one workload, with the names and counts of all."""
    alike = defaultdict[str, list[Workload]](list)
    for count, kernel in forward.kernels():
        if count:
            origin = f"{path}, {forward.step.phase}/{kernel.name}"
            document = kernel.document() | {"name": kernel.name, "count": count}
            workload = Workload.from_dict(document, target=target, origin=origin)
            alike[json.dumps(workload.identity())].append(workload)
    for group in alike.values():
        name = f"{forward.step.phase}/{'+'.join(workload.name for workload in group)}"
        yield replace(group[0], name=name, count=sum(workload.count for workload in group))
