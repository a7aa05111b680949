"""A user's Python function, and all of the user's code that it uses, read without running any.

Exports and look-ups need a kernel's key, and must not run its file.
"""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Self

from autotile.base import fields, limits
from autotile.base.documents import read_bytes
from autotile.errors import InputError, suggest

_LIBRARIES = frozenset(
    {"autotile", "numpy", "torch", "torch_npu", "transformers", "triton", "vllm"}
    | sys.stdlib_module_names
)
"""Their code is not the user's, unless the function itself is in one of them."""

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Function:
    home: str
    """A file's absolute path, or a module's name."""
    name: str
    """It may be dotted, as a method's is."""

    @classmethod
    def from_spec(cls, spec: object, base: Path | None) -> Self:
        """The file need not exist: a stored workload is read on other machines too."""
        home, _, name = (part.strip() for part in fields.text(spec).rpartition(":"))
        is_module = not home.endswith(".py") and _is_dotted_name(home)
        if not (home and _is_dotted_name(name)):
            raise fields.expected("a file or a module, then a function: `kernels.py:softmax`", spec)
        folder = base or Path()
        path = (
            _module_file(home.split("."), [folder], True) if is_module else folder / _expanded(home)
        )
        return cls(str(path.resolve()) if path else home, name)

    def __str__(self) -> str:
        return f"{self.home}:{self.name}"

    @property
    def file(self) -> Path:
        if Path(self.home).is_absolute():
            return Path(self.home)
        if found := _module_file(self.home.split("."), []):
            return found
        raise InputError(f"no module {self.home!r} is installed, or lies beside the workload")

    def check(self) -> None:
        """Refuse a file that cannot be read, or does not define the function."""
        module, name = _module(self.file), self.name.partition(".")[0]
        if name not in module.bindings and "*" not in module.bindings:
            functions = [one.name for one in module.statements if isinstance(one, _Scope)]
            raise InputError(f"{self.file} has no function {name!r}; {suggest(name, functions)}")

    def digest(self) -> str:
        """Of the function, and the functions and constants that it uses; not of their layout,
        comments or docstrings. It is empty if the function cannot be found."""
        with suppress(InputError):
            return hashlib.sha256("\n".join(self._reach().code).encode()).hexdigest()[:16]
        return ""

    def was_edited_since(self, moment: float) -> bool:
        """A file's time may be a little behind the clock, so this errs towards yes."""
        return any(file.stat().st_ctime > moment - 0.05 for file in self._reach().files)

    def definition(self) -> ast.FunctionDef | None:
        """None unless its file has just one, at the top."""
        with suppress(InputError):
            match _module(self.file).bindings.get(self.name):
                case [ast.FunctionDef() as found]:
                    return found
        return None

    def _reach(self) -> "_Reach":
        self.check()
        reach = _Reach(self.file)
        reach.pending.append((self.file, self.name.split(".")))
        while reach.pending:
            reach.follow(*reach.pending.pop())
        return reach


def check_syntax(file: Path) -> None:
    _module(file)


def import_root(file: Path) -> Path:
    """The folder from which the file's package is imported. A package may lack an `__init__.py`
    at some level, so it is the outermost one that counts."""
    folders = takewhile(lambda folder: folder.name.isidentifier(), file.parents)
    inside = takewhile(lambda folder: not (folder / "pyproject.toml").exists(), folders)
    packages = [folder for folder in inside if (folder / "__init__.py").is_file()]
    return packages[-1].parent if packages else file.parent


