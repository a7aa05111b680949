# transpose. Two axes can be contiguous: the last of the input, and the last of the result.
extends: derived

knobs:
  contiguous: [whole, powers_of_two, halfway, equal_parts, core_shares]
  outer: [whole, powers_of_two, halfway, equal_parts]

constraints:
  # Both copies move short bursts unless the tile is large.
  - fullness >= 0.05 or rounds == 1
