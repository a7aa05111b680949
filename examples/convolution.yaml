# A 3 x 3 convolution of 64 channels, and its filter's gradient, whose k of 49 pixels is ragged.
name: forward
op: conv2d
inputs:
  image: {shape: [8, 4, 7, 7, 16], dtype: float16}
  filter: {shape: [36, 4, 16, 16], dtype: float16}
attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
---
name: filter_gradient
op: conv2d_backprop_filter
inputs:
  image: {shape: [8, 4, 7, 7, 16], dtype: float16}
  gradient: {shape: [8, 4, 7, 7, 16], dtype: float16}
attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
