name: vector
op: softmax
inputs: {x: {shape: [9, 100], dtype: bfloat16}}
---
name: cube
op: matmul
inputs: {a: {shape: [40, 64], dtype: float16}, b: {shape: [64, 48], dtype: float16}}
cache: warm
---
name: mixed
op: product_and_tanh
inputs: {a: {shape: [48, 64], dtype: float16}, b: {shape: [64, 48], dtype: float16}}
compute: y[i, j] = tanh(sum(a[i, k] * b[k, j] for k in range(64)))
---
name: ranged
op: column_sum
ranges: {errno: [1, 300]}
inputs:
  bias: {shape: [32], dtype: float32}
  x: {shape: [errno, 32], dtype: float32}
compute: |
  total[j] = sum(x[i, j] for i in range(errno))
  y[i, j] = x[i, j] - total[j] + bias[j]
---
name: in place
op: accumulate
inputs: {x: {shape: [4, 32], dtype: float32}, residual: {shape: [4, 32], dtype: float32}}
outputs:
  positive: {dtype: bool}
  total: {overwrites: residual}
  top: {dtype: float32}
compute: |
  total[i, j] = x[i, j] + residual[i, j]
  positive[i, j] = x[i, j] > 0
  top[i] = max(x[i, j] for j in range(32))
---
name: lambda
op: add
inputs: {"if": {shape: [5], dtype: int32}, "\") */ é": {shape: [], dtype: int32}}
---
name: name
op: double
inputs: {x: {shape: [64], dtype: float16}}
outputs: {y: {overwrites: x}}
compute: y[i] = x[i] * 2
---
name: two sizes
op: outer
ranges: {tokens: [1, 20], context: [1, 70]}
inputs: {k: {shape: [context], dtype: float32}, q: {shape: [tokens], dtype: float32}}
compute: y[i, j] = q[i] * k[j]
---
name: positions
op: iota
inputs: {}
outputs: {y: {shape: [40], dtype: int32}}
compute: y[i] = i
---
name: store
op: scatter_rows
inputs:
  cache: {shape: [12, 2, 16], dtype: float16}
  rows: {shape: [3, 2, 16], dtype: float16}
  slots: {shape: [3], dtype: int64, values: [7, -1, 2]}
