"""Running tasks elsewhere: in local processes, or on a Dask cluster."""

from contextlib import AbstractContextManager

from autotile.errors import AutotileError
from autotile.search.workers.processes import Processes, usable_cores
from autotile.search.workers.workers import Lost, Send, Workers

__all__ = ["Lost", "Processes", "Send", "Workers", "cluster_at", "usable_cores"]


def cluster_at(address: str) -> AbstractContextManager[Workers]:
    try:
        from autotile.search.workers.cluster import connect
    except ImportError as error:
        raise AutotileError("a scheduler needs Dask: pip install 'autotile[cluster]'") from error
    return connect(address)
