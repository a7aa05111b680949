"""A workload's tensors in the user's process: NumPy's memory, as Triton or PyTorch sees it."""

import math
import sys
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotile.base.aliases import Array
from autotile.base.dtypes import BOOL, DType
from autotile.errors import InputError
from autotile.language.workloads.triton import DTYPES, TensorArgument
from autotile.language.workloads.values import UniformValues, Values


@dataclass(frozen=True)
class TensorView:
    """A tensor that a kernel is passed."""

    storage: Array
    """All the bytes that it shares with other views."""
    dtype: DType
    offset: int
    """In elements."""

    @property
    def address(self) -> int:
        """Tells its storage from every other that is alive."""
        return int(self.storage.ctypes.data)


class PlainTensor:
    """As much of a PyTorch tensor as Triton's binder and a kernel's heuristics look at."""

    def __init__(self, storage: Array, argument: TensorArgument) -> None:
        self.storage, self._strides = storage, _strides(argument)
        self.shape, self.dtype = argument.tensor.shape, argument.tensor.dtype
        self.ndim = len(self.shape)

    def data_ptr(self) -> int:
        return int(self.storage.ctypes.data)

    def numel(self) -> int:
        return math.prod(self.shape)

    def element_size(self) -> int:
        return self.dtype.size

    def size(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.shape if axis is None else self.shape[axis]

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self._strides if axis is None else self._strides[axis]


def storage_for(argument: TensorArgument, contents: Array | None) -> Array:
    """Without contents it is zero, and takes no memory until it is written."""
    tensor = argument.tensor
    last = sum((n - 1) * step for n, step in zip(tensor.shape, _strides(argument), strict=True))
    try:
        storage = np.zeros((last + 1) * tensor.dtype.size, np.uint8)
    except MemoryError:
        raise InputError(f"{tensor.name} is larger than this machine's memory") from None
    if contents is not None:
        elements_of(storage, argument)[...] = contents
    return storage


def elements_of(storage: Array, argument: TensorArgument) -> Array:
    tensor = argument.tensor
    strides = [step * tensor.dtype.size for step in _strides(argument)]
    return np.ndarray(tensor.shape, tensor.dtype.numpy, storage, strides=strides)


def as_tensor(storage: Array, argument: TensorArgument) -> Any:
    """PyTorch's, if that has been imported."""
    if not (torch := sys.modules.get("torch")):
        return PlainTensor(storage, argument)
    flat = torch.from_numpy(storage).view(getattr(torch, argument.tensor.dtype))
    return flat.as_strided(argument.tensor.shape, _strides(argument))


def view_of(tensor: Any) -> TensorView:
    if isinstance(tensor, PlainTensor):
        return TensorView(tensor.storage, tensor.dtype, 0)
    torch, dtype = sys.modules["torch"], _dtype_of(tensor)
    base = tensor if isinstance(tensor, torch.Tensor) else tensor.base  # `triton.reinterpret`
    whole = torch.empty(0, dtype=torch.uint8).set_(base.untyped_storage())
    return TensorView(
        whole.numpy(), dtype, base.storage_offset() * base.element_size() // dtype.size
    )


def as_array(tensor: Any) -> Array:
    """A copy of a PyTorch tensor."""
    view, size = view_of(tensor), tensor.element_size()
    strides = [step * size for step in tensor.stride()]
    return np.ndarray(
        tensor.shape, view.dtype.numpy, view.storage, view.offset * size, strides
    ).copy()


def drawn(argument: TensorArgument, values: Values) -> Array:
    """The same for timing and for verification, and in every process."""
    tensor = argument.tensor
    rng = np.random.default_rng(zlib.crc32(tensor.name.encode()))
    return values.draw(tensor.shape, tensor.dtype, rng)


def usual_values(dtype: DType) -> Values:
    """For a tensor that says nothing of its contents, and steers nothing."""
    return (
        UniformValues(-1.0, 1.0) if dtype.is_float else UniformValues(0, 1 if dtype is BOOL else 7)
    )


def _dtype_of(tensor: Any) -> DType:
    name = str(tensor.dtype).removeprefix("torch.")
    if name not in DTYPES:
        raise InputError(f"tensors of {name} are not modelled")
    return DTYPES[name]


def _strides(argument: TensorArgument) -> tuple[int, ...]:
    return argument.strides or argument.tensor.strides
