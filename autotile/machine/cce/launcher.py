"""Prints a program's launcher: the host function that picks its piece and starts its launches."""

from collections.abc import Iterator, Mapping
from itertools import groupby

from autotile.base.integers import Int, Var, evaluate, leaves
from autotile.base.ranges import Range, Ranges
from autotile.machine.cce.expressions import C_TYPES, expression
from autotile.machine.cce.names import CScope
from autotile.machine.isa.program import Launch, Program
from autotile.machine.isa.ranged import RangedLaunch
from autotile.machine.targets import Target

LAUNCHER_PARAMETERS = "void* stream, void* const* tensors, const int64_t* sizes"

_SYNC_ADDRESS = "aclrtGetHardwareSyncAddr"


class HostSizes:
    """A program's run-time sizes, as host code spells them: by position, since a user's name could
    be a macro in any header."""

    def __init__(self, program: Program) -> None:
        self.pieces = list(dict.fromkeys(map(piece_of, program.launches)))
        self.ranges = [
            Range(parts[0].name, min(one.least for one in parts), max(one.most for one in parts))
            for parts in zip(*self.pieces, strict=True)
        ]
        self.variables: Mapping[str, Var] = {
            one.name: Var(f"size{n}") for n, one in enumerate(self.ranges)
        }

    def renamed(self, value: Int) -> Int:
        found = (leaf for leaf in leaves(value) if isinstance(leaf, Var))
        renamed: Int = evaluate(value, {one: self.variables[one.name] for one in found})
        return renamed

    def code(self, value: Int) -> str:
        return expression(self.renamed(value), CScope()).text

    def test(self, piece: Ranges) -> str:
        """Whether the sizes are in this piece."""
        bounds = ((one.least, self.variables[one.name], one.most) for one in piece)
        return " && ".join(f"{least} <= {size} && {size} <= {most}" for least, size, most in bounds)


def piece_of(launch: Launch) -> Ranges:
    """The part of each size's range for which it is launched."""
    return launch.sizes if isinstance(launch, RangedLaunch) else ()


def compiler_options(target: Target) -> list[str]:
    """For `bisheng`, to make a shared library of kernels and their launchers."""
    if target.cube_is_separate:  # kernels may use all of UB
        language = ["--npu-arch=dav-2201", "--cce-disable-asc-reserved-ubuf"]
    else:
        language = ["-xcce", "--cce-aicore-arch=dav-c100"]
    return [*language, "-O2", "-std=c++17", "-shared", "-fPIC"]


def print_launcher(program: Program, name: str) -> str:
    """It follows the program's source. `tensors` are the program's arguments, and its result is 0
    or CANN's error code."""
    sizes, is_mixed = HostSizes(program), any(launch.mix for launch in program.launches)
    body = [
        f"const int64_t {variable} = sizes[{n}];  // {size}"
        for n, (size, variable) in enumerate(sizes.variables.items())
    ]
    scalars = [*map(str, sizes.variables.values())]
    if is_mixed:
        body += [
            "void* ffts_base = nullptr;",
            f"if (const int status = {_SYNC_ADDRESS}(&ffts_base)) return status;",
        ]
        scalars.append("(uint64_t)ffts_base")
    pointers = [
        f"(__gm__ {C_TYPES[one.dtype]}*)tensors[{n}]" for n, one in enumerate(program.arguments)
    ]
    body += _launches(program, sizes, ", ".join((*pointers, *scalars)))
    lines = [f'extern "C" int {_SYNC_ADDRESS}(void** address);', ""] if is_mixed else []
    lines.append(f'extern "C" int {name}({LAUNCHER_PARAMETERS}) {{')
    return "\n".join((*lines, *(f"  {line}" for line in body), "  return 0;", "}", ""))


def _launches(program: Program, sizes: HostSizes, arguments: str) -> Iterator[str]:
    names = CScope()
    for piece, launches in groupby(program.launches, piece_of):
        lines = []
        for launch in launches:
            blocks = sizes.code(launch.busy if isinstance(launch, RangedLaunch) else launch.blocks)
            function = names.declare(id(launch), launch.name)
            lines += [f"{function}<<<{blocks}, nullptr, stream>>>(", f"    {arguments});"]
        if piece:
            lines = [f"if ({sizes.test(piece)}) {{", *(f"  {line}" for line in lines), "}"]
        yield from lines
