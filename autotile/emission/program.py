"""Emit a whole program."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from autotile.emission.masks import drop_repeated_masks
from autotile.emission.placement import Placement, place
from autotile.emission.selection import Frame, Selector
from autotile.emission.steps import Items, barrier, unordered
from autotile.emission.synchronisation import synchronise
from autotile.integers import less
from autotile.isa.program import BLOCK_IDX, GM, Body, Buffer, Call, If, Launch, Pipe, Program
from autotile.lowering.tiles.ops import storage
from autotile.lowering.tiling import Tiling
from autotile.targets import Target
from autotile.tensors.nodes import Computation, Tensor

EMISSION_PASSES = ("select", "synchronise", "tidy")

_RESETS = ("set_atomic_none", "set_mask_norm")
"""Modes that outlive a kernel, and that the last one may have left on."""


def emit(
    name: str,
    computation: Computation,
    tiling: Tiling,
    target: Target,
    comments: int,
    last_pass: str = EMISSION_PASSES[-1],
) -> Program:
    plans = tiling.plan.launches
    results = [result.overwrites or result.tensor for result in computation.results]
    written = [write.access.tensor for plan in plans for write in plan.nest.writes]
    tensors = {
        tensor: Buffer(tensor.name, GM, storage(tensor.dtype), tensor.size * tensor.dtype.size)
        for tensor in (*computation.inputs, *results, *written)
    }
    sizes = tiling.plan.sizes(tiling.tiles, tiling.buffers)
    placements = [place(plan.slots, sizes, target) for plan in plans]
    main = max(plans, key=lambda plan: plan.nest.traffic)
    launches = []
    for n, (plan, placement) in enumerate(zip(plans, placements, strict=True)):
        selector = Selector(target, tiling, placement, tensors, comments, tiling.blocks)
        items = selector.items(plan.schedule.ops, Frame(sizes))
        if selector.alone and min(selector.tiles, selector.blocks) > 1:
            selector = replace(selector, blocks=1)
            items = selector.items(plan.schedule.ops, Frame(sizes))
        busy = min(selector.blocks, selector.tiles)
        blocks = tiling.blocks if plan is main else busy
        body = _ordered(items, placement, tiling, target, last_pass)
        body = (If(less(BLOCK_IDX, busy), body),) if busy < blocks else body
        resets = (Call(reset, ()) for reset in _RESETS if target.has(reset))
        buffers = tuple(place.buffer for place in placement.places.values() if place.buffer.size)
        launches.append(
            Launch(f"{name}_kernel{n}", blocks, buffers, (*resets, *body, barrier(Pipe.ALL)))
        )
    workspaces = dict.fromkeys(tensor for tensor in written if tensor not in results)
    inputs, outputs, between = (
        _buffers(tensors, group) for group in (computation.inputs, results, workspaces)
    )
    return Program(inputs, outputs, between, tuple(launches))


def _buffers(tensors: Mapping[Tensor, Buffer], group: Iterable[Tensor]) -> tuple[Buffer, ...]:
    return tuple(tensors[tensor] for tensor in group)


def _ordered(
    items: Items, placement: Placement, tiling: Tiling, target: Target, last_pass: str
) -> Body:
    if last_pass == "select":
        return unordered(items)
    body = synchronise(items, placement.streamed, tiling.buffers, target)
    return body if last_pass == "synchronise" else drop_repeated_masks(body)
