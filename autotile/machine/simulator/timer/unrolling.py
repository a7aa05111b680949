"""Unrolls a launch into a tree for each kind of block, visiting each kind of iteration once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias, cast

from autotile.base.dtypes import DType
from autotile.base.integers import Int, LoadedValue, Symbolic, Var, equal, leaves, unequal
from autotile.errors import InputError
from autotile.machine.isa.cores import CoreId, CoreKind, cores_of, members_of
from autotile.machine.isa.cross_core import SIGNAL, WAIT, decode_signal
from autotile.machine.isa.program import (
    BLOCK_IDX,
    GM,
    L0C,
    SUB_BLOCK_IDX,
    Assign,
    Body,
    Call,
    Element,
    ElementStore,
    For,
    If,
    Invoke,
    Launch,
    Let,
    Memref,
    Mix,
    Pipe,
    Pointer,
    ScalarOp,
    Statement,
    While,
)
from autotile.machine.isa.unit_flag import UnitFlag
from autotile.machine.isa.words import Packed
from autotile.machine.simulator.counters import crowded_barrier, unmixed
from autotile.machine.simulator.timer.addresses import AddressAnalysis
from autotile.machine.simulator.timer.clusters import clustered
from autotile.machine.simulator.timer.counts import with_counted_repeats
from autotile.machine.simulator.timer.groups import Weaver
from autotile.machine.simulator.timer.layouts import OperandLayout, Place, layout_of
from autotile.machine.simulator.timer.reuse import Site, fetched_bytes, resident_loads
from autotile.machine.simulator.timer.routines import expansion, shape_of
from autotile.machine.simulator.timer.runs import (
    APERIODIC,
    Run,
    common_period,
    counted,
    probes_of,
    runs,
    without,
)
from autotile.machine.simulator.timer.terms import Terms, Values, leaves_of, value_of
from autotile.machine.simulator.timer.tree import (
    BarrierNode,
    Chain,
    Either,
    Expansion,
    Meeting,
    Node,
    Repeat,
    ScalarWork,
    SetFlag,
    Signal,
    Stream,
    Traffic,
    UnitFlagWork,
    Wait,
    WaitFlag,
    Work,
    total_traffic,
)
from autotile.machine.targets import Target

Nodes: TypeAlias = tuple[Node, ...]

_NO_LOOP = Site(0, None, 0, 1)


class DependsOnData(InputError):
    """A program's time does, and nobody has said what the data are."""


class IndexDependent(NamedTuple):
    """Statements whose nodes depend on the indices around them, but only through `probes`."""

    probes: tuple[Int, ...]
    unroll: Callable[[Values], Nodes]


Piece: TypeAlias = Nodes | IndexDependent


class Unrolled(NamedTuple):
    cores: int
    mix: Mix | None
    runs: list[Run]
    """The blocks, in order."""
    tree: Callable[[int], Chain]
    """The tree of the block with this index."""
    kinds: Counter[Chain]
    """How many blocks have each tree."""
    traffic: Traffic
    fetched: Mapping[Stream, float]
    resident: frozenset[Stream]
    """The loads of what the group's other unit has stored, where L2 still has it."""


def unroll(launch: Launch, target: Target) -> Unrolled:
    unroller, cores = Unroller(target), cores_of(launch, target)
    blocks, trees = unroller.blocks(launch)
    weaver, l2_bytes = Weaver(unroller.chain), target["l2_bytes"]

    @cache
    def tree(block: int) -> Chain:
        return weaver.weave(trees(block)) if launch.mix else next(iter(trees(block).values()))

    kinds, streams = Counter[Chain](), set[tuple[CoreKind, Stream]]()
    alike = Counter[int]()
    for block, count in counted(blocks):
        alike[block] += count
    for block, count in alike.items():
        kinds[tree(block)] += count
        streams.update((core.kind, s) for core, own in trees(block).items() for s in own.traffic)
    if launch.blocks > cores and any(isinstance(x, Meeting) for kind in kinds for x in kind.parts):
        raise crowded_barrier(launch.blocks, cores)
    traffic = total_traffic((kind.traffic, count) for kind, count in kinds.items())
    resident = resident_loads(streams, cores / max(launch.blocks, cores), l2_bytes)
    sites = {stream: site for stream, site in unroller.sites.items() if stream not in resident}
    fetched = fetched_bytes(sites, traffic, launch.blocks, cores, l2_bytes)
    return Unrolled(cores, launch.mix, blocks, tree, kinds, traffic, fetched, resident)


