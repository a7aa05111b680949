# A linear layer over 2,048 tokens.
name: projection
op: matmul
target: ascend910b3
inputs:
  tokens: {shape: [2048, 4096], dtype: float16}
  weights: {shape: [4096, 4096], dtype: float16}
attrs: {transpose_b: true}
