# The pooling layer after ResNet's first convolution, with its result in blocks of 8 x 8 x 32.
name: stem_pool
op: max_pool2d
inputs:
  image: {shape: [1, 112, 112, 64], dtype: float16}
attrs:
  window: [3, 3]
  stride: [2, 2]
  padding: [1, 1, 1, 1]
  output_layout: NHWC8h8w32c
