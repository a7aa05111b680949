"""Names for the types that every layer passes around: dims, documents and arrays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Dims: TypeAlias = Mapping[str, int]
"""A value for each knob."""

Document: TypeAlias = dict[str, Any]
"""A JSON object, such as a workload, or the dims of a dynamic shape with their `pieces`."""
ReadOnlyDocument: TypeAlias = Mapping[str, Any]

Array: TypeAlias = NDArray[Any]
"""Elements whose dtype is known only at run time."""
Floats: TypeAlias = NDArray[np.float64]

Numeric: TypeAlias = Any
"""A number, an array with one for each point of a search space, or an integer expression. A result
is of its operands' kind, which a union cannot say, so this is not type-checked."""
