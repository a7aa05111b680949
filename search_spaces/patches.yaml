# im2col and col2im.
extends: derived

knobs:
  # A tile holds whole pixels and whole windows: load3d and col2img take no less.
  contiguous: [whole]
  kh: [whole]
  kw: [whole]
  h_back: [whole]
  w_back: [whole]
  h_inner: [whole]
  w_inner: [whole]
  split_k: [1]
  outer: [whole, powers_of_two, halfway, equal_parts]
