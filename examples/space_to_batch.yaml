# The rearrangement before a dilated convolution: pad to 38 x 38, then make four 19 x 19 images.
name: dilated_input
op: space_to_batch_nd
inputs:
  x: {shape: [1, 33, 33, 1024], dtype: float16}
attrs:
  block_shape: [2, 2]
  paddings: [[5, 0], [5, 0]]
