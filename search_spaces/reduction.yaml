# reduce_sum, reduce_mean, reduce_max and reduce_min.
# The tile of a reduced axis is a serial step; `split_k` deals those steps to several blocks.
extends: derived

knobs:
  contiguous: [whole, powers_of_two, halfway, equal_parts, core_shares]
  outer: [whole, powers_of_two, halfway, equal_parts, core_shares]
  split_k: [whole, powers_of_two, halfway, 5, 10, 20]

constraints:
  # A split costs a further launch, which two cores' worth of work does not earn back.
  - split_k == 1 or tiles >= 4
