# Layers of a language model, whose token count changes with every request.
name: scores
op: softmax
ranges: {tokens: [1, 8192]}
inputs:
  x: {shape: [tokens, 4096], dtype: float16}
---
name: norm
op: rms_norm
ranges: {tokens: [1, 8192]}
inputs:
  x: {shape: [tokens, 4096], dtype: float16}
  gamma: {shape: [4096], dtype: float16}
---
name: projection
op: matmul
ranges: {tokens: [1, 8192]}
inputs:
  a: {shape: [tokens, 4096], dtype: float16}
  b: {shape: [4096, 4096], dtype: float16}
