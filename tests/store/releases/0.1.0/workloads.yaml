name: vector
op: softmax
inputs: {x: {shape: [4096, 100], dtype: float16}}
---
name: measured
op: matmul
target: ascend910b3
inputs: {a: {shape: [256, 512], dtype: float16}, b: {shape: [512, 384], dtype: float16}}
---
name: convolution
op: conv2d
inputs:
  x: {shape: [1, 2, 14, 14, 16], dtype: float16}
  w: {shape: [18, 2, 16, 16], dtype: float16}
attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
---
name: ranged
op: relu
inputs: {x: {shape: [tokens, 1024], dtype: float16}}
ranges: {tokens: [1, 512]}
---
name: int8_product
op: int8_product
target: ascend910b3
inputs: {a: {shape: [32, 128], dtype: int8}, b: {shape: [32, 128], dtype: int8}}
outputs: {y: {shape: [32, 32], dtype: int32}}
compute: y[i, j] = sum(a[i, k] * b[j, k] for k in range(128))
---
name: joint
op: gelu
target: joint.yaml
inputs: {x: {shape: [300, 700], dtype: float16}}
---
name: separate
op: conv2d
target: separate.yaml
inputs:
  x: {shape: [1, 2, 12, 12, 16], dtype: float16}
  w: {shape: [18, 2, 16, 16], dtype: float16}
attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
---
name: calibrated
op: reduce_sum
target: calibrated.yaml
inputs: {x: {shape: [2000, 300], dtype: float32}}
attrs: {axis: 0}
