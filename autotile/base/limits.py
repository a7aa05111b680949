"""Limits on the size of input. The limits lie far above real work; docs/workloads.md lists them
all."""

from autotile.errors import InputError

MIB = 2**20

DOCUMENT_BYTES = 16 * MIB
"""Of a workload file, a target file or a fused graph, also with YAML's aliases written out."""
SOURCE_BYTES = 4 * MIB
"""Of a Triton kernel's file, or a script."""
RECORDS_BYTES = 256 * MIB
"""Of measurement records, or a dims export."""
PROFILE_BYTES = 2048 * MIB
ONNX_BYTES = 2048 * MIB
YAML_VALUES = 250_000
"""In a file, with its aliases written out."""
WORKLOADS = 5_000
PROFILE_TASKS = 50_000
GRAPH_NODES = 200_000
RESIZED_PIXELS = 2**20
"""Along one axis of the result of ONNX's Resize."""
LIST_ITEMS = 10_000
GRID_CHARACTERS = 500
INTEGER = 2**63 - 1
CORES = 1024
MOST_BLOCKS = 65_535
"""Of one launch."""
MEMORY_BYTES = 16 * MIB


def check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}")
