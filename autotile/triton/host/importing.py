"""Importing a kernel's file where much of what its project needs is absent.

A statement at the top of one of the project's modules may fail. The names that it would have set
then say why, if they are ever used. In the kernel's own file only a missing import excuses that,
until the file launches a kernel: it is then a script, of whose rest only the definitions matter.
"""

from __future__ import annotations
import __future__

import ast
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from autotile.errors import InputError
from autotile.language.workloads.sources import Function, bound_names, import_root


class MissingError(ImportError):
    """A name is used whose definition failed."""


class LaunchedError(BaseException):
    """Ends the statement that launches a kernel while its file is imported."""


class Missing:
    """In the place of such a name. Annotations and aliases may mention it; nothing may use it."""

    def __init__(self, name: str, cause: BaseException) -> None:
        self._name, self._cause = name, cause

    def __getattr__(self, attribute: str) -> Missing:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return self

    def _mentioned(self, other: object) -> Missing:
        return self

    def refuse(self, *_: object, **__: object) -> NoReturn:
        if isinstance(self._cause, MissingError):
            raise self._cause
        raise MissingError(f"`{self._name}` is needed: {type(self._cause).__name__}: {self._cause}")

    __or__ = __ror__ = __getitem__ = _mentioned
    __call__ = __bool__ = __iter__ = __index__ = __mro_entries__ = refuse
    __add__ = __radd__ = __mul__ = __rmul__ = __floordiv__ = __rfloordiv__ = refuse


def load(function: Function, is_excused: Callable[[], bool]) -> Any:
    """`is_excused` tells whether any failure of the file's own statements is to be passed over."""
    file = function.file
    root = import_root(file)
    parts = file.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    module = sys.modules.get(name)
    if not (module and getattr(module, "__file__", None) == str(file)):
        module = _imported(file, root, name, is_excused)
    found: Any = module
    for attribute in function.name.split("."):
        if inspect.isfunction(found) and not hasattr(found, attribute):
            found = _defined_inside(inspect.unwrap(found), attribute)
        if not hasattr(found, attribute):
            raise InputError(f"once it is imported, {file} has no {function.name!r}")
        found = getattr(found, attribute)
    if isinstance(found, Missing):
        found.refuse()
    return found


def require(library: str, user: str) -> None:
    try:
        importlib.import_module(library)
    except ImportError as error:
        raise MissingError(f"{user} needs {library}: {error}") from None


def stand_in(name: str, /, **attributes: object) -> ModuleType:
    module = sys.modules[name] = importlib.util.module_from_spec(
        ModuleSpec(name, None, is_package=True)
    )
    vars(module).update(attributes)
    return module


def after_import(name: str, adapt: Callable[[], None]) -> None:
    """Call `adapt` once that library is imported."""
    sys.meta_path.insert(0, _LibraryFinder(name, adapt))


def provide(name: str, execute: Callable[[], object]) -> None:
    """Make up a module, whose import calls `execute`. That may put another in its place."""
    sys.meta_path.insert(0, _ProvidedModule(name, execute))


def _defined_inside(function: Any, name: str) -> ModuleType:
    """A test often defines its kernel in its own body. The definitions up to that one are run, as
    far as they do without the function's arguments."""
    file, scope = Path(function.__code__.co_filename), ModuleType(function.__module__)
    loader = StatementLoader(scope.__name__, file, lambda: True, is_above=False)
    vars(scope).update({key: x for key, x in function.__globals__.items() if key != name})
    namesakes = (
        one
        for one in ast.walk(loader.parsed())
        if isinstance(one, ast.FunctionDef) and one.name == function.__name__
        if one.lineno >= function.__code__.co_firstlineno
    )
    for statement in min(namesakes, key=lambda one: one.lineno).body:
        is_definition = isinstance(statement, ast.FunctionDef | ast.Assign | ast.AnnAssign)
        if is_definition or isinstance(statement, ast.Import | ast.ImportFrom):
            loader.execute(statement, scope)
        if hasattr(scope, name):
            break
    return scope


def _imported(file: Path, root: Path, name: str, is_excused: Callable[[], bool]) -> ModuleType:
    sys.path[:] = [str(root), *sys.path, str(file.parent)]
    finder = _ProjectFinder(file, root, is_excused)
    sys.meta_path.insert(0, finder)
    top = name.partition(".")[0]
    if top not in sys.modules and "." not in file.stem and file.suffix == ".py":
        return importlib.import_module(name)
    # Its name is taken, or is none that `import` takes.
    loader = finder.loader(f"_{top}", file)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


