# The space of an operator that `compute` defines, and the base of all the others.
# docs/tuning.md lists the families of candidates, and the names that constraints can use.

knobs:
  # Tiles, by the role of their axis. A knob's own name, such as `j`, overrides its role.
  contiguous: [whole, powers_of_two, halfway, equal_parts, core_shares]
  outer: [whole, powers_of_two, halfway, equal_parts, core_shares]
  window: [whole]

  blocks: [every]
  buffers: [1, 2]
  split_k: [whole, powers_of_two, halfway, 5, 10, 20]

# Dims that overflow UB are never in a space. These remove dims that fit, but cannot win.
constraints:
  # A tile that stores less than 32 bytes confines the kernel to one core.
  - not short_stores or tiles == 1
  # Tiny tiles only pay for spreading a tiny tensor.
  - fullness >= 0.02 or tiles * chunks <= cores
  # A split is for work that would leave cores idle.
  - split_k == 1 or shares < 4 * cores
  - split_k == 1 or tiles <= 2 * cores
  # One block fewer would need another round.
  - (blocks - 1) * rounds < tiles
  # Long work uses most of the chip.
  - rounds <= 4 or 4 * blocks > 3 * cores
  # A second buffer needs a second tile.
  - buffers == 1 or rounds * chunks > 1