def bound_names(statement: ast.AST) -> Iterator[str]:
    """The globals that a statement at the top of a module sets, or changes in part."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield statement.name
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case (
            ast.Name(name, ast.Store())
            | ast.Subscript(ast.Name(name), _, ast.Store())
            | ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "update")))
        ):
            yield name
        case ast.If(ast.Compare(ast.Name("__name__"))) | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(statement):
                yield from bound_names(child)


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        self.statements = tree.body
        self.bindings: dict[str, list[ast.stmt]] = {}
        for statement in tree.body:
            for name in dict.fromkeys(bound_names(statement)):
                self.bindings.setdefault(name, []).append(statement)


class _Reach:
    """Collects the statements on which a name depends, through the user's imports."""

    def __init__(self, file: Path) -> None:
        self.code: list[str] = []
        self.pending: list[tuple[Path, Sequence[str]]] = []
        """What is yet to be followed."""
        self._folders = [import_root(file), file.parent]
        self._libraries = _LIBRARIES.difference(file.relative_to(self._folders[0]).parts[:1])
        self._seen: set[object] = set()
        self._modules: dict[Path, _Module | None] = {}

    @property
    def files(self) -> list[Path]:
        return [file for file, module in self._modules.items() if module]

    def follow(self, file: Path, chain: Sequence[str]) -> None:
        """`chain` is a global of the file, and the attributes that are taken of it."""
        if not chain or self._has_seen((file, *chain)) or not (module := self._read(file)):
            return
        name, *attributes = chain
        for statement in module.bindings.get(name) or module.bindings.get("*", []):
            for node in ast.walk(statement):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self._follow_import(file, node, chain)
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                self._take(file, statement)
        if file.name == "__init__.py" and (inner := _module_file([name], [file.parent], True)):
            self.follow(inner, attributes)

    def _take(self, file: Path, statement: ast.stmt) -> None:
        if self._has_seen((file, statement)):
            return
        code, chains, local, imports = _summary(statement)
        self.code.append(code)
        for chain in chains:
            for node in imports:
                self._follow_import(file, node, chain)
            if chain[0] not in local:
                self.pending.append((file, chain))

    def _follow_import(
        self, file: Path, node: ast.Import | ast.ImportFrom, chain: Sequence[str]
    ) -> None:
        for alias in node.names:
            if next(bound_names(alias)) not in (chain[0], "*"):
                continue
            is_renamed = alias.asname is not None
            path = [*alias.name.split("."), *chain[1:]] if is_renamed else list(chain)
            if isinstance(node, ast.ImportFrom):
                path[:0] = node.module.split(".") if node.module else []
            if is_renamed:
                self.code.append(".".join(path))
            if isinstance(node, ast.ImportFrom) and node.level:
                package = file.parents[min(node.level, len(file.parents)) - 1]
                self.follow(package / "__init__.py", path)
                self._follow_path(path, [package], only_there=True)
            elif path[0] not in self._libraries:
                self._follow_path(path, self._folders, only_there=False)

    def _follow_path(self, path: Sequence[str], folders: list[Path], only_there: bool) -> None:
        """Into the innermost module that the dotted path goes through."""
        for length in reversed(range(1, len(path))):
            if file := _module_file(path[:length], folders, only_there):
                return self.follow(file, path[length:])
        return None

    def _read(self, file: Path) -> _Module | None:
        if file not in self._modules:
            self._modules[file] = None
            with suppress(InputError):
                self._modules[file] = _module(file)
        return self._modules[file]

    def _has_seen(self, item: object) -> bool:
        was_seen = item in self._seen
        self._seen.add(item)
        return was_seen


@lru_cache(maxsize=4096)
def _summary(
    statement: ast.stmt,
) -> tuple[str, list[tuple[str, ...]], set[str], list[ast.Import | ast.ImportFrom]]:
    """Its text, the dotted names that it reads, its local variables, and its imports."""
    nodes = list(ast.walk(statement))
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    chains = dict.fromkeys(filter(None, (_chain(node) for node in nodes if node not in inner)))
    local: set[str] = set()
    if isinstance(statement, ast.FunctionDef):
        body = [node for line in statement.body for node in ast.walk(line)]
        local = {n.id for n in body if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        local |= {node.arg for node in ast.walk(statement.args) if isinstance(node, ast.arg)}
        local -= {name for node in body if isinstance(node, ast.Global) for name in node.names}
        outside = [*statement.decorator_list, statement.args]
        local -= {n.id for part in outside for n in ast.walk(part) if isinstance(n, ast.Name)}
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    try:
        code = ast.unparse(statement)
    except RecursionError:  # as for a sum of hundreds of terms
        code = " ".join(f"{type(node).__name__}{_own_fields(node)}" for node in nodes)
    return code, list(chains), local, imports


def _own_fields(node: ast.AST) -> list[object]:
    values = (value for _, value in ast.iter_fields(node))
    return [len(x) if isinstance(x, list) else x for x in values if not isinstance(x, ast.AST)]


def _chain(node: ast.AST) -> tuple[str, ...]:
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(value, attribute) if start := _chain(value):
            return (*start, attribute)
    return ()


def _module(file: Path) -> _Module:
    source = read_bytes(file, limits.SOURCE_BYTES)
    if b"\0" in source:
        raise InputError(f"{file}: holds NUL bytes, as UTF-16 does; save it as UTF-8")
    try:
        return _parsed(source)
    except (RecursionError, MemoryError):
        raise InputError(f"{file}: an expression is nested too deeply") from None
    except SyntaxError as error:
        place = f"{file}, line {error.lineno}" if error.lineno else file
        advice = "; save it as UTF-8" * ("can't decode byte" in error.msg)
        raise InputError(f"{place}: {error.msg}{advice}") from None
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> _Module:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, _Scope) and ast.get_docstring(node) is not None:
            del node.body[0]
        if isinstance(node, _Scope):  # it says where to search, and changes no time
            node.decorator_list = [one for one in node.decorator_list if not _is_tunable(one)]
    return _Module(tree)


def _is_tunable(decorator: ast.expr) -> bool:
    return isinstance(decorator, ast.Call) and _chain(decorator.func)[-1:] == ("tunable",)


def _module_file(
    parts: Sequence[str], folders: Sequence[Path], only_there: bool = False
) -> Path | None:
    """Without `folders`, or failing them, it is sought as an import would, but none is made."""
    for folder in folders:
        for file in folder.joinpath(*parts, "__init__.py"), folder / f"{'/'.join(parts)}.py":
            if file.is_file():
                return file
    if only_there:
        return None
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(parts[0]):
            if parts[1:]:
                inside = list(map(Path, spec.submodule_search_locations or ()))
                return _module_file(parts[1:], inside, only_there=True)
            return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    return None


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _expanded(path: str) -> Path:
    return Path(path).expanduser() if path.startswith("~/") else Path(path)