class Unroller:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._lets: dict[Var, Int] = {}
        self._addresses = AddressAnalysis(self._lets)
        self._terms = Terms(self._lets)
        self._indices = {BLOCK_IDX, SUB_BLOCK_IDX}
        self._is_mixed = False
        self._outermost = _NO_LOOP
        self.sites: dict[Stream, Site] = {}
        self._issue = ScalarWork("issue_cycles")
        self._scalar, self._repeat = cache(ScalarWork), cache(Repeat)
        self._nodes: dict[tuple[Any, ...], Nodes] = {}
        self._chains: dict[Nodes, Chain] = {}

    def blocks(self, launch: Launch) -> tuple[list[Run], Callable[[int], dict[CoreId, Chain]]]:
        """The blocks in order, and the tree of each core that runs the block with an index."""
        members = members_of(launch, self._target)
        self._is_mixed = launch.mix is not None
        bodies = {
            kind: _varying(self.body(with_counted_repeats(body, self._target)))
            for kind, body in {member.kind: member.body for member in members}.items()
        }
        probes = [probe for body in bodies.values() for probe in body.probes]
        probes = without(SUB_BLOCK_IDX, probes, self._terms)

        @cache
        def trees(block: int) -> dict[CoreId, Chain]:
            cores = (member.in_block(block) for member in members)
            return {
                core: self.chain(bodies[core.kind].unroll(Values(core.indices.items())))
                for core in cores
            }

        own = probes_of(BLOCK_IDX, probes)
        few = clustered(BLOCK_IDX, launch.blocks, [probe.value for probe in own])
        return few or runs(BLOCK_IDX, 0, launch.blocks, own, {}), trees

    def chain(self, parts: Nodes) -> Chain:
        if len(parts) == 1 and isinstance(parts[0], Chain):
            return parts[0]
        if parts not in self._chains:
            self._chains[parts] = Chain(parts)
        return self._chains[parts]

    def body(self, body: Body) -> Piece:
        pieces: list[Piece] = []
        fixed: list[Node] = []
        for statement in body:
            piece = self._statement(statement)
            if isinstance(piece, IndexDependent):
                pieces += (self._shared(fixed), piece)
                fixed = []
            else:
                fixed += piece
        if not pieces:
            return tuple(fixed)
        pieces.append(self._shared(fixed))
        probes = (
            probe for piece in pieces if isinstance(piece, IndexDependent) for probe in piece.probes
        )

        def unroll_body(values: Values) -> Nodes:
            nodes: list[Node] = []
            for piece in pieces:
                nodes += piece.unroll(values) if isinstance(piece, IndexDependent) else piece
            return tuple(nodes)

        return IndexDependent(tuple(dict.fromkeys(probes)), unroll_body)

    def _shared(self, nodes: Sequence[Node]) -> Nodes:
        """As one subtree, unless so few nodes are quicker to step through each time."""
        return (self.chain(tuple(nodes)),) if len(nodes) > 4 else tuple(nodes)

    def _statement(self, statement: Statement) -> Piece:
        if isinstance(statement, Call):
            return self._call(statement)
        match statement:
            case Let():
                self._lets[statement.var] = statement.value
                return (self._issue,)
            case For():
                return self._loop(statement)
            case If():
                return self._branch(statement)
            case Assign(_, ScalarOp(), line):
                return (self._scalar("scalar_float_cycles", line=line),)
            case Assign(_, value, line):
                return (self._issue, *self._loads(value, line))
            case ElementStore(pointer, value, line):
                return (self._access(pointer, line), *self._loads(value, line))
            case Invoke():
                return self._invoke(statement)
            case While():
                raise InputError("cannot time a loop whose end is data")
        return ()

    def _invoke(self, invoke: Invoke) -> Piece:
        for position, arg in enumerate(invoke.args):
            is_tensor = isinstance(arg, Memref) and arg.pointer.buffer.memory == GM
            if is_tensor and not invoke.routine.may_write(position):
                self._note_load(cast(Memref, arg).pointer)
        return self._leaf((self._expanded, invoke), [*shape_of(invoke, self._addresses)])

    def _expanded(self, invoke: Invoke, *shape: int) -> Nodes:
        body = with_counted_repeats(expansion(invoke, self._addresses, shape), self._target)
        return (Expansion(cast(Nodes, self.body(body)), invoke),)

    def _note_load(self, pointer: Pointer) -> None:
        if (stream := Stream(pointer.buffer, is_store=False)) not in self.sites:
            self.sites[stream] = self._outermost._replace(
                offset=self._terms.resolved(pointer.offset)
            )

    def _call(self, call: Call) -> Piece:
        name, args = call.name, call.args
        if name == "pipe_barrier":
            return self._made(_barrier, *args)
        if name in ("set_flag", "wait_flag"):
            return self._leaf((_flag, name, *args[:2]), args[2:])
        if name in (SIGNAL, WAIT):
            if not self._is_mixed:
                raise unmixed()
            return self._leaf((_signal, args[0]) if name == SIGNAL else (_wait,), args[-1:])
        if name == "set_vector_mask" and self._target.mask_write_is_barrier:
            return self._made(_barrier, Pipe.V)
        layout = layout_of(name, self._target)
        if layout is None:
            return (self._issue,)
        pointers = cast(Sequence[Pointer], args)
        loads = () if layout.scalar is None else self._loads(args[layout.scalar])
        dtypes = [pointers[position].dtype for position in layout.pointers]
        fields = [args[position] for position in layout.fields]
        if layout.tensor is None:
            place: Place = layout.bank_cycles(args, self._addresses)
        else:
            pointer = pointers[layout.tensor]
            stream = Stream(pointer.buffer, is_store=layout.operation.pipe is not Pipe.MTE2)
            place = stream, self._addresses.alignment(pointer)
            if not stream.is_store:
                self._note_load(pointer)
        recipe = layout, place, loads, *dtypes
        if layout.unit_flag is None or args[layout.unit_flag] == 0:
            return self._leaf((_work, *recipe), fields)
        sums = next(one for one in pointers[:2] if one.buffer.memory == L0C)
        address = sums.buffer.address + sums.offset * sums.dtype.size
        return self._leaf((_unit_flag_work, *recipe), [*fields, address, args[layout.unit_flag]])

    def _leaf(self, recipe: tuple[Any, ...], fields: Sequence[Any]) -> Piece:
        """What `recipe` makes once the fields have values."""
        if all(isinstance(field, int) for field in fields):
            return self._made(*recipe, *fields)
        known = [self._known(field) for field in fields]
        return _piece(
            known, lambda values: self._made(*recipe, *[value_of(one, values) for one in known])
        )

    def _made(self, *recipe: Any) -> Nodes:
        """A function's result for the arguments after it, made once so that it can be shared."""
        nodes = self._nodes.get(recipe)
        if nodes is None:
            nodes = self._nodes[recipe] = recipe[0](*recipe[1:])
        return nodes

    def _loop(self, loop: For) -> Piece:
        var, start, stop = loop.var, self._known(loop.start), self._known(loop.stop)
        around = self._outermost
        self._outermost = Site(0, var, start, stop) if around is _NO_LOOP else around
        self._indices.add(var)
        body = _varying(self.body(loop.body))
        self._outermost = around
        self._indices.remove(var)
        own = probes_of(var, body.probes)
        trees: dict[tuple[int, ...], Chain] = {}

        def iteration(values: Values) -> Chain:
            key = tuple([value_of(probe, values) for probe in body.probes])
            if key not in trees:
                trees[key] = self.chain((self._issue, *body.unroll(values)))
            return trees[key]

        def nodes(found: Iterable[Run], values: Values) -> Nodes:
            parts: list[Node] = []
            for like, times in found:
                once = (
                    self.chain(nodes(like, values))
                    if isinstance(like, tuple)
                    else iteration({**values, var: like})
                )
                parts.append(once if times == 1 else self._repeat(once, times))
            return tuple(parts)

        def unroll_loop(values: Values) -> Nodes:
            first, last = value_of(start, values), value_of(stop, values)
            return nodes(runs(var, first, last, own, values), values)

        period = common_period(own)
        phase = start if period == APERIODIC else start % period
        bounds = map(self._terms.resolved, (stop - start, phase))
        return _piece((*bounds, *without(var, body.probes, self._terms)), unroll_loop)

    def _branch(self, branch: If) -> Piece:
        condition = self._terms.resolved(branch.condition)
        test = (self._issue, *self._loads(branch.condition))
        sides = branch.then, branch.otherwise
        if isinstance(condition, int):  # the operands of the side not taken may make no sense
            sides = (branch.then, ()) if condition else ((), branch.otherwise)
        then, otherwise = (_varying(self.body(side)) for side in sides)

        def taken_side(values: Values) -> Nodes:
            return (*test, *(then if value_of(condition, values) else otherwise).unroll(values))

        def either_side(values: Values) -> Nodes:
            sides = self.chain(then.unroll(values)), self.chain(otherwise.unroll(values))
            return (*test, Either(*sides))

        if not self._is_known(condition):
            return _piece((*then.probes, *otherwise.probes), either_side)
        tests = (unequal(condition, 0), then), (equal(condition, 0), otherwise)
        probes = [self._terms.guarded(own, probe) for own, side in tests for probe in side.probes]
        return _piece((condition, *probes), taken_side)

    def _loads(self, value: Any, line: int = 0) -> Nodes:
        if not isinstance(value, Symbolic):
            return ()
        loads = (leaf for leaf in leaves(value) if isinstance(leaf, Element))
        return tuple(self._access(load.pointer, line) for load in loads)

    def _access(self, pointer: Pointer, line: int) -> ScalarWork:
        kind = "global" if pointer.buffer.memory == GM else "access"
        return self._scalar(f"scalar_{kind}_cycles", line=line)

    def _is_known(self, value: Int) -> bool:
        return all(
            leaf in self._indices or isinstance(leaf, LoadedValue) for leaf in leaves_of(value)
        )

    def _known(self, value: Int) -> Int:
        resolved = self._terms.resolved(value.as_sum() if isinstance(value, Packed) else value)
        if not self._is_known(resolved):
            raise DependsOnData(
                f"cannot time a loop bound, length or event id that is data: {value}"
            )
        return resolved


