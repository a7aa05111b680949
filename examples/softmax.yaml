# Attention weights for 8 sequences of 384 tokens, with 16 heads.
name: attention_weights
op: softmax
target: ascend910b3
inputs:
  scores: {shape: [8, 16, 384, 384], dtype: float16}
attrs: {axis: -1}
