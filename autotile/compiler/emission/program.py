"""Emit a whole program."""

from collections import Counter
from collections.abc import Sequence

from autotile.base.dtypes import U32
from autotile.base.integers import evaluate, less
from autotile.base.ranges import Ranges
from autotile.compiler.emission.masks import drop_repeated_masks
from autotile.compiler.emission.operations import OperationSelector
from autotile.compiler.emission.placement import Placement, place
from autotile.compiler.emission.selection import Selector
from autotile.compiler.emission.steps import Items, barrier, unordered
from autotile.compiler.emission.synchronisation import synchronise
from autotile.compiler.lowering.graph.words import WordTensor
from autotile.compiler.lowering.plan import LaunchPlan
from autotile.compiler.lowering.tiles.operands import storage
from autotile.compiler.lowering.tiles.rings import Ring
from autotile.compiler.lowering.tiling import Tiling
from autotile.language.tensors.nodes import Tensor
from autotile.machine.isa import cross_core
from autotile.machine.isa.cores import called
from autotile.machine.isa.folding import folded, most
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    Body,
    Buffer,
    Call,
    If,
    Launch,
    Mix,
    Pipe,
    Program,
    on_units,
)
from autotile.machine.isa.ranged import RangedLaunch, Rewriter
from autotile.machine.targets import Target

EMISSION_PASSES = ("select", "synchronise", "tidy")


def emit(
    name: str,
    inputs: Sequence[Tensor],
    results: Sequence[Tensor],
    tilings: Sequence[Tiling],
    target: Target,
    comments: int,
    last_pass: str = EMISSION_PASSES[-1],
    sizes: Ranges = (),
) -> Program:
    """Whatever else the tilings write is a workspace. The program takes `sizes` as arguments."""
    plans = [(tiling, plan) for tiling in tilings for plan in tiling.plan.launches]
    tensors = buffers_of([*inputs, *results], [plan for _, plan in plans]) | _ring_buffers(plans)
    placements = [place(plan.slots, tiling.sizes, target) for tiling, plan in plans]
    launches: list[Launch] = []
    for (tiling, plan), placement in zip(plans, placements, strict=True):
        operations = OperationSelector(target, placement, tensors, comments)
        selector = Selector(operations, tiling, tiling.blocks, bool(sizes))
        launches.append(_launch(f"{name}_kernel{len(launches)}", plan, selector, last_pass, sizes))
    workspaces = [tensor for tensor in tensors if tensor not in (*inputs, *results)]
    read, kept, passed = (tuple(map(tensors.__getitem__, g)) for g in (inputs, results, workspaces))
    return Program(read, kept, passed, tuple(launches))


def buffers_of(arguments: Sequence[Tensor], plans: Sequence[LaunchPlan]) -> dict[Tensor, Buffer]:
    writes = [write for plan in plans for write in plan.nest.writes]
    scattered = Counter[Tensor]()
    for write in (write for write in writes if write.access.address.is_indirect):
        scattered[write.access.tensor] += int(write.access.volume)

    def buffer(tensor: Tensor) -> Buffer:
        dtype = U32 if isinstance(tensor, WordTensor) else storage(tensor.dtype)
        size = tensor.size * tensor.dtype.size
        return Buffer(tensor.name, GM, dtype, size, scattered=scattered[tensor] * tensor.dtype.size)

    return {
        tensor: buffer(tensor) for tensor in (*arguments, *(one.access.tensor for one in writes))
    }


def _ring_buffers(plans: Sequence[tuple[Tiling, LaunchPlan]]) -> dict[Tensor, Buffer]:
    def buffer(ring: Ring, tiling: Tiling) -> Buffer:
        elements = tiling.blocks * evaluate(ring.slots * ring.slot_size, tiling.sizes)
        return Buffer(ring.name, GM, storage(ring.dtype), elements * ring.dtype.size)

    return {ring: buffer(ring, tiling) for tiling, plan in plans for ring in plan.rings}


def _launch(
    name: str, plan: LaunchPlan, selector: Selector, last_pass: str, sizes: Ranges
) -> Launch:
    tiling, operations = selector.tiling, selector.operations
    target, placement = operations.target, operations.placement
    units = [unit.body for unit in plan.units] or [plan.schedule.ops]
    bodies = [_ordered(selector.select(ops), placement, target, last_pass) for ops in units]
    busy = selector.busy
    blocks = tiling.blocks if plan is tiling.plan.main else most(busy)

    def framed(body: Body) -> Body:
        body = body if busy == blocks else (If(less(BLOCK_IDX, busy), body),)
        setup = (*_resets(body, target), *[cross_core.set_base()] * bool(plan.units))
        return (*setup, *body, barrier(Pipe.ALL))

    buffers = tuple(place.buffer for place in placement.places.values() if place.buffer.size)
    body, mix = (on_units(*map(framed, bodies)), Mix()) if plan.units else (framed(*bodies), None)
    if not sizes:
        return Launch(name, blocks, buffers, body, mix=mix)
    body = Rewriter(folded, {}).body(body)
    return RangedLaunch(name, int(blocks), buffers, body, sizes, busy, mix=mix)


def _ordered(items: Items, placement: Placement, target: Target, last_pass: str) -> Body:
    if last_pass == "select":
        return unordered(items)
    body = synchronise(items, placement.streamed, target)
    return body if last_pass == "synchronise" else drop_repeated_masks(body)


def _resets(body: Body, target: Target) -> Body:
    """Of the modes that outlive a kernel, and that the last one may have left on."""
    resets = [Call("set_atomic_none", ()), Call("set_mask_norm", ())]
    if any(name.startswith("img2col") for name in called(body)):
        resets.append(Call("set_l1_3d_size", (0,)))
    return tuple(reset for reset in resets if target.has(reset.name))
