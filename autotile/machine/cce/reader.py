"""Reads CCE C as a program, with a launch for each function."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from autotile.base.integers import round_up
from autotile.base.limits import MOST_BLOCKS
from autotile.base.ranges import Point, Range, holds
from autotile.errors import InputError, suggest
from autotile.machine.cce.evaluation import CEvaluator, Variable
from autotile.machine.cce.extents import UNKNOWN, reaches, with_tensors
from autotile.machine.cce.findings import Warnings
from autotile.machine.cce.names import UNIT_MACROS
from autotile.machine.cce.notes import ArgumentNote, Notes
from autotile.machine.cce.preprocessor import preprocess
from autotile.machine.cce.statements import BodyReader, located
from autotile.machine.cce.syntax import KERNEL_MARK, Node, c_ast, parse, quoted, statements_of
from autotile.machine.cce.types import UINT64, PointerTo
from autotile.machine.cce.values import CArithmetic, Real, element_type
from autotile.machine.cce.variables import Variables
from autotile.machine.isa.cores import CoreKind, check_mix
from autotile.machine.isa.cross_core import SET_BASE
from autotile.machine.isa.program import (
    BLOCK_IDX,
    FFTS_BASE,
    GM,
    SUB_BLOCK_IDX,
    Buffer,
    Launch,
    Mix,
    Pointer,
    Program,
    on_units,
)
from autotile.machine.isa.ranged import without_idle_workspaces
from autotile.machine.targets import DEFAULT_TARGET, SHIPPED_TARGETS, Target, resolve_target

_MARKS_OF_910B = re.compile(r"\b(?:__vector__|__cube__|__mix__|set_mask_count|set_mask_norm)\b")
_DEFAULT_910B = "ascend910b1"
_MIX = re.compile(r"\b__mix__\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_MARK = re.compile(rf"{_MIX.pattern}|\b__cube__\b")
_FLAGS_ADDRESS = re.compile(rf"\b{SET_BASE}\s*\((?:\s*\([\w ]+\))?\s*(\w+)")
_MACROS: Mapping[CoreKind, tuple[str, ...]] = {
    "cube": (UNIT_MACROS[0], "__DAV_C220_CUBE__"),
    "vector": (UNIT_MACROS[1], "__DAV_C220_VEC__"),
}


class Reading(NamedTuple):
    program: Program
    target: Target
    is_printed: bool
    """Whether our printer wrote it. Otherwise every argument is listed as an input."""
    warnings: tuple[str, ...]


def read_program(
    source: str,
    target: Target | None,
    blocks: int | None,
    sizes: Sequence[int] | None,
    scalars: Mapping[str, float],
) -> Reading:
    """`blocks` is for the functions that record none. `sizes` are the tensors', in bytes."""
    warnings = Warnings()
    try:
        code, comments = preprocess(source, warnings)
        notes = Notes(comments)
        reader = _Reader(target or _implied_target(code, notes, warnings), notes, warnings, scalars)
        if _MIX.search(code):
            for kind, macros in _MACROS.items():
                reader.read(preprocess(source, warnings, macros).code, blocks, kind)
        else:
            reader.read(code, blocks)
        program = reader.program(sizes)
    except RecursionError:
        raise InputError("the source is nested too deeply") from None
    recorded = [launch.blocks for launch in program.launches]
    unused = f"the blocks that the source records, {recorded}, are used in place of {blocks}"
    remarks = () if blocks in (None, *recorded) else (unused,)
    return Reading(program, reader.target, notes.is_printed, (*remarks, *warnings.listed()))


def _implied_target(code: str, notes: Notes, warnings: Warnings) -> Target:
    if not notes.is_printed and (mark := _MARKS_OF_910B.search(code)):
        line = code.count("\n", 0, mark.start()) + 1
        warnings.add(line, f"{DEFAULT_TARGET} has no {mark[0]}, so it is read for {_DEFAULT_910B}")
        return resolve_target(_DEFAULT_910B)
    name = notes.targets[0] if notes.is_printed else DEFAULT_TARGET
    if name not in SHIPPED_TARGETS:
        raise InputError(f"the source was generated for {name!r}: name that target")
    return resolve_target(name)


