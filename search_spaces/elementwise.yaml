# add, sub, mul, div, maximum, minimum, the unary functions and cast.
# Operands of one shape merge into the single axis `i`; a broadcast keeps its axes apart.
extends: derived

knobs:
  contiguous: [whole, powers_of_two, halfway, equal_parts, core_shares]
  outer: [whole, powers_of_two, halfway, equal_parts, core_shares]
  # Little is computed here, so a third copy can still hide the latency of a load.
  buffers: [1, 2, 3]

constraints:
  - buffers <= 2 or rounds >= 4
