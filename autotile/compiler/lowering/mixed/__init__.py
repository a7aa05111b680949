"""Mixed launches: stages on a cube core and on its two vector cores, which share their outer tiles
and pass them to one another through rings in global memory.

`epilogues` and `products` put elementwise work around matrix products. `softmax` and `attention`
put an online softmax between two. `slices` runs the vector work of both.
"""
