# cumsum and top_k. One block takes a row's tiles in order, so there is no `split_k`.
extends: derived

constraints:
  # Each tile costs dozens of short instructions, so a row is cut only into large ones.
  - chunks == 1 or fullness >= 0.1
