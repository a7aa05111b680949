# Matrix products that share their launch with vector work: the cube's space, and slices for UB.

extends: cube

knobs:
  vector_tile: [2048, 8192]
  units: [1, 2]

constraints:
  # Larger slices only pay if each vector core has several.
  - vector_tile <= 2048 or 2 * vector_tile <= m1 * n1 or 2 * vector_tile <= k1 * n1
