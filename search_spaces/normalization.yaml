# softmax, layer_norm and rms_norm.
# A row that is cut into tiles is read once for each reduction, and once more for the result.
extends: derived

knobs:
  contiguous: [whole, powers_of_two, equal_parts, core_shares]
  outer: [whole, powers_of_two, halfway, equal_parts, core_shares]
  split_k: [whole, powers_of_two, halfway, 5, 10, 20]

constraints:
  # Reading a row again only pays if its tiles are large.
  - chunks * split_k == 1 or fullness >= 0.1