class _Reader:
    def __init__(
        self, target: Target, notes: Notes, warnings: Warnings, scalars: Mapping[str, float]
    ) -> None:
        if len(notes.targets) > 1:
            raise InputError(f"the source holds {len(notes.targets)} kernels; give one at a time")
        self.target, self._notes, self._warnings = target, notes, warnings
        self._evaluator = CEvaluator(
            CArithmetic(target, notes.is_printed), warnings, notes.is_printed
        )
        self._variables = Variables(self._evaluator, notes)
        self._body = BodyReader(self._evaluator, self._variables, notes.is_printed)
        self._ranges: list[Range] = []
        self._point: Point = {}
        self._arguments: dict[Buffer, ArgumentNote | None] = {}
        self._launches: dict[int, Launch] = {}
        """By the line of their function."""
        self._kind: CoreKind | None = None
        self._marks: dict[int, re.Match[str]] = {}
        self._flags_addresses = {FFTS_BASE.name} if notes.is_printed else set[str]()
        self._scalars, self._scalar_names = scalars, list[str]()

    def read(self, code: str, blocks: int | None, kind: CoreKind | None = None) -> None:
        """A source with a mixed function is read as it is compiled: for the cube, then again."""
        self._kind = kind
        self._marks = {code.count("\n", 0, mark.start()) + 1: mark for mark in _MARK.finditer(code)}
        self._flags_addresses.update(_FLAGS_ADDRESS.findall(code))
        with self._variables.scope():
            for node in parse(code):
                with located(node):
                    self._declaration(node, blocks)

    def _declaration(self, node: Node, blocks: int | None) -> None:
        if not isinstance(node, c_ast.FuncDef):
            self._constant(node)
        elif KERNEL_MARK in node.decl.funcspec:
            with self._variables.scope():
                self._function(node, blocks)
        else:
            raise InputError(f"{node.decl.name} is not __global__; only kernels can be read")

    def _constant(self, node: Node) -> None:
        """Outside a function, data for the runtime may be of any kind, if no kernel reads it."""
        try:
            self._body.statement(node)
        except InputError as error:
            if not isinstance(node, c_ast.Decl) or not node.name:
                raise
            self._evaluator.variables[node.name] = Variable(None, fault=str(error))

    def _function(self, function: Node, blocks: int | None) -> None:
        line = function.coord.line
        marks = [self._marks.pop(above) for above in sorted(self._marks) if above <= line]
        mix = next((Mix(int(mark[1]), int(mark[2])) for mark in marks if mark[1]), None)
        if mix:
            check_mix(mix, self.target)
        elif self._kind not in (None, "cube" if marks else "vector"):
            return
        self._bind_arguments(function.decl.type.args)
        recorded = self._notes.blocks(function.coord.line)
        if dispatch := self._notes.dispatch(function.coord.line):
            self._ranges += dispatch.sizes
            self._point = {size.name: self._number(size.name) for size in dispatch.sizes}
            if not holds(dispatch.sizes, self._point):
                return
            recorded = self._number(dispatch.blocks)
        launch = self._launch(function, blocks if recorded is None else recorded, mix)
        if mix and (cube := self._launches.get(line)):
            body = on_units(cube.body * mix.cubes, launch.body if mix.vectors else ())
            launch = replace(launch, buffers=cube.buffers + launch.buffers, body=body, mix=mix)
        self._launches[line] = launch

    def _number(self, text: str) -> int:
        """The value of a note's expression in the scalar arguments."""
        if text.isdecimal():
            return int(text)
        plain = text.replace("MIN(", "min(").replace("MAX(", "max(")
        value = self._evaluator.integer(parse(f"int n = {plain};")[0].init)
        if not isinstance(value, int):
            raise InputError(f"`{text}` is not known before the launch")
        return value

    def _launch(self, function: Node, blocks: int | None, mix: Mix | None) -> Launch:
        name, variables = function.decl.name, self._variables
        if blocks is None:
            raise InputError(f"the source does not record the blocks of {name}: give their number")
        if not 1 <= blocks <= MOST_BLOCKS:
            raise InputError(f"a launch has 1 to {MOST_BLOCKS:,} blocks, not {blocks:,}")
        variables.count(BLOCK_IDX, 0, blocks)
        self._evaluator.variables["block_num"] = Variable(blocks)
        if mix and self._kind == "vector" and mix.vectors > 1:
            variables.count(SUB_BLOCK_IDX, 0, mix.vectors)
            self._evaluator.variables["get_subblockid"] = Variable(SUB_BLOCK_IDX)
            self._evaluator.variables["get_subblockdim"] = Variable(mix.vectors)
        known = len(variables.buffers)
        body = self._body.block(statements_of(function.body), c_ast.Return)
        return Launch(name, blocks, tuple(variables.buffers[known:]), body)

    def _bind_arguments(self, listed: Node) -> None:
        parameters = []
        for parameter in listed.params if listed else ():
            with located(parameter):
                if quoted(parameter) == "`void`":
                    continue
                if parameter.name in self._flags_addresses:
                    self._evaluator.variables[parameter.name] = Variable(FFTS_BASE, UINT64)
                elif isinstance(self._evaluator.ctype(parameter), PointerTo):
                    parameters.append(parameter)
                else:
                    self._bind_scalar(parameter)
        buffers = [self._argument(parameter) for parameter in parameters]
        if not self._arguments:
            notes = (self._notes.argument(one.coord.line, self._number) for one in parameters)
            self._arguments = dict(zip(buffers, notes, strict=True))
        elif [one.dtype for one in buffers] != [one.dtype for one in self._arguments]:
            raise InputError("as launches of one kernel, all functions take the same arguments")
        for parameter, buffer in zip(parameters, self._arguments, strict=True):
            pointer, ctype = Pointer(buffer, buffer.dtype), self._evaluator.ctype(parameter)
            self._evaluator.variables[parameter.name] = Variable(pointer, ctype)

    def _bind_scalar(self, parameter: Node) -> None:
        name, ctype = parameter.name, self._evaluator.ctype(parameter)
        if name not in self._scalars:
            raise InputError(f"the argument {quoted(parameter)} needs a value: --scalar {name}=N")
        given = self._scalars[name]
        number = int(given) if isinstance(given, Integral) else Real(float(given), None)
        value = self._evaluator.arithmetic.cast(number, ctype)
        if isinstance(value, int) and value != given:
            raise InputError(f"the argument {quoted(parameter)} cannot hold {given}")
        self._evaluator.variables[name] = Variable(value, ctype)
        self._scalar_names.append(name)

    def _argument(self, parameter: Node) -> Buffer:
        with located(parameter):
            ctype = self._evaluator.ctype(parameter)
            if not isinstance(ctype, PointerTo) or ctype.memory != GM:
                raise InputError(f"the argument {quoted(parameter)} is not a __gm__ pointer")
            return Buffer(parameter.name or "unnamed", GM, element_type(ctype), 0)

    def program(self, sizes: Sequence[int] | None) -> Program:
        for name, value in self._point.items():
            ends = [
                n for size in self._ranges if size.name == name for n in (size.least, size.most)
            ]
            if not min(ends) <= value <= max(ends):
                raise InputError(f"{name} is outside its range of {min(ends)} to {max(ends)}")
        if not self._launches:
            raise InputError("the source has no __global__ function")
        for name in self._scalars.keys() - self._scalar_names:
            raise InputError(
                f"unknown scalar argument {name!r}; {suggest(name, self._scalar_names)}"
            )
        notes = self._arguments if all(self._arguments.values()) else {}
        if not notes:
            notes = self._inferred_notes()
        if sizes is not None and len(sizes) != len(notes):
            raise InputError(f"the kernel takes {len(notes)} arguments, not {len(sizes)}")
        sizes = sizes or [note.size for note in notes.values() if note]
        sized = {
            one: replace(one, size=size, scattered=note.scattered if note else 0)
            for (one, note), size in zip(notes.items(), sizes, strict=True)
        }
        inputs, outputs, workspaces = (
            tuple(sized[one] for one, note in notes.items() if note and role in note.roles)
            for role in ("input", "output", "workspace")
        )
        in_order = (launch for _, launch in sorted(self._launches.items()))
        launches = (replace(one, body=with_tensors(one.body, sized)) for one in in_order)
        program = Program(inputs, outputs, workspaces, tuple(launches))
        return without_idle_workspaces(program) if self._ranges else program

    def _inferred_notes(self) -> dict[Buffer, ArgumentNote | None]:
        stops, written = dict.fromkeys(self._arguments, 0), set()
        for launch in self._launches.values():
            for tensor, is_store, stop, line in reaches(launch, self.target):
                stops[tensor] = max(stops[tensor], round_up(stop, tensor.dtype.size))
                if is_store:
                    written.add(tensor)
                if stop > UNKNOWN:
                    self._warnings.add(
                        line, f"{tensor.name} has no known size, so none of it is timed as in L2"
                    )
        return {
            one: ArgumentNote(["input", "output"] if one in written else ["input"], stop)
            for one, stop in stops.items()
        }
