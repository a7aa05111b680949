# matmul, conv2d, conv2d_backprop_filter, and any `compute` that reaches the cube.
# m, n and k are the sizes of the matrices. A convolution's L1 tiles come in whole rows of windows or
# whole planes of taps: m_unit, n_unit and k_unit are those steps, and 1 otherwise.

knobs:
  m1: [whole, 16, 32, 48, 64, 96, 128, 160, 192, 256, 512, equal_parts]
  n1: [whole, 16, 32, 48, 64, 96, 128, 160, 192, 256, 512, equal_parts]
  k1: [whole, 32, 64, 128, 256, 512, 1024, 2048]
  m0: [fractals]
  n0: [fractals]
  k0: [16, 32, 64, 128, 256, 512]
  l1_buffers: [1, 2, 4]
  l0_buffers: [1, 2]
  l0c_buffers: [1, 2]
  buffers: [2]
  swizzle: [1, 4, 8]
  split_k: [whole, 1, 2, 4, 5, 8, 10, 16]
  blocks: [every]

constraints:
  # L0 takes the L1 tile's rows and columns whole, unless all of k is in L1 or the tile is coarse.
  - m1 <= m0 and m0 < m1 + 32 or m0 < m1 and (m0 == 128 or m0 == 256) and (k1 >= k or m_unit > 1)
  - n1 <= n0 and n0 < n1 + 32 or n0 < n1 and (n0 == 128 or n0 == 256) and (k1 >= k or n_unit > 1)
  # Small tiles reload their operands too often, unless the result is small too.
  - m1 * n1 >= 4096 or m * n <= 4 * cores * m1 * n1
  # A step of the cube should outlast the flags around it.
  - k0 < k1 + 32 and (m0 * n0 * k0 >= 131072 or k0 >= 256 or k0 >= k1)
  # Deeper buffering starts nearest to memory, where the waits are longest.
  - l1_buffers >= l0c_buffers or k1 >= k
  - l0_buffers >= l0c_buffers
  # More than two copies only hide the latency of many small loads.
  - l1_buffers <= 2 or (m1 + n1) * k1 <= 32768 and l0_buffers == 2
  - l1_buffers <= 2 or chunks >= 8
  # A split is for work that would leave cores idle.
  - split_k == 1 or k >= 256 * split_k and m * n * split_k <= 2 * cores * m1 * n1
  - split_k == 1 or tiles <= 2 * cores
  # A row of results that is cut to less than 32 bytes confines the kernel to one core.
  - not short_stores or tiles == 1
  # The order of tiles only matters over several rounds.
  - swizzle == 1 or tiles > 2 * cores and m1 < m and n1 < n
  # One block fewer would need another round, and no more cores than the chip has could save one.
  - (blocks - 1) * rounds < tiles and (rounds - 1) * cores < tiles or blocks == cores and tiles > cores
