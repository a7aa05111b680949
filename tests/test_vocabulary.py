"""A search for a class's name finds one class."""

import ast
from collections import defaultdict
from pathlib import Path

import autotile

SOURCE = Path(autotile.__file__).parent


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path in SOURCE.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path.relative_to(SOURCE)))
    assert "Workload" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