def _work(layout: OperandLayout, place: Place, loads: Nodes, *operands: int | DType) -> Nodes:
    for name, value in zip(layout.names, operands, strict=True):
        if isinstance(value, int) and value < 0:
            raise InputError(f"{layout.operation.name}: {name} is negative: {value}")
    return (*loads, layout.work(place, operands))


def _unit_flag_work(layout: OperandLayout, place: Place, loads: Nodes, *operands: Any) -> Nodes:
    *own, address, flag = operands
    work = cast(Work, _work(layout, place, (), *own)[0])
    if flag:
        flips = flag == UnitFlag.FLIP
        work = UnitFlagWork(work.operation, work.arguments, work.traffic, address, flips)
    return (*loads, work)


def _signal(pipe: Pipe, config: int) -> Nodes:
    return (Signal(pipe, *decode_signal(pipe, config)),)


def _wait(flag: int) -> Nodes:
    return (Wait(flag),)


def _flag(name: str, source: Pipe, destination: Pipe, event: int) -> Nodes:
    flag = f"{source} {destination} {event}"
    return (SetFlag(source, flag) if name == "set_flag" else WaitFlag(destination, flag),)


def _barrier(pipe: Pipe) -> Nodes:
    return (BarrierNode(pipe),)


def _piece(values: Iterable[Int], unroll: Callable[[Values], Nodes]) -> Piece:
    probes = tuple([value for value in values if not isinstance(value, int)])
    return IndexDependent(probes, unroll) if probes else unroll({})


def _varying(piece: Piece) -> IndexDependent:
    return piece if isinstance(piece, IndexDependent) else IndexDependent((), lambda _: piece)
