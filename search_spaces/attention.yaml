# An online softmax between two products: `attention`, and any `compute` that spells one.
# m is the queries that share their keys, in steps of m_unit, and n the keys. k and width are the
# lengths of a key and of a value, and `masked` says whether a mask on indices hides some steps.

knobs:
  queries: [whole, 32, 64, 96, 128, 256, equal_parts]
  keys: [whole, 128, 256, 512, 1024, 2048]
  l1_keys: [128, 256]
  n0: [128, 256]
  k0: [64, 128]
  l1_buffers: [2]
  l0_buffers: [2]
  l0c_buffers: [1, 2]
  buffers: [2]
  vector_tile: [4096, 8192]
  lookahead: [1, 2]
  split_k: [whole, 1, 2, 3, 4, 5, 6, 8, 10, 12]
  blocks: [every]

constraints:
  # Small tiles load the keys too often, unless larger ones would leave cores idle.
  - queries <= 256 and (queries >= 96 or queries >= m or m * batch <= 2 * cores * queries)
  - keys <= 2048
  # Short steps rescale too often. They pay under a mask, and to have a step for each part.
  - keys >= 512 or keys >= n or masked and 8 * keys >= n or split_k > 1 and keys * split_k * 2 >= n
  # Wider results are for values that would otherwise take two passes over the weights.
  - n0 <= 128 or width > 128
  - l0c_buffers == 2 or n0 > 128 or queries > 128
  - k0 > 64 or n0 > 128 or bytes > 2 or k0 >= k
  # A split is for work that would leave cores idle: throughout, or in the last of a few long rounds.
  - >-
    split_k == 1 or n >= 256 * split_k and tiles < 2 * cores * split_k and tiles <= 4 * cores
    or not masked and split_k <= 4 and n >= 2 * keys * split_k and keys >= 1024
    and -tiles % cores < split_k * (-(tiles // split_k) % cores) - tiles / 16
  # One block fewer would need another round; under a mask, rounds differ.
  - (blocks - 1) * rounds < tiles and (rounds - 1) * cores < tiles and not masked or blocks == cores and tiles > cores or blocks == tiles
