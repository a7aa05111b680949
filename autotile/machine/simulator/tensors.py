"""Tensors in global memory: whole ones, and sparse ones for sampling what would not fit.

Beside its value, each element that has been stored carries the stamp of that store. Stamps are
positive, and the executor uses them to tell which block stored an element, and when.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BLOCK
from autotile.errors import InputError
from autotile.machine.isa.patterns import POISON
from autotile.machine.isa.program import Buffer

SLACK = BLOCK
"""Bytes after each tensor: a load there gives poison, and a store there is dropped."""

_STAMP = np.dtype(np.int32)
_CHUNK = 2**18


class Bursts(NamedTuple):
    """Runs of elements in a flat tensor."""

    start: int
    rows: int
    pitch: int
    length: int

    @property
    def stop(self) -> int:
        return self.start + (self.rows - 1) * self.pitch + self.length

    def first_shared(self, other: "Bursts") -> int | None:
        """An element that both touch, if there is one."""
        if self.stop <= other.start or other.stop <= self.start:
            return None
        starts = self.start + np.arange(self.rows) * self.pitch
        # For each run, the first of the other's that ends after it starts.
        rows = np.maximum((starts - other.start - other.length) // max(other.pitch, 1) + 1, 0)
        theirs = other.start + rows * other.pitch
        shared = np.maximum(starts, theirs)[(rows < other.rows) & (theirs < starts + self.length)]
        return int(shared[0]) if len(shared) else None

    def indices(self) -> Array:
        return self.start + np.arange(self.rows)[:, None] * self.pitch + np.arange(self.length)


class GlobalTensor(ABC):
    """Loads and stores exchange raw bits, as unsigned integers of the element's size."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer
        self.count = buffer.size // buffer.dtype.size
        self.raw = np.dtype(f"u{buffer.dtype.size}")
        self.poison = int.from_bytes(bytes([POISON]) * buffer.dtype.size)

    @abstractmethod
    def load(self, bursts: Bursts) -> tuple[Array, Array | None]:
        """The values, and their stamps unless nothing was ever stored."""

    @abstractmethod
    def store(self, bursts: Bursts, values: Array, stamp: int | Array) -> tuple[Array, Array]:
        """Returns the stamps that it replaced, after the values that bore them."""


