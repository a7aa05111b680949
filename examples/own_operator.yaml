# An operator that the library lacks: add a residual, then normalise, keeping both results.
op: add_rms_norm
target: ascend910b3
inputs:
  x: {shape: [256, 2048], dtype: float16}
  residual: {shape: [256, 2048], dtype: float16}
  gain: {shape: [2048], dtype: float16}
compute: |
  total[row, col] = float32(x[row, col]) + residual[row, col]
  scale[row] = rsqrt(sum(total[row, col] ** 2 for col in range(2048)) / 2048 + 1e-6)
  y[row, col] = total[row, col] * scale[row] * gain[col]
outputs:
  y: {shape: [256, 2048], dtype: float16}
  total: {shape: [256, 2048], dtype: float16, overwrites: residual}
