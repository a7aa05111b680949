"""From tensor expressions to a tile program whose sizes are expressions in the knobs.

`graph` rewrites the expressions, once for a workload. `tiles` turns them into operations on UB
buffers, once for each choice of which axes are tiled. `tiling` cuts the axes for one set of dims.
"""
