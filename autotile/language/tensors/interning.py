"""Equal expression nodes are one object, so shared work is found by identity."""

import threading
from typing import Any
from weakref import WeakValueDictionary

_NODES: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_ADDING = threading.Lock()


class Interned(type):
    """Metaclass of frozen dataclasses declared with `eq=False` and built positionally.

    Hashing by identity also keeps a graph with heavy sharing from being walked as a tree.
    """

    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *fields)
        node = _NODES.get(key)
        if node is None:
            made = super().__call__(*fields)
            with _ADDING:  # another thread may have made it meanwhile
                node = _NODES.setdefault(key, made)
        return node
