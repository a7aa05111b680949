"""A library's functions as Python, by way of the user's cache folder.

Reading the bitcode takes seconds, so it is kept as an archive with the text of each function.
A function is translated when it is first called, and its bytecode is kept beside the archive.
"""

import fcntl
import hashlib
import io
import marshal
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import IO, Any

from autotile.base.files import replacing, user_cache
from autotile.errors import InputError
from autotile.machine.targets import Target
from autotile.triton.installation import compiler_path
from autotile.triton.library import llvm
from autotile.triton.library.intrinsics import intrinsic
from autotile.triton.library.scalars import OPERATIONS
from autotile.triton.library.translation import translate

_STRUCTURES = "%"
"""The archive's member with the named types."""

_TRANSLATOR = ("llvm.py", "flow.py", "translation.py")


def library_folder() -> Path:
    """The `lib` beside the compiler that is used. If that has no library, the wheel's."""
    compiler, wheel = compiler_path(), find_spec("ascendnpuir")
    if compiler and any((own := compiler.resolve().parent.parent / "lib").glob("meta_op.*.bc")):
        return own
    if wheel is None or wheel.origin is None:
        raise InputError("Huawei's operator library is missing: pip install 'autotile[triton]'")
    return Path(wheel.origin).parent / "lib"


class Bitcode:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"Huawei's operator library lacks {path}")
        self.path, status = path, path.stat()
        key = _digest(f"{path.resolve()} {status.st_size} {status.st_mtime_ns}".encode())
        self._folder = user_cache() / f"{path.stem}-{key}"

    def code(self, name: str) -> CodeType | None:
        """None if it does not define this function."""
        kept = self._folder / _translator_key() / _digest(name.encode())
        try:
            code: CodeType = marshal.loads(kept.read_bytes())
        except (OSError, EOFError, ValueError):
            if name not in self._archive.NameToInfo:
                return None
            code = compile(translate(self._archive.read(name).decode(), self._types), name, "exec")
            with _caching(kept) as file:
                marshal.dump(code, file)
        return code

    @cached_property
    def _types(self) -> llvm.Types:
        return llvm.Types(self._archive.read(_STRUCTURES).decode())

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        path = self._folder / "functions.zip"
        with self.path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # so that one worker does it for all
            if not zipfile.is_zipfile(path):
                module = _disassemble(lock.read())
                members = {_STRUCTURES: llvm.structures_of(module), **llvm.functions_of(module)}
                with (
                    _caching(path) as file,
                    zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
                ):
                    for name, text in members.items():
                        archive.writestr(name, text)
        # In memory, since forked workers would share a file's position.
        return zipfile.ZipFile(io.BytesIO(path.read_bytes()))


class Functions(dict[str, Callable[..., Any]]):
    """Whatever a library's code may call, by name."""

    def __init__(self, bitcode: Bitcode, target: Target) -> None:
        self._bitcode, self._target = bitcode, target

    def __missing__(self, name: str) -> Callable[..., Any]:
        if name.startswith("llvm."):
            return self.setdefault(name, intrinsic(name, self._target))
        if defined := self.define(name):
            return self.setdefault(name, defined[0])
        raise InputError(f"{self._bitcode.path.name} calls {name}, but does not define it")

    def define(self, name: str) -> tuple[Callable[..., Any], tuple[llvm.Typed, ...]] | None:
        """A function and its parameters."""
        if (code := self._bitcode.code(name)) is None:
            return None
        module: dict[str, Any] = {**OPERATIONS, "functions": self}
        exec(code, module)
        return module["function"], tuple(map(llvm.Typed._make, module["parameters"]))


def _disassemble(bitcode: bytes) -> str:
    """With local variables in registers. No machine is named: LLVM does not know this one."""
    from llvmlite import binding

    try:
        module = binding.parse_bitcode(bitcode)
    except RuntimeError as error:
        raise InputError(f"cannot read Huawei's operator library: {error}") from None
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_namer_pass()
    passes.run(module, binding.create_pass_builder(None, binding.PipelineTuningOptions(0)))
    return str(module)


@contextmanager
def _caching(path: Path) -> Iterator[IO[bytes]]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            yield file
    except OSError as error:
        raise InputError(
            f"cannot write the cache {path.parent}: {error.strerror}; set XDG_CACHE_HOME"
        ) from None


@cache
def _translator_key() -> str:
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in _TRANSLATOR)
    return f"{sys.implementation.cache_tag}-{_digest(sources)}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
