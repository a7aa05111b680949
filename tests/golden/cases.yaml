# Small workloads with all their dims given, so that no heuristic has a say.

broadcast_add_910:
  target: ascend910
  op: add
  inputs: {x: {shape: [50, 200], dtype: float16}, y: {shape: [200], dtype: float16}}
  dims: {i: 12, j: 128, blocks: 4, buffers: 1}

broadcast_add_910b:
  target: ascend910b3
  op: add
  inputs: {x: {shape: [50, 200], dtype: float16}, y: {shape: [200], dtype: float16}}
  dims: {i: 32, j: 48, blocks: 4, buffers: 1}

gelu_910b:
  target: ascend910b3
  op: gelu
  inputs: {x: {shape: [5000], dtype: bfloat16}}
  dims: {i: 1536, blocks: 1, buffers: 3}

cast_910:
  target: ascend910
  op: cast
  inputs: {x: {shape: [3000], dtype: float32}}
  attrs: {to: int32}
  dims: {i: 512, blocks: 2, buffers: 1}

column_sum_910:
  target: ascend910
  op: reduce_sum
  inputs: {x: {shape: [300, 100], dtype: float32}}
  attrs: {axis: 0}
  dims: {j: 56, i: 25, blocks: 1, buffers: 2, split_k: 1}

column_sum_910b:
  target: ascend910b3
  op: reduce_sum
  inputs: {x: {shape: [300, 100], dtype: float32}}
  attrs: {axis: 0}
  dims: {j: 64, i: 12, blocks: 3, buffers: 1, split_k: 5}

row_max_910:
  target: ascend910
  op: reduce_max
  inputs: {x: {shape: [40, 700], dtype: float16}}
  attrs: {axis: 1}
  dims: {i: 32, j: 384, blocks: 1, buffers: 2, split_k: 2}

softmax_910:
  target: ascend910
  op: softmax
  inputs: {x: {shape: [40, 300], dtype: float16}}
  dims: {i: 40, j: 64, blocks: 1, buffers: 1, split_k: 1}

softmax_910b:
  target: ascend910b3
  op: softmax
  inputs: {x: {shape: [40, 300], dtype: float16}}
  dims: {i: 24, j: 80, blocks: 2, buffers: 1, split_k: 1}

layer_norm_910b:
  target: ascend910b3
  op: layer_norm
  inputs: {x: {shape: [24, 256], dtype: float16}, y: {shape: [256], dtype: float16}, z: {shape: [256], dtype: float16}}
  dims: {i: 12, j: 256, blocks: 2, buffers: 1, split_k: 1}

rms_norm_910:
  target: ascend910
  op: rms_norm
  inputs: {x: {shape: [32, 256], dtype: float16}, y: {shape: [256], dtype: float16}}
  dims: {i: 32, j: 64, blocks: 1, buffers: 2, split_k: 4}

transpose_910:
  target: ascend910
  op: transpose
  inputs: {x: {shape: [70, 100], dtype: float16}}
  attrs: {perm: [1, 0]}
  dims: {i: 96, j: 70, blocks: 1, buffers: 1}

transpose_910b:
  target: ascend910b3
  op: transpose
  inputs: {x: {shape: [70, 100], dtype: float16}}
  attrs: {perm: [1, 0]}
  dims: {i: 96, j: 70, blocks: 1, buffers: 2}

space_to_batch_910:
  target: ascend910
  op: space_to_batch_nd
  inputs: {x: {shape: [1, 7, 7, 32], dtype: float16}}
  attrs: {block_shape: [2, 2], paddings: [[1, 0], [1, 0]]}
  dims: {phase_h: 2, phase_w: 2, h: 3, w: 1, c: 32, blocks: 3, buffers: 2}

batch_to_space_910b:
  target: ascend910b3
  op: batch_to_space_nd
  inputs: {x: {shape: [4, 4, 4, 32], dtype: float16}}
  attrs: {block_shape: [2, 2], crops: [[1, 0], [0, 0]]}
  dims: {h: 4, w: 8, w_inner: 1, c: 32, blocks: 2, buffers: 2}

max_pool_910:
  target: ascend910
  op: max_pool2d
  inputs: {x: {shape: [1, 12, 12, 32], dtype: float16}}
  attrs: {window: [3, 3], stride: [2, 2], padding: [0, 1, 0, 1]}
  dims: {oh: 4, ow: 1, c: 16, kh: 3, kw: 3, blocks: 8, buffers: 2, split_k: 1}

avg_pool_910b:
  target: ascend910b3
  op: avg_pool2d
  inputs: {x: {shape: [1, 8, 8, 32], dtype: float16}}
  attrs: {window: [2, 2], stride: [2, 2], padding: [0, 0, 0, 0]}
  dims: {n: 2, ow: 3, c: 32, kh: 2, kw: 2, blocks: 1, buffers: 2, split_k: 1}

