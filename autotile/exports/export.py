"""What an export gives back, in any format."""

from dataclasses import dataclass, field

from autotile.language.workloads import Workload


@dataclass
class Export:
    text: str | None = None
    """None if all that was asked for is missing."""
    notes: list[str] = field(default_factory=list)
    is_complete: bool = True

    def lacks(self, note: str) -> None:
        self.notes.append(note)
        self.is_complete = False


def is_written_in(consumer: str, workload: Workload) -> bool:
    """Such a kernel needs none of the consumer's rules: its compiler has had the last word."""
    return workload.definition.backend == consumer
