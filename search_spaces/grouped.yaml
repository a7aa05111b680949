# Matrix products over groups of rows. m and `tiles` are as if the groups were even, which they may
# not be, so fewer dims are ruled out by them than in cube.yaml.

knobs:
  m1: [16, 32, 48, 64, 96, 128, 192, 256]
  n1: [whole, 16, 32, 64, 128, 192, 256, 512]
  k1: [whole, 64, 128, 256, 512, 1024]
  m0: [16, 32, 48, 64, 96, 128, 192, 256]
  n0: [fractals]
  k0: [32, 64, 128, 256]
  l1_buffers: [2, 4]
  l0_buffers: [2]
  l0c_buffers: [1, 2]
  buffers: [2]
  vector_tile: [2048, 8192]
  units: [1, 2]
  swizzle: [1, 4]
  split_k: [1, 2, 4, 8]
  blocks: [whole, powers_of_two]

constraints:
  - m1 <= m0 and m0 < m1 + 16
  - n1 <= n0 and n0 < n1 + 32 or n0 < n1 and (n0 == 128 or n0 == 256) and k1 >= k
  - n1 >= 128 or n1 >= n or m * n <= 4 * cores * m1 * n1 and tiles <= 4 * cores
  # No group is likely to be over eight times the usual, nor most tiles far below it.
  - m1 <= 8 * m + 64 and (m1 >= 64 or 4 * m1 >= m)
  - k0 < k1 + 32 and (m0 * n0 * k0 >= 131072 or k0 >= 256 or k0 >= k1)
  - l1_buffers <= 2 or (m1 + n1) * k1 <= 32768 and chunks >= 8
  - split_k == 1 or k >= 256 * split_k and tiles <= 2 * cores
  - not short_stores or tiles == 1
  - swizzle == 1 or m > m1 and n1 < n
  - blocks == cores or tiles <= 2 * blocks and blocks <= 2 * tiles