im2col_910:
  target: ascend910
  op: im2col
  inputs: {x: {shape: [1, 2, 8, 8, 16], dtype: float16}}
  attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
  dims: {n: 2, kh: 3, kw: 3, oh: 4, ow: 4, c0: 16, blocks: 2, buffers: 2}

col2im_910:
  target: ascend910
  op: col2im
  inputs: {x: {shape: [1, 2, 3, 3, 8, 8, 16], dtype: float16}}
  attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1], output_size: [8, 8]}
  dims: {n: 1, h: 8, w: 4, c0: 16, h_back: 3, w_back: 3, blocks: 2, buffers: 2, split_k: 1}

box_encode_910:
  target: ascend910
  op: bounding_box_encode
  inputs: {x: {shape: [128, 8], dtype: float16}, y: {shape: [2, 4, 8], dtype: float16}, z: {shape: [2, 128], dtype: int32}}
  dims: {batch: 2, anchor: 32, code: 4, blocks: 4, buffers: 1}

matmul_910:
  target: ascend910
  op: matmul
  inputs: {x: {shape: [80, 160], dtype: float16}, y: {shape: [160, 96], dtype: float16}}
  dims: {m1: 48, n1: 96, k1: 160, m0: 48, n0: 96, k0: 160, l1_buffers: 2, l0_buffers: 1, l0c_buffers: 1, buffers: 2, swizzle: 1, split_k: 1, blocks: 2}

matmul_910b:
  target: ascend910b3
  op: matmul
  inputs: {x: {shape: [80, 160], dtype: float16}, y: {shape: [160, 96], dtype: float16}}
  dims: {m1: 64, n1: 48, k1: 160, m0: 64, n0: 48, k0: 160, l1_buffers: 1, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 4}

matmul_bias_910b:
  target: ascend910b3
  op: matmul
  inputs: {x: {shape: [64, 128], dtype: float16}, y: {shape: [96, 128], dtype: float16}, z: {shape: [96], dtype: float16}}
  attrs: {transpose_b: true}
  dims: {m1: 64, n1: 64, k1: 32, m0: 64, n0: 64, k0: 32, l1_buffers: 1, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 2}

matmul_int8_910:
  target: ascend910
  op: matmul
  inputs: {x: {shape: [64, 128], dtype: int8}, y: {shape: [128, 64], dtype: int8}}
  dims: {m1: 48, n1: 64, k1: 32, m0: 48, n0: 64, k0: 32, l1_buffers: 2, l0_buffers: 2, l0c_buffers: 2, buffers: 2, swizzle: 1, split_k: 1, blocks: 2}

matmul_int8_910b:
  target: ascend910b3
  op: matmul
  inputs: {x: {shape: [64, 128], dtype: int8}, y: {shape: [128, 64], dtype: int8}}
  dims: {m1: 48, n1: 64, k1: 128, m0: 48, n0: 64, k0: 128, l1_buffers: 1, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 2}

conv2d_910:
  target: ascend910
  op: conv2d
  inputs: {x: {shape: [1, 2, 8, 8, 16], dtype: float16}, y: {shape: [18, 2, 16, 16], dtype: float16}}
  attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
  dims: {m1: 48, n1: 16, k1: 288, m0: 48, n0: 16, k0: 288, l1_buffers: 2, l0_buffers: 2, l0c_buffers: 1, buffers: 2, swizzle: 1, split_k: 1, blocks: 4}

conv2d_910b:
  target: ascend910b3
  op: conv2d
  inputs: {x: {shape: [1, 2, 8, 8, 16], dtype: float16}, y: {shape: [18, 2, 16, 16], dtype: float16}}
  attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
  dims: {m1: 48, n1: 16, k1: 288, m0: 48, n0: 16, k0: 288, l1_buffers: 2, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 4}

conv2d_backprop_filter_910b:
  target: ascend910b3
  op: conv2d_backprop_filter
  inputs: {x: {shape: [2, 1, 8, 8, 16], dtype: float16}, y: {shape: [2, 2, 8, 8, 16], dtype: float16}}
  attrs: {kernel: [3, 3], stride: [1, 1], padding: [1, 1, 1, 1]}
  dims: {m1: 32, n1: 144, k1: 32, m0: 32, n0: 144, k0: 32, l1_buffers: 1, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 1}

gather_910:
  target: ascend910
  op: own
  inputs: {table: {shape: [100, 64], dtype: float16}, ids: {shape: [24], dtype: int32}}
  compute: y[i, j] = table[ids[i], j]
  dims: {i: 12, j: 64, blocks: 1, buffers: 2}

gather_910b:
  target: ascend910b3
  op: own
  inputs: {table: {shape: [100, 64], dtype: float16}, ids: {shape: [24], dtype: int32}}
  compute: y[i, j] = table[ids[i], j]
  dims: {i: 12, j: 64, blocks: 1, buffers: 2}

