# Vector work in a 12-layer encoder with 512 tokens. `count` is how often each kernel runs.
name: split_heads
op: transpose
count: 36
inputs:
  x: {shape: [512, 12, 64], dtype: float16}
attrs: {perm: [1, 0, 2]}
---
name: activation
op: gelu
count: 12
cache: warm
inputs:
  x: {shape: [512, 3072], dtype: float16}
---
name: output_norm
op: layer_norm
count: 24
inputs:
  x: {shape: [512, 768], dtype: float16}
  gamma: {shape: [768], dtype: float16}
  beta: {shape: [768], dtype: float16}
attrs: {epsilon: 1e-12}
space:
  buffers: 2
