# An online softmax between two products: `attention`, and any `compute` that spells one.
# m is the queries that share their keys, in steps of m_unit, and n the keys. k and width are the
# lengths of a key and of a value, and `masked` says whether a mask hides some steps.
# usual_KNOB is the heuristic's value.

knobs:
  queries: [whole, 32, 64, 96, 128, 256]
  keys: [whole, 128, 256, 512, 1024, 2048]
  l1_keys: [128, 256]
  n0: [128, 256]
  k0: [64, 128]
  l1_buffers: [2, 3]
  l0_buffers: [2]
  l0c_buffers: [1, 2]
  buffers: [2]
  vector_tile: [4096, 8192]
  lookahead: [1, 2]
  split_k: [whole, 1, 2, 3, 4, 5, 6, 8, 10, 12]
  blocks: [every]

constraints:
  # Small tiles load the keys too often, unless larger ones would leave cores idle.
  - queries <= 256 and (queries >= 128 or queries >= usual_queries or m * batch <= 2 * cores * queries)
  - keys <= 2048
  # Short steps rescale too often. They pay under a mask, and to have a step for each part.
  - keys >= 512 or keys >= n or masked and 16 * keys >= n or split_k > 1 and keys * split_k * 2 >= n
  # Long steps waste what a mask hides in them.
  - not masked or keys <= 256 or 2 * keys <= n or 8 * m <= n
  # Wider results are for values that would otherwise take two passes over the weights.
  - n0 <= 128 or width > 128
  - l0c_buffers == 2 or n0 > 128
  - k0 >= usual_k0 or n0 > 128
  # The knobs that gain a few per cent at most vary one at a time, and only where trials are cheap.
  - >-
    1 * (l1_keys != usual_l1_keys and l1_keys != keys or l1_buffers != usual_l1_buffers)
    + 1 * (vector_tile != usual_vector_tile) + 1 * (lookahead != 2)
    <= 2 * (queries > 128) + 1 * (n <= 1024)
  # A split is for work that would leave cores idle.
  - split_k == 1 or n >= 256 * split_k and tiles < 2 * cores * split_k and tiles <= 4 * cores
  # One block fewer would need another round; under a mask, rounds differ.
  - (blocks - 1) * rounds < tiles and (rounds - 1) * cores < tiles and not masked or blocks == cores and tiles > cores or blocks == tiles