select_910b:
  target: ascend910b3
  op: own
  inputs: {x: {shape: [2000], dtype: float32}}
  compute: y[i] = x[i] if x[i] > 0 else x[i] * 0.125
  dims: {i: 336, blocks: 6, buffers: 1}

product_and_relu_910:
  target: ascend910
  op: own
  inputs: {a: {shape: [48, 64], dtype: float16}, b: {shape: [64, 48], dtype: float16}}
  compute: y[i, j] = max(sum(a[i, k] * b[k, j] for k in range(64)), 0)
  dims: {m1: 32, n1: 48, k1: 64, m0: 32, n0: 48, k0: 64, l1_buffers: 1, l0_buffers: 2, l0c_buffers: 1, buffers: 2, swizzle: 1, split_k: 1, blocks: 2}

product_and_relu_910b:
  target: ascend910b3
  op: own
  inputs: {a: {shape: [48, 64], dtype: float16}, b: {shape: [64, 48], dtype: float16}}
  compute: y[i, j] = max(sum(a[i, k] * b[k, j] for k in range(64)), 0)
  dims: {m1: 32, n1: 48, k1: 64, m0: 32, n0: 48, k0: 64, l1_buffers: 1, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 2}

product_and_residual_910b:
  target: ascend910b3
  op: own
  inputs: {a: {shape: [64, 64], dtype: float16}, b: {shape: [64, 48], dtype: float16}, r: {shape: [64, 48], dtype: float16}}
  compute: y[i, j] = sum(a[i, k] * b[k, j] for k in range(64)) + r[i, j]
  dims: {m1: 16, n1: 48, k1: 64, m0: 16, n0: 48, k0: 64, l1_buffers: 2, l0_buffers: 2, l0c_buffers: 1, buffers: 2, vector_tile: 2048, units: 2, swizzle: 1, split_k: 1, blocks: 2}

grouped_matmul_910b:
  target: ascend910b3
  op: grouped_matmul
  inputs: {x: {shape: [80, 32], dtype: float16}, w: {shape: [3, 32, 32], dtype: float16}, ends: {shape: [3], dtype: int32, values: [0, 40, 70]}}
  dims: {m1: 32, n1: 32, k1: 32, m0: 32, n0: 32, k0: 32, l1_buffers: 2, l0_buffers: 2, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 2}

ranged_relu_910:
  target: ascend910
  op: relu
  inputs: {x: {shape: [n, 256], dtype: float16}}
  ranges: {n: [1, 64]}
  dims: {pieces: [{up_to: 8, dims: {i: 1648, blocks: 3, buffers: 1}}, {up_to: 64, dims: {i: 4096, blocks: 1, buffers: 3}}]}

ranged_relu_910b:
  target: ascend910b3
  op: relu
  inputs: {x: {shape: [n, 256], dtype: float16}}
  ranges: {n: [1, 64]}
  dims: {pieces: [{up_to: 8, dims: {i: 1536, blocks: 11, buffers: 1}}, {up_to: 64, dims: {i: 4096, blocks: 2, buffers: 2}}]}

ranged_softmax_910b:
  target: ascend910b3
  op: softmax
  inputs: {x: {shape: [n, 128], dtype: float16}}
  ranges: {n: [1, 64]}
  dims: {pieces: [{up_to: 64, dims: {i: 64, j: 16, blocks: 1, buffers: 2, split_k: 1}}]}

ranged_matmul_910b:
  target: ascend910b3
  op: matmul
  inputs: {x: {shape: [n, 64], dtype: float16}, y: {shape: [64, 64], dtype: float16}}
  ranges: {n: [1, 64]}
  dims: {pieces: [{up_to: 64, dims: {m1: 48, n1: 16, k1: 64, m0: 48, n0: 16, k0: 64, l1_buffers: 1, l0_buffers: 1, l0c_buffers: 1, swizzle: 1, split_k: 1, blocks: 8}}]}

product_on_vectors_910b:
  target: ascend910b3
  op: own
  inputs: {a: {shape: [16, 64], dtype: float16}, b: {shape: [16, 64], dtype: float16}}
  compute: y[i, j] = sum(a[i, k] * b[j, k] for k in range(64))
  dims: {i: 4, j: 16, k: 64, blocks: 4, buffers: 2, split_k: 1}

causal_attention_910b:
  target: ascend910b3
  op: attention
  inputs:
    q: {shape: [1, 128, 1, 32], dtype: float16}
    k: {shape: [1, 128, 1, 32], dtype: float16}
    v: {shape: [1, 128, 1, 32], dtype: float16}
  attrs: {causal: true}
  dims: {queries: 32, keys: 64, l1_keys: 64, n0: 64, k0: 64, l1_buffers: 2, l0_buffers: 2,
    l0c_buffers: 2, buffers: 1, vector_tile: 4096, lookahead: 1, split_k: 1, blocks: 2}
