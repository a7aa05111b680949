"""A specialised kernel, through Triton's own stages and the vendor's compiler, to HIVM.

It runs in the user's process, where Triton is imported.
"""

import hashlib
import pickle
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from autotile.base.files import replacing
from autotile.errors import CapacityError, DimsError
from autotile.triton import diagnostics, installation
from autotile.triton.failures import CompileError, CompilerCrashError

_PRINTING = ("--mlir-print-op-generic", "--mlir-print-debuginfo", "--mlir-print-local-scope")
_LISTING = "--mlir-print-ir-before=hivm-plan-memory"


@dataclass(frozen=True)
class Specialisation:
    """What `JITFunction.run` hands to `triton.compile`."""

    source: Any
    chip: Any
    options: Mapping[str, Any]

    @property
    def name(self) -> str:
        return str(self.source.name)

    @property
    def digest(self) -> str:
        """It tells kernels apart as long as no file is edited."""
        source, code = self.source, self.source.fn.fn.__code__
        function = code.co_filename, code.co_firstlineno, source.fn.src
        binding = source.signature, source.constants, source.attrs.hash(), self.options
        return hashlib.sha256(repr([function, binding]).encode()).hexdigest()


@dataclass(frozen=True)
class Hivm:
    text: str
    dropped_double_buffering: bool
    """The compiler does that unasked, where two copies of the buffers overflow."""


@dataclass(frozen=True)
class Compiler:
    folder: Path
    """Holds each answer, for all processes that run this source with these compilers."""
    limit_s: float
    lists_buffers: bool = False
    """Whether an overflow is worth a second run, to learn which buffers make it."""

    def compile(self, kernel: Specialisation) -> Hivm:
        """Raises a CapacityError, a CompileError or a CompilerCrashError."""
        file = self.folder / kernel.digest
        answer: Hivm | DimsError | None = pickle.loads(file.read_bytes()) if file.exists() else None
        lacks_buffers = isinstance(answer, CapacityError) and not answer.buffers
        if answer is None or (lacks_buffers and self.lists_buffers):
            answer = self._answer(kernel)
            with replacing(file) as draft:
                pickle.dump(answer, draft)
        if isinstance(answer, DimsError):
            raise answer
        return answer

    def _answer(self, kernel: Specialisation) -> Hivm | DimsError:
        """A crash is not kept: the next run may have more time or memory."""
        try:
            linalg, flags = _lowered(kernel, self.limit_s)
            try:
                return self._hivm(linalg, flags)
            except CapacityError:
                if not self.lists_buffers:
                    raise
                return self._hivm(linalg, [*flags, _LISTING])
        except (CapacityError, CompileError) as error:
            return error

    def _hivm(self, linalg: str, flags: Sequence[str]) -> Hivm:
        """Without CANN it ends in an error even when all went well: HIVM is as far as it gets."""
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            given, saved = Path(name, "kernel.mlir"), Path(name, "saved")
            given.write_text(linalg)
            files = [given, f"--save-temps={saved}", "-o", Path(name, "kernel")]
            run = _run([installation.compiler_path(), *files, *flags, *_PRINTING], self.limit_s)
            result = saved / "module.hivm.opt.mlir"
            if run.returncode < 0 or not result.exists():
                raise diagnostics.failure(installation.COMPILER, run.returncode, run.stderr)
            return Hivm(result.read_text(), diagnostics.dropped_double_buffering(run.stderr))


class _CommandLine(Exception):
    """Carries the vendor compiler's input and flags out of Triton's last stage."""


def _lowered(kernel: Specialisation, limit_s: float) -> tuple[str, list[str]]:
    """The kernel in linalg, and the flags that this version of Triton would compile it with."""
    from triton._C.libtriton import ir
    from triton.compiler import make_backend

    def run(command: Sequence[str], **_: object) -> subprocess.CompletedProcess[str]:
        program = Path(command[0]).name
        if program == installation.COMPILER:
            flags = [word for word in command if word.startswith("--")]
            raise _CommandLine(Path(command[1]).read_text(), flags)
        if (done := _run(command, limit_s)).returncode:
            raise diagnostics.failure(program, done.returncode, done.stderr)
        return done

    backend, context = make_backend(kernel.chip), ir.context()
    options = backend.parse_options(kernel.options)
    ir.load_dialects(context)
    backend.load_dialects(context)
    stages: dict[str, Callable[[Any, dict[str, Any]], Any]] = {}
    backend.add_stages(stages, options)
    _without_cann(backend.add_stages.__func__)["subprocess"] = SimpleNamespace(
        **vars(subprocess) | {"run": run}
    )
    metadata = {"target": kernel.chip, **vars(options)}
    try:
        module = kernel.source.make_ir(
            options, backend.get_codegen_implementation(), backend.get_module_map(), context
        )
        for stage in stages.values():
            module = stage(module, metadata)
    except _CommandLine as caught:
        return caught.args[0], caught.args[1]
    except DimsError:
        raise
    except Exception as error:
        _refuse(kernel, error)
    raise CompileError(f"Triton does not hand {kernel.name} to {installation.COMPILER}")


@cache
def _without_cann(add_stages: Any) -> dict[str, Any]:
    """The globals of Triton's stages, with what they would ask of CANN answered."""
    from triton.runtime import driver

    names: dict[str, Any] = add_stages.__globals__
    names["NPUUtils"] = lambda: driver.active.utils
    for name in [name for name in names if name.startswith("_check_bishengir")]:
        names[name] = cache(names[name])  # each would run the compiler for every kernel
    return names


def _run(command: Sequence[Any], limit_s: float) -> subprocess.CompletedProcess[str]:
    program = Path(command[0]).name
    try:
        return subprocess.run(command, capture_output=True, errors="replace", timeout=limit_s)
    except subprocess.TimeoutExpired:
        raise CompilerCrashError(f"{program} took more than {limit_s:g} s") from None
    except OSError as error:
        raise CompilerCrashError(f"cannot run {program}: {error.strerror}") from None


def _refuse(kernel: Specialisation, error: BaseException) -> NoReturn:
    """Triton nests an error for each call, and counts lines from the function's `def`."""
    function, place, cause = kernel.source.fn.fn.__code__, "", error
    lines = Path(function.co_filename).read_text(errors="replace").splitlines()
    if line := getattr(getattr(error, "node", None), "lineno", None):
        starts = range(function.co_firstlineno - 1, len(lines))
        first = next((n for n in starts if lines[n].lstrip().startswith("def ")), 0)
        place = f" at {diagnostics.place_of(function.co_filename, first + line)}"
    while not getattr(cause, "error_message", None) and cause.__cause__:
        cause = cause.__cause__
    reason = getattr(cause, "error_message", None) or f"{type(cause).__name__}: {cause}"
    if not (place or kernel.name.isascii()):
        reason = "it takes only names in ASCII"
    raise CompileError(f"Triton refuses {kernel.name}{place}: {reason[:500]}") from None
