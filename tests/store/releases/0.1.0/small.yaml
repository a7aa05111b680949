name: vector
op: softmax
inputs: {x: {shape: [96, 1000], dtype: float16}}
---
name: cube
op: matmul
target: ascend910b3
inputs:
  a: {shape: [128, 256], dtype: float16}
  b: {shape: [256, 128], dtype: float16}
---
name: own
op: double
target: {base: ascend910, cores: 30}
inputs: {x: {shape: [5000], dtype: float32}}
compute: y[i] = x[i] * 2
---
name: ranged
op: relu
inputs: {x: {shape: [tokens, 256], dtype: float16}}
ranges: {tokens: [1, 64]}
