"""From a graph of whole-tensor operations to the lines of a `compute`."""
