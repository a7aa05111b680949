name: swiglu
target: ascend910b3
triton: llm_kernels.py:swiglu
args:
  x: {shape: [2048, 1536], dtype: bfloat16}
  out: {shape: [2048, 768], dtype: bfloat16}
  tokens: 2048
  WIDTH: 768
  ROWS: 1       # today's values
  BLOCK: 1024
grid: min(cdiv(tokens, ROWS), vector_cores)
