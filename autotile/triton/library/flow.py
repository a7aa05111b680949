"""A function's control flow, arranged for a language without jumps.

The variable `at` names the block that is due. Blocks stand in reverse post-order, each under
`if at == label`, and a natural loop stands under `while at == header`. Most blocks need no test:
they have one predecessor, and stand where it branches to them.
"""

import re
from collections.abc import Mapping, Sequence

from autotile.errors import InputError


class ControlFlow:
    def __init__(self, blocks: Mapping[str, Sequence[str]]) -> None:
        successors = {
            label: re.findall(r"label (%[\w.$-]+)", lines[-1]) for label, lines in blocks.items()
        }
        self.order = _reverse_post_order(successors)
        self.numbers = {label: number for number, label in enumerate(self.order)}
        self._predecessors: dict[str, list[str]] = {label: [] for label in self.order}
        for label in self.order:
            for successor in successors[label]:
                self._predecessors[successor].append(label)
        self.loop_of: dict[str, str | None] = dict.fromkeys(self.order)
        """The header of the innermost loop around each block; a header's own loop is left out."""
        self.headers = set()
        for label in self.order:  # outer loops come first, and inner ones overwrite them
            if members := self._loop(label):
                self.headers.add(label)
                self.loop_of |= dict.fromkeys(members - {label}, label)

    def may_inline(self, label: str) -> bool:
        """Whether a block can stand inside the one branch that leads to it."""
        first, *others = self._predecessors[label]
        around = first if first in self.headers else self.loop_of[first]
        return not others and self.loop_of[label] == around

    def _loop(self, header: str) -> set[str]:
        """The blocks from which a back edge leads to `header`; none if it heads no loop."""
        first = self.numbers[header]
        pending = [label for label in self._predecessors[header] if self.numbers[label] >= first]
        members = {header} if pending else set()
        while pending:
            label = pending.pop()
            if self.numbers[label] < first:
                raise InputError(f"the library enters the loop at {header} in two places")
            if label not in members:
                members.add(label)
                pending += self._predecessors[label]
        return members


def _reverse_post_order(successors: Mapping[str, Sequence[str]]) -> list[str]:
    entry = next(iter(successors))
    seen, finished, path = {entry}, [], [entry]
    while path:
        unseen = next((one for one in reversed(successors[path[-1]]) if one not in seen), None)
        if unseen is None:
            finished.append(path.pop())
        else:
            seen.add(unseen)
            path.append(unseen)
    return finished[::-1]
