# max_pool2d and avg_pool2d.
extends: derived

knobs:
  # A tile holds whole windows, so that neighbouring ones share their pixels in UB.
  kh: [whole]
  kw: [whole]
  split_k: [1]
  contiguous: [whole, powers_of_two, equal_parts]
  outer: [whole, powers_of_two, halfway, equal_parts]
