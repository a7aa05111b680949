# Sum 3 x 3 windows back onto 14 x 14 images, as the gradient of a pooling layer does.
name: pool_gradient
op: col2im
inputs:
  windows: {shape: [8, 4, 3, 3, 8, 8, 16], dtype: float32}
attrs: {kernel: [3, 3], stride: [2, 2], padding: [2, 1, 2, 1], output_size: [14, 14]}
