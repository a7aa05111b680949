# A detector's training targets: each anchor against the box that was matched to it.
name: anchor_targets
op: bounding_box_encode
inputs:
  anchors: {shape: [8732, 8], dtype: float16}
  boxes: {shape: [4, 50, 8], dtype: float16}
  samples: {shape: [4, 8732], dtype: int32}
attrs: {scale_factors: [10, 10, 5, 5]}
