"""How much input is taken. The limits lie far above real work; docs/limits.md lists them."""

from autotile.errors import InputError

MIB = 2**20

DOCUMENT_BYTES = 16 * MIB
"""Of a workload file, a target file or a fused graph."""
TABLE_BYTES = 1024 * MIB
"""Of a profile, a file of records or a dims export."""
ONNX_BYTES = 2048 * MIB
WORKLOADS = 10_000
GRAPH_NODES = 200_000


def check(what: str, count: int, limit: int) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}")
