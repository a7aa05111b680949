"""Equal expression nodes are one object, so shared work is found by identity."""

from typing import Any
from weakref import WeakValueDictionary

_NODES: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


class Interned(type):
    """Metaclass of frozen dataclasses declared with `eq=False` and built positionally.

    Hashing by identity also keeps a graph with heavy sharing from being walked as a tree.
    """

    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *fields)
        node = _NODES.get(key)
        if node is None:
            node = _NODES[key] = super().__call__(*fields)
        return node
