"""The reader's diagnostics: one error, or some warnings."""

from autotile.errors import InputError


class SourceError(InputError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line, self.message = line, message

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


class Warnings:
    """Each message once, at the first line that it applies to."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}

    def add(self, line: int, message: str) -> None:
        self._lines.setdefault(message, line)

    def listed(self) -> tuple[str, ...]:
        return tuple(f"line {line}: {message}" for message, line in self._lines.items())
