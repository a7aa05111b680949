# space_to_batch_nd and batch_to_space_nd.
extends: derived

knobs:
  contiguous: [whole, powers_of_two, equal_parts]
  outer: [whole, powers_of_two, halfway, equal_parts]
  # With all phases of a padded axis in one tile, its input is one box, copied in long bursts.
  window: [whole]