class _ProjectFinder:
    def __init__(self, file: Path, root: Path, is_excused: Callable[[], bool]) -> None:
        self._file, self._is_excused = file, is_excused
        self._package = root / file.relative_to(root).parts[0]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if not (spec and isinstance(spec.loader, SourceFileLoader)):
            return None
        found = Path(spec.loader.path)
        if not (found.is_relative_to(self._package) or found.parent == self._file.parent):
            return None
        spec.loader = self.loader(name, found)
        return spec

    def loader(self, name: str, file: Path) -> StatementLoader:
        if file == self._file:
            return _KernelFileLoader(name, file, self._is_excused, is_above=False)
        is_above = file.name == "__init__.py" and self._file.is_relative_to(file.parent)
        return StatementLoader(name, file, lambda: True, is_above)


class StatementLoader(SourceFileLoader):
    """A package that `is_above` the kernel's file imports the rest of itself only when one of its
    names is asked for: that can be thousands of files."""

    def __init__(
        self, name: str, file: Path, is_excused: Callable[[], bool], is_above: bool
    ) -> None:
        super().__init__(name, str(file))
        self._is_excused, self._is_above, self._flags = is_excused, is_above, 0

    def parsed(self) -> ast.Module:
        return ast.parse(self.get_data(self.path), self.path)

    def excuses(self, statement: ast.stmt, error: BaseException) -> bool:
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        return is_import or isinstance(error, MissingError) or self._is_excused()

    def exec_module(self, module: ModuleType) -> None:
        statements = list(_single(self.parsed().body))
        while statements and not (self._is_above and self._imports_own(statements[0])):
            self.execute(statements.pop(0), module)
        if statements:
            self._defer(statements, module)

    def _defer(self, statements: list[ast.stmt], module: ModuleType) -> None:
        names = {name for statement in statements for name in bound_names(statement)}

        def finish(name: str) -> Any:
            is_module = PathFinder.find_spec(name, module.__path__) is not None
            if name.startswith("__") or (is_module and name not in names):
                raise AttributeError(name)
            del vars(module)["__getattr__"]
            for statement in statements:
                self.execute(statement, module)
            return getattr(module, name)

        vars(module)["__getattr__"] = finish

    def _imports_own(self, statement: ast.stmt) -> bool:
        top = self.name.partition(".")[0]
        match statement:
            case ast.ImportFrom(module, _, level):
                return bool(level) or str(module).partition(".")[0] == top
            case ast.Import([alias]):
                return alias.name.partition(".")[0] == top
        return False

    def execute(self, statement: ast.stmt, module: ModuleType) -> None:
        tree = ast.Module([statement], [])
        code = compile(tree, self.path, "exec", self._flags, dont_inherit=True)
        self._flags |= code.co_flags & __future__.annotations.compiler_flag
        try:
            exec(code, vars(module))
        except (Exception, SystemExit, LaunchedError) as error:
            if not self.excuses(statement, error):
                raise
            for name in bound_names(statement):
                vars(module).setdefault(name, Missing(name, error))


class _KernelFileLoader(StatementLoader):
    def execute(self, statement: ast.stmt, module: ModuleType) -> None:
        is_work = isinstance(statement, ast.For | ast.While | ast.With)
        if not (self._is_excused() and (is_work or not any(bound_names(statement)))):
            super().execute(statement, module)


def _single(statements: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """With an import for each name, so that one's failure leaves the others."""
    for statement in statements:
        match statement:
            case ast.Import(names):
                yield from (ast.copy_location(ast.Import([one]), statement) for one in names)
            case ast.ImportFrom(module, names, level):
                each = (ast.ImportFrom(module, [one], level) for one in names)
                yield from (ast.copy_location(one, statement) for one in each)
            case _:
                yield statement


class _LibraryFinder:
    def __init__(self, name: str, adapt: Callable[[], None]) -> None:
        self._name, self._adapt = name, adapt

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self._name else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                self._adapt()

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


class _ProvidedModule:
    def __init__(self, name: str, execute: Callable[[], object]) -> None:
        self._name, self._execute = name, execute

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == self._name else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual one."""

    def exec_module(self, module: ModuleType) -> None:
        self._execute()
