- name: gated
  target: ascend910b3
  triton: kernels.py:gated
  args:
    gate: {shape: [600, 3000], dtype: float16}
    up: {shape: [600, 3000], dtype: float16}
    out: {shape: [600, 3000], dtype: float16}
    rows: 600
    N: 3000
    ROWS: 1
    BLOCK: 512
  grid: vector_cores
  space: {ROWS: [1, 2, 3, 4, 5, 8, 15, 16], BLOCK: [256, 512, 608, 752, 1008, 1024, 1504, 2048, 3008]}
- name: prefix_norms
  target: ascend910b3
  triton: kernels.py:prefix_norms
  args:
    x: {shape: [120, 30000], dtype: float16}
    lengths: {shape: [120], dtype: int32, values: {min: 1, max: 30000}}
    out: {shape: [120], dtype: float32}
    pitch: 30000
    BLOCK: 1024
  grid: 120
  space: {BLOCK: {min: 512, max: 24576, multiple_of: 512}}
- name: gated_product
  target: ascend910b3
  triton: kernels.py:gated_product
  args:
    a: {shape: [600, 1024], dtype: float16}
    b: {shape: [1024, 1280], dtype: float16}
    out: {shape: [600, 1280], dtype: float16}
    M: 600
    N: 1280
    K: 1024
    BM: 64
    BN: 64
    BK: 64
  grid: cdiv(M, BM), cdiv(N, BN)
  space: {BM: [64, 96, 128, 160], BN: [64, 128, 160, 256], BK: [64, 128, 256, 512]}
- name: gated_x100
  target: ascend910b3
  triton: kernels.py:gated
  args:
    gate: {shape: [60000, 3000], dtype: float16}
    up: {shape: [60000, 3000], dtype: float16}
    out: {shape: [60000, 3000], dtype: float16}
    rows: 60000
    N: 3000
    ROWS: 1
    BLOCK: 512
  grid: vector_cores
  space: {ROWS: [1, 2, 3, 4, 5, 8, 15, 16], BLOCK: [256, 512, 608, 752, 1008, 1024, 1504, 2048, 3008]}
- name: prefix_norms_x100
  target: ascend910b3
  triton: kernels.py:prefix_norms
  args:
    x: {shape: [12000, 30000], dtype: float16}
    lengths: {shape: [12000], dtype: int32, values: {min: 1, max: 30000}}
    out: {shape: [12000], dtype: float32}
    pitch: 30000
    BLOCK: 1024
  grid: 12000
  space: {BLOCK: {min: 512, max: 24576, multiple_of: 512}}
- name: gated_product_x100
  target: ascend910b3
  triton: kernels.py:gated_product
  args:
    a: {shape: [60000, 1024], dtype: float16}
    b: {shape: [1024, 1280], dtype: float16}
    out: {shape: [60000, 1280], dtype: float16}
    M: 60000
    N: 1280
    K: 1024
    BM: 64
    BN: 64
    BK: 64
  grid: cdiv(M, BM), cdiv(N, BN)
  space: {BM: [64, 96, 128, 160], BN: [64, 128, 160, 256], BK: [64, 128, 256, 512]}
- name: gated_freely
  target: ascend910b3
  triton: kernels.py:gated
  args:
    gate: {shape: [600, 3000], dtype: float16}
    up: {shape: [600, 3000], dtype: float16}
    out: {shape: [600, 3000], dtype: float16}
    rows: 600
    N: 3000
    ROWS: 1
    BLOCK: 512
  grid: vector_cores
