name: bias_add
op: add
target: ascend910b3
inputs: {x: {shape: [4096, 3000], dtype: float16}, bias: {shape: [3000], dtype: float16}}
---
name: softmax_910
op: softmax
inputs: {x: {shape: [8192, 1000], dtype: float16}}
---
name: layer_norm
op: layer_norm
target: ascend910b3
inputs:
  x: {shape: [4096, 4096], dtype: bfloat16}
  gamma: {shape: [4096], dtype: bfloat16}
  beta: {shape: [4096], dtype: bfloat16}
---
name: column_sum_910
op: reduce_sum
inputs: {x: {shape: [20000, 768], dtype: float32}}
attrs: {axis: 0}
---
name: transpose
op: transpose
target: ascend910b1
inputs: {x: {shape: [3000, 2500], dtype: float16}}
attrs: {perm: [1, 0]}
---
name: space_to_batch_910
op: space_to_batch_nd
inputs: {x: {shape: [1, 33, 33, 1024], dtype: float16}}
attrs: {block_shape: [2, 2], paddings: [[5, 0], [5, 0]]}
---
name: max_pool_910
op: max_pool2d
inputs: {x: {shape: [8, 4, 112, 112, 16], dtype: float16}}
attrs: {window: [3, 3], stride: [2, 2], padding: [1, 1, 1, 1], layout: NC1HWC0}
---
name: avg_pool
op: avg_pool2d
target: ascend910b3
inputs: {x: {shape: [1, 56, 56, 256], dtype: float16}}
attrs: {window: [2, 2], stride: [2, 2]}
---
name: matmul
op: matmul
target: ascend910b3
inputs: {a: {shape: [1280, 1536], dtype: float16}, b: {shape: [1536, 2304], dtype: float16}}
space: {split_k: 1, swizzle: 1}
---
name: decode_matmul
op: matmul
target: ascend910b1
inputs: {a: {shape: [16, 4096], dtype: float16}, b: {shape: [11008, 4096], dtype: float16}}
attrs: {transpose_b: true}
---
name: fractal_matmul_910
op: matmul
inputs:
  a: {shape: [48, 200, 16, 16], dtype: float16}
  b: {shape: [48, 48, 16, 16], dtype: float16}
attrs: {layout: FRACTAL_NZ}
space: {split_k: 1, swizzle: 1}
---
name: conv_910
op: conv2d
inputs:
  x: {shape: [8, 8, 28, 28, 16], dtype: float16}
  w: {shape: [72, 8, 16, 16], dtype: float16}
attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
---
name: causal_attention
op: attention
target: ascend910b3
inputs:
  q: {shape: [1, 1024, 8, 128], dtype: float16}
  k: {shape: [1, 1024, 2, 128], dtype: float16}
  v: {shape: [1, 1024, 2, 128], dtype: float16}
attrs: {causal: true}