class DenseTensor(GlobalTensor):
    """Starts as a copy of `initial`, or else as poison."""

    def __init__(self, buffer: Buffer, initial: Array | None = None) -> None:
        super().__init__(buffer)
        self._values = np.full(self.count + SLACK // self.raw.itemsize, self.poison, self.raw)
        self._stamps: Array | None = None
        if initial is not None:
            if initial.dtype != buffer.dtype.numpy or initial.size != self.count:
                raise InputError(
                    f"{buffer.name} takes {self.count:,} elements of {buffer.dtype}, "
                    f"not {initial.size:,} of {initial.dtype}"
                )
            self.values.reshape(initial.shape)[...] = initial

    @property
    def values(self) -> Array:
        return self._values[: self.count].view(self.buffer.dtype.numpy)

    @property
    def written(self) -> Array:
        """Whether each element has been stored."""
        if self._stamps is None:
            return np.zeros(self.count, bool)
        return self._stamps[: self.count] > 0

    def load(self, bursts: Bursts) -> tuple[Array, Array | None]:
        stamps = None if self._stamps is None else _view(self._stamps, bursts)
        return _view(self._values, bursts), stamps

    def store(self, bursts: Bursts, values: Array, stamp: int | Array) -> tuple[Array, Array]:
        if self._stamps is None:
            self._stamps = np.zeros(len(self._values), _STAMP)
        held, stamps = _view(self._values, bursts), _view(self._stamps, bursts)
        replaced = held.copy(), stamps.copy()
        held[...], stamps[...] = values, stamp
        self._values[self.count :] = self.poison
        self._stamps[self.count :] = 0
        return replaced


class SparseTensor(GlobalTensor):
    """Holds only what is stored, in small pages. The rest is `fetch(flat indices)`, or poison."""

    PAGE = 16

    def __init__(self, buffer: Buffer, fetch: Callable[[Array], Array] | None = None) -> None:
        super().__init__(buffer)
        self._fetch = fetch
        self._slots: dict[int, int] = {}
        # Slot 0 stays empty, and stands for every page that has none.
        self._values = np.zeros(self.PAGE, self.raw)
        self._stamps = np.zeros(self.PAGE, _STAMP)

    def elements(self, indices: Array) -> Array:
        """The present values at flat `indices`, in their shape."""
        values, _ = self._gather(indices.ravel())
        return values.view(self.buffer.dtype.numpy).reshape(indices.shape)

    def stored(self) -> Array:
        """The flat indices of all elements that have been stored, in order."""
        pages = np.array(sorted(self._slots), np.int64)
        indices = (pages[:, None] * self.PAGE + np.arange(self.PAGE)).ravel()
        stored: Array = indices[self.written(indices)]
        return stored

    def written(self, indices: Array) -> Array:
        """Whether each of the elements at flat `indices` has been stored."""
        chunks = np.array_split(indices.ravel(), indices.size // _CHUNK + 1)
        found = [self._stamps[self._places(chunk)] > 0 for chunk in chunks]
        return np.concatenate(found).reshape(indices.shape)

    def load(self, bursts: Bursts) -> tuple[Array, Array | None]:
        values, stamps = self._gather(bursts.indices().ravel())
        return values.reshape(bursts.rows, -1), stamps.reshape(bursts.rows, -1)

    def store(self, bursts: Bursts, values: Array, stamp: int | Array) -> tuple[Array, Array]:
        indices = bursts.indices()
        inside = indices < self.count
        places = self._places(indices[inside], create=True)
        held, stamps = np.zeros(indices.shape, self.raw), np.zeros(indices.shape, _STAMP)
        held[inside], stamps[inside] = self._values[places], self._stamps[places]
        self._values[places] = values[inside]
        self._stamps[places] = stamp if isinstance(stamp, int) else stamp[inside]
        return held, stamps

    def _gather(self, indices: Array) -> tuple[Array, Array]:
        values = np.full(len(indices), self.poison, self.raw)
        stamps = np.zeros(len(indices), _STAMP)
        if self._slots:
            places = self._places(indices)
            stamps = self._stamps[places]
            np.copyto(values, self._values[places], where=stamps > 0)
        initial = (stamps == 0) & (indices < self.count)
        if self._fetch and initial.any():
            fetched = np.asarray(self._fetch(indices[initial]), self.buffer.dtype.numpy)
            values[initial] = fetched.view(self.raw)
        return values, stamps

    def _places(self, indices: Array, create: bool = False) -> Array:
        """Where the elements are kept. Neighbours share one look-up of their page."""
        pages = indices // self.PAGE
        turns = np.diff(pages, prepend=-1) != 0
        slots = self._slots
        if create:
            found = [slots.setdefault(page, len(slots) + 1) for page in pages[turns].tolist()]
            while len(self._values) <= len(slots) * self.PAGE:
                self._values, self._stamps = _doubled(self._values), _doubled(self._stamps)
        else:
            found = [slots.get(page, 0) for page in pages[turns].tolist()]
        places: Array = np.array(found, np.int64)[np.cumsum(turns) - 1] * self.PAGE
        places += indices % self.PAGE
        return places


def _view(flat: Array, bursts: Bursts) -> Array:
    size = flat.itemsize
    shape, strides = (bursts.rows, bursts.length), (bursts.pitch * size, size)
    return np.ndarray(shape, flat.dtype, flat, bursts.start * size, strides)


def _doubled(array: Array) -> Array:
    larger = np.zeros(2 * len(array), array.dtype)
    larger[: len(array)] = array
    return larger
